"""Chat request -> canonical request."""

from typing import Any

from wireshift.schemas.protocols import CHAT, Json
from wireshift.schemas.requests import (
    ROOT,
    BuiltinTool,
    Given,
    Media,
    MediaKind,
    Place,
    Reasoning,
    Request,
    Role,
    ToolCall,
    ToolResult,
    Turn,
    WebSearch,
)
from wireshift.translators.requests.envelope import check_count
from wireshift.translators.requests.fields import maybe, need, objects
from wireshift.translators.requests.media import MIME_BY_SUFFIX, from_url
from wireshift.translators.requests.openai_reader import OpenAIReader
from wireshift.translators.signatures import from_gemini, unmark

_TOP = frozenset(
    ("model", "messages", "tools", "tool_choice", "functions", "function_call", "web_search_options", "modalities")
) | {"response_format", "reasoning_effort", "reasoning", "stream_options"}
_MESSAGE = frozenset(("role", "content"))
_ASSISTANT = _MESSAGE | {
    "tool_calls",
    "function_call",
    "refusal",
    "reasoning_content",
    "reasoning",
    "reasoning_details",
}
_PLAIN_ASSISTANT = _MESSAGE | {"tool_calls"}
_RESULT = _MESSAGE | {"tool_call_id", "name", "is_error"}
_CALL = frozenset(("id", "type", "function", "index", "extra_content"))
_FUNCTION = frozenset(("name", "arguments"))
_TEXT = frozenset(("type", "text"))

_SPEAKERS: dict[str, Role] = {"user": "user", "system": "system", "developer": "developer"}
_LINKS: dict[str, MediaKind] = {"image_url": "image", "video_url": "video", "document_url": "document"}


