"""Anthropic request -> canonical request."""

from typing import Any

from wireshift.schemas.protocols import ANTHROPIC, Json
from wireshift.schemas.requests import (
    ROOT,
    BuiltinTool,
    ChoiceMode,
    Given,
    Media,
    MediaKind,
    OutputFormat,
    Place,
    Reasoning,
    Request,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    Turn,
    WebSearch,
)
from wireshift.translators.requests.efforts import ANTHROPIC_EFFORTS, AUTO_BUDGET
from wireshift.translators.requests.envelope import check_count
from wireshift.translators.requests.fields import checked, maybe, need, objects
from wireshift.translators.requests.media import PDF, from_text
from wireshift.translators.requests.reader import Reader
from wireshift.translators.signatures import unmark

CHOICE_MODES: dict[str, ChoiceMode] = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}

_TOP = frozenset(("model", "messages", "system", "tools", "tool_choice", "thinking", "metadata")) | {
    "output_config",
    "output_format",
    "anthropic_version",
}
_MESSAGE = frozenset(("role", "content"))
_TEXT = frozenset(("type", "text"))
_CALL = frozenset(("type", "id", "name", "input"))
_RESULT = frozenset(("type", "tool_use_id", "content", "is_error"))
_THINKING = frozenset(("type", "thinking", "signature"))
_TOOL = frozenset(("type", "name", "description", "input_schema", "strict"))
_DIRECT = {"type": "direct"}


