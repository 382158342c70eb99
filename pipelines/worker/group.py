"""Membership of the consumer group, which decides the partitions that this worker converts.

The group's consumer reads nothing: each partition has a consumer and a producer of its own. So a rebalance stops only
the partitions that move, and one partition's recovery or slow commit holds up no other. Fencing, not the group, is
what keeps two owners from both committing.
"""

import asyncio
from collections.abc import Iterable

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.pipelines.kafka.reading import stop_consumer
from wireshift.pipelines.worker.context import Context
from wireshift.pipelines.worker.partition import PartitionWorker

log = structlog.get_logger()

LEAVE_SECONDS = 5


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, context: Context) -> None:
        self.workers: dict[TopicPartition, PartitionWorker] = {}
        self._context = context
        self._assignment: set[TopicPartition] = set()
        session_ms = int(context.settings.worker.session_seconds * 1000)
        self._consumer = AIOKafkaConsumer(
            **connection_arguments(context.settings),
            client_id="wireshift",
            group_id=context.settings.worker.group,
            enable_auto_commit=False,
            session_timeout_ms=session_ms,
            request_timeout_ms=max(40_000, 2 * session_ms),
            heartbeat_interval_ms=int(context.heartbeat_seconds * 1000),
            metadata_max_age_ms=30_000,  # how soon added partitions are noticed
        )

    @property
    def ready(self) -> bool:
        settled = self._context.assigned.is_set() and self.workers.keys() == self._assignment
        return settled and all(worker.ready for worker in self.workers.values())

    async def run(self) -> None:
        """Until cancelled, when it commits and leaves the group, or until a partition meets a fault that lasts."""
        try:
            self._consumer.subscribe(list(self._context.topics.sources), listener=self)
            await self._consumer.start()
            while True:
                await self._follow_assignment()
                await self._consumer.getmany(timeout_ms=100)  # shows that we live, and raises the group's errors
        finally:
            await self._stop(list(self.workers))
            await asyncio.wait([asyncio.create_task(stop_consumer(self._consumer))], timeout=LEAVE_SECONDS)

    # aiokafka swallows what these two raise, so they only take note.
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._context.assigned.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._assignment = set(assigned)
        self._consumer.pause(*self._assignment)
        for partition in self._assignment:
            self._consumer.seek(partition, 0)  # saves it looking up a position
        for partition in self.workers.keys() - self._assignment:
            self.workers[partition].stopping = True
        self._context.assigned.set()
        log.info("assigned", partitions=[f"{topic}:{number}" for topic, number in sorted(self._assignment)])

    async def _follow_assignment(self) -> None:
        for worker in self.workers.values():
            if worker.task.done():
                worker.task.result()
        await self._stop([partition for partition, worker in self.workers.items() if worker.stopping])
        for partition in self._assignment - self.workers.keys():
            self.workers[partition] = PartitionWorker(self._context, partition)

    async def _stop(self, partitions: list[TopicPartition]) -> None:
        await asyncio.gather(*(self.workers[partition].stop() for partition in partitions))
        for partition in partitions:
            del self.workers[partition]
