"""Recorded responses and error bodies, read in place. `pytest -s` prints the refusals by reason."""

import json
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from tests.streams.generate import objects
from tests.streams.wire import DIRECTIONS, PROTOCOLS
from tests.support.sdks import read_body
from wireshift import ConversionError, translate_response

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
BLOCKS = {"unsupported_content", "lossy_conversion_blocked", "invalid_enum_value"}
CLASSES = [
    {"", "stop", "completed", "end_turn", "stop_sequence", "STOP", "tool_calls", "function_call", "tool_use"},
    {"length", "max_output_tokens", "max_tokens", "model_context_window_exceeded", "MAX_TOKENS"},
]

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is absent")


def recorded(folder, source):
    paths = sorted((CORPUS / folder / source).glob("*.json"))
    assert paths
    return [(path.stem, json.loads(path.read_bytes())) for path in paths]


def holds_media(body):
    """The only content in the corpus that no other protocol can take."""
    return any(
        (holder.get("audio") or holder.get("inlineData") or {}).get("data")
        or holder.get("type") == "image_generation_call"
        for holder in objects(body)
    )


def meaning(reading):
    ending = next((number for number, reasons in enumerate(CLASSES) if reading.finish in reasons), "filtered")
    return {
        "text": reading.text + reading.refusal,
        "reasoning": "".join(reading.reasoning.split()),  # a summary's paragraphs are joined by a blank line
        "calls": [(name, arguments) for _, name, arguments in reading.calls],
        "citations": set(reading.citations),
        "ending": "filtered" if reading.refusal else ending,
        "usage": reading.usage or (0, 0, 0, 0),  # Anthropic requires counts
    }


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_a_response_survives_the_way_back_or_is_refused_for_a_reason(source, target):
    for name, body in recorded("responses", source):
        try:
            there = translate_response(body, source, target)
        except ConversionError as error:
            assert error.code in BLOCKS and error.field, name
            assert error.code != "unsupported_content" or holds_media(body), name
            continue
        original = read_body(body, source, strict=False)
        abroad = read_body(there.body, target)
        home = read_body(translate_response(there.body, target, source).body, source)
        assert meaning(abroad) == meaning(home) == meaning(original), name
        if any(loss.field.startswith("parts.") for loss in there.losses):  # a noted part takes its signature along
            assert set(home.signatures) <= set(original.signatures), name
        else:
            assert home.signatures == original.signatures, name


def test_when_lenient_only_an_ending_is_refused():
    """Each response goes to all four protocols, its own among them."""
    counts = {"default": Counter(), "lenient": Counter()}
    for source in PROTOCOLS:
        for (name, body), target, policy in product(recorded("responses", source), PROTOCOLS, counts):
            try:
                converted = translate_response(body, source, target, policy).body
            except ConversionError as error:
                assert policy == "default" or error.field.endswith(("status", "reason", "Reason")), name
                counts[policy][str(error).replace(target, "the target")[:120]] += 1
            else:
                assert converted == body if source == target else read_body(converted, target).finish, name
                counts[policy]["unchanged" if source == target else "converted"] += 1
    print(json.dumps(counts, indent=2))
    assert counts["lenient"]["converted"] + counts["lenient"]["unchanged"] >= 0.95 * counts["lenient"].total()


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_an_error_body_keeps_its_message(source, target):
    for name, body in recorded("errors", source):
        message = (body[0] if isinstance(body, list) else body)["error"]["message"]
        assert translate_response(body, source, target).body["error"]["message"] == message, name
