"""Gemini takes each key in camel case or snake case, and one object in place of a list."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from wireshift.schemas.protocols import Json
from wireshift.schemas.requests import Place
from wireshift.translators.requests.fields import objects, wrong_shape

_LONGEST_KEY = 64  # no longer one is Gemini's, or worth remembering


@lru_cache(maxsize=512)
def _camel(key: str) -> str:
    first, *others = key.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in others)


def camel_keys(node: Json) -> Json:
    """The object with its own keys in camel case. What it holds is not touched."""
    for key in node:
        if "_" in key:
            return {_camel(key) if len(key) < _LONGEST_KEY else key: value for key, value in node.items()}
    return node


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
    return [(value, (at, key))] if isinstance(value, dict) else objects(node, key, at)


def respell(field: str, body: Any) -> str:
    """A path in camel case, as the body itself spells it."""
    if field.islower():
        return field
    steps, node = field.split("."), body
    for position, step in enumerate(steps):
        key, bracket, index = step.partition("[")
        if not isinstance(node, dict):
            break
        if key not in node:
            key = next((own for own in node if len(own) < _LONGEST_KEY and _camel(own) == key), key)
            steps[position] = key + bracket + index
        node = node.get(key)
        if isinstance(node, list) and index[:-1].isdecimal() and len(index) < 10 and int(index[:-1]) < len(node):
            node = node[int(index[:-1])]
    return ".".join(steps)
