"""The Kafka worker: `group` learns which partitions are ours, and a `PartitionWorker` converts each, exactly once."""
