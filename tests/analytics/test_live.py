"""`wireshift analytics`, and `wireshift report --topic`, on a real broker."""

import json
import re
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewPartitions

from tests.analytics.samples import summary, traffic, with_replays
from tests.support.kafka import eventually
from wireshift.pipelines.kafka.connection import admin_client, connection_arguments
from wireshift.pipelines.kafka.topics import ensure_topics


class Analytics:
    def __init__(self, kafka):
        self.command = kafka.start("analytics", "--port", 0)

    async def url(self):
        return (await eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", self.command.output)))[0]

    async def get(self, path, **options):
        async with aiohttp.request("GET", await self.url() + path, **options) as response:
            return response.status, await response.text()

    async def counts(self, until=lambda counts: counts["state"] == "live"):
        async def wanted():
            counts = json.loads((await self.get("/counts.json"))[1])
            return until(counts) and counts

        return await eventually(wanted)


def recent(count, seed):
    return traffic(count, seed, datetime.now(UTC) - timedelta(minutes=30), timedelta(minutes=30))


def just_now(*arguments, **fields):
    return summary(*arguments, started_at=datetime.now(UTC), **fields)


def records(summaries):
    return [(each.key, each.model_dump_json()) for each in summaries]


def seen(counts):
    return counts["total"]["responses"] + sum(counts["left_out"].values())


@pytest.fixture
async def write(kafka):
    """Writes summaries as a worker does, in a transaction."""
    await kafka.produce(kafka.topics.summaries, [])
    async with AIOKafkaProducer(**connection_arguments(kafka.settings), transactional_id=kafka.prefix) as producer:

        async def write(summaries, commit=True):
            await producer.begin_transaction()
            for key, value in records(summaries):
                await producer.send(kafka.topics.summaries, value.encode(), key.encode())
            await producer.flush()
            await (producer.commit_transaction() if commit else producer.abort_transaction())

        yield write


async def test_after_a_kill_the_live_counts_equal_the_reports(kafka, write):
    summaries = with_replays(recent(4000, seed=1))
    await write(summaries[:500])
    await write(recent(50, seed=2), commit=False)

    first = Analytics(kafka)
    assert seen(await first.counts()) == 500
    await write(summaries[500:3000])
    await first.counts(until=lambda counts: seen(counts) > 500)
    first.command.kill()
    await write(summaries[3000:3500])

    second = Analytics(kafka)
    assert seen(await second.counts()) == 3500
    await write(recent(50, seed=3), commit=False)
    await write([*summaries[3500:], just_now(kind="request")])
    pretty = just_now("pretty").model_dump_json(indent=2)
    [bad, *_] = await kafka.produce(kafka.topics.summaries, [("a", "{"), ("b", None), ("c", ""), ("d", pretty)])
    live = await second.counts(until=lambda counts: seen(counts) >= len(summaries) + 5)

    report = kafka.run("report", "--topic", "--since", live["since"], "--every", "minute", "--format", "json")
    stored = json.loads(report.stdout)
    for table in "total", "by_model", "by_protocol", "by_time", "by_time_and_model":
        assert live[table] == stored[table]
    assert live["total"]["responses"] == 4001
    assert live["left_out"]["unreadable"] == stored["left_out"]["unreadable"] == 3
    assert f"{kafka.topics.summaries}:{bad.partition}:{bad.offset}: Invalid JSON" in report.stderr.decode()
    assert second.command.stop() == 0


async def test_a_new_partition_is_counted_and_nothing_twice(kafka):
    topic = kafka.topics.summaries
    await kafka.produce(topic, records(recent(100, seed=1)))
    analytics = Analytics(kafka)
    await analytics.counts()
    async with admin_client(kafka.settings) as admin:
        await admin.create_partitions({topic: NewPartitions(3)})

    async def has_three():
        return (await ensure_topics(kafka.settings, [topic]))[topic] == 3

    await eventually(has_three)
    await kafka.produce(topic, records(recent(10, seed=2)), partition=2)
    assert seen(await analytics.counts(until=lambda counts: seen(counts) > 100 and counts["state"] == "live")) == 110


async def test_the_page_follows_the_topic_and_says_when_it_is_stale(kafka, page):
    analytics = Analytics(kafka)
    await analytics.counts()
    url = await analytics.url()
    await page.goto(url)
    assert await page.inner_text("#status") == "Live"
    assert await page.inner_text("#empty") == "No responses in this window yet."

    name = "<img src=x><b>model</b>"
    await kafka.produce(kafka.topics.summaries, records([just_now(model=name)] * 3))
    await page.wait_for_selector("#chart-timeline .bars .point", state="attached")
    await kafka.produce(kafka.topics.summaries, records([just_now(model=name, outcome="length")]))
    await page.wait_for_selector("#figures :text('1 of 4')")
    await page.wait_for_selector("#chart-outcomes .legendtext:text('length')")
    assert (await page.inner_text("#by_model tbody")).split("\t") == [name, "4", "75.0%", "25.0%"]
    assert await page.locator("#chart-cut_short .ytick").all_text_contents() == [name]
    assert all(address.startswith((url, "data:")) for address in page.requests)
    assert page.faults == []

    assert 'outcome="length"} 1.0' in (await analytics.get("/metrics"))[1]
    assert await analytics.get("/readyz") == (200, "live")
    assert (await analytics.get("/counts.json", headers={"Host": "elsewhere.example"}))[0] == 403

    analytics.command.kill()
    await page.wait_for_selector("#status:not(.healthy):has-text('stale')")
