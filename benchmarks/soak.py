"""Kills workers at random while responses stream through them, then compares their output with the library's."""

import asyncio
import random
import time
from itertools import islice

import click
from aiokafka import AIOKafkaProducer
from rich.console import Console
from rich.progress import track

from benchmarks import traffic
from benchmarks.rig import fresh_prefix, send
from deploy.broker import broker_address
from tests.support.kafka import Command, eventually
from tests.support.responses import Response
from tests.support.workers import Workers, logged
from wireshift.pipelines.kafka.connection import connection_arguments
from wireshift.schemas.protocols import ANTHROPIC, CHAT, RESPONSES

WORKERS = 3
TARGETS = (ANTHROPIC, RESPONSES)
OPEN_AT_ONCE = 2000
STEPS = 10
"""Between two kills, records are sent in so many steps. The kill follows any one of them."""


async def soak(address: str, count: int, kills: int, seed: int) -> None:
    chance = random.Random(seed)
    responses = traffic.generate(count, seed=seed)
    records = traffic.records_in(responses)
    arrivals = traffic.interleave(responses, OPEN_AT_ONCE)
    step = records // ((kills + 1) * STEPS)
    began = time.monotonic()
    async with fresh_prefix(address) as kafka:
        workers, raw = Workers(kafka, targets=TARGETS), kafka.topics.raw(CHAT)
        running = [workers.start(session_seconds=1.5) for _ in range(WORKERS)]
        killed: list[Command] = []
        async with AIOKafkaProducer(**connection_arguments(kafka.settings), enable_idempotence=True) as producer:
            for _ in track(range(kills), "Killing", console=Console(stderr=True), transient=True):
                victim = chance.choice(await eventually(lambda: list(filter(_has_worked, running))))
                moment = chance.randrange(STEPS)
                for number in range(STEPS):
                    await asyncio.gather(*await send(producer, raw, islice(arrivals, step)))
                    await asyncio.sleep(chance.uniform(0, 0.06))
                    if number == moment:
                        assert victim.process.poll() is None, f"a worker stopped by itself:\n{victim.output}"
                        victim.kill()
                        killed.append(victim)
                        running[running.index(victim)] = workers.start(session_seconds=1.5)
            await asyncio.gather(*await send(producer, raw, arrivals))
        published = await workers.published()
        recoveries = [entry for worker in [*killed, *running] for entry in logged(worker, "partition recovered")]

    published.assert_exact([Response(one.key.decode(), CHAT, b"".join(one.events), []) for one in responses], TARGETS)
    assert len(published.summaries) == count
    print(f"{count:,} responses in {records:,} records, {len(TARGETS)} targets, {WORKERS} workers, {kills} kills")
    print(f"{len(recoveries)} recoveries resumed open responses {sum(entry['open'] for entry in recoveries):,} times")
    print(f"Each stream is the library's, with one ending and one summary. {time.monotonic() - began:.0f} s")


def _has_worked(worker: Command) -> bool:
    """To kill one that has not would prove nothing."""
    return bool(logged(worker, "partition recovered"))


@click.command(help=__doc__)
@click.option("--responses", default=20_000, show_default=True)
@click.option("--kills", default=50, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(responses: int, kills: int, seed: int) -> None:
    with broker_address() as address:
        asyncio.run(soak(address, responses, kills, seed))


if __name__ == "__main__":
    main()
