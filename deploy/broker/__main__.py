"""`python -m deploy.broker`: a local broker in the foreground."""

import signal
from contextlib import suppress

import click

from deploy.broker import BrokerUnavailable, LocalBroker


@click.command()
@click.option("--port", default=0, help="The plain listener's port. By default, a free one.")
@click.option("--secured", is_flag=True, help="Add listeners for TLS, mutual TLS and SASL, with throwaway credentials.")
def main(port: int, secured: bool) -> None:
    """Run Apache Kafka on loopback and print its address. Ctrl-C stops it and deletes its data."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), LocalBroker(port=port, secured=secured) as broker:
            click.echo(broker.address)
            if broker.credentials:
                for name, value in {**broker.addresses, **broker.credentials.settings()}.items():
                    click.echo(f"{name}: {value}", err=True)
            signal.pause()
    except (BrokerUnavailable, RuntimeError) as error:
        raise click.ClickException(str(error)) from None


main()
