"""Generated traffic: OpenAI Chat streams of text and tool calls, one event a record, many responses interleaved."""

import random
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

WORDS = """the a of to and in is that it for on with as this your can from will each when which order invoice
shipment customer account request because however between configuration available approximately 2031 42 3.5%
"quoted" (see below) naïve café 東京 → ✓""".split()  # noqa: SIM905
BREAKS = [",", ",", ".", ".", ".\n\n", ":\n-"]
MODELS = ["gpt-5.4-2026-03-05", "gpt-5.4-mini-2026-03-17", "gpt-4o-2024-08-06"]
TOOLS = ["search_orders", "create_ticket", "send_message"]
TOOL_SHARE = 0.3


@dataclass(frozen=True)
class Response:
    key: bytes
    events: list[bytes]
    text: str
    arguments: list[str]
    """Those of each tool call."""


def generate(count: int, *, seed: int = 0) -> list[Response]:
    """Lengths are log-normal with a mean near 60 events, as in recorded traffic."""
    chance = random.Random(seed)
    return [_response(chance) for _ in range(count)]


def records_in(responses: Sequence[Response]) -> int:
    return sum(len(response.events) + 1 for response in responses)


def interleave(responses: Sequence[Response], open_at_once: int) -> Iterator[tuple[Response, int]]:
    """Each event as its response and position, in order of arrival. The position after the last is the close."""
    chance = random.Random(0)
    waiting = list(reversed(responses))
    live: list[tuple[Response, int]] = []
    while waiting or live:
        while waiting and len(live) < open_at_once:
            live.append((waiting.pop(), 0))
        slot = chance.randrange(len(live))
        response, position = live[slot]
        yield response, position
        if position < len(response.events):
            live[slot] = response, position + 1
        else:
            live[slot] = live[-1]
            live.pop()


def _response(chance: random.Random) -> Response:
    def name(length: int) -> str:
        return "".join(chance.choices(string.ascii_letters + string.digits, k=length))

    def tokens(count: int) -> list[str]:
        return [chance.choice(BREAKS) if chance.random() < 0.12 else f" {chance.choice(WORDS)}" for _ in range(count)]

    head = {
        "id": f"chatcmpl-{name(29)}",
        "object": "chat.completion.chunk",
        "created": 1_790_000_000 + chance.randrange(3600),
        "model": chance.choice(MODELS),
        "service_tier": "default",
        "system_fingerprint": f"fp_{name(10)}",
    }

    def event(choices: list[dict[str, Any]], usage: dict[str, Any] | None = None) -> bytes:
        padding = name(chance.randrange(1, 13))
        return b"data: %b\n\n" % orjson.dumps({**head, "choices": choices, "usage": usage, "obfuscation": padding})

    def choice(delta: dict[str, Any], finish: str | None = None) -> bytes:
        return event([{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}])

    length = 1 + int(chance.lognormvariate(3.6, 0.9))
    calls = chance.choice([1, 1, 2]) if chance.random() < TOOL_SHARE else 0
    text = tokens(length // 4 if calls else length)
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": "", "refusal": None}]
    deltas += [{"content": token} for token in text]
    arguments = []
    for index in range(calls):
        query = "".join(tokens(length // 2 // calls))
        arguments.append(orjson.dumps({"query": query, "limit": chance.randrange(100)}).decode())
        function = {"name": chance.choice(TOOLS), "arguments": ""}
        deltas.append(
            {"tool_calls": [{"index": index, "id": f"call_{name(24)}", "type": "function", "function": function}]}
        )
        pieces = (arguments[-1][start : start + 5] for start in range(0, len(arguments[-1]), 5))
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]

    prompt = chance.randrange(20, 8000)
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": len(deltas),
        "total_tokens": prompt + len(deltas),
        "prompt_tokens_details": {"cached_tokens": prompt // 1024 * 1024, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    }
    ending = [choice({}, "tool_calls" if calls else "stop"), event([], usage), b"data: [DONE]\n\n"]
    return Response(
        f"{chance.getrandbits(128):032x}".encode(), [*map(choice, deltas), *ending], "".join(text), arguments
    )
