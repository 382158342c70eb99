"""The `[analytics]` table."""

from wireshift.schemas.settings.base import Table


class AnalyticsSettings(Table):
    pass
