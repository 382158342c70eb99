"""LiteLLM's standard logging payload. It holds a streamed response already collected."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert, field

from wireshift.pipelines.logs.bodies import failure, request_in, response_in
from wireshift.pipelines.logs.exchange import Body, Entry, Exchange, Fault, Skipped
from wireshift.pipelines.logs.formats.litellm_request import PROTOCOL_BY_CALL, rebuild_request
from wireshift.pipelines.logs.labels import labels_of
from wireshift.pipelines.logs.times import dated
from wireshift.schemas.logs import ReadOptions
from wireshift.schemas.protocols import CHAT, Json

TRUE_STOPS = {"stop", "end_turn", "stop_sequence", "complete", "eos", "eos_token"}
PAUSES = {"pause_turn", "compaction"}
"""LiteLLM calls these `length`."""


class _Error(Struct):
    error_code: str | int | None = None
    error_class: str | None = None
    error_message: str | None = None


class _Metadata(Struct):
    user_api_key_alias: str | None = None
    user_api_key_team_alias: str | None = None


class _Payload(Struct):
    call_type: str
    start: Any = field(name="startTime")
    first_token: Any = field(name="completionStartTime", default=None)
    end: Any = field(name="endTime", default=None)
    id: str | None = None
    status: str | None = None
    stream: bool | None = None
    model: str | None = None
    model_group: str | None = None
    custom_llm_provider: str | None = None
    metadata: _Metadata | None = None
    messages: Any = None
    model_parameters: Json | None = None
    response: Any = None
    error_str: str | None = None
    error_information: _Error | None = None


def matches(entry: Json) -> bool:
    return "call_type" in entry and "startTime" in entry


def read(entry: Json, options: ReadOptions) -> Iterator[Entry]:
    call = convert(entry, _Payload, strict=False)
    protocol = PROTOCOL_BY_CALL.get(call.call_type.strip().lower())
    metadata = call.metadata or _Metadata()
    labels = {
        "provider": call.custom_llm_provider,
        "model_group": call.model_group,
        "team": metadata.user_api_key_team_alias,
        "key_alias": metadata.user_api_key_alias,
    }
    exchange = Exchange(key=call.id or "", model=call.model, labels=labels_of(labels))
    if protocol and call.messages:
        body = rebuild_request(protocol, call.model, call.messages, call.model_parameters or {})
        exchange.request = request_in(body, options, protocol)
    if call.status == "failure" and (protocol or (call.messages and not call.call_type)):
        error = call.error_information or _Error()
        message = error.error_message or call.error_str or "the call failed"
        status = int(str(error.error_code)) if re.fullmatch(r"[45]\d\d", str(error.error_code)) else None
        exchange.response = failure(protocol or CHAT, message, error.error_class, status)
    else:
        exchange.response = response_in(call.response, options, protocol)
    if isinstance(exchange.response, Body):
        exchange.raw_finish_reason = _restore_finish(exchange.response.json)
    elif not exchange.response:
        yield Fault("the payload holds no response") if protocol else Skipped("a LiteLLM call that is no chat")
        if not exchange.request:
            return
    if call.messages and not exchange.request:
        yield Skipped("the request of a LiteLLM call that is not in a known form")
    exchange.duration_ms = _span(call.start, call.end)
    if call.stream and call.first_token != call.end:  # it is set to the end where it was not measured
        exchange.first_token_ms = _span(call.start, call.first_token)
    yield from dated(exchange, call.start, options)


def _restore_finish(response: Json) -> str | None:
    """LiteLLM writes `stop` for a failure and for all that it does not know, and keeps the provider's word aside."""
    match response:
        case {"choices": [{"provider_specific_fields": {"native_finish_reason": str(native)} as kept} as choice, *_]}:
            del kept["native_finish_reason"]
            if native in PAUSES or (choice.get("finish_reason") == "stop" and native.lower() not in TRUE_STOPS):
                choice["finish_reason"] = native
            return native
    return None


def _span(start: object, end: object) -> float | None:
    if isinstance(start, (int, float)) and isinstance(end, (int, float)):
        return (end - start) * 1000
    return None
