"""python -m examples.live [--kill-worker]"""

import asyncio
import secrets

import click
from rich.live import Live
from rich.table import Table
from rich.text import Text

from deploy.broker import BrokerUnavailable, broker_address
from examples.live.fan_out import FanOut
from examples.live.provider import ANSWER


def table_of(texts: dict[str, str]) -> Table:
    table = Table(show_header=False, show_lines=True, expand=True)
    table.add_column(style="bold", width=16)
    table.add_column(ratio=1)
    for name, text in texts.items():
        table.add_row(name, Text(text))
    return table


@click.command()
@click.option("--kill-worker", is_flag=True, help="Kill the worker in the middle of the answer.")
def main(kill_worker: bool) -> None:
    """One answer from a stand-in provider, read live by four official SDKs. All of it stays on loopback."""
    click.echo("starting Kafka")
    try:
        with broker_address() as brokers, Live() as screen:
            fan_out = FanOut(
                brokers, f"example-{secrets.token_hex(4)}", lambda texts: screen.update(table_of(texts)), print
            )
            asyncio.run(asyncio.wait_for(fan_out.run(kill_worker=kill_worker, seconds_a_word=0.12), 180))
    except BrokerUnavailable as error:
        raise click.ClickException(str(error)) from None
    if set(fan_out.texts.values()) != {ANSWER}:
        raise click.ClickException("the answers differ")
    click.echo("\nall five got the provider's answer, whole and once")


main()
