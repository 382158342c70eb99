"""A Faust app that follows committed summaries from given offsets, and keeps nothing in Kafka."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.app import BootStrategy
from faust.transport.consumer import Fetcher
from faust.transport.drivers import aiokafka as driver
from faust.types import Message
from mode import ServiceT

from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.schemas.settings.root import Settings


class ReaderBoot(BootStrategy):
    """With no producer and no consumer group, every copy of the app sees every partition."""

    def client_only(self) -> Iterable[ServiceT]:
        return [self.app.consumer, self.app.agents, self.app.topics]


class CommittedThread(driver.AIOKafkaConsumerThread):
    """Faust reads committed records only where it writes in transactions, and has no setting for a first offset."""

    app: "SummaryApp"

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            self.app.settings.topics.summaries,
            **connection_arguments(self.app.settings),
            isolation_level="read_committed",
            auto_offset_reset="none",
            enable_auto_commit=False,
            max_poll_records=1000,
            metadata_max_age_ms=2000,  # how long a new partition can go unseen
        )

    async def on_start(self) -> None:
        await super().on_start()
        for partition, offset in self.app.first_offsets.items():
            self._ensure_consumer().seek(partition, offset)

    async def on_thread_stop(self) -> None:
        # While the broker is away, aiokafka's stop lets a fetch's cancellation out. Faust would then wait a minute.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()

    async def subscribe(self, topics: Iterable[str]) -> None:
        """The consumer has its topic. To subscribe again would lose its positions."""


class CommittedConsumer(driver.Consumer):
    def _new_consumer_thread(self) -> CommittedThread:
        return CommittedThread(self, loop=self.loop, beacon=self.beacon)


class CommittedTransport(driver.Transport):
    Consumer = CommittedConsumer


class SummaryApp(faust.App):
    BootStrategy = ReaderBoot
    client_only = True

    def __init__(self, settings: Settings, first_offsets: Mapping[TopicPartition, int], **options: Any) -> None:
        super().__init__("wireshift-analytics", **options)
        self.settings = settings
        self.first_offsets = dict(first_offsets)

    def _new_transport(self) -> CommittedTransport:
        return CommittedTransport(self.conf.broker_consumer, self, loop=self.loop)

    async def position(self, partition: TopicPartition) -> int:
        """The next offset to fetch."""
        return await self.consumer.position(partition) or 0


@asynccontextmanager
async def following(
    settings: Settings, first_offsets: Mapping[TopicPartition, int], count: Callable[[Message], None]
) -> AsyncIterator[SummaryApp]:
    """`count` gets each record from `first_offsets` on, until the context is left or the app has `crashed`."""
    with TemporaryDirectory(prefix="wireshift-") as folder:  # Faust makes one for tables, even with none
        app = SummaryApp(settings, first_offsets, datadir=Path(folder), loop=asyncio.get_running_loop())
        topic = app.topic(
            settings.topics.summaries, key_serializer="raw", value_serializer="raw", allow_empty=True, acks=False
        )

        @app.agent(topic)
        async def count_summaries(summaries: faust.StreamT[bytes]) -> None:
            async for event in summaries.events():
                count(event.message)

        try:
            await app.start_client()
            # Only now: Faust would drop what it fetched before the agent was listening.
            await app.add_runtime_dependency(Fetcher(app))
            yield app
        finally:
            await app.stop()
