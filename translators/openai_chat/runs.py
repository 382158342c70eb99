"""The shapes of Chat's runs. Providers pad their deltas with different keys, so a shape is made for each set."""

from functools import lru_cache
from typing import Any, Literal

from wireshift.translators.runs import MAX_INDEX, NO_SHAPE, Empty, RunShape, Text, exactly, run_shape, struct

_NOT_IN_CHOICE = [(key, Empty, None) for key in ("finish_reason", "logprobs", "content_filter_results", "error")]
_NOT_IN_CHUNK = [(key, Empty, None) for key in ("usage", "error", "x_groq", "moderation", "citations")]


@lru_cache(maxsize=1024)
def deltas(key: str, keys: tuple[str, ...], passed_over: frozenset[str], call_index: int | None = None) -> RunShape:
    """Deltas with text under `key`, and nothing under their other `keys` but those that are `passed_over`."""
    if (call_index or 0) > MAX_INDEX:
        return NO_SHAPE
    value: Any = Text
    path = f"choices.only.delta.{key}"
    if key == "tool_calls":
        function = struct(("arguments", Text), ("name", Empty, None), forbid_unknown_fields=True)
        rest = ("id", Empty, None), ("type", Literal["function", None], None)
        index = ("index", Literal[call_index]) if call_index is not None else exactly("index", None)
        value = _only(struct(("function", function), index, *rest, forbid_unknown_fields=True))
        path += ".only.function.arguments"
    names = {f"padding_{number}": name for number, name in enumerate(keys) if name != key}
    padding = [(field, Any if name in passed_over else Empty, None) for field, name in names.items()]
    delta = struct((key, value), *padding, rename=names, forbid_unknown_fields=True)
    choice = struct(("delta", delta), exactly("index", 0), *_NOT_IN_CHOICE)
    return run_shape(struct(("choices", _only(choice)), *_NOT_IN_CHUNK), path)


def _only(item: type) -> type:
    """A list of exactly one item."""
    return struct(("only", item), array_like=True, forbid_unknown_fields=True)
