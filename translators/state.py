"""The base of all that holds a response's state."""

from typing import Any

from msgspec import Struct, StructMeta


class _PlainStores(StructMeta):
    def __init__(cls, *_: Any, **__: Any) -> None:
        # A Struct has its own setter, for the garbage collector's sake, which makes each store three times slower.
        cls.__setattr__ = object.__setattr__  # type: ignore[method-assign,assignment]
        cls.__delattr__ = object.__delattr__  # type: ignore[method-assign,assignment]


class State(Struct, gc=False, eq=False, metaclass=_PlainStores):
    """A Struct, since responses are short: one is made in a tenth of an `__init__`'s time.

    The garbage collector does not see it, so it must never be part of a reference cycle.
    """
