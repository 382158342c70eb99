"""The delay from a raw record to its converted record, for a `read_committed` reader, by commit interval.

Each event is timed from when it was due to be sent, so a sender that falls behind hides nothing.
Sender, broker, worker and reader share this machine.
"""

import asyncio
import gc
import time
from collections import deque
from contextlib import aclosing
from dataclasses import dataclass, field
from statistics import quantiles

import click
from aiokafka import AIOKafkaProducer

from benchmarks import traffic
from benchmarks.rig import cpu_seconds, fresh_prefix, send, start_worker
from benchmarks.traffic import Response, records_in
from deploy.broker import broker_address
from tests.support.kafka import PATIENCE, Kafka
from wireshift import StreamTranslator
from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.pipelines.kafka.reading import read_topics
from wireshift.pipelines.kafka.topics import ensure_topics
from wireshift.schemas.protocols import ANTHROPIC, CHAT

OPEN_AT_ONCE = 1000
TICK_SECONDS = 0.005
WARM_UP = traffic.generate(200, seed=1)
Arrivals = list[tuple[Response, int]]


@dataclass
class Expected:
    """One converted record can hold the output of several events, so events are told apart by their output's length."""

    stream: bytearray = field(default_factory=bytearray)
    events: deque[tuple[int, float]] = field(default_factory=deque)
    """For each event with output: the stream's length after it, and when it is due, in seconds from the start."""
    received: int = 0


def expect(arrivals: Arrivals, rate: int) -> dict[bytes, Expected]:
    keys = {response.key for response, _ in arrivals}
    translators = {key: StreamTranslator(CHAT, ANTHROPIC, key=key.decode()) for key in keys}
    expected = {key: Expected() for key in keys}
    for number, (response, position) in enumerate(arrivals):
        translator, own = translators[response.key], expected[response.key]
        if output := translator.feed(response.events[position]) if position < len(response.events) else b"":
            own.stream += output
            own.events.append((len(own.stream), number / rate))
    return expected


async def send_steadily(kafka: Kafka, arrivals: Arrivals, rate: int, start: float) -> None:
    async with AIOKafkaProducer(**connection_arguments(kafka.settings), enable_idempotence=True) as producer:
        sent = 0
        while sent < len(arrivals):
            await asyncio.sleep(TICK_SECONDS)
            due = max(sent, int((time.monotonic() - start) * rate))
            await asyncio.gather(*await send(producer, kafka.topics.raw(CHAT), arrivals[sent:due]))
            sent = due


async def receive(kafka: Kafka, expected: dict[bytes, Expected], start: float) -> list[float]:
    """Each event's delay in seconds. The bytes must be the library's."""
    delays: list[float] = []
    awaited = sum(len(own.events) for own in expected.values())
    async with aclosing(read_topics(kafka.settings, [kafka.topics.converted(ANTHROPIC)], follow=True)) as batches:
        async for batch in batches:
            now = time.monotonic() - start
            for record in batch:
                if own := expected.get(record.key):
                    assert own.stream.startswith(record.value, own.received), "the worker's output is not the library's"
                    own.received += len(record.value)
                    while own.events and own.events[0][0] <= own.received:
                        delays.append(now - own.events.popleft()[1])
            if len(delays) == awaited:
                break
    return delays


async def run_traffic(kafka: Kafka, responses: list[Response], rate: int) -> list[float]:
    arrivals = list(traffic.interleave(responses, OPEN_AT_ONCE))
    expected = expect(arrivals, rate)
    gc.freeze()  # a collection here would count as the worker's delay
    start = time.monotonic() + 1  # time to connect
    async with asyncio.timeout(len(arrivals) / rate + PATIENCE):
        delays, _ = await asyncio.gather(receive(kafka, expected, start), send_steadily(kafka, arrivals, rate, start))
    return delays


async def measure(address: str, commit_ms: int, responses: list[Response], rate: int) -> str:
    async with fresh_prefix(address) as kafka:
        await ensure_topics(kafka.settings, [kafka.topics.converted(ANTHROPIC)])
        worker = start_worker(kafka, (ANTHROPIC,), commit_ms)
        await run_traffic(kafka, WARM_UP, rate)
        cpu = cpu_seconds(worker)
        delays = await run_traffic(kafka, responses, rate)
        load = (cpu_seconds(worker) - cpu) / (records_in(responses) / rate)
    percentile = quantiles(delays, n=100)
    figures = (percentile[49], percentile[98], max(delays))
    return f"{commit_ms:15} ms" + "".join(f"{seconds * 1000:7.0f} ms" for seconds in figures) + f"{load:14.0%}"


@click.command(help=__doc__)
@click.option("--rate", default=5000, show_default=True, help="Raw records a second.")
@click.option("--responses", "count", default=1500, show_default=True)
@click.option("--commit-ms", multiple=True, default=(100, 50, 20), show_default=True)
def main(rate: int, count: int, commit_ms: tuple[int, ...]) -> None:
    responses = traffic.generate(count)
    print(f"{records_in(responses):,} records at {rate:,} a second, Chat to Anthropic, {OPEN_AT_ONCE:,} responses open")
    print(f"{'commit interval':>18}{'p50':>10}{'p99':>10}{'worst':>10}{'worker CPU':>14}")
    with broker_address() as address:
        for interval in commit_ms:
            print(asyncio.run(measure(address, interval, responses, rate)), flush=True)


if __name__ == "__main__":
    main()
