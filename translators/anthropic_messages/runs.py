"""The shapes of Anthropic's runs."""

from functools import lru_cache
from typing import Literal

from wireshift.translators.runs import MAX_INDEX, NO_SHAPE, RunShape, Text, exactly, run_shape, struct


@lru_cache(maxsize=1024)
def deltas(kind: str, key: str, index: int) -> RunShape:
    if not 0 <= index <= MAX_INDEX:
        return NO_SHAPE
    delta = struct(("type", Literal[kind]), (key, Text), forbid_unknown_fields=True)
    event = struct(("type", Literal["content_block_delta"]), exactly("index", index), ("delta", delta))
    return run_shape(event, f"delta.{key}")
