"""Where a key's records lie."""

from aiokafka.partitioner import murmur2


def key_hash(key: bytes) -> int:
    """Modulo the number of partitions, it is the one that Kafka's own clients choose."""
    return int(murmur2(key)) & 0x7FFFFFFF
