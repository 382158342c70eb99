"""What the four request readers share."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import Any, ClassVar

from wireshift.schemas.protocols import Json, WireProtocol
from wireshift.schemas.request_options import RequestLimits
from wireshift.schemas.requests import ROOT, Given, Place, Reasoning, Request, Thinking, ToolCall, ToolResult, Turn
from wireshift.translators.requests.fields import checked, quoted
from wireshift.translators.requests.parameters import READ, SERVER_STATE
from wireshift.translators.requests.report import Report


class Reader(ABC):
    """Reads one body into `request`, and reports whatever the canonical request has no place for."""

    protocol: ClassVar[WireProtocol]

    def __init__(self, report: Report, limits: RequestLimits) -> None:
        self.report = report
        self.limits = limits
        self.request = Request()

    @abstractmethod
    def read(self, body: Json) -> Request: ...

    def read_top(self, body: Json, known: Set[str]) -> None:
        """Reads the top level's parameters. `known` are the keys that the reader sees to itself."""
        for key in SERVER_STATE[self.protocol]:
            if body.get(key):
                self.report.block("unsupported_field", (ROOT, key), "this refers to what its provider alone holds")
        self.read_parameters(body, "", known, ROOT)

    def read_parameters(self, node: Json, section: str, known: Set[str], at: Place) -> None:
        table = READ[self.protocol][section]
        parameters = self.request.parameters
        for key, value in node.items():
            if key in known or value is None:
                continue
            if parameter := table.get(key):
                place = (at, key)
                if (rival := parameters.get(parameter.name)) and rival.value != value:
                    self.report.note(rival.at, f"{key} is written in its place")
                if type(value) is not parameter.kind or parameter.kind is list:
                    value = checked(value, parameter.kind, place)
                parameters[parameter.name] = Given(value, place)
            elif section or key not in SERVER_STATE[self.protocol]:
                self.report.note((at, key), f"{quoted(key)} has no place in {self.report.target}")

    @property
    def thinking(self) -> Thinking:
        if self.request.thinking is None:
            self.request.thinking = Thinking()
        return self.request.thinking

    def add_user_turn(self, parts: list[Any], at: Place) -> None:
        """For protocols whose results stand in a user's message: they make a turn of their own, before the rest."""
        for part in parts:
            if type(part) is ToolResult:
                break
        else:
            self.request.turns.append(Turn("user", parts, at))
            return
        results = parts if len(parts) == 1 else [part for part in parts if type(part) is ToolResult]
        self.request.turns.append(Turn("tool", results, at))
        if len(results) < len(parts):
            self.request.turns.append(Turn("user", [part for part in parts if type(part) is not ToolResult], at))

    def extend_answer(self, answer: list[Any], parts: list[Any]) -> None:
        """Where a call has no slot for Gemini's signature, that stands in a part of its own just before the call."""
        if answer and type(last := answer[-1]) is Reasoning and parts and type(call := parts[0]) is ToolCall:
            signature = last.signature
            if signature and signature.issuer == "gemini-call":
                call.signature, last.signature = signature, None
                if not last.text:
                    answer.pop()
        answer += parts

    def check_modalities(self, modalities: object, at: Place) -> None:
        if modalities is not None and any(name.lower() != "text" for name in checked(modalities, list, at)):
            self.report.block("unsupported_field", at, f"{self.report.target} cannot be asked for media")

    def unknown_content(self, kind: str, at: Place) -> None:
        self.report.block("unsupported_content", at, f"{quoted(kind)} content has no place in {self.report.target}")

    def unknown_value(self, value: str, at: Place) -> None:
        self.report.block("invalid_enum_value", at, f"unknown value {quoted(value)}")

    def provider_trace(self, at: Place) -> None:
        self.report.note(at, f"the trace of a tool that the provider ran has no place in {self.report.target}")
