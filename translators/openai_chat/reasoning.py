"""Reasoning in a Chat message or delta. Chat has no official place for it, so providers have made several."""

import msgspec

from wireshift.schemas.events import Issuer, Signature
from wireshift.schemas.protocols import Json
from wireshift.schemas.wire.openai_chat import Details, ReasoningDetail
from wireshift.translators.decoder import text_at
from wireshift.translators.signatures import mark, unmark

_ISSUER_BY_FORMAT: dict[str | None, Issuer] = {
    "anthropic-claude-v1": "anthropic",
    "openai-responses-v1": "openai",
    "google-gemini-v1": "gemini-text",
}


def read_reasoning(message: Json) -> list[str | Signature]:
    """The reasoning in order, and once however many keys repeat it. A signature seals the text before it.

    Raises `msgspec.ValidationError`.
    """
    text = text_at(message, "reasoning_content") or text_at(message, "reasoning")
    pieces: list[str | Signature] = []
    if message.get("reasoning_details") or message.get("thinking_blocks"):
        details = msgspec.convert(message, Details)
        for detail in details.reasoning_details or details.thinking_blocks or ():
            if words := detail.text or detail.summary or detail.thinking:
                pieces.append(words)
            if value := detail.signature or detail.data:
                pieces.append(_signature(detail, value))
    if text and text != "".join([piece for piece in pieces if isinstance(piece, str)]):
        return [text, *[piece for piece in pieces if isinstance(piece, Signature)]]
    return pieces


def _signature(detail: ReasoningDetail, value: str) -> Signature:
    issuer = _ISSUER_BY_FORMAT.get(detail.format, "chat")
    if detail.type in ("thinking", "redacted_thinking"):
        issuer = "anthropic"
    if issuer == "anthropic" and not detail.signature:
        issuer = "anthropic-redacted"
    id = detail.id or ""
    return unmark(value, issuer, {"chat": f"{detail.format or ''}/{id}", "openai": id}.get(issuer, ""))


def write_detail(index: int, text: str | None, signature: Signature | None) -> Json:
    """An entry of `reasoning_details`. With `text` None, the signature stands alone."""
    detail: Json = {"type": "reasoning.encrypted" if text is None else "reasoning.text", "index": index}
    if text:
        detail["text"] = text
    if signature:
        own = signature.issuer == "chat"
        detail["data" if text is None else "signature"] = signature.value if own else mark(signature)
        if own:
            format, _, id = signature.id.partition("/")
            detail |= {key: value for key, value in (("format", format), ("id", id)) if value}
    return detail
