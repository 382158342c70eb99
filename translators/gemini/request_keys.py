"""Gemini takes each key in camel case or snake case, and one object in place of a list."""

import re
from collections.abc import Iterable
from functools import lru_cache

from wireshift.schemas.protocols import Json
from wireshift.schemas.requests import Place
from wireshift.translators.requests.fields import objects, wrong_shape

_STEPS = re.compile(r"(\.?)([^.\[]+)|\[(\d+)\]")


@lru_cache(maxsize=512)
def _camel(key: str) -> str:
    first, *others = key.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in others)


def camel_keys(node: Json) -> Json:
    """The object with its own keys in camel case. What it holds is not touched."""
    if "_" not in "".join(node):
        return node
    return {_camel(key) if len(key) < 64 else key: value for key, value in node.items()}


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


def respell(field: str, body: object) -> str:
    """A path in camel case, as the body itself spells it."""
    spelt, node = "", body
    for dot, key, index in _STEPS.findall(field):
        if index:
            spelt += f"[{index}]"
            node = node[int(index)] if isinstance(node, list) and int(index) < len(node) else None
            continue
        if isinstance(node, dict) and key not in node:
            key = next((own for own in node if len(own) < 64 and _camel(own) == key), key)
        spelt += dot + key
        node = node.get(key) if isinstance(node, dict) else None
    return spelt
