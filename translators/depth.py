"""The limit on how deeply JSON may nest."""

import re
from itertools import accumulate

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def nests_deeper(data: bytes, limit: int) -> bool:
    # `replace` counts sparse bytes several times faster than `count` does.
    if len(data) - len(data.replace(b"{", b"").replace(b"[", b"")) <= limit:
        return False
    steps = _STRING.sub(b"", data).translate(_STEPS, _NOT_BRACKETS)
    return max(accumulate(memoryview(steps).cast("b")), default=0) > limit
