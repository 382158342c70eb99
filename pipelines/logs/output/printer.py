"""Writing to standard output, with the problems on standard error."""

import click

from wireshift.pipelines.logs.exchange import Exchange, Fault
from wireshift.pipelines.logs.output.converter import describe
from wireshift.pipelines.processor.conversion import Conversion
from wireshift.schemas.problems import Problem


class Printer:
    def body(self, target: str, exchange: Exchange, extension: str, data: bytes) -> None:
        click.echo(data, nl=False)

    def row(self, target: str, data: bytes) -> None:
        click.echo(data, nl=False)

    def result(self, exchange: Exchange, conversion: Conversion) -> None:
        for problem in conversion.problems:
            click.echo(describe(exchange.place, problem), err=True)

    def fault(self, fault: Fault) -> None:
        click.echo(describe(fault.place, Problem("fatal", fault.code, fault.message)), err=True)
