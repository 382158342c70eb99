"""The shapes of Anthropic's runs."""

from functools import cache, lru_cache
from operator import attrgetter
from typing import Literal

from wireshift.translators.runs import MAX_INDEX, Proof, exactly, shape, struct

USUAL_OPENING = b'{"type":"content_block_delta","index":'
"""As Anthropic itself writes it."""
_TEXT_KEYS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


@lru_cache(maxsize=1024)
def deltas(kind: str, index: int, usual: bool) -> Proof | None:
    if usual:  # all but the delta itself is known
        _, _, parse, text_of = _delta_alone(kind)
        return b'%b%d,"delta":' % (USUAL_OPENING, index), b"}", parse, text_of
    if not 0 <= index <= MAX_INDEX:
        return None
    event = struct(("type", Literal["content_block_delta"]), exactly("index", index), ("delta", _delta(kind)))
    return shape(event, attrgetter(f"delta.{_TEXT_KEYS[kind]}"))


@cache
def _delta_alone(kind: str) -> Proof:
    return shape(_delta(kind), attrgetter(_TEXT_KEYS[kind]))


def _delta(kind: str) -> type:
    return struct(("type", Literal[kind]), (_TEXT_KEYS[kind], str), forbid_unknown_fields=True)
