"""An unstreamed response, as a stream."""

from typing import cast

import orjson

from wireshift.pipelines.live.reading.piece import Piece
from wireshift.schemas.problems import Code, ConversionError
from wireshift.schemas.protocols import WireProtocol
from wireshift.translators.response import play_response
from wireshift.translators.translation import Translation


def as_stream(pieces: list[Piece], protocol: WireProtocol) -> bytes:
    """`pieces` hold a body that is in `protocol` already, or name the error that its conversion ended in."""
    if code := pieces[-1].error:
        return _error_frame(protocol, cast(Code, code.decode()), "the response was not converted: see the error topic")
    try:
        return play_response(orjson.loads(b"".join([piece.value for piece in pieces])), protocol, protocol).stream
    except ConversionError as error:
        return _error_frame(protocol, error.code, error.message)
    except orjson.JSONDecodeError as error:
        return _error_frame(protocol, "malformed_event", f"the converted response is not JSON: {error}")


def _error_frame(protocol: WireProtocol, code: Code, message: str) -> bytes:
    translation = Translation(protocol, [protocol])
    translation.fail(code, message)
    return b"".join(translation.outputs[0].frames)
