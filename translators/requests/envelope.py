"""The limits on a request's size, checked before anything large is built from it."""

from collections.abc import Iterator, Sized
from gc import get_referents
from operator import length_hint
from typing import Any

import msgspec

from wireshift.schemas.problems import ConversionError
from wireshift.schemas.request_options import RequestLimits
from wireshift.schemas.requests import ROOT, Media, Place, Reasoning, Request, ToolCall, ToolResult
from wireshift.translators.requests.fields import refusal

JSON_DEPTH = 200
"""Of a schema or of a call's arguments. orjson, which callers write bodies with, stops at 254."""

_SLICE = 1 << 20
_encode = msgspec.json.Encoder().encode


def exceeded(limit: str, limits: RequestLimits, at: Place) -> ConversionError:
    return refusal("limit_exceeded", at, f"past the limit {limit} = {getattr(limits, limit)}")


def check_count(items: object, limit: str, limits: RequestLimits, at: Place) -> None:
    if isinstance(items, list) and len(items) > getattr(limits, limit):
        raise exceeded(limit, limits, at)


def outweighs(value: Sized, size: int) -> bool:
    """Whether the value is sure to pass `size` bytes as JSON, or is nested too deeply. Nothing is copied.

    It walks a whole level of the tree in one call, which is several times faster than a loop over the values.
    """
    level: list[Any] = [value]
    for _ in range(JSON_DEPTH + 2):
        size -= sum(map(length_hint, level))
        if size < 0:
            return True
        if not (level := get_referents(*level)):
            return False
    return True


def check_whole(body: Sized, limits: RequestLimits) -> None:
    """Bounds what no reader looks at, for a body that passes unchanged. Base64 takes four bytes for three."""
    if outweighs(body, limits.content_bytes * 4 // 3 + limits.all_schemas_bytes):
        raise refusal("limit_exceeded", ROOT, f"the body is past content_bytes, or nested more than {JSON_DEPTH} deep")


def utf8_size(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(len(text[start : start + _SLICE].encode(errors="replace")) for start in range(0, len(text), _SLICE))


def check_size(value: object, limit: str, limits: RequestLimits, at: Place) -> None:
    if outweighs([value], size := getattr(limits, limit)):
        raise refusal("limit_exceeded", at, f"past the limit {limit} = {size}, or nested more than {JSON_DEPTH} deep")


def _serialised(values: list[Any], places: list[Place], limit: str, limits: RequestLimits) -> Iterator[bytes]:
    size = getattr(limits, limit)
    all_small = not outweighs(values, size)
    for value, at in zip(values, places, strict=True):
        if not all_small:
            check_size(value, limit, limits, at)
        try:
            data = _encode(value)
        except (TypeError, ValueError):
            raise refusal("invalid_request", at, "holds what JSON cannot, such as half a surrogate pair") from None
        if len(data) > size:
            raise exceeded(limit, limits, at)
        yield data


def json_text(value: object, limit: str, limits: RequestLimits, at: Place) -> str:
    return next(_serialised([value], [at], limit, limits)).decode()


def check_envelope(request: Request, limits: RequestLimits) -> None:
    if request.tools or request.builtin_tools:
        _check_tools(request, limits)
    if (output := request.output) and output.schema:
        json_text(output.schema, "schema_bytes", limits, output.at)
    calls = [
        part for turn in request.turns if turn.role == "assistant" for part in turn.parts if type(part) is ToolCall
    ]
    if calls:
        _check_calls(calls, limits)
    total = 0
    media: list[Media] = []
    for turn in request.turns:
        size = _content_size(turn.parts, media)
        if size > limits.message_bytes:
            raise exceeded("message_bytes", limits, turn.at)
        total += size
        if total > limits.content_bytes:
            raise exceeded("content_bytes", limits, turn.at)
    if len(media) > limits.media_parts:
        raise exceeded("media_parts", limits, media[limits.media_parts].at)


def _check_tools(request: Request, limits: RequestLimits) -> None:
    tools = request.tools
    if len(tools) + len(request.builtin_tools) > limits.tools:
        raise exceeded("tools", limits, (ROOT, "tools"))
    total = 0
    schemas = _serialised([tool.schema for tool in tools], [tool.schema_at for tool in tools], "schema_bytes", limits)
    for tool, schema in zip(tools, schemas, strict=True):
        if tool.description and utf8_size(tool.description) > limits.description_bytes:
            raise exceeded("description_bytes", limits, (tool.at, "description"))
        total += len(schema)
        if total > limits.all_schemas_bytes:
            raise exceeded("all_schemas_bytes", limits, tool.schema_at)


def _check_calls(calls: list[ToolCall], limits: RequestLimits) -> None:
    if len(calls) > limits.tool_calls:
        raise exceeded("tool_calls", limits, calls[limits.tool_calls].at)
    for call in calls:
        if utf8_size(call.id) > limits.call_id_bytes:
            raise exceeded("call_id_bytes", limits, call.at)
        if call.text and utf8_size(call.text) > limits.arguments_bytes:
            raise exceeded("arguments_bytes", limits, call.at)
    if parsed := [call for call in calls if call.object is not None]:
        total = 0
        texts = _serialised([call.object for call in parsed], [call.at for call in parsed], "arguments_bytes", limits)
        for call, text in zip(parsed, texts, strict=True):
            call.text = text.decode()
            total += len(text)
            if total > limits.content_bytes:
                raise exceeded("content_bytes", limits, call.at)


def _content_size(parts: list[Any], media: list[Media]) -> int:
    size = 0
    for part in parts:
        kind = type(part)
        if kind is str:
            size += len(part) if part.isascii() else utf8_size(part)
        elif kind is ToolCall:
            size += utf8_size(part.text)
        elif kind is ToolResult:
            size += _content_size(part.parts, media)
        elif kind is Reasoning:
            size += utf8_size(part.text) + (len(part.signature.value) if part.signature else 0)
        else:
            media.append(part)
            size += _media_size(part)
    return size


def _media_size(media: Media) -> int:
    if media.data is None:
        return len(media.url or media.file or "")
    return len(media.data) * 3 // 4 - media.data[-2:].count("=")
