"""A report as tables in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wireshift.pipelines.analytics.report import Report
from wireshift.pipelines.analytics.views.display import CUT_SHORT, Display, displays, headline, left_out_note

UNLIMITED_WIDTH = 1000


def print_report(report: Report, table: str | None = None) -> None:
    """The whole report, or one of its tables."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = UNLIMITED_WIDTH
    console.print(headline(report), style="bold")
    if note := left_out_note(report):
        console.print(note)
    for name, display in displays(report).items():
        if display.table == table or (not table and name != "by_time_and_model"):
            console.print(Text.assemble("\n", (display.title, "bold"), (f"  {display.note}".rstrip(), "dim")))
            console.print(_table(display))
            if display.more:
                console.print(f"and {display.more:,} more rows, which --format csv gives", style="dim")


def _table(display: Display) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="none")
    for column in display.columns:
        table.add_column(
            column.heading,
            justify="right" if column.numeric else "left",
            overflow="fold",
            style="yellow" if column.heading in CUT_SHORT else None,
        )
    for row in display.rows:
        table.add_row(*map(Text, row))
    return table
