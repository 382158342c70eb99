"""What converting a whole body gives."""

from msgspec import Struct

from wireshift.schemas.problems import Problem
from wireshift.schemas.protocols import Json


class Result(Struct):
    """The converted body, and what it had no place for."""

    body: Json
    losses: list[Problem]


class PlayedResult(Struct):
    """A whole response as the bytes of a stream, and what that had no place for."""

    stream: bytes
    losses: list[Problem]
