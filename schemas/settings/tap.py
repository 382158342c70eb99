"""The `[tap]` table."""

from wireshift.schemas.settings.base import Table


class TapSettings(Table):
    pass
