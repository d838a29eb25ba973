import json
import math

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gatlab import UsageError, load_spec
from gatlab.spec_files import parse_value, read_spec_file
from tests.support.commas import CLEAR_LISTS, UNCLEAR_LISTS

SPEC = {
    "name": "κ sweep",
    "data": {"n": 200, "p": 0.5, "q": 0.001},
    "models": ["gcn", {"type": "mlp_gat", "R": 10}],
}
YAML = """\
name: κ sweep
data:
  n: 200
  p: 0.5
  q: 1e-3
models:
  - gcn
  - type: mlp_gat
    R: 10
"""
JSON = json.dumps(SPEC, indent=2, ensure_ascii=False)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="spec.yaml"):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save


@pytest.mark.parametrize(("name", "text"), [("a.yaml", YAML), ("a.json", JSON), ("a.txt", JSON), ("a", YAML)])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace(": ", ":\t"),
        lambda text: "\n" + text.replace("\n", " \t\n\t\n"),
    ],
    ids=["clean", "bom", "crlf", "cr", "tab indents", "tab separators", "trailing blanks"],
)
def test_a_file_as_people_save_it_gives_the_clean_spec(saved, name, text, change):
    assert load_spec(saved(change(text), name)) == SPEC


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("+5E4", 50_000.0),
        (".5", 0.5),
        ("5.", 5.0),
        ("100_000", 100_000),
        ("-.inf", -math.inf),
        ("True", True),
        ("~", None),
        ("no", "no"),
        ("on", "on"),
        ("2024-01-02", "2024-01-02"),
        ("12:30", "12:30"),
        ("010", "010"),
        ("'0,5'", "0,5"),
        ("1,5 or so", "1,5 or so"),
        ("{name: '1,5',n: 1,p: 2}", {"name": "1,5", "n": 1, "p": 2}),
        ("[[1,0], [0,1]]", [[1, 0], [0, 1]]),
        *((f"[{text}]", values) for text, values in CLEAR_LISTS.items()),
        ("=", "="),
        ("'1e-3'", "1e-3"),
        ("log(n)**2 / n", "log(n)**2 / n"),
        ("[0, 1e-3, gcn]", [0, 0.001, "gcn"]),
    ],
)
def test_values_have_the_types_that_people_mean(saved, text, value):
    for read in (load_spec(saved(f"field: {text}"))["field"], parse_value(text)):
        assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    "text",
    [*(f"[{it}]" for it in UNCLEAR_LISTS), "0,5", "1,000,000", "{n: 1,000, p: 1}", "{stop: 2,5}", "\n- 0,5"],
)
def test_a_comma_inside_a_number_is_refused_by_name(saved, text):
    for read in (lambda: load_spec(saved(f"field: {text}")), lambda: parse_value(text)):
        with pytest.raises(UsageError, match=r"the comma in -?\d+,\d\S* is unclear"):
            read()


def test_a_name_may_look_like_a_number_with_a_comma(saved):
    assert load_spec(saved("name: 1,5")) == {"name": "1,5"}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_whatever_json_writes_is_read_back(value):
    assert parse_value(json.dumps(value, ensure_ascii=False)) == value


def test_a_dumped_spec_keeps_its_order_and_numbers(saved):
    spec = {"sweep": {"data.q": [1e-7, 0.25], "data.n": [10, 1e20]}}
    assert json.dumps(load_spec(saved(yaml.safe_dump(spec, sort_keys=False)))) == json.dumps(spec)


def test_aliases_and_merges_give_separate_copies(saved):
    spec = load_spec(saved("a: &a {type: gat, S: [1]}\nb: {<<: *a, type: gcn}\nc: *a"))
    spec["a"]["S"].append(2)
    assert (spec["b"], spec["c"]) == ({"type": "gcn", "S": [1]}, {"type": "gat", "S": [1]})


