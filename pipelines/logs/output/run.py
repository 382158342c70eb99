"""A run into a folder: its tasks on all cores, their results taken in order."""

import gc
import os
import pickle
import shutil
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from wireshift.pipelines.errors import UserError
from wireshift.pipelines.logs.output.folder import Folder
from wireshift.pipelines.logs.output.job import Job
from wireshift.pipelines.logs.output.staging import Staged, do_task
from wireshift.pipelines.logs.output.tasks import TASK_BYTES, Piece, plan_tasks

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Work = Callable[[int, list[Piece]], list[Staged]]
TASKS_AHEAD = 4
"""For each process. It bounds what is read but not yet converted."""


def fill(folder: Folder, job: Job, processes: int | None) -> None:
    work = partial(do_task, job, folder.staging)
    tasks = enumerate(plan_tasks(zip(folder.to_do, folder.sizes, strict=True), job.reading))
    total = sum(folder.sizes)
    large = total > TASK_BYTES  # less is done before processes have started, or a bar is drawn
    processes = processes or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    _collect_seldom()
    with ExitStack() as stack:
        results: Iterable[list[Staged]]
        if large and processes > 1:
            # Not in the output folder: a log's own lines hold credentials.
            spool = Path(stack.enter_context(TemporaryDirectory(prefix="wireshift-")))
            pool = stack.enter_context(_pool(processes, spool))
            results = _in_order(pool, spool, work, tasks, processes * TASKS_AHEAD)
        else:
            results = (work(*task) for task in tasks)
        advance = stack.enter_context(_progress(total)) if large and sys.stderr.isatty() else None
        for task, staged in enumerate(results):
            folder.accept(task, staged)
            if advance:
                advance(sum(piece.stored_bytes for piece in staged))
    folder.finish()


def _in_order(
    pool: "Executor", spool: Path, work: Work, tasks: Iterable[tuple[int, list[Piece]]], ahead: int
) -> Iterator[list[Staged]]:
    """Tasks travel through files in `spool`, since the pool's pipe costs a sixth of a run's time."""
    pending: deque[Future[list[Staged]] | list[Staged]] = deque()
    for task, pieces in tasks:
        # Only this process can read a pipe, and a pipe has no size.
        if any(piece.runs is None and not piece.stored_bytes for piece in pieces):
            pending.append(work(task, pieces))
        else:
            path = spool / str(task % (ahead + 1))  # that of a finished task: to write over it is quicker than anew
            with path.open("r+b" if path.exists() else "wb") as file:
                pickle.dump(pieces, file)
            pending.append(pool.submit(_do_spooled, work, task, path))
        if len(pending) > ahead:
            yield _result(pending.popleft())
    yield from map(_result, pending)


def _do_spooled(work: Work, task: int, path: Path) -> list[Staged]:
    with path.open("rb") as file:
        pieces = pickle.load(file)
    return work(task, pieces)


def _result(task: "Future[list[Staged]] | list[Staged]") -> list[Staged]:
    return task if isinstance(task, list) else task.result()


@contextmanager
def _pool(processes: int, spool: Path) -> Iterator["Executor"]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import active_children

    with ProcessPoolExecutor(processes, initializer=_start_worker, initargs=(spool,)) as pool:
        try:
            pool.submit(int).result()  # where processes fork, they must do so before the progress bar starts its thread
            yield pool
        except BrokenProcessPool:
            raise UserError("a converting process was killed, perhaps for lack of memory: run again to go on") from None
        except BaseException:
            for child in active_children():  # a task can be a whole large file
                child.kill()
            raise


def _start_worker(spool: Path) -> None:
    """It ends when its parent does, however that happens."""
    from multiprocessing import parent_process
    from threading import Thread

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            shutil.rmtree(spool, ignore_errors=True)
            os._exit(1)

    _collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def _collect_seldom() -> None:
    """Entries hold no cycle, and the modules need no look, not even at the exit."""
    gc.freeze()
    gc.set_threshold(20_000)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

    columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:
        yield partial(progress.advance, progress.add_task("Converting", total=total))
