"""The fast path. Most of a stream is runs: events that each do nothing but add text to the same place.

After such an event, a decoder describes the run. The next events are parsed into a shape so narrow that the parser
itself proves them to be more of the same, and their text goes straight into frames. Any other goes to the decoder.
"""

from collections import deque
from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec

Take = Callable[[str], None]
RunShape = tuple[Callable[[bytes], Any], Callable[[Any], str]]
Run = tuple[RunShape, Take, Take]
"""The shape of the run's events; how the decoder keeps a text; and the sink's method that takes it."""

Text = Annotated[str, msgspec.Meta(min_length=1)]
Empty = Literal["", None] | Annotated[list[None], msgspec.Meta(max_length=0)]
NOWHERE: deque[Any] = deque(maxlen=0)
"""Stands in for a list that nobody will read."""
skip: Take = NOWHERE.append


def run_shape(event: Any, text: str) -> RunShape:
    """Takes the type of an event of the run, and the dotted path of the text in it."""
    return msgspec.json.Decoder(event).decode, attrgetter(text)


def _refuse(data: bytes) -> None:
    raise ValueError


MAX_INDEX = 200
NO_SHAPE: RunShape = _refuse, str
"""For a place past `MAX_INDEX`. A shape takes half a millisecond to make, which only a common place repays."""


def exactly(name: str, index: int | None) -> Any:
    """A field that must hold this index. Where that is 0 or None, it may be left out."""
    literal: Any = Literal
    return (name, literal[index]) if index else (name, literal[index], index)


def struct(*fields: Any, **options: Any) -> type:
    return msgspec.defstruct("Run", fields, kw_only=not options.get("array_like"), gc=False, **options)
