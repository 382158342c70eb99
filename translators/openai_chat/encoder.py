"""Canonical events to Chat chunks."""

import re

from orjson import dumps

from wireshift.schemas.events import Call, Citation, Failure, Finish, Head, Signature
from wireshift.schemas.protocols import Json
from wireshift.translators.encoder import StreamEncoder
from wireshift.translators.openai_chat.reasoning import write_detail
from wireshift.translators.openai_chat.response import annotation, last_choice, tool_call
from wireshift.translators.openai_chat.usage import write_usage
from wireshift.translators.provider_errors import openai_error

_OPENING = b'data: {"id":%b,"object":"chat.completion.chunk","created":%d,"model":%b,'
_DELTA = b'%b"choices":[{"index":0,"delta":%b,"finish_reason":null}]}\n\n'
_TEXT = _DELTA % (b"%b", b'{"content":%b}')
_ARGUMENTS = _DELTA % (b"%b", b'{"tool_calls":[{"index":%d,"function":{"arguments":%b}}]}')
# `reasoning_details` keeps each part's text with its signature, when a client joins the deltas into a message.
_REASONING = _DELTA % (
    b"%b",
    b'{"reasoning_content":%b,"reasoning_details":[{"type":"reasoning.text","index":%d,"text":%b}]}',
)


class ChatEncoder(StreamEncoder):
    RAISES = re.compile(rb'"error"\s*:\s*\{')

    _details = 0  # entries of `reasoning_details` begun
    _reasoning = False
    _annotations = 0

    def start(self, head: Head) -> None:
        self.head = head
        self._opening = self._identity()
        self.write(_DELTA % (self._opening, b'{"role":"assistant","content":""}'))

    def text(self, text: str) -> None:
        self._reasoning = False
        self.write(_TEXT % (self._opening, dumps(text)))

    def refusal(self, text: str) -> None:
        self._write_delta({"refusal": text})

    def reasoning(self, text: str) -> None:
        if not self._reasoning:
            self._reasoning = True
            self._details += 1
        quoted = dumps(text)
        self.write(_REASONING % (self._opening, quoted, self._details - 1, quoted))

    def signature(self, signature: Signature) -> None:
        self._details += not self._reasoning
        detail = write_detail(self._details - 1, "" if self._reasoning else None, signature)
        self._write_delta({"reasoning_details": [detail]})

    def citation(self, citation: Citation) -> None:
        # The SDK can join a list across chunks only by its entries' indexes.
        self._write_delta({"annotations": [{"index": self._annotations, **annotation(citation)}]})
        self._annotations += 1

    def part_end(self) -> None:
        self._reasoning = False

    def call_start(self, call: Call) -> None:
        self._write_delta({"tool_calls": [{"index": call.index, **tool_call(call)}]})

    def call_arguments(self, call: Call, fragment: str) -> None:
        self.write(_ARGUMENTS % (self._opening, call.index, dumps(fragment)))

    @staticmethod
    def error_frame(failure: Failure, position: int) -> bytes:
        return b"data: %b\n\n" % dumps(openai_error(failure))

    def _write_ending(self, finish: Finish, reason: str) -> None:
        chunks: list[Json] = [{"choices": [last_choice("delta", {}, finish, reason)]}]
        if finish.usage:
            chunks.append({"choices": [], "usage": write_usage(finish.usage)})
        if finish.extras:
            chunks[-1] |= finish.extras
        opening = self._identity()  # the model may have been named after the start
        for chunk in chunks:
            self.write(b"%b%b\n\n" % (opening, dumps(chunk)[1:]))
        self.write(b"data: [DONE]\n\n")

    def _identity(self) -> bytes:
        return _OPENING % (dumps(self.head.id), self.head.created, dumps(self.model))

    def _write_delta(self, delta: Json) -> None:
        self._reasoning = False
        self.write(_DELTA % (self._opening, dumps(delta)))
