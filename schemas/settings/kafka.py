"""The `[kafka]` table."""

from wireshift.schemas.settings.base import Table


class KafkaSettings(Table):
    pass
