"""An exchange as one row: its request and its whole response, in one target."""

from typing import cast

from wireshift.pipelines.logs.exchange import Exchange
from wireshift.pipelines.processor.body import BodyConversion
from wireshift.pipelines.processor.conversion import Conversion
from wireshift.schemas.logs import EMBEDDING_PROVIDER
from wireshift.schemas.protocols import Json

VERSION = 1


def row_of(exchange: Exchange, conversions: dict[str, Conversion], target: str) -> Json | None:
    """Takes the conversions of `request` and `response`. None where the target can hold neither."""
    bodies: Json = {}
    errors = []
    for part, conversion in conversions.items():
        name = name_in(conversion, target)
        if name in conversion.rules.targets_of(conversion.intake.kind):
            bodies[part] = cast(BodyConversion, conversion).bodies.get(name)
            errors += [
                {"part": part, "severity": problem.severity, "code": problem.code, "field": problem.field}
                for problem in conversion.problems
                if problem.target in (name, None)
            ]
    if not bodies:
        return None
    intake = conversion.intake
    return {
        "schema_version": VERSION,
        "key": intake.key,
        "origin": intake.origin,
        "source": intake.source,
        "target": target,
        "time": intake.started_at,
        "model": exchange.model,
        "labels": intake.labels,
        "request": bodies.get("request"),
        "response": bodies.get("response"),
        "errors": errors,
    }


def name_in(conversion: Conversion, target: str) -> str:
    """What a conversion calls the user's target: for an embedding request, a protocol stands for its provider."""
    return EMBEDDING_PROVIDER.get(target, target) if conversion.intake.kind == "embedding-request" else target
