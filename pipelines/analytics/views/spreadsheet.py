"""One of a report's tables as CSV."""

import csv
from io import StringIO

from wireshift.pipelines.analytics.report import COLUMNS_BY_TABLE, Report
from wireshift.pipelines.escaping import escaped

FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # with their full-width forms


def as_csv(report: Report, table: str) -> str:
    columns = COLUMNS_BY_TABLE[table]
    text = StringIO()
    # Unquoted, a name with a semicolon would become two cells where that is the separator.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in report.tables[table])
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins as a formula does. A leading apostrophe keeps it text."""
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(FORMULA_STARTS) else "") + escaped(value)
