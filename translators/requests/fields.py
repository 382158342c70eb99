"""Values of a body whose shape nobody has checked, and the paths that name them."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from wireshift.schemas.problems import Code, ConversionError
from wireshift.schemas.protocols import Json
from wireshift.schemas.requests import ROOT, Place

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    type(None): "nothing",
}


def path(at: Place) -> str:
    """A place as people write it: `messages[2].content[0].text`."""
    if not at:
        return ""
    spelt = path(at[0])
    for step in at[1:]:
        spelt = f"{spelt}[{step}]" if isinstance(step, int) else f"{spelt}.{step}" if spelt else str(step)
    return spelt


def refusal(code: Code, at: Place, message: str) -> ConversionError:
    return ConversionError(code, message, path(at) or None)


def wrong_shape(value: object, kind: type, at: Place) -> ConversionError:
    found = _KINDS.get(type(value), type(value).__name__)
    return refusal("invalid_request", at, f"expected {_KINDS[kind]}, found {found}")


def quoted(name: object) -> str:
    """A name from the body, short enough for a message."""
    return repr(str(name)[:64])


def named(table: Mapping[str, T], name: str, role: str) -> T:
    """A caller's choice from a table. A wrong one is a fault of the program, not of the body."""
    if name not in table:
        raise ValueError(f"unknown {role} {name!r}: use one of {', '.join(table)}")
    return table[name]


def as_body(body: object) -> Json:
    if isinstance(body, dict):
        return body
    raise wrong_shape(body, dict, ROOT)


def need(node: Json, key: str, kind: type[T], at: Place) -> T:
    value = node.get(key)
    if isinstance(value, kind):
        return value
    raise wrong_shape(value, kind, (at, key))


def maybe(node: Json, key: str, kind: type[T], at: Place) -> T | None:
    value = node.get(key)
    if value is None or isinstance(value, kind):
        return value
    raise wrong_shape(value, kind, (at, key))


def checked(value: Any, kind: type, at: Place) -> Any:
    """The value as a `kind`. A list is of strings, and may be given as one string; 40.0 is a whole number."""
    found = type(value)
    if kind is list:
        items = [value] if found is str else value
        if not isinstance(items, list):
            raise wrong_shape(value, list, at)
        return [checked(item, str, (at, index)) for index, item in enumerate(items)]
    if found is kind or (kind is float and found is int) or (found is not bool and isinstance(value, kind)):
        return value
    if kind is int and found is float and value.is_integer():
        return int(value)
    raise wrong_shape(value, kind, at)


def objects(node: Json, key: str, at: Place) -> Iterator[tuple[Json, Place]]:
    """The objects of a list that may be absent, each with its place."""
    items = node.get(key)
    if isinstance(items, list):
        for index, item in enumerate(items):
            if not isinstance(item, dict):
                raise wrong_shape(item, dict, (at, key, index))
            yield item, (at, key, index)
    elif items is not None:
        raise wrong_shape(items, list, (at, key))
