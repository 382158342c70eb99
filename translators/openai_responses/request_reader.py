"""Responses request -> canonical request."""

from typing import Any

from wireshift.schemas.events import Signature
from wireshift.schemas.protocols import RESPONSES, Json
from wireshift.schemas.requests import (
    ROOT,
    BuiltinTool,
    Given,
    Media,
    Place,
    Reasoning,
    Request,
    Role,
    ToolCall,
    ToolResult,
    Turn,
    WebSearch,
)
from wireshift.translators.requests.envelope import check_count, exceeded
from wireshift.translators.requests.fields import checked, maybe, need, objects
from wireshift.translators.requests.media import from_url
from wireshift.translators.requests.openai_reader import OpenAIReader
from wireshift.translators.signatures import unmark

PROVIDER_ITEMS = frozenset(
    ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call", "mcp_list_tools")
)
"""Traces of tools that OpenAI ran."""

_TOP = frozenset(
    ("model", "input", "instructions", "tools", "tool_choice", "text", "reasoning", "include", "stream_options")
)
_ITEM = frozenset(("type", "id", "status"))
_MESSAGE = _ITEM | {"role", "content"}
_CALL = _ITEM | {"call_id", "name", "arguments"}
_OUTPUT = _ITEM | {"call_id", "name", "output"}
_REASONING = _ITEM | {"summary", "content", "encrypted_content"}
_TEXT = frozenset(("type", "text", "annotations", "logprobs"))
_FORMAT = frozenset(("format",))

_SPEAKERS: dict[str, Role] = {"user": "user", "system": "system", "developer": "developer"}


