"""Gemini request -> canonical request."""

from typing import Any

from wireshift.schemas.events import Issuer, Signature
from wireshift.schemas.protocols import GEMINI, Json
from wireshift.schemas.requests import (
    ROOT,
    BuiltinTool,
    ChoiceMode,
    Given,
    Media,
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
from wireshift.translators.gemini.request_keys import camel_keys, listed, section
from wireshift.translators.gemini.request_schema import to_json_schema
from wireshift.translators.requests.efforts import GEMINI_LEVELS
from wireshift.translators.requests.envelope import check_count, check_size, json_text
from wireshift.translators.requests.fields import checked, maybe, need, wrong_shape
from wireshift.translators.requests.media import kind_of, mime_by_name, standard_base64
from wireshift.translators.requests.reader import Reader
from wireshift.translators.signatures import from_gemini

CHOICE_MODES: dict[str, ChoiceMode] = {"AUTO": "auto", "VALIDATED": "auto", "NONE": "none", "ANY": "required"}
PROVIDER_PARTS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
"""Traces of tools that Google ran."""

_TOP = frozenset(("model", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig"))
_CONFIG = frozenset(
    (
        "thinkingConfig",
        "responseModalities",
        "responseMimeType",
        "responseSchema",
        "responseJsonSchema",
        "responseFormat",
    )
)
_CONTENT = frozenset(("role", "parts"))
_TEXT = frozenset(("text", "thought", "thoughtSignature"))
_CALL_PART = frozenset(("functionCall", "thoughtSignature"))
_RESULT_PART = frozenset(("functionResponse",))
_CALL = frozenset(("id", "name", "args"))
_RESULT = frozenset(("id", "name", "response", "parts"))
_DECLARATION = frozenset(("name", "description", "parameters", "parametersJsonSchema"))
_UPLOADS = ("gs://", "files/", "https://generativelanguage.googleapis.com/")
_YOUTUBE = ("https://youtu.be/", "https://www.youtube.com/", "https://youtube.com/")


class GeminiReader(Reader):
    protocol = GEMINI

    def read(self, body: Json) -> Request:
        body = camel_keys(body)
        if not isinstance(contents := body.get("contents"), list | dict):
            raise wrong_shape(contents, list, (ROOT, "contents"))
        check_count(contents, "messages", self.limits, (ROOT, "contents"))
        self.request.model = (maybe(body, "model", str, ROOT) or "").removeprefix("models/")
        self.read_top(body, _TOP)
        if config := section(body, "generationConfig", ROOT):
            self._read_config(config, (ROOT, "generationConfig"))
        if "tools" in body:
            self._read_tools(body)
        if config := section(body, "toolConfig", ROOT):
            self._read_choice(config, (ROOT, "toolConfig"))
        if system := section(body, "systemInstruction", ROOT):
            at = (ROOT, "systemInstruction")
            self.request.turns.append(Turn("system", self.plain_content(system, at), at))
        self._read_contents(body)
        return self.request

    # Options

    def _read_config(self, config: Json, at: Place) -> None:
        self.read_parameters(config, "generationConfig", _CONFIG, at)
        self.check_modalities(config.get("responseModalities"), (at, "responseModalities"))
        if thinking := section(config, "thinkingConfig", at):
            self._read_thinking(thinking, (at, "thinkingConfig"))
        mime_at: Place = (at, "responseMimeType")
        mime = maybe(config, "responseMimeType", str, at)
        schema, schema_at = self._schema(config, "responseSchema", "responseJsonSchema", at)
        if form := section(config, "responseFormat", at):
            self.check_modalities([key for key, value in form.items() if value], (at, "responseFormat"))
            text, text_at = section(form, "text", (at, "responseFormat")), (at, "responseFormat", "text")
            self.report.rest(text, {"mimeType", "schema"}, text_at)
            mime, mime_at = maybe(text, "mimeType", str, text_at), (text_at, "mimeType")
            schema, schema_at = maybe(text, "schema", dict, text_at), (text_at, "schema")
        mime = mime and mime.lower().replace("_", "/")  # `responseFormat` names it as an enum
        if mime == "application/json" or (schema and not mime):
            self.request.output = OutputFormat(schema_at if schema else mime_at, schema, enforced=True)
        elif mime and (schema or mime != "text/plain"):
            self.report.block("lossy_conversion_blocked", mime_at, f"{self.report.target} has no such kind of output")

    def _read_thinking(self, config: Json, at: Place) -> None:
        self.report.rest(config, {"thinkingLevel", "thinkingBudget", "includeThoughts"}, at)
        level = maybe(config, "thinkingLevel", str, at)
        if level is not None and level.lower() in GEMINI_LEVELS:
            self.thinking.effort = Given(GEMINI_LEVELS[level.lower()], (at, "thinkingLevel"))
        elif level not in (None, "THINKING_LEVEL_UNSPECIFIED"):
            self.unknown_value(level, (at, "thinkingLevel"))
        if (budget := config.get("thinkingBudget")) is not None:
            self.thinking.budget = Given(checked(budget, int, (at, "thinkingBudget")), (at, "thinkingBudget"))
        if maybe(config, "includeThoughts", bool, at):
            self.thinking.shown = Given(True, (at, "includeThoughts"))

    def _schema(self, node: Json, own_key: str, json_key: str, at: Place) -> tuple[Json | None, Place]:
        schema = maybe(node, json_key, dict, at)
        if (own := node.get(own_key)) is not None:
            if schema is None:
                check_size(own, "schema_bytes", self.limits, (at, own_key))
                return to_json_schema(own, (at, own_key), self.report), (at, own_key)
            self.report.note((at, own_key), f"{json_key} is written in its place")
        return schema, (at, json_key)

    def _read_tools(self, body: Json) -> None:
        for group, group_at in listed(body, "tools", ROOT):
            group = camel_keys(group)
            for key, value in group.items():
                if key != "functionDeclarations" and value is not None:
                    search = WebSearch() if key == "googleSearch" and value == {} else None
                    self.request.builtin_tools.append(BuiltinTool(key, {key: value}, (group_at, key), search))
            check_count(group.get("functionDeclarations"), "tools", self.limits, (group_at, "functionDeclarations"))
            for function, at in listed(group, "functionDeclarations", group_at):
                function = camel_keys(function)
                self.report.rest(function, _DECLARATION, at)
                name, description = need(function, "name", str, at), maybe(function, "description", str, at)
                schema, schema_at = self._schema(function, "parameters", "parametersJsonSchema", at)
                self.request.tools.append(Tool(name, description, schema, None, at, schema_at))

    def _read_choice(self, config: Json, config_at: Place) -> None:
        self.report.rest(config, {"functionCallingConfig"}, config_at)
        calling, at = section(config, "functionCallingConfig", config_at), (config_at, "functionCallingConfig")
        self.report.rest(calling, {"mode", "allowedFunctionNames"}, at)
        names = checked(calling.get("allowedFunctionNames") or [], list, (at, "allowedFunctionNames"))
        mode = (maybe(calling, "mode", str, at) or "MODE_UNSPECIFIED").upper()
        if mode == "VALIDATED":
            self.report.note((at, "mode"), f"{self.report.target} cannot be asked to validate every call")
        if mode in CHOICE_MODES:
            self.request.choice = ToolChoice(CHOICE_MODES[mode], [] if mode == "NONE" else names, at)
        elif mode != "MODE_UNSPECIFIED":
            self.unknown_value(mode, (at, "mode"))
        elif names:
            self.request.choice = ToolChoice("required", names, at)

    # Contents

    def _read_contents(self, body: Json) -> None:
        turns = self.request.turns
        for content, at in listed(body, "contents", ROOT):
            self.report.rest(content, _CONTENT, at)
            role = content.get("role")
            if role == "model":
                if not turns or turns[-1].role != "assistant":  # a client may keep each chunk of a stream
                    turns.append(Turn("assistant", [], at))
                self._read_answer(content, at, turns[-1].parts)
            elif role in ("user", None, "", "function", "tool"):
                self.add_user_turn(self._user_parts(content, at), at)
            else:
                self.unknown_value(need(content, "role", str, at), (at, "role"))

    def plain_content(self, content: Json, at: Place) -> list[Any]:
        """A content of text and media alone."""
        self.report.rest(content, _CONTENT, at)
        return self._plain_parts(content, at)

    def _plain_parts(self, node: Json, at: Place) -> list[Any]:
        parts: list[Any] = []
        for part, part_at in listed(node, "parts", at):
            self._read_plain(camel_keys(part), part_at, parts)
        return parts

    def _user_parts(self, content: Json, content_at: Place) -> list[Any]:
        parts: list[Any] = []
        for part, at in listed(content, "parts", content_at):
            part = camel_keys(part)
            if part.get("functionResponse") is None:
                self._read_plain(part, at, parts)
            else:
                self.report.rest(part, _RESULT_PART, at)
                parts.append(self._result(need(part, "functionResponse", dict, at), (at, "functionResponse")))
        return parts

    def _result(self, response: Json, at: Place) -> ToolResult:
        self.report.rest(response, _RESULT, at)
        value: object = maybe(response, "response", dict, at)
        failed = None
        if isinstance(value, dict):
            if value.get("error"):
                failed = (at, "response", "error")
            if len(value) == 1 and (failed or "output" in value):
                (value,) = value.values()
        elif value is None:
            value = ""
        text = value if isinstance(value, str) else json_text(value, "message_bytes", self.limits, (at, "response"))
        parts: list[Any] = [text] if text else []
        if "parts" in response:
            parts += self._plain_parts(response, at)
        return ToolResult(maybe(response, "id", str, at) or "", need(response, "name", str, at), parts, at, failed)

    def _read_answer(self, content: Json, content_at: Place, parts: list[Any]) -> None:
        for part, at in listed(content, "parts", content_at):
            part = camel_keys(part)
            if part.get("functionCall") is not None:
                self.report.rest(part, _CALL_PART, at)
                parts.append(self._call(part, at, parts))
            elif part.get("thought"):
                self.report.rest(part, _TEXT, at)
                text, signature = maybe(part, "text", str, at) or "", self._signature(part, "gemini-thought", at)
                last = parts[-1] if parts else None
                if not text and type(last) is Reasoning and last.signature is None:
                    last.signature = signature  # another provider's signature follows its text
                elif text or signature:
                    parts.append(Reasoning(text, signature, at))
            elif "text" not in part and any(part.get(key) is not None for key in PROVIDER_PARTS):
                self.provider_trace(at)
            else:
                if "thoughtSignature" in part and (signature := self._signature(part, "gemini-text", at)):
                    parts.append(Reasoning("", signature, (at, "thoughtSignature")))
                self._read_plain(part, at, parts)

    def _call(self, part: Json, part_at: Place, parts: list[Any]) -> ToolCall:
        call, at = need(part, "functionCall", dict, part_at), (part_at, "functionCall")
        self.report.rest(call, _CALL, at)
        signature = self._signature(part, "gemini-call", part_at)
        if signature and signature.issuer != "gemini-call":
            parts.append(Reasoning("", signature, (part_at, "thoughtSignature")))
            signature = None
        call_id, name = maybe(call, "id", str, at) or "", need(call, "name", str, at)
        return ToolCall(call_id, name, "", maybe(call, "args", dict, at) or {}, at, signature)

    def _signature(self, part: Json, native: Issuer, at: Place) -> Signature | None:
        value = maybe(part, "thoughtSignature", str, at)
        return from_gemini(value, native) if value else None

    def _read_plain(self, part: Json, at: Place, parts: list[Any]) -> None:
        if (text := maybe(part, "text", str, at)) is not None:
            self.report.rest(part, _TEXT, at)
            if text:
                parts.append(text)
            return
        kinds = [key for key, value in part.items() if value is not None and key not in _TEXT]
        if key := next((key for key in ("inlineData", "fileData") if key in kinds), None):
            self.report.rest(part, _TEXT | {key}, at)
            parts.append(self._media(section(part, key, at), key, at))
        elif kinds:
            self.unknown_content(kinds[0], at)

    def _media(self, blob: Json, key: str, part_at: Place) -> Media:
        at, value_key = (part_at, key), "data" if key == "inlineData" else "fileUri"
        self.report.rest(blob, {"mimeType", "displayName", value_key}, at)
        value = need(blob, value_key, str, at)
        mime = maybe(blob, "mimeType", str, at) or (mime_by_name(value) if key == "fileData" else None)
        media = Media(kind_of(mime), part_at, mime, name=maybe(blob, "displayName", str, at))
        if key == "inlineData":
            media.data = standard_base64(value, self.limits, part_at)
        elif value.startswith(_UPLOADS):
            media.file, media.owner = value, "google"
        else:
            media.url, media.kind = value, "video" if value.startswith(_YOUTUBE) else media.kind
        return media
