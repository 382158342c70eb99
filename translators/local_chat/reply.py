"""A local engine's reply, whole or as deltas, as a response or a stream in any protocol."""

from typing import Annotated, Any

import msgspec

from wireshift.schemas.events import Finish, FinishClass, Usage
from wireshift.schemas.options import Options, Policy
from wireshift.schemas.problems import ConversionError, Problem
from wireshift.schemas.protocols import CHAT, Json, WireProtocol
from wireshift.schemas.result import Result
from wireshift.translators.calls import arguments_text
from wireshift.translators.decoder import Decoder
from wireshift.translators.output import Ledger
from wireshift.translators.registry import PROTOCOL_PARTS
from wireshift.translators.stream import with_policy
from wireshift.translators.repair import shape_failure

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class EngineCall(msgspec.Struct):
    """Engines parse a call out of the model's text, so it comes whole even in a delta."""

    name: Annotated[str, msgspec.Meta(min_length=1)]
    arguments: Json | str | None = None
    id: str | None = None


class EngineUsage(msgspec.Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    cached_tokens: _Count | None = None
    reasoning_tokens: _Count | None = None


class Reply(msgspec.Struct):
    """A whole reply or one delta of it. The one with `finish_reason` is the last."""

    id: str | None = None
    model: str | None = None
    reasoning: str | None = None
    text: str | None = None
    tool_calls: list[EngineCall] | None = None
    finish_reason: str | None = None
    usage: EngineUsage | None = None
    speculation: Json | None = None


_KEYS = frozenset(Reply.__struct_fields__)


class ReplyDecoder(Decoder):
    protocol = CHAT  # whose finish reasons engines use
    id_prefix = "local_"
    finish_field = "finish_reason"

    _usage: EngineUsage | None = None
    _speculation: Json | None = None

    def read(self, body: Any) -> None:
        """Bad input never raises: it fails the sink."""
        try:
            self.read_response(body)
            if self.whole or self.raw_finish:
                self.close()
        except (ValueError, TypeError, RecursionError) as error:
            self.ended = False  # the fault may have shown only while the ending was written
            self.fail(shape_failure(error))

    def read_event(self, data: bytes) -> None:
        self.read_response(msgspec.json.decode(data))

    def read_response(self, body: Json) -> None:
        reply = msgspec.convert(body, Reply)
        self.first_event = self.first_event or msgspec.json.encode(body)
        self._identify(reply.id, reply.model)
        self._note_unknown_keys(body, _KEYS, "reply")
        if reply.reasoning:
            self._answer()
            self.sink.reasoning(reply.reasoning)
        if reply.text:
            self._answer()
            self.sink.text(reply.text)
        for call in reply.tool_calls or ():
            calls = self._calls()
            draft = calls.open(call.id)
            calls.announce(draft, call.name)
            calls.extend(draft, arguments_text(call.arguments or {}))
            calls.end(draft)
        self.raw_finish = reply.finish_reason or None
        self._usage = reply.usage or self._usage
        self._speculation = reply.speculation or self._speculation

    def usage(self) -> Usage | None:
        if (usage := self._usage) is None:
            return None
        return Usage(usage.prompt_tokens, usage.completion_tokens, usage.cached_tokens, None, usage.reasoning_tokens)

    def _finish(self, reason: FinishClass) -> None:
        reason = "tool_calls" if reason == "stop" and self.calls else reason
        extras: Json | None = {"speculation": self._speculation} if self._speculation else None
        self.sink.finish(Finish(reason, self.usage(), extras=extras))


def translate_local_reply(
    reply: Json,
    target: WireProtocol,
    policy: Policy | None = None,
    key: str | bytes | None = None,
    created: float | None = None,
    options: Options | None = None,
) -> Result:
    """An engine's whole reply as a response. Raises `ConversionError`."""
    options, ledger = with_policy(options, policy), Ledger()
    writer = PROTOCOL_PARTS[target].response_writer(target, options, ledger)
    decoder = ReplyDecoder(writer, options, key, created)
    decoder.whole = True
    decoder.read(reply)
    for problem in ledger.problems:
        if problem.severity == "fatal":
            raise ConversionError(problem.code, problem.message, problem.field)
    assert writer.body is not None, "a writer with no fatal problem has a body"
    return Result(writer.body, ledger.problems)


class LocalReplyStream:
    """An engine's deltas as a stream. Bad input never raises: it ends the stream with the target's error frame."""

    def __init__(
        self,
        target: WireProtocol,
        policy: Policy | None = None,
        key: str | bytes | None = None,
        created: float | None = None,
        options: Options | None = None,
    ) -> None:
        options, self._ledger = with_policy(options, policy), Ledger()
        self._encoder = PROTOCOL_PARTS[target].encoder(target, options, self._ledger)
        self._decoder = ReplyDecoder(self._encoder, options, key, created)
        self.errors: list[Problem] = self._ledger.problems

    def feed(self, delta: Json) -> bytes:
        """Takes one delta, and gives whole events."""
        self._ledger.event += 1
        if not self._decoder.ended:
            self._decoder.read(delta)
        elif not self._decoder.failure and not any(problem.code == "late_record" for problem in self.errors[-1:]):
            self._ledger.add("loss", "late_record", "a delta came after the finish reason", None, None)
        return self._take()

    def close(self) -> bytes:
        """Gives `stream_truncated` if no delta had a finish reason."""
        self._decoder.close()
        return self._take()

    def _take(self) -> bytes:
        output = b"".join(self._encoder.frames)
        self._encoder.frames.clear()
        return output
