"""The `[logs]` table."""

from wireshift.schemas.settings.base import Table


class LogsSettings(Table):
    pass
