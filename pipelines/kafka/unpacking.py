"""Changes to how aiokafka unpacks a fetch. They build on private parts that its releases 0.14 and 0.15 share."""

from collections.abc import Iterable
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy


def unpack_any_record() -> None:
    """Has this process's consumers read two things that Kafka stores, and at which aiokafka raises on every fetch.

    They are a header whose name is not UTF-8, and a transaction's marker that compaction has emptied.
    """
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetch, _Records


def read_records_uncopied() -> None:
    """Has this process's consumers give records as parsed, which have no `topic` or `partition`.

    aiokafka copies each into a `ConsumerRecord`, which takes longer than parsing it, and has no option not to. Should a
    release drop this private method, the copies come back and nothing breaks.
    """
    fetcher.PartitionRecords._consumer_record = lambda self, partition, record: record


class _Fetch:
    """aiokafka's compiled parser, with the bytes kept for a second try."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        parser = MemoryRecords(data)
        self.has_next, self.next_batch, self.size_in_bytes = parser.has_next, parser.next_batch, parser.size_in_bytes


class _Records(fetcher.PartitionRecords):  # type: ignore[misc]
    _records: Any
    _records_iterator: Any

    def __next__(self) -> Any:
        try:
            return next(self._records_iterator)
        except StopIteration:
            self._records_iterator = None  # it refers back to this object
            raise
        except UnicodeDecodeError:
            if not isinstance(self._records, _Fetch):
                raise
            self._records = _ForgivingFetch(self._records.data, self.next_fetch_offset)
            self._records_iterator = self._unpack_records()
            return next(self)

    def _contains_abort_marker(self, batch: Iterable[Any]) -> bool:
        return any(ControlRecord.parse(record.key) == ABORT_MARKER for record in batch)


class _ForgivingFetch(_MemoryRecordsPy):  # type: ignore[misc]
    """The slow parser, from the batch that holds `offset`."""

    def __init__(self, data: bytes, offset: int) -> None:
        super().__init__(data)
        while self.has_next() and _ForgivingBatch(self._next_slice).next_offset <= offset:
            self._cache_next()

    def next_batch(self) -> "_ForgivingBatch":
        batch = _ForgivingBatch(self._next_slice)
        self._cache_next()
        return batch


class _ForgivingBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer = _ForgivingBytes(self._buffer)


class _ForgivingBytes(bytearray):
    """The parser decodes a slice of these for each header's name."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _ForgivingBytes(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
