"""The `[serve]` table."""

from wireshift.schemas.settings.base import Table


class ServeSettings(Table):
    pass
