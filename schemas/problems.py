"""What can go wrong in a conversion."""

from typing import Literal

from msgspec import Struct

Code = Literal[
    "unsupported_stream_event",
    "unsupported_finish_reason",
    "invalid_enum_value",
    "lossy_conversion_blocked",
    "unsupported_field",
    "unsupported_content",
    "invalid_target_field",
    "invalid_request",
    "malformed_event",
    "provider_error",
    "stream_truncated",
    "stream_timeout",
    "sequence_gap",
    "late_record",
    "state_lost",
    "limit_exceeded",
]
Severity = Literal["loss", "fatal"]


class Problem(Struct, frozen=True, gc=False):
    """Something that a target did not get: a `loss` goes on without it, and a `fatal` problem ends the target."""

    severity: Severity
    code: Code
    message: str
    field: str | None = None
    target: str | None = None
    event: int | None = None
    """The position in a stream of the event at fault, from 0."""


class ConversionError(Exception):
    """A body cannot be converted. `field` is the path of the value at fault."""

    def __init__(self, code: Code, message: str, field: str | None = None) -> None:
        super().__init__(code, message, field)
        self.code = code
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return f"{self.code} at {self.field}: {self.message}" if self.field else f"{self.code}: {self.message}"
