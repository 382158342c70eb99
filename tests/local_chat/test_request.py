"""A request as messages, tools and options for a local engine."""

import json
from base64 import b64decode

import pytest

from tests.requests.bodies import (
    HELLO,
    PNG,
    SCHEMA,
    TOOL_LOOP,
    anthropic,
    assistant,
    calls,
    chat,
    convert,
    error_of,
    function,
    gemini,
    lossless,
    lost,
    refused,
    responses,
    result,
    said,
    text,
)
from tests.requests.test_media import AUDIO, IMAGE, LINKED_IMAGE, PDF, showing
from wireshift import dump_json
from wireshift.schemas.protocols import ANTHROPIC, CHAT, GEMINI, PROTOCOLS, RESPONSES
from wireshift.schemas.request_options import Capabilities, EngineOptions, LocalOptions
from wireshift.schemas.requests import LOCAL_CHAT

HISTORY = (HELLO, calls("a"), result("a"))
TOOLS = [function(), function("time")]


def local(body, source=CHAT, **options):
    return convert(body, source, LOCAL_CHAT, local=LocalOptions(**options)).body


def named(name):
    return {"type": "function", "function": {"name": name}}


def options_of(overlay=None, defaults=None, **fields):
    body = {"messages": [HELLO], "additional_params": overlay, **fields}
    return local(body, defaults=EngineOptions(**defaults or {}))["options"]


@pytest.mark.parametrize("source", PROTOCOLS)
def test_a_tool_loop_from_any_protocol(source):
    call = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}
    assert lossless(TOOL_LOOP[source], source, LOCAL_CHAT) == {
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be brief."},
            HELLO,
            {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
            result("call_1", name="weather"),
        ],
        "tools": [function(description="The weather.")],
        "options": {"max_tokens": 2000},
    }


def test_all_instructions_merge_into_one_leading_system_turn():
    body = responses(
        {"role": "system", "content": "Two"},
        HELLO,
        {"role": "developer", "content": "Three"},
        instructions="One",
        tools=TOOL_LOOP[RESPONSES]["tools"],
        tool_choice="required",
        text={"format": {"type": "json_schema", "name": "a", "schema": SCHEMA}},
    )
    system, *others = local(body, RESPONSES)["messages"]
    *given, choice, output = system["content"].split("\n\n")
    assert (system["role"], given, others) == ("system", ["One", "Two", "Three"], [HELLO])
    assert "must answer by calling" in choice
    assert json.loads(output.splitlines()[-1]) == SCHEMA


def test_a_schema_is_asked_for_and_said_not_to_be_enforced():
    body = anthropic(output_config={"format": {"type": "json_schema", "schema": SCHEMA}})
    assert lost(convert(body, ANTHROPIC, LOCAL_CHAT)) == ["output_config.format"]
    assert "JSON object" in local(chat(response_format={"type": "json_object"}))["messages"][0]["content"]


def test_neighbouring_texts_and_text_documents_join_and_media_keep_their_place():
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Notes"}}
    assert local(showing(ANTHROPIC, text("Read"), document), ANTHROPIC)["messages"][0]["content"] == "Read\n\nNotes"
    body = local(showing(ANTHROPIC, text("A"), document, IMAGE[ANTHROPIC], text("B"), text("C")), ANTHROPIC)
    image = {"type": "image", "media_type": "image/png", "data": b64decode(PNG)}
    assert body["messages"][0]["content"] == [text("A\n\nNotes"), image, text("B\n\nC")]
    assert json.loads(dump_json(body))["messages"][0]["content"][1]["data"] == PNG


def test_each_result_is_a_turn_keyed_by_its_call_id_or_else_its_id():
    body = responses(
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "weather", "arguments": "{}"},
        {"type": "function_call", "id": "fc_2", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "id": "fco_1", "call_id": "call_1", "output": "A"},
        {"type": "function_call_output", "id": "fc_2", "output": "B"},
        tools=TOOL_LOOP[RESPONSES]["tools"],
    )
    assert local(body, RESPONSES)["messages"][1:] == [
        result("call_1", "A", name="weather"),
        result("fc_2", "B", name="weather"),
    ]


