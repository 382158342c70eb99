"""`wireshift analytics`."""

import asyncio
from pathlib import Path

import click

from wireshift.pipelines.analytics.live.server import serve_counts
from wireshift.pipelines.cli.options import brokers_option, config_option
from wireshift.pipelines.logging import set_up_logging
from wireshift.pipelines.settings import load_settings


@click.command()
@click.option("--host", help="The address to listen on. The page has no login.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 8482]")
@click.option("--window", "window_minutes", type=int, metavar="MINUTES", help="How far back to count.  [default: 60]")
@brokers_option
@config_option
def analytics(brokers: str | None, config: Path | None, **flags: object) -> None:
    """Count outcomes and tokens by model over the summary topic, live.

    It serves a page at /, the counts at /counts.json, and Prometheus metrics at /metrics.
    """
    settings = load_settings(config, brokers=brokers, analytics=flags)
    set_up_logging()
    asyncio.run(serve_counts(settings))
