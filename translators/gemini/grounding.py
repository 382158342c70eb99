"""Web citations in Gemini, which counts a span in UTF-8 bytes."""

from collections.abc import Callable
from typing import TypeVar

from wireshift.schemas.events import Citation, Sink
from wireshift.schemas.protocols import Json
from wireshift.schemas.wire import gemini as wire
from wireshift.translators.answer import Part

_Text = TypeVar("_Text", str, bytes)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def read_grounding(groundings: list[wire.Grounding], text: str, part_starts: dict[int, int]) -> list[Citation]:
    """`part_starts` gives, in bytes, where each part of a whole response begins; a stream counts from its start."""
    cited: dict[tuple[str, str, int, int], None] = {}  # in order, and once however many chunks repeat it
    placed = set()
    offsets = {0}
    sources: list[wire.GroundingChunk] = []
    for grounding in groundings:
        sources = grounding.grounding_chunks or sources
        for support in grounding.grounding_supports or ():
            segment = support.segment or wire.Segment()
            base = part_starts.get(segment.part_index, 0)
            start, end = base + segment.start_index, base + segment.end_index
            for index in support.grounding_chunk_indices or ():
                if 0 <= index < len(sources) and (web := sources[index].web) and web.uri:
                    cited[web.uri, web.title or "", start, end] = None
                    placed.add(web.uri)
            offsets.update((start, end))
    for grounding in groundings:
        for chunk in grounding.grounding_chunks or ():
            if (web := chunk.web) and web.uri and web.uri not in placed:
                cited[web.uri, web.title or "", 0, 0] = None
    at = _convert_offsets(text.encode(), offsets, len if text.isascii() else _code_points)
    return [Citation(url, title, at[start], at[end]) for url, title, start, end in cited]


def write_grounding(parts: list[tuple[int, Part]], sink: Sink) -> Json:
    """Takes the text parts with their indexes. A stream's text counts as one part."""
    sources: dict[tuple[str, str], int] = {}
    spans: dict[tuple[int, int, int], list[int]] = {}
    for index, part in parts:
        text = part.text
        offsets = {offset - part.offset for cited in part.citations for offset in (cited.start, cited.end)}
        at = _convert_offsets(text, offsets, len if text.isascii() else _bytes)
        for cited in part.citations:
            if cited.quote or cited.encrypted_index:
                sink.note("citation.cited_text", "the words that a citation quotes, or its opaque index")
            source = sources.setdefault((cited.url, cited.title), len(sources))
            spans.setdefault((index, at[cited.start - part.offset], at[cited.end - part.offset]), []).append(source)
    return {
        "groundingChunks": [{"web": {"uri": url, "title": title}} for url, title in sources],
        "groundingSupports": [
            {"segment": {"partIndex": index, "startIndex": start, "endIndex": end}, "groundingChunkIndices": indices}
            for (index, start, end), indices in spans.items()
        ],
    }


def _bytes(piece: str) -> int:
    return len(piece.encode())


def _code_points(piece: bytes) -> int:
    return len(piece.translate(None, _CONTINUATION_BYTES))


def _convert_offsets(text: _Text, offsets: set[int], measure: Callable[[_Text], int]) -> dict[int, int]:
    """Each offset in the other unit, in one pass over the text."""
    converted = {}
    previous = total = 0
    for offset in sorted(offsets):
        if offset > previous:
            total += measure(text[previous:offset])
            previous = offset
        converted[offset] = total
    return converted
