"""The last records of a topic."""

from collections import deque
from collections.abc import AsyncGenerator
from heapq import merge

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from wireshift.pipelines.kafka.connection import one_line_errors
from wireshift.pipelines.kafka.reading import committed_reader, partitions_of, read_on, read_until
from wireshift.schemas.settings.root import Settings


async def tail_topic(settings: Settings, topic: str, count: int, follow: bool) -> AsyncGenerator[list[ConsumerRecord]]:
    """The last `count` records, oldest first; then, with `follow`, those that come."""
    with one_line_errors():
        partitions = await partitions_of(settings, [topic])
        async with committed_reader(settings, partitions) as consumer:
            ends = await consumer.end_offsets(partitions)
            last = await _last_of_each(consumer, ends, count) if count else []
            yield list(deque(merge(*last, key=lambda record: record.timestamp), count))
            if follow:
                for partition, end in ends.items():
                    consumer.seek(partition, end)
                async for batch in read_on(consumer):
                    yield batch


async def _last_of_each(
    consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int], count: int
) -> list[deque[ConsumerRecord]]:
    """Commit markers and aborted records take up offsets too, so it looks further back until it has enough."""
    starts = await consumer.beginning_offsets(list(ends))
    last: dict[int, deque[ConsumerRecord]] = {}
    short, reach = dict(ends), 2 * count + 1
    while short:
        for partition, end in short.items():
            last[partition.partition] = deque(maxlen=count)
            consumer.seek(partition, max(starts[partition], end - reach))
        async for batch in read_until(consumer, short):
            last[batch[0].partition] += batch
        short = {
            partition: end
            for partition, end in short.items()
            if len(last[partition.partition]) < count and end - reach > starts[partition]
        }
        reach *= 8
    return list(last.values())
