"""Reading a spec from a JSON or YAML file, and finding the line of a field in it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from gatcore.errors import pointer
from gatlab.errors import UsageError
from gatlab.transport import FilePath, Record

_TAG = "tag:yaml.org,2002:"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_WHOLE = r"(?:0|[1-9][0-9]*(?:_[0-9]+)*)"
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": rf"[-+]?{_WHOLE}",
    "float": rf"[-+]?(?:(?:{_WHOLE}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?|\.inf)|\.nan",
    "merge": "<<",
}
_NAMING_FIELDS = ("name", "tags", "baseline", "like", "layer", "data.name", "data.like")
# The web page's editor has the same patterns, in numbers.js.
_NUMBER_WITH_COMMA = re.compile(r"[-+]?(\d{1,2}(,\d{3})+(\.\d+)?(?!\d)|\d+,\d+)([eE][-+]?\d+)?")
_COMMA_BEFORE_ZEROS = re.compile(r"(?<![\w.])\d+,0\d+")
_WIDE_SEPARATOR = re.compile(r"\s*[,;]?\s+|;")


class _Loader(yaml.SafeLoader):
    """JSON's types only. Unlike in YAML 1.1, `1e-3` is a number, and `no`, `010` and dates are text."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        None: [(_TAG + name, re.compile(rf"(?:{pattern})\Z")) for name, pattern in _PLAIN_VALUES.items()]
    }
    yaml_constructors: ClassVar = {
        tag: yaml.SafeLoader.yaml_constructors[tag]
        for tag in (None, *(_TAG + name for name in ("null", "bool", "int", "float", "str", "seq", "map")))
    }


@dataclass(frozen=True)
class SpecFile:
    name: str
    spec: Record
    outline: yaml.Node | None

    def place(self, at: str) -> str:
        """The file and line of the field at a JSON pointer, or else of the nearest section that holds it."""
        node, place = self.outline, self.name
        for step in at.split("/")[1:]:
            if (child := _children(node).get("/" + step)) is None:
                break
            line, node = child
            place = f"{self.name}: line {line}"
        return place


def load_spec(path: FilePath) -> Record:
    """The spec in a JSON or YAML file."""
    return read_spec_file(Path(path)).spec


def read_spec_file(path: Path) -> SpecFile:
    """Reads a file, or standard input for `-`."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        spec, outline = _parse(_read_text(path), must_be_json=path.suffix.lower() == ".json")
    except (yaml.YAMLError, ValueError, KeyError, RecursionError) as error:
        raise UsageError(f"{name}: {_cause(error)}") from None
    if not isinstance(spec, dict):
        found = "is empty" if spec is None else "holds no fields"
        raise UsageError(f"{name} {found}; a spec has fields such as `data` and `models`")
    return SpecFile(name, spec, outline)


def parse_value(text: str, field: str = "") -> Any:
    """One value, written as it would be for this field in a YAML spec."""
    try:
        return _parse(text, must_be_json=False, field=field)[0]
    except (yaml.YAMLError, ValueError, KeyError, RecursionError) as error:
        raise UsageError(f"cannot read the value {text!r}: {_cause(error)}") from None


def _size_limit() -> tuple[int, str]:
    """The bound on a spec's size, and the words for it."""
    from gatcore.limits import Limits, setting

    chosen = os.environ.get(setting("max_spec_bytes"))
    limits = Limits(max_spec_bytes=int(chosen)) if chosen else Limits()
    return limits.max_spec_bytes, limits.describe("max_spec_bytes")


def _read_text(path: Path) -> str:
    most, limit = _size_limit()
    if str(path) == "-":
        content = sys.stdin.buffer.read(most + 1)
    else:
        with path.open("rb") as file:
            content = file.read(most + 1)
    if len(content) > most:
        raise ValueError(f"it has more bytes than {limit}")
    return re.sub("\r\n?", "\n", content.decode("utf-8-sig"))


def _parse(text: str, *, must_be_json: bool, field: str = "") -> tuple[Any, yaml.Node | None]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError:
        if must_be_json and text.strip():
            raise
        _refuse_misleading_blanks(text)
        outline = _outline(text)
        value = outline and _Loader("").construct_document(_with_names_as_text(outline, field))
        # The round trip gives each alias a copy of its own, so that an override changes only one.
        return json.loads(json.dumps(value)), outline
    # JSON's own parser knows no lines. YAML's reads all but the oddest JSON.
    with suppress(yaml.YAMLError):
        outline = _outline(text)
        if outline and field in _NAMING_FIELDS:
            value = _Loader("").construct_document(_with_names_as_text(outline, field))
        return value, outline
    return value, None


