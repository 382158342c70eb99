"""`wireshift replay`."""

import asyncio
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import click

from wireshift.pipelines.cli.moments import moment
from wireshift.pipelines.cli.options import brokers_option, config_option
from wireshift.pipelines.escaping import escaped
from wireshift.pipelines.replay.failures import Selection, find_failures
from wireshift.pipelines.replay.republish import republish
from wireshift.pipelines.settings import load_settings
from wireshift.schemas.problems import Code
from wireshift.schemas.settings.root import Settings

NOTES = {
    "waiting": "already republished, and waiting for the worker",
    "expired": "no longer on the raw topic",
    "failed again": "failed in a replay too; --again tries once more",
    "unknown": "no failed response that matches has this key",
}


@click.command()
@click.option(
    "--code",
    "codes",
    multiple=True,
    type=click.Choice(get_args(Code), case_sensitive=False),
    metavar="CODE",
    help="Those that ended with this error, such as unsupported_finish_reason. Can be repeated.",
)
@click.option("--key", "keys", multiple=True, metavar="KEY", help="The response with this key. Can be repeated.")
@click.option("--since", metavar="TIME", callback=moment, help="A time (UTC unless it says), or an age such as 2h.")
@click.option("--until", metavar="TIME", callback=moment, help="Those that began before this time.")
@click.option("--again", is_flag=True, help="Also those whose replay has failed.")
@click.option("--dry-run", is_flag=True, help="List the responses and their errors, and publish nothing.")
@brokers_option
@config_option
def replay(
    codes: tuple[str, ...],
    keys: tuple[str, ...],
    since: float | None,
    until: float | None,
    again: bool,
    dry_run: bool,
    brokers: str | None,
    config: Path | None,
) -> None:
    """Convert failed responses again, for instance once the workers have a new mapping.

    Their raw records are published again under KEY~replay-1, and the new keys are printed. A second run adds nothing.
    The exit status is 1 if a response has expired from the raw topic, or a --key matches nothing.
    """
    if since is not None and until is not None and since >= until:
        raise click.UsageError("--since must be before --until")
    selection = Selection(frozenset(codes), frozenset(keys), since, until)
    counts = asyncio.run(_replay(load_settings(config, brokers=brokers), selection, again, dry_run))
    done = counts.pop("replayed", 0)
    others = "".join(f", {count} {result}" for result, count in counts.items())
    click.echo(f"{done} {'to replay' if dry_run else 'replayed'}{others}", err=True)
    if counts["expired"] or counts["unknown"]:
        sys.exit(1)


async def _replay(settings: Settings, selection: Selection, again: bool, dry_run: bool) -> Counter[str]:
    counts: Counter[str] = Counter()

    def tell(result: str, key: str) -> None:
        counts[result] += 1
        click.echo(escaped(f"{key}: {NOTES[result]}" if result in NOTES else key), err=result in NOTES)

    failures = await find_failures(settings, selection)
    for key in sorted(selection.keys.difference(*(failure.keys for failure in failures))):
        tell("unknown", key)
    due = []
    for failure in failures:
        if failure.latest.number and not again:
            tell("failed again", failure.latest.first_key)
        elif dry_run:
            tell("replayed", f"{failure.latest.first_key} {','.join(sorted(failure.latest.codes))}")
        else:
            due.append(failure)
    if due:
        async for failure, result in republish(settings, due):
            tell(result, failure.next_key if result == "replayed" else failure.latest.first_key)
    return counts
