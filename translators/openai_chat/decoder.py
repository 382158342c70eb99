"""Chat chunks and completions to canonical events."""

import msgspec

from wireshift.schemas.events import Issuer, Signature, Sink, Usage
from wireshift.schemas.options import Options
from wireshift.schemas.protocols import CHAT, Json
from wireshift.schemas.wire import openai_chat as wire
from wireshift.schemas.wire.common import KEEP_ALIVES
from wireshift.translators.calls import Draft, arguments_text
from wireshift.translators.citations import read_url_citation
from wireshift.translators.decoder import Decoder, is_empty, text_at
from wireshift.translators.openai_chat.reasoning import read_reasoning
from wireshift.translators.openai_chat.usage import read_usage
from wireshift.translators.signatures import from_gemini

_parse_first = msgspec.json.Decoder(wire.FirstChunk, strict=False).decode
_parse = msgspec.json.Decoder(wire.Chunk, strict=False).decode
_ToolCalls = list[wire.ToolCall]

_REASONING_KEYS = frozenset({"reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"})
_MEDIA_KEYS = ("audio", "images")
_KNOWN_KEYS = _REASONING_KEYS | {
    *("role", "content", "refusal", "tool_calls", "function_call", "annotations", "extra_content", *_MEDIA_KEYS)
}
_LITELLM_SIGNATURE_MARK = "__thought__"


