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
_ROLE = _DELTA % (b"", b'{"role":"assistant","content":""}')
_TEXT = b'"choices":[{"index":0,"delta":{"content":', b'},"finish_reason":null}]}\n\n'
_ARGUMENTS = _DELTA % (b"%b", b'{"tool_calls":[{"index":%d,"function":{"arguments":%b}}]}')
# `reasoning_details` keeps each part's text with its signature, when a client joins the deltas into a message.
_REASONING = b'{"reasoning_content":\0,"reasoning_details":[{"type":"reasoning.text","index":%d,"text":\0}]}'
_CHUNK = b'%b"choices":[%b]}\n\n'
_USAGE = b'%b"choices":[],"usage":%b}\n\n'


class ChatEncoder(StreamEncoder):
    RAISES = re.compile(rb'"error"\s*:\s*\{')

    _opening: bytes = b""
    _first_model: str | None = None
    _around_text: tuple[bytes, ...] = ()
    _around_reasoning: list[bytes] | None = None  # while a reasoning part is open
    _details: int = 0  # entries of `reasoning_details` begun
    _annotations: int = 0

    def start(self, head: Head) -> None:
        self.head, self._first_model = head, head.model
        self._opening = opening = self._identity()
        self._around_text = opening + _TEXT[0], _TEXT[1]
        self.out.append(opening + _ROLE)

    def text(self, text: str) -> None:
        self._around_reasoning = None
        self.out.append(dumps(text).join(self._around_text))

    def refusal(self, text: str) -> None:
        self._write_delta({"refusal": text})

    def reasoning(self, text: str) -> None:
        if self._around_reasoning is None:
            self._around_reasoning = (_DELTA % (self._opening, _REASONING % self._details)).split(b"\0")
            self._details += 1
        self.out.append(dumps(text).join(self._around_reasoning))

    def signature(self, signature: Signature) -> None:
        self._details += not self._around_reasoning
        detail = write_detail(self._details - 1, "" if self._around_reasoning else None, signature)
        self._write_delta({"reasoning_details": [detail]})

    def citation(self, citation: Citation) -> None:
        # The SDK can join a list across chunks only by its entries' indexes.
        self._write_delta({"annotations": [{"index": self._annotations, **annotation(citation)}]})
        self._annotations += 1

    def part_end(self) -> None:
        self._around_reasoning = None

    def call_start(self, call: Call) -> None:
        self._write_delta({"tool_calls": [{"index": call.index, **tool_call(call)}]})

    def call_arguments(self, call: Call, fragment: str) -> None:
        self.out.append(_ARGUMENTS % (self._opening, call.index, dumps(fragment)))

    @staticmethod
    def error_frame(failure: Failure, position: int) -> bytes:
        return b"data: %b\n\n" % dumps(openai_error(failure))

    def _write_ending(self, finish: Finish, reason: str) -> None:
        opening = self._opening if self.head.model == self._first_model else self._identity()
        ending = _CHUNK % (opening, dumps(last_choice("delta", {}, finish, reason)))
        if finish.usage:
            ending += _USAGE % (opening, dumps(write_usage(finish.usage)))
        if finish.extras:
            ending = b"%b,%b\n\n" % (ending.removesuffix(b"}\n\n"), dumps(finish.extras)[1:])
        self.out.append(ending + b"data: [DONE]\n\n")

    def _identity(self) -> bytes:
        return _OPENING % (dumps(self.head.id), self.head.created, dumps(self.model))

    def _write_delta(self, delta: Json) -> None:
        self._around_reasoning = None
        self.out.append(_DELTA % (self._opening, dumps(delta)))
