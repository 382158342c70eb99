"""Reading committed records, outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from wireshift.pipelines.errors import UserError
from wireshift.pipelines.kafka.connection import admin_client, check_connection, connection_arguments, one_line_errors
from wireshift.pipelines.kafka.unpacking import unpack_any_record
from wireshift.schemas.settings.root import Settings

POLL_MS = 100
QUIET_POLLS = 20


async def read_topics(
    settings: Settings, topics: Iterable[str], *, follow: bool = False, since: datetime | None = None
) -> AsyncGenerator[list[ConsumerRecord]]:
    """Batches, each of one partition: to the topics' present end or, with `follow`, for ever."""
    with one_line_errors():
        partitions = await partitions_of(settings, topics)
        async with committed_reader(settings, partitions) as consumer:
            if since:
                await seek_to_time(consumer, partitions, since)
            batches = read_on(consumer) if follow else read_until(consumer, await consumer.end_offsets(partitions))
            async for batch in batches:
                yield batch


async def seek_to_time(consumer: AIOKafkaConsumer, partitions: list[TopicPartition], since: datetime) -> None:
    ends = await consumer.end_offsets(partitions)
    found = await consumer.offsets_for_times(dict.fromkeys(partitions, max(0, int(since.timestamp() * 1000))))
    for partition, first in found.items():
        consumer.seek(partition, first.offset if first else ends[partition])


async def partitions_of(settings: Settings, topics: Iterable[str]) -> list[TopicPartition]:
    names = sorted(set(topics))
    async with admin_client(settings) as admin:
        # Asking for a missing topic by name would create it, on a broker that allows that.
        if missing := set(names) - set(await admin.list_topics()):
            raise UserError(f"Kafka has no topic {', '.join(sorted(missing))} that this client may see")
        described = await admin.describe_topics(names) if names else []
    return sorted(
        TopicPartition(topic["topic"], each["partition"]) for topic in described for each in topic["partitions"]
    )


@asynccontextmanager
async def committed_reader(
    settings: Settings, partitions: list[TopicPartition], **options: Any
) -> AsyncIterator[AIOKafkaConsumer]:
    """A started consumer at the partitions' earliest offsets. `options` go to aiokafka."""
    await check_connection(settings)
    unpack_any_record()
    options = {"auto_offset_reset": "earliest", "fetch_max_wait_ms": POLL_MS, **options}
    consumer = AIOKafkaConsumer(
        **connection_arguments(settings), isolation_level="read_committed", enable_auto_commit=False, **options
    )
    try:
        await consumer.start()
        consumer.assign(partitions)
        yield consumer
    finally:
        await stop_consumer(consumer)


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    """While the broker is away, aiokafka's `stop` lets a fetch's cancellation out and leaves its client open."""
    stopping = asyncio.create_task(consumer.stop())
    await asyncio.wait([stopping])
    await (consumer._client.close() if stopping.cancelled() else stopping)


async def read_until(
    consumer: AIOKafkaConsumer, ends: Mapping[TopicPartition, int]
) -> AsyncGenerator[list[ConsumerRecord]]:
    """From the consumer's positions to just before `ends`. Goes by position, since a log can end in a commit marker."""
    unread = set(ends)
    consumer.resume(*unread)
    quiet = 0
    while unread := {partition for partition in unread if await consumer.position(partition) < ends[partition]}:
        consumer.pause(*(consumer.assignment() - unread))
        fetched = await consumer.getmany(*unread, timeout_ms=POLL_MS)
        quiet = 0 if fetched else quiet + 1
        if quiet and quiet % QUIET_POLLS == 0:
            await consumer.end_offsets(list(unread))  # raises if the broker is gone, where fetching retries for ever
        for partition, batch in fetched.items():
            if batch[-1].offset >= ends[partition]:
                batch = [record for record in batch if record.offset < ends[partition]]
            if batch:
                yield batch


async def read_on(consumer: AIOKafkaConsumer) -> AsyncGenerator[list[ConsumerRecord]]:
    """From the consumer's positions, for ever."""
    consumer.resume(*consumer.assignment())
    while True:
        for batch in (await consumer.getmany(timeout_ms=1000)).values():
            yield batch
