"""The periods by which a report divides time. Times are seconds since 1970, and days are UTC's."""

from datetime import UTC, datetime
from typing import Final

MINUTE: Final = 60
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR
WEEK: Final = 7 * DAY
NAMED_PERIODS: Final = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK}

CLOCK_SKEW: Final = 5 * MINUTE
"""How long before its response began a summary's record may seem to be written, since the two clocks differ."""

FEW_PERIODS: Final = 12
MANY_PERIODS: Final = 60

FIRST_MONDAY: Final = 4 * DAY
"""Periods are laid out from here, so that weeks begin on Mondays."""

# Each is a multiple of the one before, so that counts for a short period add up to those for a long one.
_ROUND_PERIODS: Final = (
    *(1, 10, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE),
    *(HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK, 4 * WEEK, 52 * WEEK),
)


def round_period(span: float, most: int) -> int:
    """The shortest round period that divides `span` into no more than `most` parts."""
    return next((period for period in _ROUND_PERIODS if span <= period * most), _ROUND_PERIODS[-1])


def period_start(time: float, period: int) -> int:
    return int((time - FIRST_MONDAY) // period) * period + FIRST_MONDAY


def iso_time(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(int(time), UTC).isoformat().replace("+00:00", "Z")
