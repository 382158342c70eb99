"""Token counts in Anthropic Messages, whose input count leaves out what the cache held or took."""

from wireshift.schemas.events import Usage
from wireshift.schemas.protocols import Json
from wireshift.schemas.wire import anthropic_messages as wire
from wireshift.schemas.wire.common import NO_DETAILS


def update_usage(known: wire.Usage, later: wire.Usage) -> None:
    """Counts are running totals: a later one replaces an earlier one, field by field."""
    for field in wire.Usage.__struct_fields__:
        if (value := getattr(later, field)) is not None:
            setattr(known, field, value)


def read_usage(usage: wire.Usage) -> Usage:
    fresh, read, written = usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    total = None if fresh is None and not read and not written else (fresh or 0) + (read or 0) + (written or 0)
    return Usage(total, usage.output_tokens, read, written, (usage.output_tokens_details or NO_DETAILS).thinking_tokens)


def write_usage(usage: Usage | None) -> Json:
    if usage is None:
        return {"input_tokens": 0, "output_tokens": 0}
    fresh = (usage.input or 0) - (usage.cache_read or 0) - (usage.cache_write or 0)
    written: Json = {"input_tokens": max(fresh, 0), "output_tokens": usage.output or 0}
    if usage.cache_read is not None:
        written["cache_read_input_tokens"] = usage.cache_read
    if usage.cache_write is not None:
        written["cache_creation_input_tokens"] = usage.cache_write
    if usage.reasoning is not None:
        written["output_tokens_details"] = {"thinking_tokens": usage.reasoning}
    return written
