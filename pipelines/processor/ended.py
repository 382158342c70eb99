"""The responses that have ended, remembered so that a late record opens nothing."""

from itertools import islice

from wireshift.pipelines.processor.intake import Slot, slot_of
from wireshift.schemas.journal import Closed

_MAX_TAIL = 32
_PADDING = (b":", b"event:", b"id:", b"retry:", b"data:[DONE]", b'data:{"type":"ping"', b'data:{"type":"keepalive"')
"""How the lines begin that hold no content, with their spaces left out."""


class Ended:
    def __init__(self) -> None:
        self.by_slot: dict[Slot, Closed] = {}  # the least recently seen first
        self.changed: dict[Slot, Closed] = {}  # since the last journal entry

    def remember(self, closed: Closed) -> None:
        slot = slot_of(closed.key, closed.is_request)
        self.by_slot.pop(slot, None)
        self.by_slot[slot] = self.changed[slot] = closed

    def forget(self, seen_before: float, most: int) -> None:
        surplus = len(self.by_slot) - most
        count = 0
        for closed in self.by_slot.values():
            if count >= surplus and closed.seen >= seen_before:
                break
            count += 1
        for slot in list(islice(self.by_slot, count)):
            del self.by_slot[slot]


def padding_tail(data: bytes) -> bytes | None:
    """None if `data` holds content. Otherwise its unfinished last line, to be judged with what follows.

    Line ends, comments and a gateway's `[DONE]` do follow an ending, and nobody needs to hear of them.
    """
    lines = data.replace(b" ", b"").replace(b"\r", b"\n").split(b"\n")
    for line in lines:
        if not line.startswith(_PADDING) and not any(known.startswith(line) for known in _PADDING):
            return None
    return lines[-1][:_MAX_TAIL]
