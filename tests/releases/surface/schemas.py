"""Reading a JSON schema as a flat list of fields, whichever way it is split into components."""

import json

# In a spec, these fields say which of several objects is meant.
_TAGS = ("source", "type")


def field_promises(schema, document, path=""):
    """Each field's types, listed values and default, as pairs of a path and a promise."""
    schema = resolve(schema, document)
    fields = schema.get("properties", {})
    if tags := [f"{tag}={value}" for tag in _TAGS for value in _values(fields.get(tag, {}))]:
        for tag in tags:
            for name in fields.keys() - set(_TAGS):
                yield from field_promises(fields[name], document, f"{path}({tag}).{name}")
            yield f"{path}({tag})", "may be object"
        return
    if values := _values(schema):
        yield from ((path, f"may be {json.dumps(value)}") for value in values)
    elif "type" in schema:
        yield path, f"may be {schema['type']}"
    if schema.get("default") is not None:
        yield path, f"defaults to {json.dumps(schema['default'])}"
    for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from field_promises(branch, document, path)
    for name, field in fields.items():
        yield from field_promises(field, document, f"{path}.{name}")
    for keyword, step in (("items", "[]"), ("additionalProperties", ".*")):
        if schema.get(keyword) and isinstance(schema[keyword], dict):
            yield from field_promises(schema[keyword], document, path + step)


def resolve(schema, document):
    if "$ref" not in schema:
        return schema
    component = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    return component | {keyword: value for keyword, value in schema.items() if keyword != "$ref"}


def _values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])
