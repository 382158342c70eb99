"""Copying failed responses' raw records to the end of their own partition, each under its next key."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from wireshift.pipelines.errors import UserError
from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.pipelines.kafka.reading import committed_reader, read_until
from wireshift.pipelines.processor.intake import names_request, text
from wireshift.pipelines.replay.failures import Failure
from wireshift.schemas.headers import KIND, REPLAY_OF
from wireshift.schemas.settings.root import Settings

Result = Literal["replayed", "waiting", "expired"]
"""`waiting`: an earlier run has republished it, and the worker has not ended that attempt yet."""

TRANSACTION_SECONDS = 20
"""An open transaction holds up the worker on that partition, so one that a crash leaves must expire soon."""
TRANSACTION_BYTES = 8 * 2**20
MAX_RECORD_BYTES = 2**30
"""The topic has taken each record once, so its own limit is the one that counts."""


@dataclass(slots=True)
class _Copy:
    """One response's records: those of `key` from the offset `first` to `last`."""

    failure: Failure
    key: str
    first: int
    last: int | None = None
    closed: bool = False
    waiting: bool = False
    records: list[ConsumerRecord] = field(default_factory=list)

    def holds(self, record: ConsumerRecord) -> bool:
        """A request can share its response's key."""
        return record.offset >= self.first and not names_request(dict(record.headers).get(KIND))


async def republish(settings: Settings, failures: Iterable[Failure]) -> AsyncIterator[tuple[Failure, Result]]:
    by_partition: dict[TopicPartition, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_partition[failure.latest.partition].append(failure)
    # One id for all runs: a later one fences an earlier, and then sees all that it committed.
    producer = AIOKafkaProducer(
        **connection_arguments(settings),
        transactional_id=f"{settings.topics.prefix}.replay",
        transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
        max_batch_size=2**18,
        max_request_size=MAX_RECORD_BYTES,
    )
    try:
        async with producer:
            for partition, own in by_partition.items():
                async for result in _republish_partition(settings, producer, partition, own):
                    yield result
    except KafkaError as error:
        raise UserError(f"the replay stopped with {type(error).__name__}; it is safe to run it again") from None


async def _republish_partition(
    settings: Settings, producer: AIOKafkaProducer, partition: TopicPartition, failures: list[Failure]
) -> AsyncIterator[tuple[Failure, Result]]:
    """Reads twice, to hold only the responses that overlap: for where each ends, and then for its records."""
    async with committed_reader(settings, [partition], auto_offset_reset="none") as consumer:
        oldest = (await consumer.beginning_offsets([partition]))[partition]
        copies = []
        for failure in failures:
            # The first attempt is best: it may have grown since a replay copied it.
            if attempt := next((each for each in failure.attempts if each.offset >= oldest), None):
                copies.append(_Copy(failure, attempt.key, attempt.offset))
            else:
                yield failure, "expired"
        await _survey(consumer, partition, copies, await _written_end(settings, partition))
        for copy in copies:
            if copy.waiting or copy.last is None:
                yield copy.failure, "waiting" if copy.waiting else "expired"
        due = [copy for copy in copies if copy.last is not None and not copy.waiting]
        async for whole in _gather(consumer, partition, due):
            await _send(producer, partition, whole)
            for copy in whole:
                copy.records.clear()
                yield copy.failure, "replayed"


async def _written_end(settings: Settings, partition: TopicPartition) -> int:
    """The committed end can lie before an earlier replay, behind another producer's open transaction."""
    async with AIOKafkaConsumer(**connection_arguments(settings)) as uncommitted:
        return int((await uncommitted.end_offsets([partition]))[partition])


async def _survey(consumer: AIOKafkaConsumer, partition: TopicPartition, copies: list[_Copy], end: int) -> None:
    by_key = {copy.key: copy for copy in copies}
    by_next_key = {copy.failure.next_key: copy for copy in copies}
    async for batch in _from_first(consumer, partition, copies, end):
        for record in batch:
            key = text(record.key or b"")
            if copy := by_next_key.get(key):
                copy.waiting = True
            elif (copy := by_key.get(key)) and not copy.closed and copy.holds(record):
                copy.last = record.offset
                copy.closed = record.value is None


async def _gather(
    consumer: AIOKafkaConsumer, partition: TopicPartition, copies: list[_Copy]
) -> AsyncIterator[list[_Copy]]:
    """Whole responses, a transaction's worth at a time."""
    by_key = {copy.key: copy for copy in copies}
    whole, size = [], 0
    async for batch in _from_first(
        consumer, partition, copies, max((copy.last or 0 for copy in copies), default=0) + 1
    ):
        for record in batch:
            if (copy := by_key.get(text(record.key or b""))) and copy.holds(record):
                copy.records.append(record)
                if record.offset == copy.last:
                    whole.append(by_key.pop(copy.key))
                    size += sum(len(each.value or b"") + 200 for each in copy.records)
                    if size >= TRANSACTION_BYTES:
                        yield whole
                        whole, size = [], 0
    if whole:
        yield whole


async def _from_first(
    consumer: AIOKafkaConsumer, partition: TopicPartition, copies: list[_Copy], end: int
) -> AsyncIterator[list[ConsumerRecord]]:
    if copies:
        consumer.seek(partition, min(copy.first for copy in copies))
        async for batch in read_until(consumer, {partition: end}):
            yield batch


async def _send(producer: AIOKafkaProducer, partition: TopicPartition, copies: list[_Copy]) -> None:
    """The timestamps stay, since they date a response that has no `time` header."""
    send = partial(producer.send, partition.topic, partition=partition.partition)
    async with producer.transaction():
        sent = []
        for copy in copies:
            key, first_key = copy.failure.next_key.encode(), copy.failure.latest.first_key.encode()
            for record in copy.records:
                headers = [*(pair for pair in record.headers if pair[0] != REPLAY_OF), (REPLAY_OF, first_key)]
                sent.append(await send(record.value, key, timestamp_ms=record.timestamp, headers=headers))
        await asyncio.gather(*sent)  # aiokafka would commit even after a send has failed
