"""Pairs each tool result with its call, as every provider demands."""

import re
from typing import Any

from wireshift.schemas.requests import Reasoning, Request, ToolCall, ToolResult, Turn
from wireshift.translators.ids import portable_call_id
from wireshift.translators.request_base.fields import quoted
from wireshift.translators.request_base.report import Report


class History:
    """Gives each call an id that the target accepts and no other call has, and each result its call's id and name.

    Under `lenient`, a call with no result is dropped, and a result with no call becomes a user's turn.
    """

    def __init__(self, report: Report, call_ids: re.Pattern[str]) -> None:
        self._report = report
        self._accepts_id = call_ids.fullmatch
        self._taken: set[str] = set()
        self._open: dict[str | int, ToolCall] = {}
        """The calls that await a result, by their id in the source, or by a number if they have none."""

    def pair(self, request: Request) -> None:
        turns: list[Turn] = []
        waiting: list[Turn] = []  # what may not come between calls and their results
        open_calls, taken, accepts_id = self._open, self._taken, self._accepts_id
        for turn in request.turns:
            role = turn.role
            if role == "tool":
                answers = []
                for result in turn.parts:
                    if call := open_calls.pop(result.id, None) or self._by_name(result):
                        result.id = call.id
                        result.name = call.name
                        answers.append(result)
                    else:
                        self._report.block("invalid_request", result.at, "this answers no call of the turn before it")
                        waiting.append(Turn("user", result.parts, result.at))
                if answers:
                    turn.parts = answers
                    turns.append(turn)
                continue
            if open_calls:
                if role in ("system", "developer"):
                    self._report.note(turn.at, "an instruction between calls and their results is moved after them")
                    waiting.append(turn)
                    continue
                self._abandon(turns)
            if waiting:
                turns += waiting
                waiting = []
            turns.append(turn)
            if role == "assistant":
                reasoned = False
                for part in turn.parts:
                    if type(part) is ToolCall:
                        given = part.id
                        if given not in taken and accepts_id(given) and part.name:
                            taken.add(given)
                            open_calls[given] = part
                        else:
                            self._mend(part)
                    elif type(part) is Reasoning:
                        reasoned = True
                if reasoned and open_calls:
                    turn.parts = _with_calls_signed(turn.parts)
        # A log may end on the model's calls, but not on some of their results.
        if open_calls and turns[-1].role == "tool":
            self._abandon(turns)
        request.turns = turns + waiting

    def _mend(self, call: ToolCall) -> None:
        """Opens a call that cannot be written as it is."""
        given = fitted = call.id
        if not call.name:
            self._report.block("invalid_request", call.at, "a tool call has no name")
        if given in self._taken or not self._accepts_id(given):
            fitted = portable_call_id(given) if given else f"call_{len(self._taken)}"
            while fitted in self._taken:
                fitted = portable_call_id(f"{fitted} {len(self._taken)}")
            if given in self._open:
                self._report.block("invalid_request", call.at, f"two calls of one turn have the id {quoted(given)}")
                given = ""
            call.id = fitted
        self._taken.add(fitted)
        self._open[given or len(self._taken)] = call

    def _by_name(self, result: ToolResult) -> ToolCall | None:
        """With no id on one side or the other, a result answers the first open call of its name, if it has one."""
        for key, call in self._open.items():
            if result.name in ("", call.name) and (not result.id or (result.name and isinstance(key, int))):
                return self._open.pop(key)
        return None

    def _abandon(self, turns: list[Turn]) -> None:
        asker = next(turn for turn in reversed(turns) if turn.role == "assistant")
        for call in self._open.values():
            self._report.block("invalid_request", call.at, "a tool call has no result in the turn after it")
        unanswered = set(map(id, self._open.values()))
        asker.parts = [part for part in asker.parts if id(part) not in unanswered]
        self._open.clear()


def _with_calls_signed(source: list[Any]) -> list[Any]:
    """Where a call has no slot for Gemini's signature, that stands in a part of its own just before the call."""
    parts: list[Any] = []
    last: Any = None
    for part in source:
        if (
            type(part) is ToolCall
            and type(last) is Reasoning
            and last.signature
            and last.signature.issuer == "gemini-call"
        ):
            part.signature, last.signature = last.signature, None
            if not last.text:
                parts.pop()
        parts.append(last := part)
    return parts