class ChatDecoder(Decoder):
    protocol = CHAT
    id_prefix = "chatcmpl-"
    finish_field = "choices[0].finish_reason"

    _usage: wire.Usage | None = None

    def __init__(self, sink: Sink, options: Options, key: str | bytes | None, created: float | None) -> None:
        super().__init__(sink, options, key, created)
        self._identified = False
        self._plain_keys = {"role", "content"}  # and those already noted: a delta of these alone is plain text
        self._drafts: dict[int | None, Draft] = {}
        self._drafts_by_id: dict[str, Draft] = {}

    def read_event(self, data: bytes) -> None:
        chunk = _parse(data) if self._identified else self._read_identity(_parse_first(data))
        if chunk.choices is None and not (chunk.usage or chunk.error or chunk.x_groq):
            self._read_stranger(msgspec.json.decode(data))
        self._read_chunk(chunk)

    def read_response(self, body: Json) -> None:
        chunk = self._read_identity(msgspec.convert(body, wire.FirstChunk, strict=False))
        if chunk.choices is None and not chunk.error:
            self._read_stranger(body)
        self._read_chunk(chunk)
        self.finish_inferred = self.raw_finish is None and bool(chunk.choices) and not self.ended

    def read_done(self) -> None:
        if not self.ended:
            self.finish_inferred = self.raw_finish is None
            self.close()

    def usage(self) -> Usage | None:
        return read_usage(self._usage) if self._usage else None

    def _read_identity(self, chunk: wire.FirstChunk) -> wire.Chunk:
        self._identify(chunk.id, chunk.model, chunk.created)
        if self.response_id and self.model:
            self._start()
        self._identified = self.head is not None and self.model is not None
        if chunk.prompt_filter_results:
            self.sink.note("prompt_filter_results", "safety ratings")
        return chunk

    def _read_stranger(self, event: Json) -> None:
        kind = event.get("type") or event.get("object")
        if kind == "error":
            self._provider_error(event)
        elif kind not in (*KEEP_ALIVES, "chat.completion.chunk") and event and "choices" not in event:
            self._unknown("choices", "an event that is no Chat chunk")

    def _read_chunk(self, chunk: wire.Chunk) -> None:
        for choice in chunk.choices or ():
            if choice.index:
                self.sink.block("unsupported_content", "choices[1]", "a second choice")
                continue
            delta = choice.delta
            if delta is None:
                self._read_delta(choice.message or {"content": choice.text}, "message")
            elif (
                self.calls is None and self._plain_keys.issuperset(delta) and type(text := delta.get("content")) is str
            ):
                if text:
                    if not self.answering:
                        self._answer()
                    self.sink.text(text)
            else:
                self._read_delta(delta, "delta")
            if choice.finish_reason or choice.logprobs or choice.content_filter_results or choice.error:
                self._read_choice_rest(choice)
        if chunk.usage or chunk.x_groq or chunk.error or chunk.moderation or chunk.citations:
            self._read_chunk_rest(chunk)

    def _read_choice_rest(self, choice: wire.Choice) -> None:
        if choice.logprobs and (not isinstance(choice.logprobs, dict) or any(choice.logprobs.values())):
            self.sink.note("choices[0].logprobs", "log probabilities")
        if choice.content_filter_results:
            self.sink.note("choices[0].content_filter_results", "safety ratings")
        if choice.finish_reason:
            self.raw_finish = choice.finish_reason
            if isinstance(choice.stop_reason, str):
                self.stop_sequence = choice.stop_reason
            if self.calls:
                self.calls.settle()
        if choice.error:
            self._provider_error(choice.error)

    def _read_chunk_rest(self, chunk: wire.Chunk) -> None:
        self._usage = chunk.usage or (chunk.x_groq and chunk.x_groq.usage) or self._usage
        if chunk.moderation:
            self.sink.note("moderation", "safety ratings")
        if chunk.citations:
            self.sink.note("citations", "a list of sources beside the answer")
        if error := chunk.error or (chunk.x_groq and chunk.x_groq.error):
            self._provider_error(error)

    def _read_delta(self, delta: Json, name: str) -> None:
        """Reads the keys in the order of their meaning, whatever their order on the wire."""
        present = {key for key, value in delta.items() if value or type(value) is int} - self._plain_keys
        if not present.isdisjoint(_REASONING_KEYS):
            self._read_reasoning(read_reasoning(delta))
            present -= _REASONING_KEYS
        if "extra_content" in present and (signature := _google_signature(delta["extra_content"])):
            self._sign(signature)
        if content := delta.get("content"):
            self._read_content(content)
        if not present:
            return
        if "refusal" in present and (refusal := text_at(delta, "refusal")):
            self._before_text()
            self.refused = True
            self.sink.refusal(refusal)
        if "tool_calls" in present:
            for position, piece in enumerate(msgspec.convert(delta["tool_calls"], _ToolCalls, strict=False)):
                self._read_call(piece, piece.index if name == "delta" else position)
        elif "function_call" in present:
            self._read_call(wire.ToolCall(function=msgspec.convert(delta["function_call"], wire.Function)), None)
        if present != {"tool_calls"}:
            self._read_extras(delta, f"choices[0].{name}")

    def _read_extras(self, delta: Json, path: str) -> None:
        for annotation in msgspec.convert(delta.get("annotations") or [], list[wire.Annotation], strict=False):
            if annotation.url_citation:
                self._start()
                self.sink.citation(read_url_citation(annotation.url_citation))
            else:
                self.sink.note(f"{path}.annotations", "citations of files")
        for key, value in delta.items():
            if key in _MEDIA_KEYS and value:
                self.sink.block("unsupported_content", f"{path}.{key}", "generated media")
            elif key not in _KNOWN_KEYS and not is_empty(value):
                self.sink.note(f"{path}.{key}", f"the key {key!r}")
                self._plain_keys.add(key)

    def _before_text(self) -> None:
        if not self.answering:
            self._answer()
        if self.calls:
            self.calls.settle()

    def _read_reasoning(self, pieces: list[str | Signature]) -> None:
        for piece in pieces:
            self._before_text()
            if isinstance(piece, str):
                self.sink.reasoning(piece)
            else:
                self._sign(piece)

    def _read_content(self, content: object) -> None:
        self._before_text()
        if isinstance(content, str | dict):  # in JSON mode, some providers give the object itself
            self.sink.text(arguments_text(content))
            return
        for part in msgspec.convert(content, list[wire.ContentPart]):
            if part.text:
                self.sink.text(part.text)
            elif isinstance(part.thinking, list):
                self._read_reasoning([piece.text for piece in part.thinking if piece.text])
            elif part.thinking:
                self.sink.reasoning(part.thinking)
            elif part.type == "reference":
                self.sink.note("content.reference", "references to tool results")
            elif part.type not in ("text", "thinking"):
                self.sink.block("unsupported_content", f"content.{part.type}", f"content of the type {part.type!r}")

    def _read_call(self, piece: wire.ToolCall, index: int | None) -> None:
        if piece.custom or piece.type == "custom":
            self.sink.block("unsupported_content", "tool_calls.custom", "a custom tool call")
            return
        calls = self.calls or self._calls()
        name, arguments = (piece.function.name, piece.function.arguments) if piece.function else (None, None)
        draft = self._drafts.get(index)
        if piece.id or name or draft is None:
            draft = self._draft_for(piece, index, name)
        if piece.extra_content and (signature := _google_signature(piece.extra_content, "gemini-call")):
            draft.signature = signature
            if draft.call and not draft.call.signature:
                self.sink.note("tool_calls.extra_content", "a signature that comes after its call has begun")
        if name and draft.call is None:
            calls.announce(draft, name)
        if arguments:
            calls.extend(draft, arguments_text(arguments))

    def _draft_for(self, piece: wire.ToolCall, index: int | None, name: str | None) -> Draft:
        """A fragment belongs to the call at its index, unless it shows that it begins another."""
        id, _, signature = (piece.id or "").partition(_LITELLM_SIGNATURE_MARK)
        draft = (index is None and self._drafts_by_id.get(id)) or self._drafts.get(index)
        if draft and draft.call and name and piece.function:
            renamed = (id and draft.id and id != draft.id) or (name != draft.call.name and not id)
            # With neither id nor index, only the arguments show whether a restated name begins a call.
            if renamed or (not id and index is None and piece.function.arguments and self._is_whole(draft)):
                draft = None
        draft = draft or self._calls().open()
        self._drafts[index] = draft
        if id and not draft.id:
            draft.id = id
            self._drafts_by_id[id] = draft
        if signature:
            draft.signature = from_gemini(signature, "gemini-call")
        return draft

    def _is_whole(self, draft: Draft) -> bool:
        self._calls().settle()
        return draft.ended


def _google_signature(extra_content: object, issuer: Issuer = "gemini-text") -> Signature | None:
    google = msgspec.convert(extra_content, wire.ExtraContent).google
    return from_gemini(google.thought_signature, issuer) if google and google.thought_signature else None
