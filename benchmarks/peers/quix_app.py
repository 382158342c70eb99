"""Quix Streams, stateful and exactly once. Open streams stay in memory, so the store is read only after a restart.

Arguments: BROKERS GROUP INPUT OUTPUT COMMIT_SECONDS
"""

import gc
import pickle
import sys
from tempfile import gettempdir

from quixstreams import Application, State
from rosetta_stream import RosettaStream

brokers, group, source, output, commit_seconds = sys.argv[1:]
streams: dict[bytes, RosettaStream] = {}


def convert(event: bytes | None, key: bytes, timestamp: int, headers: object, state: State) -> bytes:
    if event is None:
        streams.pop(key, None)
        state.delete("stream")
        return b""
    if (stream := streams.get(key)) is None:
        saved = state.get_bytes("stream")
        stream = streams[key] = RosettaStream(pickle.loads(saved) if saved else None)
    converted = stream.convert(event)
    state.set_bytes("stream", pickle.dumps(stream.state))
    return converted


app = Application(
    brokers,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=float(commit_seconds),
    state_dir=gettempdir(),
    loglevel="WARNING",
)
raw = app.dataframe(app.topic(source, value_deserializer="bytes"))
raw.apply(convert, stateful=True, metadata=True).filter(bool).to_topic(app.topic(output, value_serializer="bytes"))
gc.freeze()
gc.set_threshold(100_000)
app.run()
