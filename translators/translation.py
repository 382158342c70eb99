"""One response on its way to any number of targets: framed and decoded once."""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from wireshift.schemas.events import Failure, Outcome
from wireshift.schemas.options import Options
from wireshift.schemas.problems import Code, Problem
from wireshift.schemas.protocols import WireProtocol
from wireshift.translators.depth import nests_deeper
from wireshift.translators.encoder import Encoder
from wireshift.translators.fanout import Fanout
from wireshift.translators.framing import Framer
from wireshift.translators.output import Ledger, Output
from wireshift.translators.passthrough import Passthrough
from wireshift.translators.registry import parts_of
from wireshift.translators.surrogates import SurrogateJoiner

if TYPE_CHECKING:
    from wireshift.schemas.records import Summary

DEFAULT_OPTIONS = Options()
_DONE = b"[DONE]"
_UNREADABLE = (ValueError, RecursionError)
_is_padding = re.compile(rb'\s*(?:\[DONE\]|\{\s*"type"\s*:\s*"(?:ping|keepalive)".*)?\s*', re.DOTALL).fullmatch


class Translation:
    """Bad input never raises: it ends the outputs with their error frames, and adds to `problems`."""

    _joiner: SurrogateJoiner | None = None
    _late = False

    def __init__(
        self,
        source: WireProtocol,
        targets: Iterable[WireProtocol],
        options: Options = DEFAULT_OPTIONS,
        key: str | bytes | None = None,
        created: float | None = None,
    ) -> None:
        self.source = source
        self.key = key
        self.size = 0
        self._ledger = ledger = Ledger()
        self.problems: list[Problem] = ledger.problems
        self.outputs: list[Output] = []
        self._own: Passthrough | None = None
        encoders: list[Encoder] = []
        for target in targets:
            output = self._output(target, options)
            self.outputs.append(output)
            if isinstance(output, Passthrough):
                self._own = output
            else:
                encoders.append(output)
        sink = encoders[0] if len(encoders) == 1 else Fanout(encoders)
        self._decoder = parts_of(source).decoder(sink, options, key, created)
        self._limits = options.limits
        self._framer = Framer(options.limits.event_bytes)
        self._ordinary_bytes = 0  # an event up to this size needs no second look; none is ordinary at first

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size > self._limits.response_bytes:
            return self._overflow(chunk)
        decoder = self._decoder
        for data, frame in self._framer.feed(chunk):
            if not data or len(frame) > self._ordinary_bytes or data == _DONE:
                self._read_with_care(data, frame)
                continue
            self._ledger.event += 1
            try:
                decoder.read_event(data)
            except _UNREADABLE as error:
                self._recover(data, error)
            if self._own:
                self._pass_on(self._own, frame)
            if decoder.ended:
                self._ordinary_bytes = 0
        return None

    def close(
        self,
        code: Code = "stream_truncated",
        message: str = "the stream ended before its answer did",
        outcome: Outcome = "truncated",
    ) -> None:
        """The input is over: gives the true ending if one was seen, else the failure that the arguments describe."""
        last = self._framer.close()
        whole = last is None or self._read_last(*last)
        if self._joiner and not self._decoder.ended:
            self._read_repaired(self._joiner, self._joiner.flush())
        if whole and self.finished:
            self._decoder.close()
        self.fail(code, message, outcome)

    def fail(self, code: Code, message: str, outcome: Outcome = "error") -> None:
        """Ends each target that is still open with its error frame."""
        self._decoder.fail(Failure(code, message), outcome)
        self._end_own()

    @property
    def ended(self) -> bool:
        return self._decoder.ended

    @property
    def finished(self) -> bool:
        """Whether a finish reason was seen, so that `close` would give a true ending."""
        return self._decoder.raw_finish is not None

    @property
    def answering(self) -> bool:
        """Whether any content was seen."""
        return self._decoder.answering

    def summary(self, **fields: Any) -> "Summary":
        from wireshift.translators.summary import summarise  # pydantic is slow to load

        return summarise(self._decoder, self.key, self.outputs, self.problems, fields)

    def _output(self, target: WireProtocol, options: Options) -> Encoder | Passthrough:
        encoder = parts_of(target).encoder
        if target == self.source:
            return Passthrough(target, options, self._ledger, encoder)
        return encoder(target, options, self._ledger)

    def _read_with_care(self, data: bytes, frame: bytes) -> None:
        decoder, limits = self._decoder, self._limits
        if decoder.ended:
            return self._read_late(data)
        if len(frame) > limits.event_bytes:
            return self.fail("limit_exceeded", f"an event is larger than {limits.event_bytes} bytes")
        if data and not data.isspace():
            self._ledger.event += 1
            if len(data) > 2 * limits.json_depth and nests_deeper(data, limits.json_depth):
                return self.fail("limit_exceeded", f"an event nests deeper than {limits.json_depth} levels")
            decoder.first_event = decoder.first_event or data
            self._decode(data)
            waiting = self._joiner and self._joiner.waiting
            self._ordinary_bytes = 0 if decoder.ended or waiting else min(2 * limits.json_depth, limits.event_bytes)
        if self._own:
            self._pass_on(self._own, frame)
        return None

    def _decode(self, data: bytes) -> None:
        if data == _DONE or (self._joiner and self._joiner.waiting):
            return self._repair(data)
        try:
            return self._decoder.read_event(data)
        except _UNREADABLE as error:
            return self._recover(data, error)

    def _recover(self, data: bytes, error: Exception) -> None:
        if isinstance(error, msgspec.ValidationError) and data.lstrip().startswith(b"{") and _is_json(data):
            self._refuse_shape(error)
        else:
            self._repair(data)

    def _repair(self, data: bytes) -> None:
        """Reads what the strict parser cannot: `[DONE]`, and events with half of a surrogate pair."""
        if data.strip() == _DONE:
            if self._joiner:
                self._read_repaired(self._joiner, self._joiner.flush())
            return self._decoder.read_done()
        self._joiner = joiner = self._joiner or SurrogateJoiner()
        try:
            events = joiner.feed(data)
        except _UNREADABLE as error:
            return self._malformed(error)
        if joiner.waiting:
            self._ordinary_bytes = 0
        return self._read_repaired(joiner, events)

    def _read_repaired(self, joiner: SurrogateJoiner, events: list[bytes]) -> None:
        if joiner.replaced:
            self._decoder.sink.warn("malformed_event", "text", "half of a surrogate pair was replaced by U+FFFD")
        for data in events:
            try:
                if not self._decoder.ended:
                    self._decoder.read_event(data)
            except msgspec.ValidationError as error:
                self._refuse_shape(error)
            except _UNREADABLE as error:
                self._malformed(error)

    def _malformed(self, error: Exception) -> None:
        cause = "is not UTF-8" if isinstance(error, UnicodeError) else f"is not a JSON object: {error}"
        self._decoder.fail(Failure("malformed_event", f"an event {cause}"))

    def _refuse_shape(self, error: Exception) -> None:
        """Sound JSON of an unexpected shape cannot be converted, but its own protocol may know better."""
        failure = shape_failure(error)
        if self._own:
            self._decoder.sink.fail(failure)
        else:
            self._decoder.fail(failure)

    def _pass_on(self, own: Passthrough, frame: bytes) -> None:
        decoder = self._decoder
        if not frame.isascii():
            try:
                frame.decode()
            except UnicodeDecodeError:  # in a field that the decoder skipped
                return own.fail(Failure("malformed_event", "an event is not UTF-8"))
        if not decoder.ended:
            own.write(frame)
            return None
        if not decoder.failure or decoder.failure.code != "malformed_event":
            own.write(frame)
            own.last_frame = frame
        return self._end_own()

    def _end_own(self) -> None:
        self._ordinary_bytes = 0
        if self._own and self._decoder.failure:
            self._own.fail(self._decoder.failure)
        elif self._own:
            self._own.end()

    def _read_last(self, data: bytes, frame: bytes) -> bool:
        """Reads what lacks its blank line. False where it is part of an event that may have held content."""
        decoder = self._decoder
        if decoder.ended or data.strip() == _DONE or _is_json(data):
            self._read_with_care(data, frame)
        elif not _DONE.startswith(data):
            if not (self.finished and decoder.finish_is_final):
                return False
            decoder.sink.warn("stream_truncated", "event", "an event after the finish reason was cut short")
        return True

    def _read_late(self, data: bytes) -> None:
        if not self._late and not self._decoder.failure and not _is_padding(data):
            self._late = True
            self._ledger.add("loss", "late_record", "content came after the response had ended", None, None)

    def _overflow(self, chunk: bytes) -> None:
        """Reads up to the limit first, so that the output does not depend on where the input was cut."""
        size, limit = self.size, self._limits.response_bytes
        self.size -= len(chunk)
        if self.size < limit:
            Translation.feed(self, chunk[: limit - self.size])
        self.size = size
        self.fail("limit_exceeded", f"the response is larger than {limit} bytes")


def shape_failure(error: Exception) -> Failure:
    cause, _, path = str(error).partition(" - at `$")
    field = path.strip(".`") or None
    return Failure("malformed_event", f"a value has the wrong shape: {cause}", field)


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data.decode())
    except _UNREADABLE:
        return False
    return True
