"""One record as lines for a person to read."""

from datetime import datetime

import click
from aiokafka import ConsumerRecord
from pydantic import ValidationError

from wireshift.pipelines.escaping import escaped
from wireshift.schemas.headers import CLOSE, END
from wireshift.schemas.records import ErrorRecord, Summary
from wireshift.schemas.settings.topics import TopicsSettings


def record_lines(record: ConsumerRecord, topics: TopicsSettings) -> list[str]:
    """Each line begins with the record's local time and its key, so that `grep` finds a whole response."""
    time = datetime.fromtimestamp(min(max(record.timestamp, 0) / 1000, 2**35)).strftime("%H:%M:%S")
    key = "(no key)" if record.key is None else escaped(record.key.decode(errors="backslashreplace"))
    try:
        if record.topic == topics.summaries:
            lines = [_summary(Summary.model_validate_json(record.value or b""))]
        elif record.topic == topics.errors:
            lines = [_error(ErrorRecord.model_validate_json(record.value or b""))]
        else:
            lines = _content(record)
    except ValidationError:
        lines = _content(record)
    return [f"{click.style(time, dim=True)}  {click.style(key, fg='cyan')}  {line}" for line in lines]


def _summary(summary: Summary) -> str:
    failed = {target: result.error.code for target, result in summary.targets.items() if result.error}
    usage = summary.usage
    tokens = [(usage.input_tokens, "in"), (usage.output_tokens, "out")]
    details = [
        summary.model or summary.source,
        ", ".join(f"{count} {way}" for count, way in tokens if count is not None),
        summary.tool_names and f"calls {', '.join(summary.tool_names)}",
        summary.error_code or ", ".join(f"{target}: {code}" for target, code in failed.items()),
    ]
    outcome = click.style(summary.outcome, fg="red" if failed or summary.error_code else "green")
    return "  ".join([outcome, *(escaped(detail) for detail in details if detail)])


def _error(error: ErrorRecord) -> str:
    code = click.style(f"{error.severity} {error.code}", fg="red" if error.severity == "fatal" else "yellow")
    target = f"to {error.target}: " if error.target else ""
    return f"{code}  " + escaped(f"{target}{error.message}" + (f" ({error.field})" if error.field else ""))


def _content(record: ConsumerRecord) -> list[str]:
    headers = dict(record.headers)
    lines = [escaped(line.decode(errors="backslashreplace")) for line in (record.value or b"").splitlines() if line]
    if record.value is None:
        reason = escaped((headers.get(CLOSE) or b"eof").decode(errors="backslashreplace"))
        lines.append(click.style(f"(closed: {reason})", dim=True))
    elif END in headers:
        lines.append(click.style("(end)", dim=True))
    return lines
