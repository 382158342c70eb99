"""Options that several commands take."""

from pathlib import Path
from typing import get_args

import click

from wireshift.schemas.options import Policy

config_option = click.option(
    "--config", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A TOML file of settings."
)
brokers_option = click.option("--brokers", metavar="HOST:PORT", help="Kafka's addresses, with commas between.")
policy_option = click.option(
    "--policy",
    type=click.Choice(get_args(Policy), case_sensitive=False),
    help="What to do about content that a target has no place for.",
)
