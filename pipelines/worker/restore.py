"""Bringing a processor to where its partition's last commit left off."""

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition

from wireshift.pipelines.kafka.reading import committed_reader, read_until
from wireshift.pipelines.processor.processor import Processor
from wireshift.pipelines.processor.recovery import Recovery
from wireshift.pipelines.worker.context import Context
from wireshift.pipelines.worker.journal import Journal

log = structlog.get_logger()


async def restore(
    context: Context, source: TopicPartition, consumer: AIOKafkaConsumer, journal: Journal, processor: Processor
) -> int:
    """Returns the offset to go on from. The last owner must be fenced by now."""
    settings = context.settings
    committed = (await context.admin.list_consumer_group_offsets(settings.worker.group, partitions=[source]))[source]
    by_a_worker = journal.start_from(committed.metadata or "")
    recovery = Recovery(processor)
    async with committed_reader(settings, [], auto_offset_reset="none") as reader:
        earliest = (await reader.beginning_offsets([source]))[source]
        end = (await reader.end_offsets([source]))[source]
        async for entry in journal.read(reader):
            recovery.read(entry)
    for rules in recovery.rules:
        await context.topics.prepare(rules)

    for span in recovery.begin():
        if (start := max(span.start, earliest)) < (stop := min(span.stop, end)):
            consumer.seek(source, start)
            async for records in read_until(consumer, {source: stop}):
                recovery.replay(records)
    if lost := recovery.finish():
        log.warning("responses could not be resumed", count=lost)

    if recovery.position is None:
        if by_a_worker:
            processor.lose_input(
                f"the journal is gone: responses open at offset {committed.offset} have no ending", committed.offset
            )
        return int(committed.offset if committed.offset >= 0 else earliest)
    if by_a_worker or committed.offset == recovery.position:
        return recovery.position
    if committed.offset < 0:
        # Kafka forgets the offsets of a group that stays empty for a week, and those of a topic that is deleted.
        if await _still_holds(consumer, source, processor.latest, range(earliest, end)):
            return recovery.position
        processor.start_over("the topic has been made anew, and is read from its start", recovery.position)
        return int(earliest)
    processor.start_over(
        f"the group's offset was moved from {recovery.position} to {committed.offset}", recovery.position
    )
    return int(committed.offset)


async def _still_holds(
    consumer: AIOKafkaConsumer, source: TopicPartition, latest: tuple[int, int] | None, offsets: range
) -> bool:
    """Whether the last record that was read is in its place, as far as can be told."""
    if latest is None or latest[0] < offsets.start:
        return True
    offset, timestamp = latest
    if offset not in offsets:
        return False
    consumer.seek(source, offset)
    found = [record async for records in read_until(consumer, {source: offset + 1}) for record in records]
    return [record.timestamp for record in found] == [timestamp]
