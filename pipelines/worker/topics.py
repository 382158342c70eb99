"""The topics that a worker reads and writes."""

from contextlib import suppress
from typing import get_args

from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions
from aiokafka.errors import InvalidPartitionsError

from wireshift.pipelines.kafka.connection import admin_client
from wireshift.pipelines.kafka.topics import ensure_topics
from wireshift.pipelines.worker.journal import TOPIC_CONFIG
from wireshift.schemas.protocols import Kind
from wireshift.schemas.rules import Rules
from wireshift.schemas.settings.root import Settings


class Topics:
    """Creates those that are missing, and knows how many partitions each has."""

    def __init__(self, settings: Settings) -> None:
        self.sources = {settings.topics.raw(protocol): protocol for protocol in settings.worker.sources}
        self.partition_counts: dict[str, int] = {}
        self._settings = settings

    async def prepare(self, rules: Rules) -> None:
        """All that responses under these rules need."""
        names = self._settings.topics
        wanted = {names.converted(target, kind) for kind in get_args(Kind) for target in rules.targets_of(kind)}
        if unknown := {*self.sources, *wanted, names.errors, names.summaries} - self.partition_counts.keys():
            self.partition_counts |= await ensure_topics(self._settings, unknown)

    async def journal_of(self, source: TopicPartition) -> TopicPartition:
        """A journal has as many partitions as its raw topic, also after that has grown."""
        settings, counts = self._settings, self.partition_counts
        name = settings.topics.journal(settings.worker.group, source.topic)
        needed = max(counts[source.topic], source.partition + 1)
        if name not in counts:
            counts |= await ensure_topics(settings, [name], partitions=needed, config=TOPIC_CONFIG)
        if counts[name] < needed:
            async with admin_client(settings) as admin:
                with suppress(InvalidPartitionsError):  # another worker was first
                    await admin.create_partitions({name: NewPartitions(needed)})
            counts[name] = needed
        return TopicPartition(name, source.partition)
