"""Gemini takes each key in camel case or snake case, and one object in place of a list."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from wireshift.schemas.problems import ConversionError, Problem
from wireshift.schemas.protocols import Json
from wireshift.schemas.requests import Place
from wireshift.translators.request_base.fields import objects, wrong_shape

_CAPITAL = re.compile("[A-Z]")
_REMEMBERED_LENGTH = 1024  # of an object's keys together, so that no huge one is kept alive


@lru_cache(maxsize=512)
def _camel(key: str) -> str:
    first, *others = key.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in others)


def camel_keys(node: Json) -> Json:
    """The object with its own keys in camel case. What it holds is not touched."""
    keys = "".join(node)
    if "_" not in keys:
        return node
    camel = _camel if len(keys) <= _REMEMBERED_LENGTH else _camel.__wrapped__
    return dict(zip(map(camel, node), node.values(), strict=True))


def section(node: Json, key: str, at: Place) -> Json:
    """An object that may be absent."""
    value = node.get(key)
    if isinstance(value, dict):
        return camel_keys(value)
    if value is None:
        return {}
    raise wrong_shape(value, dict, (at, key))


def listed(node: Json, key: str, at: Place) -> Iterable[tuple[Json, Place]]:
    value = node.get(key)
    if type(value) is list and len(value) == 1 and type(item := value[0]) is dict:  # most are, so no call is spent
        return ((item, (at, key, 0)),)
    return ((value, (at, key)),) if isinstance(value, dict) else objects(node, key, at)


@lru_cache(maxsize=512)
def _steps(field: str) -> list[tuple[str, str, str, int | None]]:
    """Of each step: its key, that in snake case, the text after it, and its index."""
    steps = [step.partition("[") for step in field.split(".")]
    return [
        (key, _CAPITAL.sub(r"_\g<0>", key).lower(), bracket + rest, int(rest[:-1]) if rest[:-1].isdecimal() else None)
        for key, bracket, rest in steps
    ]


def _respelt(field: str, body: Any) -> str:
    """A path in camel case, as the body itself spells it."""
    spelt, node = [], body
    for key, snake, suffix, index in _steps(field):
        if isinstance(node, dict):
            if key not in node and snake in node:
                key = snake
            node = node.get(key)
            if index is not None and isinstance(node, list) and index < len(node):
                node = node[index]
        spelt.append(key + suffix)
    return ".".join(spelt)


def respell_error(error: ConversionError, body: object) -> None:
    error.field = error.field and _respelt(error.field, body)
    error.args = (error.code, error.message, error.field)


def respell_losses(losses: list[Problem], body: object) -> None:
    for index, loss in enumerate(losses):
        if loss.field and not loss.field.islower() and (field := _respelt(loss.field, body)) != loss.field:
            losses[index] = replace(loss, field=field)
