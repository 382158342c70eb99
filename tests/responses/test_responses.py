"""Whole responses: converted, collected from a stream, and played as one."""

import json
import random
from copy import deepcopy

import pytest

from tests.streams import generate
from tests.streams.checks import assert_means, assert_restored
from tests.streams.wire import ANTHROPIC, CHAT, DIRECTIONS, ERRORS, GEMINI, PROTOCOLS, RESPONSES, Answer, others, sse
from tests.support.sdks import raised_by, read_body, read_stream
from wireshift import ConversionError, collect_response, dump_json, play_response, translate_response

each_direction = pytest.mark.parametrize(("source", "target"), DIRECTIONS)
each_pair = pytest.mark.parametrize(
    ("source", "target"), [(source, target) for source in PROTOCOLS for target in PROTOCOLS]
)
ERROR_BODIES = ERRORS | {RESPONSES: ERRORS[CHAT]}
RATE_LIMITS = {
    CHAT: "rate_limit_error",
    RESPONSES: "rate_limit_error",
    ANTHROPIC: "rate_limit_error",
    GEMINI: "RESOURCE_EXHAUSTED",
}


def refusal(convert, *arguments, **options):
    with pytest.raises(ConversionError) as refused:
        convert(*arguments, **options)
    return refused.value


@each_direction
def test_there_and_back_keeps_the_meaning_citations_and_signatures(source, target):
    for seed in range(60):
        answer = generate.answer(seed, source)
        body = answer.body(source)
        there = translate_response(body, source, target).body
        assert body == answer.body(source)
        assert_means(read_body(there, target), answer, target)
        assert_restored(read_body(translate_response(there, target, source).body, source), answer, source)


@each_pair
def test_a_stream_collects_and_a_response_plays(source, target):
    check = assert_restored if source == target else assert_means
    for seed in range(30):
        answer = generate.answer(seed, source)
        check(read_body(collect_response(answer.stream(source), source, target).body, target), answer, target)
        played = play_response(answer.body(source), source, target).stream
        assert_restored(read_body(collect_response(played, target, source).body, source), answer, source)
        if seed < 3:
            check(read_stream(played, target), answer, target)


@pytest.mark.parametrize("source", PROTOCOLS)
def test_to_its_own_protocol_a_body_passes_unchanged(source):
    body = Answer(finish="novel").body(source) | {"novel": [1]}
    result = translate_response(deepcopy(body), source, source, policy="strict")
    assert (result.body, result.losses) == (body, [])


@each_pair
def test_a_providers_error_keeps_its_message_and_kind(source, target):
    stream = sse([*Answer().events(source)[:2], ERRORS[source]])
    for result in (translate_response(ERROR_BODIES[source], source, target), collect_response(stream, source, target)):
        assert "Try later" in str(raised_by(result.body, target, 429))
        assert result.body["error"]["status" if target == GEMINI else "type"] == RATE_LIMITS[target]
    assert "Try later" in read_stream(play_response(ERROR_BODIES[source], source, target).stream, target).error


@pytest.mark.parametrize("target", PROTOCOLS)
@pytest.mark.parametrize("convert", [translate_response, play_response])
def test_an_error_that_vertex_wraps_in_an_array(convert, target):
    assert convert([ERRORS[GEMINI]], GEMINI, target) == convert(ERRORS[GEMINI], GEMINI, target)


@each_pair
def test_a_cut_stream_does_not_collect(source, target):
    assert (
        refusal(collect_response, sse(Answer().events(source)[:2]), source, target, "lenient").code
        == "stream_truncated"
    )


@pytest.mark.parametrize("target", others(CHAT))
@pytest.mark.parametrize("convert", [translate_response, play_response])
def test_the_policies(convert, target):
    noted, blocked = Answer().body(CHAT), Answer().body(CHAT)
    noted["choices"][0]["logprobs"] = {"content": [{"token": "a", "logprob": -1}]}
    blocked["choices"].append(blocked["choices"][0] | {"index": 1})
    assert [loss.field for loss in convert(noted, CHAT, target).losses] == ["choices[0].logprobs"]
    assert refusal(convert, noted, CHAT, target, "strict").code == "lossy_conversion_blocked"
    error = refusal(convert, blocked, CHAT, target)
    assert (error.code, error.field) == ("unsupported_content", "choices[1]")
    assert [loss.field for loss in convert(blocked, CHAT, target, "lenient").losses] == ["choices[1]"]


@each_direction
def test_what_is_no_response_is_refused(source, target):
    for body in ({}, [], None, "text", {"hello": 1}, *(Answer().body(other) for other in others(source))):
        refusal(translate_response, body, source, target, "lenient")


@each_direction
def test_a_damaged_body_converts_to_a_valid_one_or_is_refused(source, target):
    converted = 0
    for seed in range(150):
        body = generate.mutated_value(generate.answer(seed, source).body(source), random.Random(seed))
        try:
            result = translate_response(body, source, target)
        except ConversionError:
            continue
        assert read_body(result.body, target).finish, seed
        converted += 1
    assert 0 < converted < 150


@pytest.mark.parametrize("target", others(ANTHROPIC))
def test_half_a_surrogate_pair_does_not_cost_the_response(target):
    body = Answer([generate.Part("text", ["a\ud83c"])]).body(ANTHROPIC)
    assert b'"a\\ud83c"' in dump_json(translate_response(body, ANTHROPIC, target).body)
    played = play_response(body, ANTHROPIC, target)
    assert read_stream(played.stream, target).text == "a\ufffd"
    assert [loss.code for loss in played.losses] == ["malformed_event"]


@pytest.mark.parametrize("target", others(CHAT))
def test_arguments_that_nest_too_deeply_are_never_an_exception(target):
    deep = Answer(
        [generate.Part("call", ['{"a":' + "[" * 100_000 + "]" * 100_000 + "}"], id="c1", name="f")], "tool_calls"
    )
    result = translate_response(deep.body(CHAT), CHAT, target, "lenient")
    assert [loss.field for loss in result.losses] == ["tool_call.arguments"]
    json.dumps(result.body)


@pytest.mark.parametrize("target", others(CHAT))
def test_objects_with_only_empty_values_are_no_content(target):
    answer = Answer([generate.Part("text", ["Hi"]), generate.Part("call", ["{}"], id="c1", name="f")], "tool_calls")
    for calls in (1, 0):
        body = answer.body(CHAT)
        message = body["choices"][0]["message"]
        message["tool_calls"][0]["custom"] = {"input": "", "name": ""}
        message["tool_calls"] = message["tool_calls"][:calls] or None
        message["audio"] = {"data": "", "expires_at": 0, "id": "", "transcript": ""}
        message["function_call"] = {"arguments": "", "name": ""}
        reading = read_body(translate_response(body, CHAT, target, "strict").body, target)
        assert (reading.text, reading.calls) == ("Hi", answer.calls()[:calls])


def test_an_ending_with_no_equal_is_kept_in_its_own_protocol():
    answer = Answer(finish="pause_turn")
    collected = collect_response(answer.stream(ANTHROPIC), ANTHROPIC, ANTHROPIC).body
    assert_restored(read_body(collected, ANTHROPIC), answer, ANTHROPIC)
    assert_restored(read_stream(play_response(collected, ANTHROPIC, ANTHROPIC).stream, ANTHROPIC), answer, ANTHROPIC)


def test_the_callers_key_and_time_fill_what_the_source_lacks():
    body = Answer(id="").body(GEMINI)
    first, again, other = (translate_response(body, GEMINI, CHAT, key=key, created=12).body for key in "aab")
    assert first == again and first["id"] != other["id"] and first["created"] == 12
