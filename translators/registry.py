"""Each protocol's parts."""

from typing import NamedTuple

from wireshift.schemas.protocols import ANTHROPIC, CHAT, GEMINI, PROTOCOLS, RESPONSES
from wireshift.translators.answer import ResponseWriter
from wireshift.translators.anthropic_messages.decoder import AnthropicDecoder
from wireshift.translators.anthropic_messages.encoder import AnthropicEncoder
from wireshift.translators.anthropic_messages.response import AnthropicWriter
from wireshift.translators.decoder import Decoder
from wireshift.translators.encoder import StreamEncoder
from wireshift.translators.gemini.decoder import GeminiDecoder
from wireshift.translators.gemini.encoder import GeminiEncoder
from wireshift.translators.gemini.response import GeminiWriter
from wireshift.translators.local_chat.decoder import ReplyDecoder
from wireshift.translators.openai_chat.decoder import ChatDecoder
from wireshift.translators.openai_chat.encoder import ChatEncoder
from wireshift.translators.openai_chat.response import ChatWriter
from wireshift.translators.openai_responses.decoder import ResponsesDecoder
from wireshift.translators.openai_responses.encoder import ResponsesEncoder
from wireshift.translators.openai_responses.response import ResponsesWriter


class Parts(NamedTuple):
    decoder: type[Decoder]
    encoder: type[StreamEncoder]
    response_writer: type[ResponseWriter]


class _Registry(dict[str, Parts]):
    def __missing__(self, name: str) -> Parts:
        raise ValueError(f"unknown protocol {name!r}: use one of {', '.join(PROTOCOLS)}")


PROTOCOL_PARTS = _Registry(
    {
        CHAT: Parts(ChatDecoder, ChatEncoder, ChatWriter),
        RESPONSES: Parts(ResponsesDecoder, ResponsesEncoder, ResponsesWriter),
        ANTHROPIC: Parts(AnthropicDecoder, AnthropicEncoder, AnthropicWriter),
        GEMINI: Parts(GeminiDecoder, GeminiEncoder, GeminiWriter),
    }
)


def decoder_of(source: str) -> type[Decoder]:
    """A local engine's reply is a source too, though never a target."""
    return ReplyDecoder if source == "local-chat" else PROTOCOL_PARTS[source].decoder
