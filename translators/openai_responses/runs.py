"""The shapes of Responses' runs."""

from functools import lru_cache
from typing import Literal

from wireshift.translators.runs import MAX_INDEX, NO_SHAPE, Empty, RunShape, Text, exactly, run_shape, struct


@lru_cache(maxsize=1024)
def deltas(kind: str, output: int | None, content: int | None, summary: int | None) -> RunShape:
    if max(output or 0, content or 0, summary or 0) > MAX_INDEX:
        return NO_SHAPE
    place = exactly("output_index", output), exactly("content_index", content), exactly("summary_index", summary)
    return run_shape(struct(("type", Literal[kind]), ("delta", Text), ("logprobs", Empty, None), *place), "delta")
