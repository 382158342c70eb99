"""The envelope."""

import tracemalloc

import pytest

from tests.requests.bodies import (
    HELLO,
    PNG,
    TOOL_LOOP,
    anthropic,
    calls,
    chat,
    convert,
    error_of,
    function,
    gemini,
    refused,
    result,
    said,
    text,
    user,
)
from wireshift.schemas.protocols import ANTHROPIC, CHAT, GEMINI, PROTOCOLS, RESPONSES
from wireshift.schemas.request_options import RequestLimits

MIB = 1024 * 1024
TARGETS = [*PROTOCOLS, "local-chat"]
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}


def padded(size):
    """A schema of this many bytes."""
    return {"description": "x" * (size - len('{"description":""}'))}


def output(schema):
    return {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}


def with_calls(*ids, **fields):
    return (
        chat(calls(*ids, **fields), *map(result, ids[:1]), tools=[function()])
        if len(ids) == 1
        else chat(calls(*ids), tools=[function()])
    )


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"items": value}
    return value


# Each gives a body that is `extra` past its limit.
STATED = {
    "messages": lambda extra: chat(*[HELLO] * (4096 + extra)),
    "tool_calls": lambda extra: with_calls(*map(str, range(4096 + extra))),
    "tools": lambda extra: chat(tools=[function(f"t{n}") for n in range(256 + extra)]),
    "media_parts": lambda extra: chat(user(*[IMAGE] * 32), user(*[IMAGE] * (32 + extra))),
    "schema_bytes": lambda extra: chat(tools=[function(parameters=padded(MIB + extra))]),
    "output schema_bytes": lambda extra: chat(response_format=output(padded(MIB + extra))),
    "all_schemas_bytes": lambda extra: chat(tools=[function(f"t{n}", padded(MIB // 2 + extra)) for n in range(16)]),
    "description_bytes": lambda extra: chat(tools=[function(description="é" * (MIB // 2) + "x" * extra)]),
    "arguments_bytes": lambda extra: with_calls("a", arguments='{"a":"%s"}' % ("x" * (MIB - 8 + extra))),
    "parsed arguments_bytes": lambda extra: with_calls("a", arguments={"a": "x" * (MIB - 8 + extra)}),
    "call_id_bytes": lambda extra: with_calls("x" * (4096 + extra)),
}


@pytest.mark.parametrize("limit", STATED)
@pytest.mark.parametrize("target", TARGETS)
def test_a_request_may_reach_a_limit_but_not_pass_it(target, limit):
    assert convert(STATED[limit](0), CHAT, target).body
    error = error_of(STATED[limit](1), CHAT, target, policy="lenient")
    assert error.code == "limit_exceeded" and limit.split()[-1] in error.message and error.field


def test_a_message_may_hold_128_mib_and_a_request_256():
    full = {"role": "user", "content": "x" * (128 * MIB)}
    assert len(convert(chat(full, full), CHAT, ANTHROPIC).body["messages"]) == 2
    assert refused(chat(HELLO, user(text(full["content"]), text("x"))), CHAT, CHAT) == ("limit_exceeded", "messages[1]")
    assert refused(chat(full, full, HELLO), CHAT, GEMINI) == ("limit_exceeded", "messages[2]")


@pytest.mark.parametrize("source", PROTOCOLS)
def test_every_source_is_held_to_the_limits(source):
    for limits in (
        {"messages": 2},
        {"message_bytes": 12},
        {"content_bytes": 30},
        {"arguments_bytes": 14},
        {"schema_bytes": 20},
    ):
        assert refused(TOOL_LOOP[source], source, source, limits=RequestLimits(**limits))[0] == "limit_exceeded"


def test_content_is_measured_in_bytes_and_media_once_decoded():
    limits = RequestLimits(message_bytes=10)
    assert convert(chat({**HELLO, "content": "é" * 5}, user(IMAGE)), CHAT, GEMINI, limits=limits).body
    assert refused(chat({**HELLO, "content": "é" * 6}), CHAT, GEMINI, limits=limits)[0] == "limit_exceeded"
    assert refused(chat(user(IMAGE, text("x"))), CHAT, GEMINI, limits=limits)[0] == "limit_exceeded"


def test_what_no_reader_knows_is_bounded_in_a_body_that_passes_unchanged():
    limits = RequestLimits(content_bytes=100, all_schemas_bytes=100)
    assert refused(chat(extension="x" * 1000), CHAT, CHAT, limits=limits)[0] == "limit_exceeded"


HUGE = "A" * (16 * MIB)


@pytest.mark.parametrize(
    ("source", "body"),
    [
        (CHAT, chat(user({"type": "image_url", "image_url": {"url": "data:image/png;base64," + HUGE}}))),
        (CHAT, chat(tools=[function(parameters={"properties": {"a": {"enum": [HUGE]}}})])),
        (CHAT, chat(tools=[function(parameters={"enum": [[HUGE[:1000]] * 2000] * 1000})])),
        (CHAT, chat(response_format=output({"title": HUGE}))),
        (CHAT, with_calls("a", arguments={"a": [HUGE]})),
        (CHAT, with_calls("a", arguments=f'{{"a":"{HUGE}"}}')),
        (ANTHROPIC, anthropic(user({"type": "document", "source": {"type": "text", "data": HUGE}}))),
        (GEMINI, gemini(said("user", {"inlineData": {"mimeType": "image/png", "data": HUGE + "-"}}))),
        (GEMINI, gemini(said("user", {"functionResponse": {"name": "a", "response": {"a": HUGE}}}))),
    ],
    ids=range(9),
)
def test_a_limit_is_checked_before_anything_large_is_built(source, body):
    tracemalloc.start()
    try:
        code, _ = refused(body, source, "local-chat", limits=RequestLimits(message_bytes=MIB))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (code, peak < MIB) == ("limit_exceeded", True)


@pytest.mark.parametrize("target", TARGETS)
def test_deep_nesting_is_refused_rather_than_followed(target):
    loop = {}
    loop["items"] = loop
    for value in (nested(5000), loop):
        assert refused(chat(tools=[function(parameters=value)]), CHAT, target)[0] == "limit_exceeded"
        assert refused(with_calls("a", arguments=value), CHAT, target)[0] == "limit_exceeded"
        declared = gemini(tools=[{"functionDeclarations": [{"name": "a", "parameters": value}]}])
        assert refused(declared, GEMINI, target)[0] == "limit_exceeded"
    if target not in (CHAT, RESPONSES):
        assert refused(with_calls("a", arguments='{"a":' * 300 + "1" + "}" * 300), CHAT, target)[0] == "limit_exceeded"


def test_results_are_limited_as_calls_are():
    body = gemini(said("user", *[{"functionResponse": {"name": "a"}}] * 4097))
    assert refused(body, GEMINI, CHAT, policy="lenient")[0] == "limit_exceeded"
