"""The `[analytics]` table."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from wireshift.schemas.settings.base import Table

MOST_PERIODS = 1440


class AnalyticsSettings(Table):
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    """The address to listen on. The page has no login: put one in front of any address but loopback."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8482
    """0 takes a free port."""
    window_minutes: Annotated[int, Field(ge=1, le=7 * 24 * 60)] = 60
    """How far back the counts reach. A start reads this much of the summary topic."""
    period_seconds: PositiveInt = 60
    """The time that one bar of the charts stands for."""
    max_models: PositiveInt = 200
    """Further models of one period, or of the metrics, are counted together as `(others)`."""
    max_failures: PositiveInt = 100_000
    """How many failed responses are remembered, so that a replay can take their place in the counts."""

    @model_validator(mode="after")
    def _periods_fit(self) -> Self:
        if not 1 <= self.window_minutes * 60 / self.period_seconds <= MOST_PERIODS:
            raise ValueError(f"window_minutes must hold from 1 to {MOST_PERIODS} periods of period_seconds")
        return self
