"""What a run is to do, and what it did."""

from typing import Literal

from msgspec import Struct

from wireshift.schemas.logs import ReadOptions
from wireshift.schemas.request_options import RequestOptions
from wireshift.schemas.rules import Rules

Form = Literal["logged", "stream", "response", "rows"]
"""How responses are written: as they were logged, all as streams, all whole, or in rows with their requests."""

EXAMPLES = 10


class Job(Struct, frozen=True):
    """All that decides the output, besides the input."""

    targets: tuple[str, ...]
    """As the user named them. The rules hold those of them that each kind of body can take."""
    rules: Rules
    reading: ReadOptions = ReadOptions()
    form: Form = "logged"
    model: str | None = None
    """For requests, in place of their own."""
    request_options: RequestOptions = RequestOptions()


class Tally(Struct):
    exchanges: int = 0
    failed: int = 0
    """Exchanges with a fatal problem."""
    lossy: int = 0
    faults: int = 0
    skipped: dict[str, tuple[int, str]] = {}
    """By reason: how many, and where the first lies."""
    examples: list[str] = []
    """The first failures and faults, in words."""
    lacking: dict[str, int] = {}
    """By the user's path for the id, the time or a label: how many exchanges have no value there."""

    def add(self, other: "Tally") -> None:
        self.exchanges += other.exchanges
        self.failed += other.failed
        self.lossy += other.lossy
        self.faults += other.faults
        for reason, (count, place) in other.skipped.items():
            self.skip(reason, place, count)
        for path, count in other.lacking.items():
            self.lack(path, count)
        self.examples += other.examples[: EXAMPLES - len(self.examples)]

    def skip(self, reason: str, place: object, count: int = 1) -> None:
        before, first = self.skipped.get(reason) or (0, str(place))
        self.skipped[reason] = before + count, first

    def lack(self, path: str, count: int = 1) -> None:
        self.lacking[path] = self.lacking.get(path, 0) + count

    def tell(self, example: str) -> None:
        if len(self.examples) < EXAMPLES:
            self.examples.append(example)