def test_reasoning_in_text_goes_on():
    body = anthropic(HELLO, assistant({"type": "thinking", "thinking": "Hmm", "signature": "s"}, text("Yes")))
    assert local(body, ANTHROPIC)["messages"][1] == {"role": "assistant", "content": "Yes", "reasoning_content": "Hmm"}
    raw = {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hmm"}]}
    assert local(responses(HELLO, raw), RESPONSES)["messages"][1]["reasoning_content"] == "Hmm"


@pytest.mark.parametrize(
    ("source", "body", "field"),
    [
        (CHAT, showing(CHAT, LINKED_IMAGE[CHAT]), "messages[0].content[0]"),
        (GEMINI, showing(GEMINI, PDF[GEMINI]), "contents[0].parts[0]"),
        (GEMINI, gemini(said("model", IMAGE[GEMINI])), "contents[0].parts[0]"),
        (CHAT, chat(calls("a"), result("a", [IMAGE[CHAT]]), tools=TOOLS), "messages[1].content[0]"),
        (ANTHROPIC, anthropic(assistant({"type": "redacted_thinking", "data": "x"})), "messages[0].content[0]"),
        (RESPONSES, responses({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x"}), "input[0]"),
        (RESPONSES, responses({"type": "reasoning", "id": "r", "summary": [{"text": "Hmm"}]}), "input[0]"),
    ],
    ids=["link", "pdf", "assistant image", "result image", "redacted", "encrypted", "summary"],
)
def test_content_that_an_engine_cannot_take_fails(source, body, field):
    assert refused(body, source, LOCAL_CHAT) == ("unsupported_content", field)


def test_bad_base64_is_named():
    body = showing(GEMINI, {"inlineData": {"mimeType": "image/png", "data": "not base64!"}})
    assert refused(body, GEMINI, LOCAL_CHAT) == ("invalid_request", "contents[0].parts[0]")


@pytest.mark.parametrize(
    ("flag", "body"),
    [
        ("images", showing(CHAT, IMAGE[CHAT])),
        ("audio", showing(CHAT, AUDIO[CHAT])),
        ("video", showing(CHAT, {"type": "video_url", "video_url": {"url": "data:video/mp4;base64,AAAA"}})),
        ("tools", chat(tools=TOOLS)),
        ("reasoning", chat(HELLO, {"role": "assistant", "content": "Yes", "reasoning_content": "Hmm"})),
    ],
)
def test_capabilities_are_flags(flag, body):
    assert local(body, capabilities=Capabilities(**{flag: True}))["messages"]
    without = LocalOptions(Capabilities(**{flag: False}))
    assert refused(body, CHAT, LOCAL_CHAT, local=without)[0] == "unsupported_content"


def test_a_model_that_cannot_think_is_not_told_to():
    converted = convert(
        chat(reasoning_effort="low"), CHAT, LOCAL_CHAT, local=LocalOptions(Capabilities(reasoning=False))
    )
    assert (converted.body["options"], lost(converted)) == ({"max_tokens": 2000}, ["reasoning_effort"])


def test_the_overlay_wins_over_the_request_and_that_over_the_defaults():
    defaults = {"temperature": 0.1, "max_tokens": 1, "top_p": 0.1}
    assert options_of({"temperature": 0.3}, defaults, temperature=0.2, max_tokens=2) == {
        "temperature": 0.3,
        "max_tokens": 2,
        "top_p": 0.1,
    }


def test_each_key_of_the_overlay():
    overlay = {
        "temperature": 0.5,
        "max_tokens": 9,
        "top_p": 0.9,
        "top_k": 40,
        "seed": 7,
        "enable_thinking": True,
        "reasoning_budget_tokens": 100,
        "prompt_cache": False,
        "speculative_tokens": 4,
    }
    assert options_of(overlay) == overlay
    assert lost(convert(chat(additional_params={"beams": 2}), CHAT, LOCAL_CHAT)) == ["additional_params.beams"]
    assert lost(convert(chat(additional_params=overlay), CHAT, GEMINI)) == ["additional_params"]


@pytest.mark.parametrize(
    "overlay", [{"top_k": "4"}, {"enable_thinking": 1}, {"max_tokens": 0}, {"speculative_tokens": -1}]
)
def test_a_wrong_option_is_named(overlay):
    assert refused(chat(additional_params=overlay), CHAT, LOCAL_CHAT) == (
        "invalid_request",
        f"additional_params.{next(iter(overlay))}",
    )


def test_thinking_turned_off_clears_an_inherited_budget():
    defaults = {"enable_thinking": True, "reasoning_budget_tokens": 100}
    assert options_of(None, defaults) == defaults
    assert options_of(None, defaults, reasoning_effort="high")["reasoning_budget_tokens"] == 4096
    assert options_of({"enable_thinking": False}, defaults) == {"enable_thinking": False}
    assert options_of({"enable_thinking": False}, reasoning_effort="high") == {"enable_thinking": False}
    assert options_of(None, defaults, reasoning_effort="none") == {"enable_thinking": False}
    assert options_of({"enable_thinking": False, "reasoning_budget_tokens": 5})["reasoning_budget_tokens"] == 5


@pytest.mark.parametrize(
    ("overlay", "expected"),
    [
        ({"max_tokens": 10**12}, {"max_tokens": 32768, "top_k": 5, "speculative_tokens": 2}),
        ({"top_k": 0}, {"speculative_tokens": 2}),
        ({"top_k": -1}, {"speculative_tokens": 2}),
        ({"speculative_tokens": 0}, {"top_k": 5}),
        ({"speculative_tokens": 8}, {"top_k": 5, "speculative_tokens": 8}),
        ({"speculative_tokens": 10**12}, {"top_k": 5, "speculative_tokens": 8}),
    ],
)
def test_clamps(overlay, expected):
    assert options_of(overlay, {"top_k": 5, "speculative_tokens": 2}) == expected


def test_a_clamp_is_noted_and_its_ceiling_can_be_set():
    converted = convert(chat(stop="END"), CHAT, LOCAL_CHAT, local=LocalOptions(max_tokens_ceiling=100))
    assert (converted.body["options"], lost(converted)) == ({"max_tokens": 100, "stop": ["END"]}, ["max_tokens"])


def test_what_each_tool_choice_advertises_and_says():
    def outcome(choice):
        body = local(chat(tools=TOOLS, tool_choice=choice))
        return [tool["function"]["name"] for tool in body["tools"]], [
            message["content"] for message in body["messages"][:-1]
        ]

    assert outcome("auto") == (["weather", "time"], [])
    assert outcome("none") == ([], [])
    assert outcome("required") == (
        ["weather", "time"],
        ["You must answer by calling at least one of the provided tools."],
    )
    assert outcome(named("time")) == (["time"], ["You must answer by calling one of these tools: time."])


@pytest.mark.parametrize(
    ("body", "field", "diagnostic"),
    [
        (chat(tool_choice="required"), "tool_choice", "there are no tools"),
        (chat(tool_choice=named("time")), "tool_choice", "'time' is not declared"),
        (chat(*HISTORY, tools=TOOLS, tool_choice="none"), "tool_choice", "'none' drops the tools"),
        (chat(*HISTORY, tool_choice="none"), "tool_choice", "'none' drops the tools"),
        (chat(*HISTORY, tools=TOOLS, tool_choice=named("time")), "tool_choice", "must include 'weather'"),
        (chat(*HISTORY, tools=TOOLS[1:]), "messages[1].tool_calls[0]", "undeclared 'weather'"),
    ],
)
def test_each_policy_has_its_own_diagnostic(body, field, diagnostic):
    error = error_of(body, CHAT, LOCAL_CHAT)
    assert (error.code, error.field) == ("invalid_request", field)
    assert diagnostic in error.message


def test_a_specific_choice_may_name_the_tool_of_the_history():
    assert len(local(chat(*HISTORY, tools=TOOLS, tool_choice=named("weather")))["tools"]) == 1
