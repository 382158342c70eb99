"""A Faust agent, exactly once. It is spared a table: open streams live in memory alone, and a crash would lose them.

Arguments: BROKERS GROUP INPUT OUTPUT COMMIT_SECONDS
"""

import gc
import logging
import sys
from tempfile import gettempdir

import faust
from rosetta_stream import RosettaStream

brokers, group, source, output, commit_seconds = sys.argv[1:]
app = faust.App(
    group,
    broker=f"kafka://{brokers}",
    processing_guarantee="exactly_once",
    broker_commit_interval=float(commit_seconds),
    key_serializer="raw",
    value_serializer="raw",
    producer_max_batch_size=900_000,
    stream_recovery_delay=0,
    topic_disable_leader=True,
    web_enabled=False,
    datadir=gettempdir(),
)
app.conf.producer_linger = 0.05  # as an argument of App it is ignored, and each record gets a request of its own
converted_topic = app.topic(output)


@app.agent(app.topic(source, allow_empty=True))
async def convert(raw: faust.Stream[bytes | None]) -> None:
    streams: dict[bytes, RosettaStream] = {}
    async for key, event in raw.items():
        if event is None:
            streams.pop(key, None)
            continue
        if (stream := streams.get(key)) is None:
            stream = streams[key] = RosettaStream()
        if converted := stream.convert(event):
            await converted_topic.send(key=key, value=converted)


logging.disable(logging.INFO)  # else it builds debug lines for each record, and then drops them
gc.freeze()
gc.set_threshold(100_000)
faust.Worker(app, loglevel="warning").execute_from_commandline()
