"""Requests: body -> reader -> canonical request -> checks -> writer -> body."""

from wireshift.schemas.request_options import RequestOptions
from wireshift.translators.embeddings.translate import translate_embedding_request
from wireshift.translators.requests.recognise import recognise_embedding_request, recognise_request
from wireshift.translators.requests.translate import translate_request

__all__ = [
    "RequestOptions",
    "recognise_embedding_request",
    "recognise_request",
    "translate_embedding_request",
    "translate_request",
]
