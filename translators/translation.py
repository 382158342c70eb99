"""One response on its way to any number of targets: framed and decoded once."""

import re
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from wireshift.schemas.events import Failure, Outcome
from wireshift.schemas.options import Options
from wireshift.schemas.problems import Code
from wireshift.schemas.protocols import WireProtocol
from wireshift.translators.depth import nests_deeper
from wireshift.translators.encoder import Delta, Encoder
from wireshift.translators.fanout import Fanout, run_writer
from wireshift.translators.framing import CR, PLAIN_HEADS, Framer, is_name_line, read_frame
from wireshift.translators.output import Ledger, Output
from wireshift.translators.passthrough import Passthrough
from wireshift.translators.registry import PROTOCOL_PARTS, Parts, decoder_of
from wireshift.translators.repair import UNREADABLE, Repairer, is_json
from wireshift.translators.runs import Take

if TYPE_CHECKING:
    from wireshift.schemas.records import Summary

DEFAULT_OPTIONS = Options()
_DONE = b"[DONE]"
_NO_JSON = (b"", _DONE)
_is_padding = re.compile(rb'\s*(?:\[DONE\]|\{\s*"type"\s*:\s*"(?:ping|keepalive)".*)?\s*', re.DOTALL).fullmatch


_OpenRun = tuple[bytes, Callable[[bytes], Any], Callable[[Any], str], Take, Delta]


