"""The output and error files of OpenAI's Batch API."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert

from wireshift.pipelines.logs.bodies import failure, http_response
from wireshift.pipelines.logs.exchange import Entry, Exchange, Skipped
from wireshift.schemas.events import Outcome
from wireshift.schemas.logs import ReadOptions
from wireshift.schemas.protocols import CHAT, Json

OUTCOME_BY_CODE: dict[str, Outcome] = {
    "batch_expired": "timeout",
    "request_timeout": "timeout",
    "batch_cancelled": "cancelled",
}


class _Response(Struct):
    status_code: int = 200
    body: Any = None


class _Error(Struct):
    code: str | None = None
    message: Any = None


class _Result(Struct):
    custom_id: str
    response: _Response | None = None
    error: _Error | None = None


def matches(entry: Json) -> bool:
    if "custom_id" not in entry:
        return False
    response = entry.get("response")
    return "body" in response if isinstance(response, dict) else "error" in entry


def read(entry: Json, options: ReadOptions) -> Iterator[Entry]:
    result = convert(entry, _Result, strict=False)
    if result.error:
        code = result.error.code or "unknown"
        failed = failure(CHAT, str(result.error.message or code), code)  # a result does not name its endpoint
        yield Exchange(response=failed, key=result.custom_id, outcome=OUTCOME_BY_CODE.get(code))
    elif (answer := result.response) and (response := http_response(answer.body, answer.status_code, options, CHAT)):
        yield Exchange(response=response, key=result.custom_id)
    else:
        yield Skipped("a batch result that is no chat completion or response")
