"""What a request asks, read without the product's readers, so that two bodies can be compared."""

import base64
import json
import re

from wireshift.schemas.protocols import ANTHROPIC, CHAT, GEMINI, RESPONSES

_TEXTUAL = ("text/", "application/json")


class Meaning:
    def __init__(self):
        self.instructions = ""
        self.story = []
        self.tools = {}
        self.choice = ("auto", ())
        self.output = None
        self.numbers = {}
        self._calls = []

    def say(self, role, words):
        words = re.sub(r"\s", "", words or "")  # parts are split and joined in each protocol's own way
        if role in ("system", "developer"):
            self.instructions += words
        elif role == "tool" and self.story[-1][1] == "media":  # Gemini keeps a result's text apart from its media
            media = self.story.pop()
            self.say(role, words)
            self.story.append(media)
        elif self.story and self.story[-1][:2] == (role, "text"):
            self.story[-1] = (role, "text", self.story[-1][2] + words)
        elif words:
            self.story.append((role, "text", words))

    def show(self, role, link, mime=""):
        """Media by URL, data URL or upload id; or, with `mime`, as base64."""
        if link.startswith("data:"):
            mime, link = re.match(r"data:([^;]+).*?,(.*)", link, re.DOTALL).groups()
        if mime.startswith(_TEXTUAL):
            self.say(role, base64.urlsafe_b64decode(link + "==").decode())
        else:
            self.story.append((role, "media", base64.urlsafe_b64decode(link + "==") if mime else link))

    def call(self, id, name, arguments):
        self._calls.append([id, name])
        self.story.append(
            (
                "assistant",
                "call",
                name,
                json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {},
            )
        )

    def answer(self, id, name=None):
        number = next(
            n for n, call in enumerate(self._calls) if call and (call[0] == id if id and call[0] else call[1] == name)
        )
        self._calls[number] = None
        self.story.append(("tool", "result of", number))

    def declare(self, tool, schema):
        schema = schema or {}
        self.tools[tool["name"]] = (
            tool.get("description") or "",
            sorted(schema.get("properties", {})),
            schema.get("required", []),
        )

    def facts(self):
        mode, names = self.choice
        tools = {name: tool for name, tool in self.tools.items() if not names or name in names}
        output = self.output and sorted(self.output.get("properties", {}))
        numbers = {name: value for name, value in self.numbers.items() if value not in (None, [])}
        return dict(
            instructions=self.instructions,
            story=self.story,
            tools=tools,
            mode=mode if tools else None,
            output=output or self.output is not None,
            **numbers,
        )


def meaning_of(body, protocol):
    meaning = Meaning()
    {CHAT: _chat, RESPONSES: _responses, ANTHROPIC: _anthropic, GEMINI: _gemini}[protocol](body, meaning)
    return meaning.facts()


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _openai_content(role, content, meaning):
    for part in _parts(content):
        inner = part.get("file") or part.get("input_audio") or part
        link = part.get("image_url") or part.get("audio_url") or part.get("document_url") or part.get("video_url")
        link = link["url"] if isinstance(link, dict) else link or inner.get("file_data") or inner.get("file_url")
        if link or inner.get("file_id"):
            meaning.show(role, link or inner["file_id"])
        elif "data" in inner:
            meaning.show(role, inner["data"], "audio")
        else:
            meaning.say(role, part.get("text") or part.get("refusal"))


def _openai_options(body, form, meaning):
    for tool in body.get("tools") or []:
        if tool.get("type", "function") == "function":
            meaning.declare(tool.get("function", tool), tool.get("function", tool).get("parameters"))
    choice = body.get("tool_choice") or "auto"
    if isinstance(choice, str):
        meaning.choice = choice, ()
    else:
        choice = choice.get("allowed_tools", choice)
        names = [tool.get("function", tool)["name"] for tool in choice.get("tools", [choice])]
        meaning.choice = choice.get("mode", "required"), names
    if form and form["type"] != "text":
        meaning.output = form.get("json_schema", form).get("schema", {})
    stop = body.get("stop")
    meaning.numbers = {
        "cap": body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens"),
        "temperature": body.get("temperature"),
        "stop": [stop] if isinstance(stop, str) else stop,
    }


