"""JSON values, in and out. msgspec keeps integers past 64 bits, which orjson would round.

It refuses a lone surrogate and NaN, which logs do hold: those take a slower way.
"""

import json
from typing import Any

import msgspec

from wireshift.pipelines.logs.exchange import Unreadable


def parse(text: bytes | str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        try:
            return json.loads(text if isinstance(text, str) else text.decode())
        except (ValueError, RecursionError) as error:
            raise explained(error) from None


def dump(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeError:
        return json.dumps(value, separators=(",", ":"), default=msgspec.to_builtins).encode()


def dump_each(values: list[Any]) -> list[bytes]:
    try:
        return list(map(msgspec.json.encode, values))
    except UnicodeError:
        return list(map(dump, values))


def explained(error: Exception) -> Unreadable:
    if isinstance(error, RecursionError):
        return Unreadable("the JSON is nested too deeply", "limit_exceeded")
    if isinstance(error, UnicodeDecodeError):
        return Unreadable("the text is not UTF-8: save the file as UTF-8")
    if isinstance(error, json.JSONDecodeError):
        return Unreadable(f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
    return Unreadable("a number has too many digits", "limit_exceeded")
