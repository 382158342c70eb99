"""Cutting the inputs into tasks of a few megabytes: many small files to one, or many to one large file."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from msgspec import Struct

from wireshift.pipelines.logs.inputs import Input
from wireshift.pipelines.logs.layouts.lines import Run, is_amid_stream
from wireshift.pipelines.logs.reading import Log
from wireshift.schemas.logs import ReadOptions

TASK_BYTES = 1024 * 1024
TASK_FILES = 200


class Piece(Struct):
    """An input, or some runs of its lines."""

    number: int
    """Of the input, among this run's."""
    input: Input
    stored_bytes: int
    runs: list[Run] | None = None
    last: bool = True


def plan_tasks(inputs: Iterable[tuple[Input, int]], options: ReadOptions) -> Iterator[list[Piece]]:
    """Takes each input with its size. It reads only as far ahead as its tasks are taken."""
    task: list[Piece] = []
    size = 0
    for number, (input, stored_bytes) in enumerate(inputs):
        for piece in _pieces(Piece(number, input, stored_bytes), options):
            task.append(piece)
            size += piece.stored_bytes
            if piece.runs or size >= TASK_BYTES or len(task) >= TASK_FILES:
                yield task
                task, size = [], 0
    if task:
        yield task


def _pieces(whole: Piece, options: ReadOptions) -> Iterator[Piece]:
    log = Log(whole.input, options)
    runs = log.runs() if whole.stored_bytes > TASK_BYTES and not options.local else None
    start = list(islice(runs or (), 2))
    if not runs or len(start) < 2 or any(map(is_amid_stream, (start[0].first_line, start[0].last_line))):
        yield whole  # a log of single events, or of an engine's deltas, must be read in order
        return
    held: list[Run] = []
    position = 0
    for run in chain(start, runs):
        held.append(run)
        if not is_amid_stream(run.last_line):
            read = max(log.file.position - position, 0)
            yield Piece(whole.number, whole.input, read, held, last=False)
            held, position = [], position + read
    yield Piece(whole.number, whole.input, whole.stored_bytes - position, held)
