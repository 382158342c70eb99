"""Pairs each tool result with its call, as every provider demands."""

import re

from wireshift.schemas.requests import Request, ToolCall, ToolResult, Turn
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
        self._asker: Turn | None = None

    def pair(self, request: Request) -> None:
        turns: list[Turn] = []
        waiting: list[Turn] = []  # what may not come between calls and their results
        for turn in request.turns:
            role = turn.role
            if role == "tool":
                answers = []
                for result in turn.parts:
                    if call := self._open.pop(result.id, None) or self._by_name(result):
                        result.id, result.name = call.id, call.name
                        answers.append(result)
                    else:
                        self._report.block("invalid_request", result.at, "this answers no call of the turn before it")
                        waiting.append(Turn("user", result.parts, result.at))
                if answers:
                    turn.parts = answers
                    turns.append(turn)
                continue
            if self._open:
                if role in ("system", "developer"):
                    self._report.note(turn.at, "an instruction between calls and their results is moved after them")
                    waiting.append(turn)
                    continue
                self._abandon()
            if waiting:
                turns += waiting
                waiting = []
            turns.append(turn)
            if role == "assistant":
                self._asker = turn
                for part in turn.parts:
                    if type(part) is ToolCall:
                        self._ask(part)
        # A log may end on the model's calls, but not on some of their results.
        if self._open and turns[-1].role == "tool":
            self._abandon()
        request.turns = turns + waiting

    def _ask(self, call: ToolCall) -> None:
        given = fitted = call.id
        if not call.name:
            self._report.block("invalid_request", call.at, "a tool call has no name")
        if not given or given in self._taken or not self._accepts_id(given):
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

    def _abandon(self) -> None:
        assert self._asker is not None
        for call in self._open.values():
            self._report.block("invalid_request", call.at, "a tool call has no result in the turn after it")
        unanswered = set(map(id, self._open.values()))
        self._asker.parts = [part for part in self._asker.parts if id(part) not in unanswered]
        self._open.clear()
