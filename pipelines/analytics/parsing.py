"""One summary from its JSON."""

from pydantic import ValidationError

from wireshift.pipelines.analytics.limits import MOST_BYTES, MOST_TOKENS, YEARS
from wireshift.schemas.records import Summary


class NoSummaryError(ValueError):
    """Says what is wrong, and quotes nothing of the input."""


def parse_summary(text: bytes) -> Summary:
    if len(text) > MOST_BYTES:
        raise NoSummaryError(f"longer than {MOST_BYTES:,} bytes")
    if text.strip() in (b"[", b"{"):
        raise NoSummaryError("Invalid JSON: each summary must be whole on one line, as `jq -c` writes it")
    try:
        summary = Summary.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(str(step) for step in fault["loc"])
        raise NoSummaryError(f"{place}: {fault['msg']}" if place else fault["msg"].replace("line 1 ", "")) from None
    for name, count in vars(summary.usage).items():
        if count is not None and not 0 <= count <= MOST_TOKENS:
            raise NoSummaryError(f"usage.{name}: {count} is no count of tokens")
    if (start := summary.timings.started_at) and start.year not in YEARS:
        raise NoSummaryError(f"timings.started_at: no response began in the year {start.year}")
    return summary
