"""The limit on what one worker holds."""

from dataclasses import dataclass

from wireshift.schemas.settings.worker import WorkerSettings


@dataclass(slots=True)
class Budget:
    """What the open responses of all of a worker's partitions take."""

    limits: WorkerSettings
    responses: int = 0
    bytes: int = 0

    @property
    def full(self) -> bool:
        return self.responses >= self.limits.max_open_responses

    def must_shed(self, size: int) -> bool:
        """Only a response of at least the mean size: a huge one must not be the end of the small ones."""
        return self.bytes > self.limits.max_open_bytes and size * self.responses >= self.bytes
