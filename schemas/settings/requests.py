"""The `[requests]` table."""

from wireshift.schemas.settings.base import Table


class RequestsSettings(Table):
    pass
