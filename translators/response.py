"""Whole responses: converted, collected from a stream, or played as one."""

from operator import attrgetter
from typing import TYPE_CHECKING, Any

import msgspec

from wireshift.schemas.events import Failure
from wireshift.schemas.options import Options, Policy
from wireshift.schemas.problems import ConversionError, Problem
from wireshift.schemas.protocols import Json, WireProtocol
from wireshift.schemas.result import PlayedResult, Result
from wireshift.translators.answer import ResponseWriter
from wireshift.translators.repair import shape_failure
from wireshift.translators.stream import with_policy
from wireshift.translators.translation import Translation

if TYPE_CHECKING:
    from wireshift.schemas.records import Summary


class _WholeSource(Translation):
    _passes_through = False

    def read(self, body: object) -> None:
        """Reads a whole response or a provider's error body, in place of `feed` and `close`."""
        decoder = self._decoder
        decoder.whole = True
        if isinstance(body, list) and len(body) == 1:  # Vertex wraps some errors in an array
            body = body[0]
        try:
            if not isinstance(body, dict):
                raise msgspec.ValidationError(f"Expected `object`, got `{type(body).__name__}`")
            for output in self.outputs:
                if output.target == self.source and isinstance(output, ResponseWriter):
                    output.body = body
                    output.end()
            if not (decoder.key or body.get("id") or body.get("responseId")):
                decoder.first_event = ascii(body).encode()
            decoder.read_response(body)
            decoder.close()
        except RecursionError:
            self._break(Failure("limit_exceeded", "the response nests too deeply"))
        except (ValueError, TypeError) as error:  # a dictionary can hold what JSON cannot
            self._break(shape_failure(error))

    def _break(self, failure: Failure) -> None:
        self._decoder.ended = False  # the fault may have shown only while the ending was written
        self._decoder.fail(failure)


class ResponseTranslation(_WholeSource):
    """Gives whole responses: of a whole response by `read`, or of a stream by `feed` and `close`."""

    _encoder_of = attrgetter("response_writer")

    @property
    def bodies(self) -> dict[WireProtocol, Json]:
        """By target, for those that have one. A provider's error has a body, and a `provider_error` problem too."""
        return {writer.target: writer.body for writer in self._writers() if writer.body is not None}

    def summary(self, **fields: Any) -> "Summary":
        return super().summary(**{"kind": "response" if self._decoder.whole else "stream", **fields})

    def _writers(self) -> list[ResponseWriter]:
        return self.outputs  # type: ignore[return-value]  # `_encoder_of` gives nothing else


class ResponsePlayer(_WholeSource):
    """Gives streams of a whole response, by `read`."""


def translate_response(
    body: Json, source: WireProtocol, target: WireProtocol, policy: Policy | None = None, options: Options | None = None
) -> Result:
    """Converts a whole response, or a provider's error body. Raises `ConversionError`."""
    translation = ResponseTranslation(source, (target,), with_policy(options, policy))
    translation.read(body)
    return _result(translation)


def collect_response(
    stream: bytes,
    source: WireProtocol,
    target: WireProtocol,
    policy: Policy | None = None,
    options: Options | None = None,
) -> Result:
    """Gathers a stream into a whole response, or its provider's error into an error body. Raises `ConversionError`."""
    translation = ResponseTranslation(source, (target,), with_policy(options, policy))
    translation.feed(stream)
    translation.close()
    return _result(translation)


def play_response(
    body: Json, source: WireProtocol, target: WireProtocol, policy: Policy | None = None, options: Options | None = None
) -> PlayedResult:
    """Plays a whole response as a stream, or a provider's error body as an error frame. Raises `ConversionError`."""
    player = ResponsePlayer(source, (target,), with_policy(options, policy))
    player.read(body)
    return PlayedResult(b"".join(player.outputs[0].frames), _losses(player.problems))


def _result(translation: ResponseTranslation) -> Result:
    losses = translation.problems and _losses(translation.problems)
    body = translation._writers()[0].body
    assert body is not None, "a writer with no fatal problem has a body"
    return Result(body, losses)


def _losses(problems: list[Problem]) -> list[Problem]:
    for problem in problems:
        if problem.severity == "fatal" and problem.code != "provider_error":
            raise ConversionError(problem.code, problem.message, problem.field)
    return [problem for problem in problems if problem.severity == "loss"]
