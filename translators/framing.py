"""Cutting a response's bytes into events, wherever the chunks happen to end.

A frame is a pair: the event's data, which is empty for a comment, and the event as whole SSE.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence

Frame = tuple[bytes, bytes]

_CR = 13  # `in` finds an integer several times faster than a one-byte string
# The last form waits for one more byte, since the CR may be half of a CRLF.
_BLANK_LINE = re.compile(rb"\n\n|\n\r\n|\r\r|\n\r(?=[^\n])")
_is_field = re.compile(rb"[\w-]*:|(?:data|event|id|retry)?\s*$").match


class Framer:
    """Reads server-sent events, or the one JSON array that Gemini sends in their place."""

    __slots__ = ("_array", "_begun", "_max_bytes", "_pending")

    def __init__(self, max_event_bytes: int) -> None:
        self._max_bytes = max_event_bytes
        self._pending = bytearray()
        self._begun = False
        self._array: _ArrayScanner | None = None

    def feed(self, chunk: bytes) -> Sequence[Frame]:
        """An event past the limit is given out unfinished, for the caller to refuse."""
        if not self._pending and self._array is None and (data := _plain_data(chunk)):
            self._begun = True
            return ((data, chunk),)
        pending = self._pending
        searched = len(pending)
        pending += chunk
        if not self._begun and not self._begin():
            return ()
        frames = self._array.take(pending) if self._array else _take_events(pending, searched)
        if len(pending) > self._max_bytes:
            frames.append((b"", bytes(pending)))
            pending.clear()
        return frames

    def close(self) -> Frame | None:
        """What came after the last whole event: an event with no blank line after it, or part of one."""
        if not self._pending:
            return None
        rest = bytes(self._pending)
        self._pending.clear()
        if self._array:
            return _json_frame(rest) if (rest := rest.strip(b"[], \t\r\n")) else None
        ending = b"\r\n\r\n" if b"\r\n" in rest else b"\n\n"
        return _frame(rest + ending) if (rest := rest.rstrip(b"\r\n")) else None

    def _begin(self) -> bool:
        """Drops a BOM and leading blanks, and tells an array from events, once there is enough to tell by."""
        self._pending[:] = self._pending.lstrip(BOM_UTF8 + b" \t\r\n")
        if not self._pending:
            return False
        self._begun = True
        if self._pending.startswith(b"["):
            self._array = _ArrayScanner()
        return True


def _plain_data(event: bytes) -> bytes | None:
    """The data of exactly one event in the usual form: perhaps a name, then one data line."""
    line, _, rest = event.partition(b"\n")
    if len(rest) > 2 and line[:6] == b"event:" and (_CR not in line or line.index(_CR) == len(line) - 1):
        line, _, rest = rest.partition(b"\n")
    if line[:6] == b"data: ":
        if rest == b"\n" and _CR not in line:
            return line[6:]
        if rest == b"\r\n" and line.find(_CR) == len(line) - 1:
            return line[6:-1]
    return None


def _take_events(pending: bytearray, searched: int) -> list[Frame]:
    resume = max(searched - 2, 0)
    if pending.find(_CR, resume) < 0:  # the usual case, at a tenth of the pattern's cost
        ends = []
        while (found := pending.find(b"\n\n", resume)) >= 0:
            resume = found + 2
            ends.append(resume)
    else:
        ends = [blank.end() for blank in _BLANK_LINE.finditer(pending, resume)]
    if not ends:
        return []
    whole = bytes(pending)
    del pending[: ends[-1]]
    return [_frame(whole[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def _frame(event: bytes) -> Frame:
    if data := _plain_data(event):
        return data, event
    lines = event.splitlines()
    if data_lines := [line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:")]:
        return b"\n".join(data_lines), event
    if all(map(_is_field, lines)):
        return b"", event
    return _json_frame(event)  # providers report some errors as bare JSON


def _json_frame(text: bytes) -> Frame:
    data = text.translate(None, b"\r\n")
    return data, b"data: %b\n\n" % data


class _ArrayScanner:
    """Finds the objects of a JSON array. It resumes where it stopped, even inside a string."""

    _string_body = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
    _until_brace = re.compile(rb'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)

    def __init__(self) -> None:
        self._position = 0
        self._depth = 0
        self._in_string = False

    def take(self, pending: bytearray) -> list[Frame]:
        frames = []
        while True:
            skipped = (self._string_body if self._in_string else self._until_brace).match(pending, self._position)
            assert skipped, "both patterns match the empty string"
            self._position = skipped.end()
            stop = pending[self._position : self._position + 1]
            if stop in (b"", b"\\"):
                return frames
            self._position += 1
            if stop == b'"':
                self._in_string = not self._in_string
            elif stop == b"{":
                self._depth += 1
            elif self._depth > 1:
                self._depth -= 1
            else:
                frames.append(_json_frame(bytes(pending[: self._position]).lstrip(b"[], \t\r\n")))
                del pending[: self._position]
                self._position = self._depth = 0
