"""The `[topics]` table."""

from pydantic import PositiveInt

from wireshift.schemas.settings.base import Table


class TopicsSettings(Table):
    prefix: str = "llm"
    """The first part of every topic's name."""
    partitions: PositiveInt = 6
    """For topics that wireshift creates."""

    def raw(self, protocol: str) -> str:
        return f"{self.prefix}.raw.{protocol}"

    def converted(self, protocol: str) -> str:
        return f"{self.prefix}.converted.{protocol}"

    @property
    def errors(self) -> str:
        return f"{self.prefix}.errors"

    @property
    def summaries(self) -> str:
        return f"{self.prefix}.summaries"