class AnthropicReader(Reader):
    protocol = ANTHROPIC

    def read(self, body: Json) -> Request:
        check_count(need(body, "messages", list, ROOT), "messages", self.limits, (ROOT, "messages"))
        self.request.model = maybe(body, "model", str, ROOT)
        self.read_top(body, _TOP)
        if metadata := maybe(body, "metadata", dict, ROOT):
            self.read_parameters(metadata, "metadata", frozenset(), (ROOT, "metadata"))
        if "tools" in body:
            self._read_tools(body)
        if (choice := maybe(body, "tool_choice", dict, ROOT)) is not None:
            self._read_choice(choice, (ROOT, "tool_choice"))
        if (thinking := maybe(body, "thinking", dict, ROOT)) is not None:
            self._read_thinking(thinking, (ROOT, "thinking"))
        self._read_format(body, "output_format", ROOT)
        if config := maybe(body, "output_config", dict, ROOT):
            self._read_output_config(config, (ROOT, "output_config"))
        if "system" in body and (system := self._content(body, "system", ROOT)):
            self.request.turns.append(Turn("system", system, (ROOT, "system")))
        self._read_messages(body)
        return self.request

    def _read_tools(self, body: Json) -> None:
        check_count(body["tools"], "tools", self.limits, (ROOT, "tools"))
        for tool, at in objects(body, "tools", ROOT):
            kind = maybe(tool, "type", str, at) or "custom"
            if kind != "custom":
                search = self._search(tool, at) if kind.startswith("web_search") else None
                self.request.builtin_tools.append(BuiltinTool(kind, tool, at, search))
                continue
            self.report.rest(tool, _TOOL, at)
            name, description = need(tool, "name", str, at), maybe(tool, "description", str, at)
            schema, strict = need(tool, "input_schema", dict, at), maybe(tool, "strict", bool, at)
            self.request.tools.append(Tool(name, description, schema, strict, at, (at, "input_schema")))

    def _search(self, tool: Json, at: Place) -> WebSearch | None:
        if tool.get("blocked_domains"):
            return None  # no other protocol can bar a site
        self.report.rest(tool, {"type", "name", "allowed_domains", "blocked_domains", "user_location"}, at)
        search = WebSearch()
        if domains := tool.get("allowed_domains"):
            search.domains = Given(checked(domains, list, (at, "allowed_domains")), (at, "allowed_domains"))
        if location := maybe(tool, "user_location", dict, at):
            search.location = Given(location, (at, "user_location"))
        return search

    def _read_choice(self, choice: Json, at: Place) -> None:
        self.report.rest(choice, {"type", "name", "disable_parallel_tool_use"}, at)
        kind = need(choice, "type", str, at)
        if kind in CHOICE_MODES:
            names = [need(choice, "name", str, at)] if kind == "tool" else []
            self.request.choice = ToolChoice(CHOICE_MODES[kind], names, at)
        else:
            self.unknown_value(kind, (at, "type"))
        if (serial := maybe(choice, "disable_parallel_tool_use", bool, at)) is not None:
            self.request.parameters["parallel_tool_calls"] = Given(not serial, (at, "disable_parallel_tool_use"))

    def _read_thinking(self, thinking: Json, at: Place) -> None:
        self.report.rest(thinking, {"type", "budget_tokens", "display"}, at)
        kind = need(thinking, "type", str, at)
        if kind == "enabled":
            place = (at, "budget_tokens")
            self.thinking.budget = Given(checked(thinking.get("budget_tokens"), int, place), place)
        elif kind in ("adaptive", "between_tools", "disabled"):
            self.thinking.budget = Given(0 if kind == "disabled" else AUTO_BUDGET, at)
            if kind == "between_tools":
                self.report.note((at, "type"), f"{self.report.target} cannot hold thinking to between tool calls")
        else:
            self.unknown_value(kind, (at, "type"))
        display = maybe(thinking, "display", str, at)
        if display == "summarized":
            self.thinking.shown = Given(True, (at, "display"))
        elif display not in (None, "omitted"):
            self.report.note((at, "display"), f"this 'display' has no place in {self.report.target}")

    def _read_output_config(self, config: Json, at: Place) -> None:
        self.report.rest(config, {"effort", "format"}, at)
        self._read_format(config, "format", at)
        effort = maybe(config, "effort", str, at)
        if effort in ANTHROPIC_EFFORTS:
            self.thinking.effort = Given(ANTHROPIC_EFFORTS[effort], (at, "effort"))
        elif effort is not None:
            self.unknown_value(effort, (at, "effort"))

    def _read_format(self, node: Json, key: str, at: Place) -> None:
        if (form := maybe(node, key, dict, at)) is None:
            return
        at = (at, key)
        self.report.rest(form, {"type", "schema"}, at)
        if (kind := need(form, "type", str, at)) == "json_schema":
            self.request.output = OutputFormat(at, need(form, "schema", dict, at), enforced=True)
        else:
            self.unknown_value(kind, (at, "type"))

    def _read_messages(self, body: Json) -> None:
        turns = self.request.turns
        for message, at in objects(body, "messages", ROOT):
            self.report.rest(message, _MESSAGE, at)
            role, content = need(message, "role", str, at), message.get("content")
            if role == "user":
                if isinstance(content, str):
                    turns.append(Turn("user", [content] if content else [], at))
                else:
                    self.add_user_turn(self._user_parts(message, at), at)
            elif role == "assistant":
                parts = self._content(message, "content", at) if isinstance(content, str) else self._answer(message, at)
                if turns and turns[-1].role == "assistant":  # Anthropic reads these as one turn
                    self.extend_answer(turns[-1].parts, parts)
                else:
                    turns.append(Turn("assistant", parts, at))
            elif role == "system":
                turns.append(Turn("system", self._content(message, "content", at), at))
            else:
                self.unknown_value(role, (at, "role"))

    def _user_parts(self, message: Json, at: Place) -> list[Any]:
        parts: list[Any] = []
        for block, block_at in objects(message, "content", at):
            if block.get("type") == "tool_result":
                self.report.rest(block, _RESULT, block_at)
                call_id = need(block, "tool_use_id", str, block_at)
                failed = (block_at, "is_error") if maybe(block, "is_error", bool, block_at) else None
                parts.append(ToolResult(call_id, "", self._content(block, "content", block_at), block_at, failed))
            else:
                self._read_block(block, block_at, parts)
        return parts

    def _answer(self, message: Json, message_at: Place) -> list[Any]:
        parts: list[Any] = []
        for block, at in objects(message, "content", message_at):
            kind = need(block, "type", str, at)
            if kind == "tool_use":
                if len(block) > 4:
                    self.report.rest(block, _CALL | {"caller"} if block.get("caller") == _DIRECT else _CALL, at)
                call_id, name = need(block, "id", str, at), need(block, "name", str, at)
                self.extend_answer(parts, [ToolCall(call_id, name, "", need(block, "input", dict, at), at)])
            elif kind == "thinking":
                self.report.rest(block, _THINKING, at)
                text, value = need(block, "thinking", str, at), maybe(block, "signature", str, at)
                if text or value:
                    parts.append(Reasoning(text, unmark(value, "anthropic") if value else None, at))
            elif kind == "redacted_thinking":
                self.report.rest(block, {"type", "data"}, at)
                parts.append(Reasoning("", unmark(need(block, "data", str, at), "anthropic-redacted"), at))
            elif kind.endswith(("_tool_use", "_tool_result", "_tool_listing")):
                self.provider_trace(at)
            else:
                self._read_block(block, at, parts)
        return parts

    def _content(self, node: Json, key: str, at: Place) -> list[Any]:
        content = node.get(key)
        if isinstance(content, str):
            return [content] if content else []
        parts: list[Any] = []
        for block, block_at in objects(node, key, at):
            self._read_block(block, block_at, parts)
        return parts

    def _read_block(self, block: Json, at: Place, parts: list[Any]) -> None:
        kind = need(block, "type", str, at)
        if kind == "text":
            self.report.rest(block, _TEXT, at)
            if text := need(block, "text", str, at):
                parts.append(text)
        elif kind in ("image", "document"):
            self.report.rest(block, {"type", "source", "title"}, at)
            if media := self._media("image" if kind == "image" else "document", block, at):
                media.name = maybe(block, "title", str, at)
                parts.append(media)
        else:
            self.unknown_content(kind, at)

    def _media(self, kind: MediaKind, block: Json, block_at: Place) -> Media | None:
        source, at = need(block, "source", dict, block_at), (block_at, "source")
        form = need(source, "type", str, at)
        key = {"base64": "data", "text": "data", "url": "url", "file": "file_id"}.get(form)
        if key is None:
            self.unknown_content(form, at)
            return None
        self.report.rest(source, {"type", "media_type", key}, at)
        value, mime = need(source, key, str, at), maybe(source, "media_type", str, at)
        if form == "base64":
            return Media(kind, block_at, mime, value)
        if form == "text":
            return from_text(value, mime or "text/plain", self.limits, block_at)
        if form == "url":
            return Media(kind, block_at, PDF if kind == "document" else None, url=value)
        return Media(kind, block_at, file=value, owner="anthropic")
