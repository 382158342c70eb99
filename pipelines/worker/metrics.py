"""The worker's Prometheus metrics. Each label has a small, fixed set of values: none holds a key or a model's name."""

from contextlib import suppress

from aiokafka import TopicPartition
from prometheus_client import Counter, Gauge, Histogram

from wireshift.pipelines.worker.outbox import Delivery

_PARTITION = ("topic", "partition")

RECORDS_READ = Counter("wireshift_records_read", "Raw records whose transaction has committed.", ["topic"])
RECORDS_WRITTEN = Counter("wireshift_records_written", "Records committed, the journal's apart.", ["topic"])
RESPONSES = Counter("wireshift_responses", "Responses that have ended.", ["source", "outcome"])
ERRORS = Counter("wireshift_errors", "Error records committed.", ["code", "severity"])
RESTARTS = Counter("wireshift_partition_restarts", "Times that a partition began again after an error.", ["topic"])
LAG_RECORDS = Gauge("wireshift_lag_records", "Offsets between the last commit and the partition's end.", _PARTITION)
LAG_SECONDS = Gauge("wireshift_lag_seconds", "Age of the last record committed, while more are waiting.", _PARTITION)
OPEN_RESPONSES = Gauge("wireshift_open_responses", "Responses that have begun and not ended.")
OPEN_BYTES = Gauge("wireshift_open_bytes", "Input of the open responses.")
PARTITIONS = Gauge("wireshift_partitions", "Partitions assigned to this worker.")
COMMIT_SECONDS = Histogram("wireshift_commit_seconds", "Duration of a transaction.")
RECOVERY_SECONDS = Histogram(
    "wireshift_recovery_seconds",
    "From taking a partition to working on it.",
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120),
)


def count(source: TopicPartition, read: int, delivery: Delivery) -> None:
    RECORDS_READ.labels(source.topic).inc(read)
    for partition, records in delivery.records.items():
        RECORDS_WRITTEN.labels(partition.topic).inc(len(records))
    for counter, counts in (RESPONSES, delivery.outcomes), (ERRORS, delivery.errors):
        for labels, amount in counts.items():
            counter.labels(*labels).inc(amount)


def forget(source: TopicPartition) -> None:
    """Another worker reports on this partition from now on."""
    for gauge in LAG_RECORDS, LAG_SECONDS:
        with suppress(KeyError):
            gauge.remove(*source)


def show_lag(source: TopicPartition, records: int, seconds: float) -> None:
    LAG_RECORDS.labels(*source).set(records)
    LAG_SECONDS.labels(*source).set(seconds)