def _chat(body, meaning):
    _openai_options(body, body.get("response_format"), meaning)
    for message in body["messages"]:
        if message["role"] == "tool":
            meaning.answer(message["tool_call_id"])
        _openai_content(message["role"], message.get("content"), meaning)
        for call in message.get("tool_calls") or []:
            meaning.call(call["id"], call["function"]["name"], call["function"]["arguments"])


def _responses(body, meaning):
    _openai_options(body, body.get("text", {}).get("format"), meaning)
    meaning.say("system", body.get("instructions"))
    for item in [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]:
        if "role" in item:
            _openai_content(item["role"], item["content"], meaning)
        elif item["type"] == "function_call":
            meaning.call(item["call_id"], item["name"], item["arguments"])
        elif item["type"] == "function_call_output":
            meaning.answer(item["call_id"])
            _openai_content("tool", item["output"], meaning)


def _anthropic_content(role, content, meaning):
    for block in _parts(content):
        source = block.get("source", {})
        if block["type"] == "text" or source.get("type") == "text":
            meaning.say(role, block.get("text") or source.get("data"))
        elif source:
            meaning.show(
                role, source.get("data") or source.get("url") or source["file_id"], source.get("media_type", "")
            )
        elif block["type"] == "tool_use":
            meaning.call(block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            meaning.answer(block["tool_use_id"])
            _anthropic_content("tool", block.get("content"), meaning)


def _anthropic(body, meaning):
    _anthropic_content("system", body.get("system"), meaning)
    for message in body["messages"]:
        _anthropic_content(message["role"], message["content"], meaning)
    for tool in body.get("tools", []):
        if "input_schema" in tool:
            meaning.declare(tool, tool["input_schema"])
    choice = body.get("tool_choice", {"type": "auto"})
    mode = "required" if choice["type"] in ("any", "tool") else choice["type"]
    meaning.choice = mode, [choice["name"]] if "name" in choice else ()
    meaning.output = body.get("output_config", {}).get("format", {}).get("schema")
    meaning.numbers = {
        "cap": body["max_tokens"],
        "temperature": body.get("temperature"),
        "stop": body.get("stop_sequences"),
    }


def _get(node, key):
    return node.get(key, node.get(re.sub("([A-Z])", r"_\1", key).lower()))


def _gemini_parts(role, content, meaning):
    for part in content.get("parts") or []:
        if call := _get(part, "functionCall"):
            meaning.call(call.get("id"), call["name"], call.get("args"))
        elif answer := _get(part, "functionResponse"):
            meaning.answer(answer.get("id"), answer["name"])
            value = answer["response"]
            value = next(iter(value.values())) if list(value) in (["output"], ["error"]) else value
            meaning.say("tool", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            _gemini_parts("tool", answer, meaning)
        elif blob := _get(part, "inlineData"):
            meaning.show(role, blob["data"], _get(blob, "mimeType"))
        elif file := _get(part, "fileData"):
            meaning.show(role, _get(file, "fileUri"))
        elif not part.get("thought"):
            meaning.say(role, part.get("text"))


def _gemini(body, meaning):
    _gemini_parts("system", _get(body, "systemInstruction") or {}, meaning)
    for content in body["contents"]:
        _gemini_parts("assistant" if content["role"] == "model" else "user", content, meaning)
    groups = body.get("tools") or []
    for group in groups if isinstance(groups, list) else [groups]:
        for tool in _get(group, "functionDeclarations") or []:
            meaning.declare(tool, tool.get("parameters") or _get(tool, "parametersJsonSchema"))
    calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
    meaning.choice = (
        {"ANY": "required", "NONE": "none"}.get(calling.get("mode"), "auto"),
        calling.get("allowedFunctionNames", ()),
    )
    config = body.get("generationConfig", {})
    if _get(config, "responseMimeType") == "application/json":
        meaning.output = _get(config, "responseSchema") or _get(config, "responseJsonSchema") or {}
    meaning.numbers = {
        "cap": config.get("maxOutputTokens"),
        "temperature": config.get("temperature"),
        "stop": config.get("stopSequences"),
    }
