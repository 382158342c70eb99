"""The floor: keys, values and headers copied to another topic in transactions, on aiokafka's batch path.

Arguments: BROKERS GROUP INPUT OUTPUT COMMIT_SECONDS
"""

import asyncio
import gc
import sys
import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def copy(brokers: str, group: str, source: str, output: str, commit_seconds: float) -> None:
    consumer = AIOKafkaConsumer(
        source,
        bootstrap_servers=brokers,
        group_id=group,
        isolation_level="read_committed",
        enable_auto_commit=False,
        auto_offset_reset="earliest",
    )
    producer = AIOKafkaProducer(bootstrap_servers=brokers, transactional_id=group, max_batch_size=900_000)
    async with consumer, producer:
        gc.freeze()
        gc.set_threshold(100_000)  # with the default, collecting takes longer than copying
        while True:
            offsets, sent = {}, []
            due = time.monotonic() + commit_seconds
            async with producer.transaction():
                while not offsets or time.monotonic() < due:
                    for place, records in (await consumer.getmany(timeout_ms=commit_seconds * 1000)).items():
                        batch = producer.create_batch()
                        for record in records:
                            key, value, headers = record.key, record.value, list(record.headers)
                            while (
                                batch.append(key=key, value=value, headers=headers, timestamp=record.timestamp) is None
                            ):
                                sent.append(await producer.send_batch(batch, output, partition=place.partition))
                                batch = producer.create_batch()
                        sent.append(await producer.send_batch(batch, output, partition=place.partition))
                        offsets[place] = records[-1].offset + 1
                await asyncio.gather(*sent)
                await producer.send_offsets_to_transaction(offsets, group)


brokers, group, source, output, commit_seconds = sys.argv[1:]
asyncio.run(copy(brokers, group, source, output, float(commit_seconds)))