class ChatReader(OpenAIReader):
    protocol = CHAT

    def details(self, node: Json, kind: str, at: Place) -> tuple[Json, Place]:
        self.report.rest(node, {"type", kind}, at)
        return need(node, kind, dict, at), (at, kind)

    def read(self, body: Json) -> Request:
        check_count(need(body, "messages", list, ROOT), "messages", self.limits, (ROOT, "messages"))
        self.request.model = maybe(body, "model", str, ROOT)
        self.read_top(body, _TOP)
        self.check_modalities(body.get("modalities"), (ROOT, "modalities"))
        self._read_tools(body)
        self.read_format(body, "response_format", ROOT)
        self.read_reasoning(body)
        if (effort := maybe(body, "reasoning_effort", str, ROOT)) is not None:
            self.thinking.effort = Given(effort, (ROOT, "reasoning_effort"))
        self._read_messages(body)
        return self.request

    def _read_tools(self, body: Json) -> None:
        if "tools" in body:
            check_count(body["tools"], "tools", self.limits, (ROOT, "tools"))
            for tool, at in objects(body, "tools", ROOT):
                kind = maybe(tool, "type", str, at) or "function"
                if kind == "function":
                    self.read_function(*self.details(tool, kind, at))
                else:
                    self.request.builtin_tools.append(BuiltinTool(kind, tool, at))
        if "functions" in body:
            for function, at in objects(body, "functions", ROOT):
                self.read_function(function, at)
            self.read_choice(body, "function_call")
        self.read_choice(body, "tool_choice")
        if (search := maybe(body, "web_search_options", dict, ROOT)) is not None:
            self._read_search(search, (ROOT, "web_search_options"))

    def _read_search(self, options: Json, at: Place) -> None:
        self.report.rest(options, {"user_location"}, at)
        search = WebSearch()
        if location := maybe(options, "user_location", dict, at):
            place = (at, "user_location")
            search.location = Given({"type": "approximate", **need(location, "approximate", dict, place)}, place)
        self.request.builtin_tools.append(BuiltinTool("web_search_options", options, at, search))

    def _read_messages(self, body: Json) -> None:
        turns, rest = self.request.turns, self.report.rest
        for message, at in objects(body, "messages", ROOT):
            role = need(message, "role", str, at)
            if role == "assistant":
                turns.append(Turn("assistant", self._assistant(message, at), at))
            elif role in _SPEAKERS:
                rest(message, _MESSAGE, at)
                turns.append(Turn(_SPEAKERS[role], self._content(message, at), at))
            elif role in ("tool", "function"):
                rest(message, _RESULT, at)
                result = ToolResult("", "", self._content(message, at), at)
                if role == "tool":
                    result.id = need(message, "tool_call_id", str, at)
                else:
                    result.name = need(message, "name", str, at)
                if "is_error" in message and maybe(message, "is_error", bool, at):
                    result.failed = (at, "is_error")
                turns.append(Turn("tool", [result], at))
            else:
                self.unknown_value(role, (at, "role"))

    def _assistant(self, message: Json, at: Place) -> list[Any]:
        parts = self._content(message, at)
        if not message.keys() <= _PLAIN_ASSISTANT:
            self.report.rest(message, _ASSISTANT, at)
            parts[:0] = self._reasoning(message, at)
            if refusal := maybe(message, "refusal", str, at):
                parts.append(refusal)
            if function := maybe(message, "function_call", dict, at):
                parts.append(self._call("", function, at, "function_call"))
        if "tool_calls" in message:
            for call, call_at in objects(message, "tool_calls", at):
                if call.get("type") not in ("function", None):
                    self.unknown_content(need(call, "type", str, call_at), call_at)
                    continue
                self.report.rest(call, _CALL, call_at)
                call_id = maybe(call, "id", str, call_at) or ""
                part = self._call(call_id, need(call, "function", dict, call_at), call_at, "function")
                if "extra_content" in call:
                    self._sign(part, maybe(call, "extra_content", dict, call_at) or {}, (call_at, "extra_content"))
                parts.append(part)
        return parts

    def _call(self, call_id: str, function: Json, call_at: Place, key: str) -> ToolCall:
        at = (call_at, key)
        self.report.rest(function, _FUNCTION, at)
        name, arguments = need(function, "name", str, at), function.get("arguments")
        if isinstance(arguments, dict):  # as local servers and chat templates have them
            return ToolCall(call_id, name, "", arguments, call_at)
        return ToolCall(call_id, name, maybe(function, "arguments", str, at) or "", None, call_at)

    def _sign(self, call: ToolCall, extra: Json, at: Place) -> None:
        self.report.rest(extra, {"google"}, at)
        google = maybe(extra, "google", dict, at) or {}
        self.report.rest(google, {"thought_signature"}, (at, "google"))
        if value := maybe(google, "thought_signature", str, (at, "google")):
            call.signature = from_gemini(value, "gemini-call")

    def _reasoning(self, message: Json, at: Place) -> list[Reasoning]:
        parts = []
        for detail, detail_at in objects(message, "reasoning_details", at):
            text = maybe(detail, "text", str, detail_at) or maybe(detail, "summary", str, detail_at) or ""
            value = maybe(detail, "signature", str, detail_at) or maybe(detail, "data", str, detail_at)
            signature = unmark(value, "chat", maybe(detail, "format", str, detail_at) or "") if value else None
            parts.append(Reasoning(text, signature, detail_at))
        key = "reasoning_content" if message.get("reasoning_content") else "reasoning"
        if (text := maybe(message, key, str, at)) and not any(part.text for part in parts):
            parts.insert(0, Reasoning(text, None, (at, key)))
        return parts

    def _content(self, message: Json, at: Place) -> list[Any]:
        content = message.get("content")
        if isinstance(content, str):
            return [content] if content else []
        if content is None:
            return []
        return [read for part, part_at in objects(message, "content", at) if (read := self._part(part, part_at))]

    def _part(self, part: Json, at: Place) -> str | Media | None:
        kind = need(part, "type", str, at)
        self.report.rest(part, _TEXT if kind == "text" else {"type", kind}, at)
        if kind in ("text", "refusal"):
            return need(part, kind, str, at)
        if kind in _LINKS:
            if isinstance(link := part.get(kind), str):
                return from_url(_LINKS[kind], link, self.limits, at)
            link, link_at = need(part, kind, dict, at), (at, kind)
            self.report.rest(link, {"url", "detail"}, link_at)
            media = from_url(_LINKS[kind], need(link, "url", str, link_at), self.limits, at)
            media.detail = maybe(link, "detail", str, link_at)
            return media
        if kind == "input_audio":
            audio, audio_at = need(part, kind, dict, at), (at, kind)
            self.report.rest(audio, {"data", "format"}, audio_at)
            form = need(audio, "format", str, audio_at)
            return Media("audio", at, MIME_BY_SUFFIX.get(form, f"audio/{form}"), need(audio, "data", str, audio_at))
        if kind == "file":
            return self.read_file(need(part, kind, dict, at), (at, kind))
        self.unknown_content(kind, at)
        return None
