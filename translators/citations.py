"""Web citations as both OpenAI protocols write them."""

from wireshift.schemas.events import Citation
from wireshift.schemas.protocols import Json
from wireshift.schemas.wire.common import WebCitation


def read_url_citation(cited: WebCitation, offset: int = 0) -> Citation:
    """`offset` is where the cited part begins in the whole answer."""
    start, end = offset + (cited.start_index or 0), offset + (cited.end_index or 0)
    quote = cited.cited_text or cited.content or ""
    return Citation(cited.url, cited.title or "", start, end, quote, cited.encrypted_index or "")


def write_url_citation(citation: Citation, offset: int = 0) -> Json:
    start = citation.start - offset if citation.start > offset else 0
    end = citation.end - offset if citation.end > offset else 0
    cited: Json = {"url": citation.url, "title": citation.title, "start_index": start, "end_index": end}
    if citation.quote:
        cited["cited_text"] = citation.quote
    if citation.encrypted_index:
        cited["encrypted_index"] = citation.encrypted_index
    return cited