def bomb(first, wrap):
    levels = (f"l{i + 1}: &l{i + 1} " + wrap.format(", ".join([f"*l{i}"] * 9)) for i in range(30))
    return "\n".join([f"l0: &l0 {first}", *levels])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "data:\n  n: 1\n  p: 1\n  n: 2", "line 4: 'n' is already given on line 2"),
        ("a.json", '{"data": {\n\t"n": 1,\n\t"n": 2}}', "line 3: 'n' is already given on line 2"),
        ("a.json", '{"data": {\n"n": 1,\n}}', "line 3, column 1: invalid JSON at '}}' .*no comma"),
        ("a.json", '{\n// size\n"n": 1}', "line 2, column 1: invalid JSON at '// size'"),
        ("a.json", '{"data": ', "line 1, column 10: invalid JSON at the end"),
        ("a.yaml", "data: {n: 1\ntrials: 2", "line 2: invalid YAML.*begins on line 1"),
        ("a.yaml", "data:\n  n: 1\n\tp: 2", "line 3: both tabs and spaces"),
        ("a.yaml", "data:\n\xa0\xa0n: 1", "line 2: .*no-break space"),
        ("a.yaml", "seed:\xa01\ntrials: 2", "line 1: .*no-break space"),
        ("a.yaml", "sweep:\n  data.kappa: [0,5, 1, 1,05]", "line 2: .*decimal commas"),
        ("a.json", "\n", "is empty"),
        ("a.yaml", "n: 1\n---\nn: 2", "line 2: .*single document"),
        ("a.yaml", "n: 1\nname: café".encode("cp1252"), "line 2: .*save the file as UTF-8"),
        ("a.yaml", "n: 1".encode("utf-16"), "line 1: .*save the file as UTF-8"),
        ("a.yaml", "n: \x00", "U\\+0000"),
        ("a.yaml", "\nname: !!python/name:os.getcwd", "line 2: invalid YAML"),
        ("a.yaml", "n: !!bool perhaps", "neither true nor false"),
        ("a.yaml", "[a]: 1", "line 1: a field's name must be text"),
        ("a.yaml", "# nothing", "is empty"),
        ("a.json", "[1]", "holds no fields"),
        ("a.yaml", "a: &a [*a]", "an alias contains itself"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.yaml", bomb("[x]", "[{}]"), "aliases expand .*GATLAB_MAX_SPEC_BYTES"),
        ("a.yaml", bomb("{x: 1}", "{{<<: [{}]}}"), "aliases expand"),
        ("a.yaml", "#" * 1_000_001, "more bytes than the limit of 1,000,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(saved, name, content, message):
    file = saved(content, name)
    with pytest.raises(UsageError, match=message) as caught:
        load_spec(file)
    assert str(caught.value).startswith(str(file))
    assert "\n" not in str(caught.value)


def test_the_size_limit_follows_the_setting(saved, monkeypatch):
    monkeypatch.setenv("GATLAB_MAX_SPEC_BYTES", "20")
    with pytest.raises(UsageError, match="the limit of 20"):
        load_spec(saved(YAML))


@pytest.mark.parametrize(
    ("name", "text", "lines"), [("a.yaml", YAML, (5, 9, 2)), ("a.json", JSON.replace("  ", "\t"), (6, 12, 3))]
)
def test_a_pointer_leads_to_its_line_or_its_sections(saved, name, text, lines):
    file = read_spec_file(saved(text, name))
    places = [file.place(at) for at in ("/data/q", "/models/1/R", "/data/kappa", "/trials", "")]
    assert places == [*(f"{file.name}: line {line}" for line in lines), file.name, file.name]


def test_names_that_look_like_numbers_stay_as_they_are_written(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        "name: 2024\ntags: [1.10, true]\nseed: &seed 7\nbaseline: *seed\ndata: {source: dataset, name: 1e3}\n"
        "models: [{type: layer, name: 7, arguments: {name: 5}}]\n"
    )
    assert load_spec(tmp_path / "spec.yaml") == {
        **{"name": "2024", "tags": ["1.10", "true"], "seed": 7, "baseline": "7"},
        "data": {"source": "dataset", "name": "1e3"},
        "models": [{"type": "layer", "name": "7", "arguments": {"name": 5}}],
    }
