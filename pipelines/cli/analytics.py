"""`wireshift analytics`."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path

import click
import structlog
from aiohttp import web
from yarl import URL

from wireshift.pipelines.analytics.live.follower import Follower
from wireshift.pipelines.analytics.live.server import web_app
from wireshift.pipelines.cli.options import brokers_option, config_option
from wireshift.pipelines.errors import UserError
from wireshift.pipelines.kafka.topics import ensure_topics
from wireshift.pipelines.settings import load_settings
from wireshift.schemas.settings.root import Settings


@click.command()
@click.option("--host", help="The address to listen on; by default loopback.")
@click.option("--port", type=int, help="By default 8482.")
@click.option("--window", "window_minutes", type=int, metavar="MINUTES", help="How far back to count; by default 60.")
@brokers_option
@config_option
def analytics(brokers: str | None, config: Path | None, **flags: object) -> None:
    """Count outcomes and tokens by model over the summary topic, and serve them as a live page, JSON and metrics."""
    with suppress(asyncio.CancelledError):
        asyncio.run(_serve(load_settings(config, brokers=brokers, analytics=flags)))


async def _serve(settings: Settings) -> None:
    await ensure_topics(settings, [settings.topics.summaries])
    host, port = settings.analytics.host, settings.analytics.port
    follower = Follower(settings)
    runner = web.AppRunner(web_app(follower, host), access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise UserError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        structlog.get_logger().info(
            "serving", url=str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
        )
        following = asyncio.create_task(follower.run())
        for stop in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(stop, following.cancel)
        await following
    finally:
        await runner.cleanup()