class Translation:
    """Bad input never raises: it ends the outputs with their error frames, and adds to `problems`."""

    _passes_through = True
    _encoder_of: Callable[[Parts], type[Encoder]] = attrgetter("encoder")

    _framer: Framer | None = None  # made only once a chunk is not exactly one event
    _splitting = False
    _paused_run: _OpenRun | None = None  # while the framer holds part of an event
    _repairer: Repairer | None = None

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
        self._ledger = ledger = Ledger()
        self.problems = ledger.problems
        self.outputs: list[Output] = []
        self._own: Passthrough | None = None
        encoders: list[Encoder] = []
        self._encoders = encoders
        for target in targets:
            if target == source and self._passes_through:
                self._own = Passthrough(target, options, ledger, encoder=PROTOCOL_PARTS[target].encoder)
                self.outputs.append(self._own)
            else:
                encoders.append(self._encoder_of(PROTOCOL_PARTS[target])(target, options, ledger))
                self.outputs.append(encoders[-1])
        sink = encoders[0] if len(encoders) == 1 else Fanout(encoders)
        self._decoder = decoder_of(source)(sink, options, key, created)
        self._limits = limits = options.limits
        self._response_bytes = limits.response_bytes
        self._ordinary_bytes = limits.ordinary_event_bytes
        self._between_events = True
        self._run: _OpenRun | None = None
        self._returned = self.outputs[0].frames if returns_frames else None

    def feed(self, chunk: bytes) -> bytes:
        """Takes bytes cut anywhere.

        Most chunks are one event in the usual form. All of that case is in line, since each call would add a tenth.
        """
        self.size += (size := len(chunk))
        if self.size > self._response_bytes:
            return self._overflow(chunk)
        if self._run is not None:
            prefix, parse, text_of, keep, write = self._run
            data, _, end = chunk.removeprefix(prefix).partition(b"\n")
            if end == b"\n" and CR not in data and size <= self._ordinary_bytes:
                try:
                    text = text_of(parse(data))
                except UNREADABLE:
                    pass
                else:
                    self._ledger.event += 1
                    keep(text)
                    if self._own is not None:
                        self._own.pass_on(chunk, None)
                        if self._returned:
                            return self._take()
                    return write(text)

        head, _, rest = chunk.partition(b"data: ")
        data, _, end = rest.partition(b"\n")
        plain = CR not in data if end == b"\n" else end == b"\r\n" and data.find(CR) == len(data) - 1
        if not (plain and self._between_events and (head in PLAIN_HEADS or is_name_line(head))):
            if not self._splitting:
                return self._split(chunk)
            data, chunk = read_frame(chunk)
        if (size > self._ordinary_bytes or data in _NO_JSON) and not self._admit(data, chunk):
            return self._take()
        decoder = self._decoder
        self._ledger.event += 1
        if decoder.head is None:
            decoder.first_event = decoder.first_event or data
        try:
            run = decoder.read_event(data)
            self._run = None
            if run and end == b"\n" and head in PLAIN_HEADS:
                (parse, text_of), keep, send = run
                write = run_writer(self._encoders, send, self._returned is not None)
                self._run = head + b"data: ", parse, text_of, keep, write
        except UNREADABLE as error:
            self._recover(data, error)
        if self._own is not None:
            self._own.pass_on(chunk, decoder.failure)
        if decoder.ended:
            self._end()
        frames = self._returned
        if not frames:
            return b""
        output = b"".join(frames)
        frames.clear()
        return output

    def close(
        self,
        code: Code = "stream_truncated",
        message: str = "the stream ended before its answer did",
        outcome: Outcome = "truncated",
    ) -> bytes:
        """The input is over: gives the true ending if one was seen, else the failure that the arguments describe."""
        decoder = self._decoder
        if self._framer or self._repairer:
            frames, self._returned = self._returned, None  # what this writes is taken below, with the ending
            last = self._framer and self._framer.close()
            whole = not last or self._read_last(last)
            if self._repairer:
                self._repairer.flush()
            self._returned = frames
            if not whole:
                decoder.fail(Failure(code, message), outcome)
        if not decoder.ended:
            if decoder.raw_finish is None:
                decoder.fail(Failure(code, message), outcome)
            else:
                decoder.close()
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

        return summarise(self._decoder, self.outputs, self.problems, {"source": self.source, **fields})

    def _take(self) -> bytes:
        frames = self._returned
        if not frames:
            return b""
        output = b"".join(frames)
        frames.clear()
        return output

    def _split(self, chunk: bytes) -> bytes:
        """Finds the whole events in any other chunk, and feeds them one by one."""
        framer = self._framer = self._framer or Framer(self._limits.event_bytes, begun=self.size > len(chunk))
        output = self._feed_events(framer.feed(chunk))
        self._between_events = framer.between_events
        if not self._between_events:
            self._paused_run, self._run = self._run or self._paused_run, None
        return output

    def _feed_events(self, events: list[bytes]) -> bytes:
        if not events:
            return b""
        self._run, self._paused_run = self._run or self._paused_run, None
        self._splitting = self._between_events = True
        self.size -= sum(map(len, events))  # they were counted as they came
        output = b"".join(map(self.feed, events))
        self._splitting = False
        return output

    def _admit(self, data: bytes, event: bytes) -> bool:
        """Whether an unusual event is one for the decoder. Deals with it if not."""
        limits = self._limits
        if self._decoder.ended:
            self._read_late(data)
        elif len(event) > limits.event_bytes:
            self.fail("limit_exceeded", f"an event is larger than {limits.event_bytes} bytes")
        elif len(data) > 2 * limits.json_depth and nests_deeper(data, limits.json_depth):
            self.fail("limit_exceeded", f"an event nests deeper than {limits.json_depth} levels")
        elif data in _NO_JSON or (self._repairer and self._repairer.waiting):
            self._read_aside(data, event)
        else:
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
        self._run = None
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
            self._ordinary_bytes = 0 if repairer.waiting else self._limits.ordinary_event_bytes

    def _end(self) -> None:
        self._ordinary_bytes = 0
        if self._own is not None:
            self._own.close(self._decoder.failure)

    def _read_last(self, event: bytes) -> bool:
        """Reads what lacks its blank line. False where it is part of an event that may have held content."""
        decoder = self._decoder
        data, _ = read_frame(event)
        if decoder.ended or data.strip() == _DONE or is_json(data):
            self._feed_events([event])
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
