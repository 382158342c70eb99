"""What converting a whole body gives."""

from msgspec import Struct

from wireshift.schemas.problems import Problem
from wireshift.schemas.protocols import Json


class Result(Struct):
    """The converted body, and what it had no place for."""

    body: Json
    losses: list[Problem]
