"""A response's summary: how it ended and what each target got, with no content."""

from collections.abc import Sequence
from typing import Any

from wireshift.schemas.problems import Problem
from wireshift.schemas.protocols import Json
from wireshift.schemas.records import Summary
from wireshift.translators.decoder import Decoder
from wireshift.translators.output import MAX_NAME_LENGTH, Output, well_formed

MAX_TOOL_NAMES = 1000


def summarise(decoder: Decoder, outputs: Sequence[Output], problems: list[Problem], fields: Json) -> Summary:
    targets: Json = {output.target: {"status": "converted", "losses": []} for output in outputs}
    for problem in problems:
        if problem.target:
            # A provider's error names a field of the request, which is none of this response's.
            lost = {"code": problem.code, "field": None if problem.code == "provider_error" else problem.field}
            if problem.severity == "fatal":
                targets[problem.target] |= {"status": "failed", "error": lost}
            else:
                targets[problem.target]["losses"].append(lost)
    key = decoder.key
    summary: dict[str, Any] = {
        "key": key.decode(errors="backslashreplace") if isinstance(key, bytes) else key,
        "response_id": short_name(decoder.response_id),
        "model": short_name(decoder.model),
        "outcome": decoder.outcome,
        "raw_finish_reason": short_name(decoder.raw_finish),
        "finish_inferred": decoder.finish_inferred,
        "error_code": decoder.failure.code if decoder.failure else None,
        "tool_names": [short_name(name) for name in decoder.calls.names[:MAX_TOOL_NAMES]] if decoder.calls else [],
        "targets": targets,
        "usage": {},  # pydantic builds these two faster than it copies their defaults
        "timings": {},
    }
    if usage := decoder.usage():
        summary["usage"] = {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "cache_read_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
            "reasoning_tokens": usage.reasoning,
        }
    return Summary.model_validate(summary | fields)


def short_name(name: str | None) -> str | None:
    """A name from the input, as a record may hold it."""
    return name and well_formed(name[:MAX_NAME_LENGTH])