def _with_names_as_text(node: yaml.Node, field: str) -> yaml.Node:
    """A name stays as it is written, even 2024 or 1.10. It makes copies, since an alias shares its node."""
    if isinstance(node, yaml.MappingNode) and field != "arguments":
        pairs = [(key, _with_names_as_text(value, key.value)) for key, value in node.value]
        return yaml.MappingNode(node.tag, pairs, node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return yaml.SequenceNode(
            node.tag, [_with_names_as_text(it, field) for it in node.value], node.start_mark
        )
    if field in _NAMING_FIELDS and node.tag.removeprefix(_TAG) in ("int", "float", "bool"):
        return yaml.ScalarNode(_TAG + "str", node.value)
    return node


def _refuse_misleading_blanks(text: str) -> None:
    """Blanks that an editor shows as spaces, but that would change how YAML nests the fields."""
    indented_by_spaces = re.search(r"^ [ \t]*[^\s#]", text, re.MULTILINE)
    for number, line in enumerate(text.split("\n"), 1):
        if indented_by_spaces and re.match(r" *\t[ \t]*[^\s#]", line):
            raise ValueError(f"line {number}: both tabs and spaces indent this file; use spaces only")
        if re.match(r"[-\s]*\xa0|[^:#]*:\xa0", line):
            raise ValueError(f"line {number}: this holds a no-break space (U+00A0); type a plain space")


def _outline(text: str) -> yaml.Node | None:
    """The text's structure, checked for repeated fields and for aliases that expand past the size limit."""
    text = text.expandtabs(2)
    root: yaml.Node | None = yaml.compose(text, _Loader)
    most, limit = _size_limit()
    sizes: dict[yaml.Node, int] = {}

    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 1
        if node not in sizes:
            _refuse_commas_in_numbers(node, text)
            if isinstance(node, yaml.MappingNode):
                _refuse_repeats(node)
                sizes[node] = 1 + sum(size(key) + size(value) for key, value in node.value)
            else:
                sizes[node] = 1 + sum(map(size, node.value))
        return sizes[node]

    if isinstance(root, yaml.ScalarNode):
        _refuse_commas_in_numbers(root, text)
    if root and size(root) > most:
        raise ValueError(f"its aliases expand to more bytes than {limit}")
    return root


def _refuse_repeats(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {_line(key)}: a field's name must be text")
        if key.value in lines:
            raise ValueError(f"line {_line(key)}: {key.value!r} is already given on line {lines[key.value]}")
        lines[key.value] = _line(key)


def _refuse_commas_in_numbers(node: yaml.Node, text: str) -> None:
    for place, number in _numbers_with_commas(node, text):
        raise ValueError(
            f"line {_line(place)}: the comma in {number} is unclear; numbers take no decimal commas or "
            "thousands separators. Write a number as 0.5 or 1000, a list as [1, 2], and text in quotes"
        )


def _numbers_with_commas(node: yaml.Node, text: str) -> Iterator[tuple[yaml.Node, str]]:
    """YAML reads `[0,5, 1,5]` as four numbers, `[1,000]` as two, and the 1,000 of `{n: 1,000}` as 1."""
    if isinstance(node, yaml.MappingNode):
        values = [value for key, value in node.value if key.value != "name"]
    else:
        values = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if isinstance(node, yaml.SequenceNode) and node.flow_style:
        if values and all(map(_is_unquoted, values)):
            written = re.sub(r"\s#.*", "", text[values[0].start_mark.index : values[-1].end_mark.index])
            # Where spaces separate the items, a comma without one is likely to be part of a number.
            if len(items := _WIDE_SEPARATOR.split(written)) > 1:
                yield from ((node, item) for item in items if _NUMBER_WITH_COMMA.fullmatch(item))
            yield from ((node, number) for number in _COMMA_BEFORE_ZEROS.findall(written))
        return
    for value in filter(_is_unquoted, values):
        found = _NUMBER_WITH_COMMA.match(text, value.start_mark.index)
        if found and found.end() >= value.end_mark.index:
            yield value, found[0]


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None


def _children(node: yaml.Node | None) -> dict[str, tuple[int, yaml.Node]]:
    """Each child and its line, by its step in a JSON pointer."""
    if isinstance(node, yaml.MappingNode):
        return {pointer(key.value): (_line(key), value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {pointer(index): (_line(item), item) for index, item in enumerate(node.value)}
    return {}


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _cause(error: Exception) -> str:
    match error:
        case UnicodeDecodeError():
            line = error.object.count(b"\n", 0, error.start) + 1
            return f"line {line}: this is not UTF-8 text; save the file as UTF-8"
        case json.JSONDecodeError():
            found = (
                repr(error.doc[error.pos :][:20].partition("\n")[0]) if error.doc[error.pos :] else "the end"
            )
            stray_comma = error.doc[: error.pos].rstrip().endswith(",") and found[1] in "]}"
            why = "JSON allows no comma before it" if stray_comma else error.msg
            return f"line {error.lineno}, column {error.colno}: invalid JSON at {found} ({why})"
        case yaml.MarkedYAMLError() if mark := error.problem_mark:
            context = error.context_mark
            began = f" ({error.context} that begins on line {context.line + 1})" if context else ""
            return f"line {mark.line + 1}: invalid YAML: {error.problem}{began}"
        case yaml.reader.ReaderError():
            return f"it holds the control character U+{error.character:04X}; save it as plain UTF-8 text"
        case KeyError():
            return f"{error} is neither true nor false"
        case RecursionError():
            return "it is nested too deeply, or an alias contains itself"
    return str(error)
