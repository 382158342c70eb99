"""The log formats: one module each, all behind `Format`."""

from collections.abc import Iterator
from typing import Protocol

from wireshift.pipelines.logs.exchange import Entry
from wireshift.pipelines.logs.formats import anthropic_batch, bedrock, har, litellm, openai_batch
from wireshift.schemas.logs import ReadOptions
from wireshift.schemas.protocols import Json


class Format(Protocol):
    def matches(self, entry: Json) -> bool: ...

    def read(self, entry: Json, options: ReadOptions) -> Iterator[Entry]:
        """The caller fills in the place. It takes `Unreadable` and msgspec's `ValidationError` as faults."""


FORMATS: tuple[Format, ...] = (har, litellm, bedrock, openai_batch, anthropic_batch)
