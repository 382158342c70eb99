"""The record of what an output folder holds. It is SQLite, for its atomic commits and its lock."""

# ruff: noqa: PTH116 (a stamp is taken of every file, and pathlib doubles its cost)

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISREG

from msgspec import DecodeError, Struct, json

from wireshift.pipelines.errors import UserError
from wireshift.pipelines.logs.output.job import Tally

VERSION = 1

Stamp = tuple[int, ...]


def input_stamp(path: str) -> Stamp:
    """It changes whenever the file does, and begins with the size. It is empty for a pipe or a missing file."""
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if S_ISREG(stat.st_mode) else ()


def output_stamp(path: Path | str) -> Stamp:
    """Unlike an input's, it outlasts a move."""
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return stat.st_size, stat.st_mtime_ns


class Finished(Struct):
    """An input whose results are all there."""

    path: bytes
    name: str
    stamp: Stamp
    tally: Tally
    lengths: dict[str, int] = {}
    """Its bytes in each table, which follow those of the input before it."""
    outputs: dict[str, Stamp] = {}
    job: str = ""
    """The one that converted it."""


class Header(Struct):
    version: int = VERSION
    job: str = ""
    owned: list[str] = []
    """The names in the output folder that are ours to replace."""
    tables: dict[str, Stamp] = {}
    """As a run that came to its end left them."""
    install: Stamp = ()
    """Of the wireshift that ran the job."""


class Ledger:
    """`finished` is what it held when it was opened."""

    def __init__(self, path: Path) -> None:
        folder = path.parent.parent
        try:
            self._database = sqlite3.connect(path, timeout=0)
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS header (json); CREATE TABLE IF NOT EXISTS finished (json); COMMIT"
            )
            self.header = next((json.decode(text, type=Header) for text in self._rows("header")), Header())
            if self.header.version != VERSION:
                raise UserError(f"another version of wireshift wrote {folder}: choose another folder")
            self.finished = [json.decode(text, type=Finished) for text in self._rows("finished")]
        except (sqlite3.DatabaseError, DecodeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise UserError(f"another `wireshift convert` is writing to {folder}") from None
            raise UserError(f"cannot use {path} ({error}): remove {folder} or choose another folder") from None

    def set_header(self, header: Header) -> None:
        self.header = header
        with self._database:
            self._database.execute("DELETE FROM header")
            self._database.execute("INSERT INTO header VALUES (?)", [json.encode(header)])

    def add(self, inputs: Iterable[Finished]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO finished VALUES (?)", ([json.encode(input)] for input in inputs))

    def replace(self, inputs: Iterable[Finished]) -> None:
        self._database.execute("DELETE FROM finished")  # `add` commits it
        self.add(inputs)

    def close(self) -> None:
        self._database.close()

    def _rows(self, table: str) -> list[bytes]:
        return [text for (text,) in self._database.execute(f"SELECT json FROM {table} ORDER BY rowid")]
