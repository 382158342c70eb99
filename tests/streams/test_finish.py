"""Every finish reason, in streams and in whole responses; and the user's own mappings."""

import pytest

from tests.streams.checks import assert_fails, received, spelled
from tests.streams.wire import (
    ANTHROPIC,
    CHAT,
    DIRECTIONS,
    GEMINI,
    RESPONSES,
    Answer,
    Part,
    chat,
    convert,
    gemini,
    others,
)
from tests.support.sdks import read_body
from wireshift import ConversionError, Options, translate_response

MEANINGS = {
    CHAT: {
        "stop": "stop",
        "length": "length",
        "tool_calls": "tool_calls function_call",
        "content_filter": "content_filter",
    },
    RESPONSES: {
        "stop": "completed",
        "length": "max_output_tokens",
        "tool_calls": "completed",
        "content_filter": "content_filter",
    },
    ANTHROPIC: {
        "stop": "end_turn stop_sequence",
        "length": "max_tokens model_context_window_exceeded",
        "tool_calls": "tool_use",
        "content_filter": "refusal content_filtered",
    },
    GEMINI: {
        "stop": "STOP",
        "length": "MAX_TOKENS",
        "tool_calls": "STOP",
        "content_filter": "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY "
        "IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION MODEL_ARMOR ESCALATION",
    },
}
UNMAPPABLE = {
    CHAT: "error insufficient_system_resource",
    RESPONSES: "max_messages steered reasoning_deadline_exceeded",
    ANTHROPIC: "pause_turn compaction server_timeout schema_enforcement_failed",
    GEMINI: "OTHER MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE "
    "MALFORMED_RESPONSE IMAGE_OTHER NO_IMAGE PUP_LIMITED_DISABLED CONTINUATION",
}
CALL = Part("call", ["{}"], id="c1", name="f")


def refusal_code(body, source, target):
    with pytest.raises(ConversionError) as refused:
        translate_response(body, source, target, policy="lenient")
    assert refused.value.field
    return refused.value.code


@pytest.mark.parametrize(
    ("source", "meaning", "raw"),
    [
        (source, meaning, raw)
        for source in MEANINGS
        for meaning, raws in MEANINGS[source].items()
        for raw in raws.split()
    ],
)
def test_a_reason_with_an_equal_is_mapped(source, meaning, raw):
    answer = Answer([CALL], raw) if meaning == "tool_calls" else Answer(finish=raw)
    for target in others(source):
        reading, translator = received(answer.events(source), source, target, policy="strict")
        whole = read_body(translate_response(answer.body(source), source, target, policy="strict").body, target)
        assert reading.finish == whole.finish == spelled(meaning, target)
        assert (translator.summary.outcome, translator.summary.raw_finish_reason) == (meaning, raw)


@pytest.mark.parametrize(
    ("source", "raw"), [(source, raw) for source, raws in UNMAPPABLE.items() for raw in [*raws.split(), "novel"]]
)
def test_any_other_is_refused_even_when_lenient_but_kept_for_its_own_protocol(source, raw):
    answer = Answer(finish=raw)
    stream, body = answer.stream(source), answer.body(source)
    for target in others(source):
        error, translator = assert_fails(stream, source, target, "unsupported_finish_reason", policy="lenient")
        assert raw in error and translator.summary.raw_finish_reason == raw
        assert refusal_code(body, source, target) == (
            "invalid_enum_value" if raw == "novel" else "lossy_conversion_blocked"
        )
    assert convert(stream, source, source)[0] == stream
    assert translate_response(body, source, source).body == answer.body(source)


@pytest.mark.parametrize(
    ("source", "raw"),
    [
        (RESPONSES, "queued"),
        (RESPONSES, "in_progress"),
        (RESPONSES, "cancelled"),
        (ANTHROPIC, None),
        (GEMINI, None),
        (GEMINI, "FINISH_REASON_UNSPECIFIED"),
    ],
)
def test_a_whole_response_that_is_not_final_is_refused(source, raw):
    body = Answer(finish=raw).body(source)
    assert {refusal_code(body, source, target) for target in others(source)} == {"lossy_conversion_blocked"}
    assert translate_response(body, source, source).body == body


@pytest.mark.parametrize(
    "reason", ["SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "IMAGE_SAFETY", "MODEL_ARMOR", "JAILBREAK", "OTHER"]
)
def test_a_blocked_prompt_is_a_content_filter(reason):
    body = {"promptFeedback": {"blockReason": reason}}
    for target in others(GEMINI):
        whole = read_body(translate_response(body, GEMINI, target).body, target)
        assert received([body], GEMINI, target)[0].finish == whole.finish == spelled("content_filter", target)


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_a_stop_on_a_later_empty_chunk_does_not_hide_that_the_answer_was_cut(finish):
    for source, events in (
        (CHAT, [chat({"content": "Hi"}, finish), chat({}, "stop")]),
        (GEMINI, [gemini({"text": "Hi"}, finishReason=spelled(finish, GEMINI)), gemini(finishReason="STOP")]),
    ):
        reading, translator = received(events, source, RESPONSES)
        assert (reading.finish, translator.summary.outcome) == (spelled(finish, RESPONSES), finish)


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_a_cut_answer_ends_a_responses_stream_as_incomplete(finish):
    output, _ = convert(Answer(finish=finish).stream(CHAT), CHAT, RESPONSES)
    assert output.split(b"\n\n")[-2].startswith(b"event: response.incomplete\n")


@pytest.mark.parametrize("target", [CHAT, RESPONSES, ANTHROPIC, GEMINI])
def test_a_failed_response_is_the_providers_error(target):
    *events, last = Answer(finish="failed").events(RESPONSES)
    failed = last["response"] | {"error": {"code": "server_error", "message": "Try later"}}
    reading, translator = received([*events, last | {"type": "response.failed", "response": failed}], RESPONSES, target)
    assert "Try later" in reading.error
    assert (translator.summary.outcome, translator.summary.error_code) == ("error", "provider_error")


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_options_add_reasons_and_model_names(source, target):
    options = Options(
        read_finish={source: {"novel": "content_filter"}},
        write_finish={target: {"content_filter": spelled("stop", target)}},
        models={"model-1": "ours"},
    )
    answer = Answer(finish="novel")
    reading, translator = received(answer.events(source), source, target, options=options)
    whole = read_body(translate_response(answer.body(source), source, target, options=options).body, target)
    assert (reading.finish, reading.model) == (whole.finish, whole.model) == (spelled("stop", target), "ours")
    assert (translator.summary.outcome, translator.summary.model) == ("content_filter", "model-1")
