"""The fast path: most events differ from the one before them only in their text.

When an event did nothing but add text, the decoder says so with a `Repeat`. The event's bytes then become a stencil,
and each next event that fits it has its text taken out with no parse of the rest. Anything else goes to the decoder.
"""

import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache

import msgspec

Take = Callable[[str], None]
Repeat = tuple[bytes, Take, Take]
"""The quoted key that held the text; then how the decoder keeps the next text under it, and how it is sent on."""

Matcher = Callable[[bytes, int], re.Match[bytes] | None]
Stencil = tuple[bytes, int, Matcher, Take, Take]
"""A fixed prefix and its length, a matcher for the rest whose group is the quoted text, and the two steps."""

skip: Take = deque[str](maxlen=0).append
unquote = msgspec.json.Decoder(str).decode

# A stencil needs an event with no escape outside its text, since an escape could hide a second key.
_split_rest = re.compile(rb': ?"[^"\\]*+(?:\\.[^"\\]*+)*+"([^\\]*)\}\r?\n\r?\n').fullmatch
_BACKSLASH = 92
# Any value that is there and is not empty may change: the decoder either passes it over or has noted it already.
# A type or an index may not, since it says where the text belongs.
_VALUE = rb' ?(?:"[ !#-\[\]-~]++"|[1-9][\d.]*+)'
_blank_values = re.compile(rb':(?<=":)(?<!type":)(?<!index":)' + _VALUE).sub
_VALUE_SLOT, _TEXT_SLOT = b"\0", b"\1"


def trace(event: bytes, repeat: Repeat, loosely: bool) -> Stencil | None:
    """Tracing `loosely` lets the values before the text change too, which makes a slower stencil."""
    key, keep, send = repeat
    head, _, rest = event.partition(key)
    found = _split_rest(rest)
    if found is None or _BACKSLASH in head:
        return None
    prefix, varying, after = (b"", b"", head) if loosely else head.partition(b'"sequence_number"')
    matcher = _matcher(key, _blank_values(_VALUE_SLOT, varying + after + _TEXT_SLOT + found[1].rstrip()))
    return (prefix, len(prefix), matcher, keep, send) if matcher else None


@lru_cache(maxsize=1024)
def _matcher(key: bytes, shape: bytes) -> Matcher | None:
    if key in shape:
        return None
    # The text's pattern is loose, for speed: unquoting what it finds is what proves it to be one string.
    text = re.escape(key) + rb': ?("[^"]++(?:"[^"]*+)*?")'
    pattern = re.escape(shape).replace(_VALUE_SLOT, b":" + _VALUE).replace(_TEXT_SLOT, text)
    return re.compile(pattern + rb" *+\}(?:\n\n|\r\n\r\n)").fullmatch
