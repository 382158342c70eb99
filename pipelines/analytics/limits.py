"""What no true summary exceeds."""

from typing import Final

MOST_BYTES: Final = 2**22
MOST_TOKENS: Final = 10**12
YEARS: Final = range(1969, 9000)
