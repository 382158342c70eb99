"""Tool schemas, to and from Gemini's subset."""

from copy import deepcopy

import pytest

from tests.requests.bodies import (
    BUILD,
    SCHEMA,
    chat,
    convert,
    function,
    gemini,
    lossless,
    lost,
    refused,
)
from tests.requests.sdk_types import sdk_fault
from wireshift.schemas.protocols import ANTHROPIC, CHAT, GEMINI

AT = "tools[0].function.parameters"
STRING, GEMINI_STRING = {"type": "string"}, {"type": "STRING"}


def holding(**properties):
    return {"type": "object", "properties": properties}


def cleaned(schema, **options):
    original = deepcopy(schema)
    converted = convert(chat(tools=[function(parameters=schema)]), CHAT, GEMINI, **options)
    assert schema == original
    assert sdk_fault(converted.body, GEMINI) is None
    return converted.body["tools"][0]["functionDeclarations"][0]["parameters"], lost(converted)


def read(schema):
    converted = convert(gemini(tools=[{"functionDeclarations": [{"name": "a", "parameters": schema}]}]), GEMINI, CHAT)
    return converted.body["tools"][0]["function"]["parameters"], lost(converted)


@pytest.mark.parametrize("keyword", ["$schema", "additionalProperties", "propertyNames", "strict", "exclusiveMinimum"])
def test_a_keyword_that_gemini_lacks_is_dropped_and_noted_at_every_depth(keyword):
    odd = {keyword: False}
    schema = {**holding(list={"type": "array", "items": {"anyOf": [{**STRING, **odd}], **odd}}), **odd}
    clean, losses = cleaned(schema)
    assert clean == {"type": "OBJECT", "properties": {"list": {"type": "ARRAY", "items": {"anyOf": [GEMINI_STRING]}}}}
    items = f"{AT}.properties.list.items"
    assert losses == [f"{items}.anyOf[0].{keyword}", f"{items}.{keyword}", f"{AT}.{keyword}"]


def test_a_property_or_a_default_merely_named_like_a_keyword_is_spared():
    names = ["strict", "additionalProperties", "$ref", "type", "properties", "max_items"]
    schema = {**holding(**dict.fromkeys(names, STRING)), "required": names, "default": {"strict": "x", "a_b": 1}}
    clean, losses = cleaned(schema)
    assert (clean, losses) == ({**schema, "type": "OBJECT", "properties": dict.fromkeys(names, GEMINI_STRING)}, [])
    assert read(clean) == (schema, [])


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": ["string", "null"]}, {"type": "STRING", "nullable": True}),
        ({"type": ["string", "integer"]}, {"anyOf": [GEMINI_STRING, {"type": "INTEGER"}]}),
        ({"const": "a"}, {"type": "STRING", "enum": ["a"]}),
        ({"enum": ["a", None]}, {"type": "STRING", "enum": ["a"], "nullable": True}),
        ({"type": "array"}, {"type": "ARRAY", "items": {}}),
        ({"allOf": [STRING, {"maxLength": 3}], "title": "A"}, {"type": "STRING", "maxLength": 3, "title": "A"}),
        (True, {}),
    ],
)
def test_what_gemini_has_in_another_form_is_rewritten(schema, expected):
    assert cleaned(holding(a=schema)) == ({"type": "OBJECT", "properties": {"a": expected}}, [])


def test_what_is_only_approximated_is_noted():
    clean, losses = cleaned(holding(a={"type": "integer", "enum": [1, 2]}, b={"oneOf": [STRING]}))
    assert clean["properties"] == {"a": {"type": "INTEGER"}, "b": {"anyOf": [GEMINI_STRING]}}
    assert losses == [f"{AT}.properties.a.enum", f"{AT}.properties.b.oneOf"]


def test_references_are_inlined():
    schema = {
        **holding(a={"$ref": "#/$defs/a~1b", "description": "Own"}, b={"$ref": "#/definitions/B"}),
        "$defs": {"a/b": {**STRING, "description": "Shared"}},
        "definitions": {"B": {"type": "array", "items": {"$ref": "#/$defs/a~1b"}}},
    }
    items = {**GEMINI_STRING, "description": "Shared"}
    properties = {"a": {**GEMINI_STRING, "description": "Own"}, "b": {"type": "ARRAY", "items": items}}
    assert cleaned(schema) == ({"type": "OBJECT", "properties": properties}, [])


@pytest.mark.parametrize("reference", ["#", "#/properties/a", "#/$defs/absent", "https://example.com/schema"])
def test_a_reference_that_cannot_be_inlined_is_blocked_unless_the_schema_goes_whole(reference):
    schema = holding(a={"$ref": reference})
    body = chat(tools=[function(parameters=schema)])
    assert refused(body, CHAT, GEMINI) == ("lossy_conversion_blocked", f"{AT}.properties.a.$ref")
    assert cleaned(schema, policy="lenient")[1] == [f"{AT}.properties.a.$ref"]
    whole = lossless(body, CHAT, GEMINI, gemini_schemas="parametersJsonSchema")
    assert whole["tools"][0]["functionDeclarations"] == [{"name": "weather", "parametersJsonSchema": schema}]
    assert lossless(whole, GEMINI, CHAT, "m") == body


def test_references_that_stand_for_gigabytes_are_refused():
    definitions = {str(n): holding(a={"$ref": f"#/$defs/{n + 1}"}, b={"$ref": f"#/$defs/{n + 1}"}) for n in range(40)}
    schema = {"$ref": "#/$defs/0", "$defs": {**definitions, "40": STRING}}
    assert refused(chat(tools=[function(parameters=schema)]), CHAT, GEMINI, policy="lenient") == ("limit_exceeded", AT)


def test_geminis_schema_is_read_as_json_schema():
    schema = {
        "type": "OBJECT",
        "strict": True,
        "property_ordering": ["b", "a"],
        "properties": {
            "a": {"type": "STRING", "nullable": True, "enum": ["x"], "strict": True},
            "b": {"type": "ARRAY", "max_items": "3", "items": {"type": "INTEGER", "enum": ["1"]}},
        },
    }
    plain, losses = read(schema)
    assert plain == holding(
        a={"type": ["string", "null"], "enum": ["x", None]},
        b={"type": "array", "maxItems": 3, "items": {"type": "integer", "enum": [1]}},
    )
    assert list(plain["properties"]) == ["b", "a"]
    assert [field.partition(".parameters.")[2] for field in losses] == ["strict", "properties.a.strict"]


@pytest.mark.parametrize("protocol", [ANTHROPIC, GEMINI])
def test_a_schema_is_raw_in_its_own_protocol(protocol):
    raw = {**SCHEMA, "$schema": "x", "strict": True}
    tool = (
        {"functionDeclarations": [{"name": "a", "parameters": raw}]}
        if protocol == GEMINI
        else {"name": "a", "input_schema": raw}
    )
    assert lossless(BUILD[protocol](tools=[tool]), protocol, protocol) == BUILD[protocol](tools=[deepcopy(tool)])


def test_a_required_name_that_is_not_declared_is_dropped_and_noted():
    schema = {"allOf": [{"required": ["city", "ghost"]}, {"properties": SCHEMA["properties"]}]}
    converted = convert(chat(tools=[function(parameters=schema)]), CHAT, GEMINI)
    assert converted.body["tools"][0]["functionDeclarations"][0]["parameters"]["required"] == ["city"]
    assert lost(converted) == ["tools[0].function.parameters.required"]
