"""The `[worker]` table."""

from wireshift.schemas.settings.base import Table


class WorkerSettings(Table):
    pass
