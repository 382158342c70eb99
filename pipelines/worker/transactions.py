"""The transactional producer of one input partition."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.structs import OffsetAndMetadata

from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.pipelines.processor.records import Outgoing
from wireshift.pipelines.worker.journal import Journal
from wireshift.schemas.headers import PIECE_BYTES
from wireshift.schemas.journal import Entry
from wireshift.schemas.settings.root import Settings

TIMEOUT_SECONDS = 60
MAX_RECORDS = 2**30
"""aiokafka wraps a producer's sequence numbers wrongly at 2^31."""

_stopping: set[asyncio.Task[None]] = set()


class Transactions:
    def __init__(self, producer: AIOKafkaProducer, group: str, source: TopicPartition) -> None:
        self._producer = producer
        self._group = group
        self._source = source
        self._sent = 0

    @property
    def worn_out(self) -> bool:
        return self._sent > MAX_RECORDS

    async def commit(self, records: dict[TopicPartition, list[Outgoing]], journal: Journal, entry: Entry) -> None:
        """All or nothing. After any error this producer is useless, and the next one aborts what it left."""
        producer = self._producer
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await producer.begin_transaction()
            # aiokafka would commit even though a batch had failed, so each is awaited first.
            entry_offset, *_ = await asyncio.gather(
                self._send(journal.partition, journal.records(entry)), *(self._send(*each) for each in records.items())
            )
            if entry.checkpoint:
                journal.start = entry_offset
            offsets = {self._source: OffsetAndMetadata(entry.position, journal.metadata)}
            await producer.send_offsets_to_transaction(offsets, self._group)
            await producer.commit_transaction()

    async def _send(self, partition: TopicPartition, records: list[Outgoing]) -> int:
        """Returns, once all are delivered, the offset of the first."""
        self._sent += len(records)
        now = int(time.time() * 1000)
        batches = [batch := self._producer.create_batch()]
        for key, value, headers in records:
            if batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
                batches.append(batch := self._producer.create_batch())
                batch.append(timestamp=now, key=key, value=value, headers=headers)
        offsets: list[int] = []
        for batch in batches:
            delivered = await self._producer.send_batch(batch, partition.topic, partition=partition.partition)
            offsets.append((await delivered).offset)
        return offsets[0]


@asynccontextmanager
async def fencing_transactions(settings: Settings, source: TopicPartition) -> AsyncIterator[Transactions]:
    """On entry, the partition's last owner can commit nothing more, and its open transaction is settled."""
    group = settings.worker.group
    producer = AIOKafkaProducer(
        **connection_arguments(settings),
        client_id="wireshift",
        transactional_id=f"{group}:{source.topic}:{source.partition}",
        transaction_timeout_ms=TIMEOUT_SECONDS * 1000,
        max_batch_size=PIECE_BYTES,
    )
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await producer.start()
        yield Transactions(producer, group, source)
    finally:
        # Stopping waits for unsent batches, which takes as long as the broker is away. Fencing makes them harmless.
        _stopping.add(stop := asyncio.create_task(producer.stop()))
        stop.add_done_callback(_stopping.discard)
        await asyncio.wait([stop], timeout=1)
