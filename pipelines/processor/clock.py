"""A partition's time, which a backlog, an outage or an old log must not make run ahead of its records."""

GRACE_MS = 5000
"""For producers to send what they held during an outage, before their silence counts."""


class PartitionClock:
    """The greatest timestamp seen, capped by the wall clock, which it follows only while nothing is left to read."""

    def __init__(self, time: int = 0) -> None:
        self.time = time
        self._caught_up_at = 0
        self._quiet_since = 0

    def heard(self, time: int, now: int) -> None:
        """Records came, and brought the partition to `time`."""
        self.time = time
        self._quiet_since = now

    def caught_up(self, now: int, anything_open: bool) -> None:
        step = max(0, now - self._caught_up_at)
        self._caught_up_at = now
        if step > GRACE_MS:  # nothing is known of that while
            self._quiet_since, step = now, 0
        # While an old log is still arriving, time passes at the clock's rate, but makes no leap to the present.
        may_leap = not anything_open or now - self._quiet_since >= GRACE_MS
        self.time = max(self.time, now if may_leap else min(now, self.time + step))
