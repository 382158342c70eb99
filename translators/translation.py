"""One response on its way to any number of targets: framed and decoded once."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from wireshift.schemas.events import Failure, Outcome
from wireshift.schemas.options import Options
from wireshift.schemas.problems import Code, Problem
from wireshift.schemas.protocols import WireProtocol
from wireshift.translators.depth import nests_deeper
from wireshift.translators.encoder import Encoder
from wireshift.translators.fanout import Fanout
from wireshift.translators.framing import Framer, plain_data, read_frame
from wireshift.translators.output import Ledger, Output
from wireshift.translators.passthrough import Passthrough
from wireshift.translators.registry import PROTOCOL_PARTS
from wireshift.translators.repair import UNREADABLE, Repairer, is_json
from wireshift.translators.stencil import Repeat, Stencil, trace, unquote

if TYPE_CHECKING:
    from wireshift.schemas.records import Summary

DEFAULT_OPTIONS = Options()
_DONE = b"[DONE]"
_is_padding = re.compile(rb'\s*(?:\[DONE\]|\{\s*"type"\s*:\s*"(?:ping|keepalive)".*)?\s*', re.DOTALL).fullmatch
_MISSES_TO_LOOSEN = 2  # stencils that not even the next event fitted


class Translation:
    """Bad input never raises: it ends the outputs with their error frames, and adds to `problems`."""

    def __init__(
        self,
        source: WireProtocol,
        targets: Iterable[WireProtocol],
        options: Options = DEFAULT_OPTIONS,
        key: str | bytes | None = None,
        created: float | None = None,
        returns_frames: bool = False,
    ) -> None:
        """With `returns_frames`, `feed` and `close` return the first output's frames rather than leave them in it."""
        self.source = source
        self.size = 0
        self._ledger = Ledger()
        self.problems: list[Problem] = self._ledger.problems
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
        self._decoder = PROTOCOL_PARTS[source].decoder(sink, options, key, created)
        self._limits = options.limits
        self._framer: Framer | None = None  # made only once a chunk is not exactly one event
        self._between_events = True
        self._repairer: Repairer | None = None
        self._ordinary_bytes = 0  # an event up to this size needs no checks; none is ordinary at first
        self._stencil: Stencil | None = None
        self._traced_at = self._misses = 0
        self._response_bytes = options.limits.response_bytes
        self._returned = self.outputs[0].frames if returns_frames else None

    def feed(self, chunk: bytes, framed: bool = False) -> bytes:
        """Takes bytes cut anywhere; `framed` is for the events that this finds in them.

        Every event comes through here, so the stencil is applied in line: a call would cost a fifth of the whole.
        """
        size = len(chunk)
        if not framed:
            self.size += size
            if self.size > self._response_bytes:
                return self._overflow(chunk)
        stencil = self._stencil
        if not (self._between_events or framed):
            self._split(chunk)
        elif stencil is None or size > self._ordinary_bytes:
            self._read(chunk, framed)
        else:
            prefix, start, match, keep, send = stencil
            try:
                text = unquote(found[1]) if chunk.startswith(prefix) and (found := match(chunk, start)) else None
            except ValueError:
                text = None
            if text is None:
                self._read(chunk, framed)
            else:
                self._ledger.event += 1
                keep(text)
                send(text)
                if self._own is not None:
                    self._own.out.append(chunk)
        frames = self._returned
        if not frames or framed:
            return b""
        if len(frames) == 1:
            return frames.pop()
        return self._take()

    def close(
        self,
        code: Code = "stream_truncated",
        message: str = "the stream ended before its answer did",
        outcome: Outcome = "truncated",
    ) -> bytes:
        """The input is over: gives the true ending if one was seen, else the failure that the arguments describe."""
        decoder = self._decoder
        if decoder.ended and self._between_events:
            return self._take() if self._returned else b""
        last = self._framer and self._framer.close()
        whole = not last or self._read_last(last)
        if self._repairer:
            self._repairer.flush()
        if not decoder.ended:
            if whole and decoder.raw_finish is not None:
                decoder.close()
            else:
                decoder.fail(Failure(code, message), outcome)
        self._end()
        return self._take()

    def fail(self, code: Code, message: str, outcome: Outcome = "error") -> None:
        """Ends each target that is still open with its error frame."""
        self._decoder.fail(Failure(code, message), outcome)
        self._end()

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

        return summarise(self._decoder, self.outputs, self.problems, fields)

    def _output(self, target: WireProtocol, options: Options) -> Encoder | Passthrough:
        encoder = PROTOCOL_PARTS[target].encoder
        if target == self.source:
            return Passthrough(target, options, self._ledger, encoder=encoder)
        return encoder(target, options, self._ledger)

    def _take(self) -> bytes:
        frames = self._returned or []
        output = b"".join(frames)
        frames.clear()
        return output

    def _split(self, chunk: bytes) -> None:
        framer = self._framer = self._framer or Framer(self._limits.event_bytes, begun=self.size > len(chunk))
        for event in framer.feed(chunk):
            self.feed(event, True)
        self._between_events = framer.between_events

    def _read(self, event: bytes, framed: bool) -> None:
        data = plain_data(event)
        if not data:
            if not framed:
                return self._split(event)
            data, event = read_frame(event)
        if (len(event) > self._ordinary_bytes or not data) and not self._admit(data, event):
            return None
        decoder = self._decoder
        self._ledger.event += 1
        try:
            repeat = decoder.read_event(data)
            self._stencil = repeat and self._trace(event, repeat)
        except UNREADABLE as error:
            self._recover(data, error)
        if self._own is not None:
            self._own.pass_on(event, decoder.failure)
        if decoder.ended:
            self._end()
        return None

    def _admit(self, data: bytes, event: bytes) -> bool:
        """Whether an event is one for the decoder. Deals with it if not."""
        decoder, limits = self._decoder, self._limits
        if decoder.ended:
            self._read_late(data)
        elif len(event) > limits.event_bytes:
            self.fail("limit_exceeded", f"an event is larger than {limits.event_bytes} bytes")
        elif len(data) > 2 * limits.json_depth and nests_deeper(data, limits.json_depth):
            self.fail("limit_exceeded", f"an event nests deeper than {limits.json_depth} levels")
        elif not data or (self._repairer and self._repairer.waiting):
            self._read_aside(data, event)
        else:
            if not self._ordinary_bytes:
                self._ordinary_bytes = min(2 * limits.json_depth, limits.event_bytes)
                decoder.first_event = decoder.first_event or data
            return True
        return False

    def _read_aside(self, data: bytes, event: bytes) -> None:
        if data:
            self._ledger.event += 1
            self._recover(data, None)
        if self._own:
            self._own.pass_on(event, self._decoder.failure)
        if self._decoder.ended:
            self._end()

    def _recover(self, data: bytes, error: Exception | None) -> None:
        self._stencil = None
        if data.strip() == _DONE:
            if self._repairer:
                self._repairer.flush()
            self._decoder.read_done()
        elif not data.isspace():
            repairer = self._repairer = self._repairer or Repairer(self._decoder, self._own is not None)
            if error:
                repairer.recover(data, error)
            else:
                repairer.read(data)
            if repairer.waiting:
                self._ordinary_bytes = 0

    def _trace(self, event: bytes, repeat: Repeat) -> Stencil | None:
        position = self._ledger.event
        if position == self._traced_at + 1:
            self._misses += 1
        if self._misses > 4 * _MISSES_TO_LOOSEN + position // 16 or len(event) > self._ordinary_bytes:
            return None  # this source's events are not alike, so tracing them is waste
        self._traced_at = position
        return trace(event, repeat, self._misses > _MISSES_TO_LOOSEN + position // 64)

    def _end(self) -> None:
        self._ordinary_bytes, self._stencil = 0, None
        if self._own is not None:
            self._own.close(self._decoder.failure)

    def _read_last(self, event: bytes) -> bool:
        """Reads what lacks its blank line. False where it is part of an event that may have held content."""
        decoder = self._decoder
        data, _ = read_frame(event)
        if decoder.ended or data.strip() == _DONE or is_json(data):
            self._read(event, framed=True)
        elif not _DONE.startswith(data):
            if not (self.finished and decoder.finish_is_final):
                return False
            decoder.sink.warn("stream_truncated", "event", "an event after the finish reason was cut short")
        return True

    def _read_late(self, data: bytes) -> None:
        reported = self._decoder.failure or (self.problems and self.problems[-1].code == "late_record")
        if not reported and not _is_padding(data):
            self._ledger.add("loss", "late_record", "content came after the response had ended", None, None)

    def _overflow(self, chunk: bytes) -> bytes:
        """Reads up to the limit first, so that the output does not depend on where the input was cut."""
        size, limit = self.size, self._response_bytes
        self.size -= len(chunk)
        output = self.feed(chunk[: limit - self.size]) if self.size < limit else b""
        self.size = size
        self.fail("limit_exceeded", f"the response is larger than {limit} bytes")
        return output + self._take()
