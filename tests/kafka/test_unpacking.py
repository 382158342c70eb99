"""What Kafka stores and aiokafka alone cannot read."""

import struct

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.pipelines.kafka.topics import ensure_topics
from wireshift.pipelines.kafka.unpacking import unpack_any_record


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


@pytest.mark.parametrize("compression", [None, "zstd"])
async def test_a_header_name_that_is_not_utf8_costs_no_record(kafka, monkeypatch, compression):
    monkeypatch.setattr("aiokafka.producer.message_accumulator.DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy)
    topic = kafka.topics.errors
    await ensure_topics(kafka.settings, [topic])
    options = {"transactional_id": kafka.prefix, "compression_type": compression}
    async with AIOKafkaProducer(**connection_arguments(kafka.settings), **options) as producer:
        for word, names in [("aborted", "a"), ("first", "b"), ("odd", "céd"), ("aborted", "é"), ("last", "f")]:
            await producer.begin_transaction()
            batch = producer.create_batch()
            for name in names:
                batch.append(timestamp=None, key=word.encode(), value=bytes(500), headers=[(Latin1(name), b"")])
            await (await producer.send_batch(batch, topic, partition=0))
            await (producer.abort_transaction() if word == "aborted" else producer.commit_transaction())

    records = await kafka.read(topic, until=lambda records: records[-1].key == b"last")
    assert [record.key for record in records] == [b"first", b"odd", b"odd", b"odd", b"last"]
    assert "".join(record.headers[0][0] for record in records) == "bc\ufffddf"


def test_a_marker_that_compaction_has_emptied_is_read_past():
    unpack_any_record()
    offset, length, magic, transactional_control, producer = 7, 49, 2, 0x30, 1
    fields = offset, length, 0, magic, 0, transactional_control, 0, 0, 0, producer, 0, -1, 0
    batch = fetcher.MemoryRecords(struct.pack(">qiibIhiqqqhii", *fields))
    partition = TopicPartition("topic", 0)
    fetched = fetcher.PartitionRecords(partition, batch, [], offset, None, None, False, fetcher.READ_COMMITTED)
    assert (list(fetched), fetched.next_fetch_offset) == ([], offset + 1)
