"""The canonical request for embeddings."""

from typing import Literal, get_args

from msgspec import Struct

from wireshift.schemas.requests import Given, Media, Place

EmbeddingProvider = Literal["openai", "gemini", "jina", "doubao", "aliyun"]
EMBEDDING_PROVIDERS: tuple[EmbeddingProvider, ...] = get_args(EmbeddingProvider)


class Input(Struct, gc=False):
    """What one vector is made from: texts and media, or else the ids of a text's tokens."""

    parts: list[str | Media]
    at: Place
    tokens: list[int] | None = None


class EmbeddingRequest(Struct, gc=False):
    model: str | None = None
    inputs: list[Input] = []
    parameters: dict[str, Given] = {}
    """By their names in translators/embeddings/parameters.py."""
