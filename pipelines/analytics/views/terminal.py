"""A report as tables in the terminal."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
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
    for display in displays(report).values():
        if display.table == table or (not table and display.table != "by_time_and_model"):
            console.print(Text.assemble("\n", (display.title, "bold"), (f"  {display.note}".rstrip(), "dim")))
            for part in _parts(display, console.width):
                console.print(part)
            if display.more:
                console.print(f"and {display.more:,} more rows, which --format csv gives", style="dim")


def _parts(display: Display, room: int) -> Iterator[Table]:
    """Folded figures cannot be read. A wide table gets two-line headings, and then parts that repeat its names."""
    headings = [column.heading for column in display.columns]
    gap = 2
    if sum(_widths(display, headings)) + gap * (len(headings) - 1) > room:
        headings = ["\n".join(heading.replace("_", " ").rsplit(" ", 1)) for heading in headings]
        gap = 1
    widths = _widths(display, headings)
    names = list(range([column.numeric for column in display.columns].index(True)))
    part = [*names, len(names)]
    for index in range(len(part), len(headings)):
        if display.columns[index].numeric and sum(widths[each] + gap for each in part) + widths[index] > room:
            yield _table(display, headings, part, gap)
            part = names.copy()
        part.append(index)
    yield _table(display, headings, part, gap)


def _widths(display: Display, headings: list[str]) -> list[int]:
    return [
        max(map(cell_len, [*heading.splitlines(), *texts]))
        for heading, *texts in zip(headings, *display.rows, strict=True)
    ]


def _table(display: Display, headings: list[str], indexes: list[int], gap: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, gap - 1), header_style="none")
    for index in indexes:
        column = display.columns[index]
        table.add_column(
            headings[index],
            justify="right" if column.numeric else "left",
            overflow="fold",
            no_wrap=column.numeric,
            style="yellow" if column.heading in CUT_SHORT else None,
        )
    for row in display.rows:
        table.add_row(*(Text(row[index]) for index in indexes))
    return table
