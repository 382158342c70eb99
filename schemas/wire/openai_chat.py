"""A Chat chunk or whole completion, with the keys that compatible providers add."""

from typing import Any

from wireshift.schemas.protocols import Json
from wireshift.schemas.wire.common import Count, Index, Seconds, Shape, TokenDetails, WebCitation


class Usage(Shape):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: Count | None = None  # DeepSeek
    cached_tokens: Count | None = None  # Moonshot
    cache_read_input_tokens: Count | None = None  # gateways to Anthropic
    cache_creation_input_tokens: Count | None = None


class Groq(Shape):
    usage: Usage | None = None
    error: Any = None


class Choice(Shape):
    index: Index | None = None
    delta: Json | None = None  # a dictionary, since an unknown key may be content
    message: Json | None = None
    text: str | None = None
    finish_reason: str | None = None
    stop_reason: Any = None  # vLLM: the stop string or token that matched
    logprobs: Any = None
    content_filter_results: Any = None
    error: Any = None


class Chunk(Shape):
    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: Any = None
    x_groq: Groq | None = None
    moderation: Any = None
    citations: Any = None


class FirstChunk(Chunk):
    id: str | None = None
    model: str | None = None
    created: Seconds | None = None
    prompt_filter_results: Any = None


class Function(Shape):
    name: str | None = None
    arguments: str | Json | None = None


class Google(Shape):
    thought_signature: str | None = None


class ExtraContent(Shape):
    google: Google | None = None


class ToolCall(Shape):
    index: Index | None = None
    id: str | None = None
    type: str | None = None
    function: Function | None = None
    custom: Json | None = None
    extra_content: ExtraContent | None = None


class Annotation(Shape):
    url_citation: WebCitation | None = None


class ContentPart(Shape):
    type: str | None = None
    text: str | None = None
    thinking: "str | list[ContentPart] | None" = None


class ReasoningDetail(Shape):
    """An entry of OpenRouter's `reasoning_details`, or of LiteLLM's `thinking_blocks`."""

    type: str | None = None
    text: str | None = None
    summary: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    format: str | None = None
    id: str | None = None


# msgspec keeps its plan for reading a Struct but not a list, so a delta's lists are read through these.


class Lists(Shape):
    tool_calls: list[ToolCall] | None = None
    annotations: list[Annotation] | None = None


class Parts(Shape):
    content: list[ContentPart]


class Details(Shape):
    reasoning_details: list[ReasoningDetail] | None = None
    thinking_blocks: list[ReasoningDetail] | None = None