class ResponsesReader(OpenAIReader):
    protocol = RESPONSES

    def read(self, body: Json) -> Request:
        self.request.model = maybe(body, "model", str, ROOT)
        self.read_top(body, _TOP)
        for index, name in enumerate(checked(body.get("include") or [], list, (ROOT, "include"))):
            if name != "reasoning.encrypted_content":
                self.report.note((ROOT, "include", index), f"{self.report.target} cannot be asked to include this")
        if text := maybe(body, "text", dict, ROOT):
            self.read_parameters(text, "text", _FORMAT, (ROOT, "text"))
            self.read_format(text, "format", (ROOT, "text"))
        self._read_tools(body)
        self.read_reasoning(body)
        if instructions := maybe(body, "instructions", str, ROOT):
            self.request.turns.append(Turn("system", [instructions], (ROOT, "instructions")))
        if isinstance(body.get("input"), str):
            self.request.turns.append(Turn("user", self._content(body, "input", ROOT), (ROOT, "input")))
        elif "input" in body or not self.report.blocked:  # a stored prompt needs no input
            need(body, "input", list, ROOT)
            self._read_items(body)
        return self.request

    def _read_tools(self, body: Json) -> None:
        check_count(body.get("tools"), "tools", self.limits, (ROOT, "tools"))
        for tool, at in objects(body, "tools", ROOT):
            kind = need(tool, "type", str, at)
            if kind == "function":
                self.read_function(tool, at)
            else:
                search = self._search(tool, at) if kind.startswith("web_search") else None
                self.request.builtin_tools.append(BuiltinTool(kind, tool, at, search))
        self.read_choice(body, "tool_choice")

    def _search(self, tool: Json, at: Place) -> WebSearch | None:
        if tool.get("external_web_access") is False:
            return None  # no other protocol can hold a search to a cache
        known = {"type", "filters", "user_location", "external_web_access"}
        self.report.rest(
            tool, known | {"search_context_size"} if tool.get("search_context_size") == "medium" else known, at
        )
        search = WebSearch()
        filters = maybe(tool, "filters", dict, at) or {}
        if any(value for key, value in filters.items() if key != "allowed_domains"):
            return None
        if domains := filters.get("allowed_domains"):
            place = (at, "filters", "allowed_domains")
            search.domains = Given(checked(domains, list, place), place)
        if location := maybe(tool, "user_location", dict, at):
            search.location = Given({"type": "approximate", **location}, (at, "user_location"))
        return search

    def _read_items(self, body: Json) -> None:
        turns, rest = self.request.turns, self.report.rest
        answer: list[Any] | None = None  # the parts of the model's turn, which spans items
        for item, at in objects(body, "input", ROOT):
            kind = item.get("type")
            parts: list[Any]
            if kind == "function_call":
                rest(item, _CALL, at)
                call_id, name = need(item, "call_id", str, at), need(item, "name", str, at)
                parts = [ToolCall(call_id, name, need(item, "arguments", str, at), None, at)]
            elif kind == "function_call_output":
                rest(item, _OUTPUT, at)
                result = ToolResult(need(item, "call_id", str, at), "", self._content(item, "output", at), at)
                turns.append(Turn("tool", [result], at))
                answer = None
                continue
            elif kind == "message" or (kind is None and ("role" in item or "id" not in item)):
                rest(item, _MESSAGE, at)
                role, parts = need(item, "role", str, at), self._content(item, "content", at)
                if role != "assistant":
                    if role in _SPEAKERS:
                        turns.append(Turn(_SPEAKERS[role], parts, at))
                    else:
                        self.unknown_value(role, (at, "role"))
                    answer = None
                    continue
            elif kind == "reasoning":
                parts = self._reasoning(item, at)
            else:
                self._other_item(item, at)
                continue
            if answer is None:
                turns.append(Turn("assistant", answer := parts, at))
            else:
                self.extend_answer(answer, parts)
        if len(turns) > self.limits.messages:
            raise exceeded("messages", self.limits, (ROOT, "input"))

    def _other_item(self, item: Json, at: Place) -> None:
        kind = maybe(item, "type", str, at) or "item_reference"
        if kind in PROVIDER_ITEMS or item.get("execution") == "server":
            self.provider_trace(at)
        else:
            self.unknown_content(kind, at)

    def _reasoning(self, item: Json, at: Place) -> list[Any]:
        self.report.rest(item, _REASONING, at)
        summary, content = self._texts(item, "summary", at), self._texts(item, "content", at)
        signature: Signature | None = None
        if state := maybe(item, "encrypted_content", str, at):
            signature = unmark(state, "openai", maybe(item, "id", str, at) or "")
        if summary and content:
            self.report.note((at, "summary"), "the reasoning is kept, and its summary is not")
        if not (summary or content or signature):
            self.report.note(at, "this refers to reasoning that its provider alone holds")
            return []
        # A converted response has another provider's whole reasoning in `summary`.
        is_summary = not content and (signature is None or signature.issuer == "openai")
        return [Reasoning(content or summary, signature, at, is_summary)]

    def _texts(self, item: Json, key: str, at: Place) -> str:
        if not item.get(key):
            return ""
        texts = []
        for part, part_at in objects(item, key, at):
            self.report.rest(part, _TEXT, part_at)
            texts.append(need(part, "text", str, part_at))
        return "\n\n".join(texts)

    def _content(self, node: Json, key: str, at: Place) -> list[Any]:
        content = node.get(key)
        if isinstance(content, str):
            return [content] if content else []
        return [read for part, part_at in objects(node, key, at) if (read := self._part(part, part_at))]

    def _part(self, part: Json, at: Place) -> str | Media | None:
        kind = need(part, "type", str, at)
        if kind in ("input_text", "output_text"):
            self.report.rest(part, _TEXT, at)
            for key in ("annotations", "logprobs"):
                if part.get(key):
                    self.report.note((at, key), f"the {key} of an earlier answer have no place in {self.report.target}")
            return need(part, "text", str, at)
        if kind == "refusal":
            self.report.rest(part, {"type", "refusal"}, at)
            return need(part, "refusal", str, at)
        if kind == "input_file":
            return self.read_file(part, at)
        if kind not in ("input_image", "input_audio"):
            self.unknown_content(kind, at)
            return None
        link = "image_url" if kind == "input_image" else "audio_url"
        self.report.rest(part, {"type", link, "file_id", "detail"}, at)
        media = Media("image" if kind == "input_image" else "audio", at, file=maybe(part, "file_id", str, at))
        if media.file:
            media.owner = "openai"
        else:
            media = from_url(media.kind, need(part, link, str, at), self.limits, at)
        media.detail = maybe(part, "detail", str, at)
        return media
