"""Finding the files to read, and giving each a name of its own."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from wireshift.pipelines.errors import UserError

STDIN = "-"
STATE_FOLDER = ".wireshift"
"""It marks an output folder, which is no input unless the user names it."""
LONGEST_NAME = 230
"""In bytes. It leaves room for a count and an extension."""
COMPRESSED = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"}


class Input(Struct, frozen=True):
    path: str
    """As the user named it."""
    name: str
    """A relative path without extensions, for keys and output files."""

    @property
    def extension(self) -> str:
        return _without_compression(PurePosixPath(self.path)).suffix.lower()

    @property
    def label(self) -> str:
        return "stdin" if self.path == STDIN else printable(self.path)


def find_inputs(paths: Sequence[Path]) -> list[Input]:
    """The files at and under `paths`, each once and in order. Hidden ones count only where they are named."""
    for path in paths:
        if str(path) != STDIN and not path.exists():
            raise UserError(f"no such file or folder: {path}")
    folders = [_absolute(path if path.is_dir() else path.parent) for path in paths if str(path) != STDIN]
    top = os.path.commonpath(folders) if folders else ""
    seen: set[Path] = set()
    inputs = []
    for path in paths:
        for file in _walk(path, seen):
            relative = "stdin" if str(file) == STDIN else _absolute(file).relative_to(top).as_posix()
            inputs.append(Input(str(file), printable(str(_without_extensions(PurePosixPath(relative))))))
    return inputs


class Names:
    """Hands out names whose output files cannot meet, even where a file system ignores letter case."""

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._repeats: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        if not self._files.isdisjoint(_parents(wanted)):
            wanted = wanted.replace("/", "_")
        folder, slash, last = wanted.rpartition("/")
        name = wanted = folder + slash + last.encode()[-LONGEST_NAME:].decode(errors="ignore")
        while any(file in self._files or file in self._folders for file in _files(name)):
            self._repeats[wanted] = self._repeats.get(wanted, 1) + 1
            name = f"{wanted}~{self._repeats[wanted]}"
        self._files.update(_files(name))
        self._folders.update(_parents(name))
        return name

    def given_to(self, inputs: list[Input]) -> list[Input]:
        for input in inputs:  # folders first, so that they keep their names
            self._folders.update(_parents(input.name))
        return [Input(input.path, self.claim(input.name)) for input in inputs]


def printable(text: str) -> str:
    """File names and JSON strings can hold lone surrogates, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    real = path.resolve()
    if real in seen:
        return
    seen.add(real)
    if str(path) == STDIN or not path.is_dir():
        yield path
        return
    try:
        children = sorted(path.iterdir())
    except OSError as error:
        raise UserError(f"cannot list {path}: {error.strerror}") from None
    for child in children:
        if not child.name.startswith(".") and (child.is_file() or _is_log_folder(child)):
            yield from _walk(child, seen)


def _is_log_folder(path: Path) -> bool:
    return path.is_dir() and not os.path.exists(path / STATE_FOLDER)  # noqa: PTH110 (Path.exists can raise)


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _without_compression(path: PurePosixPath) -> PurePosixPath:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def _without_extensions(path: PurePosixPath) -> PurePosixPath:
    """A number, as in the rotated `calls.log.2`, is no extension."""
    plain = _without_compression(path)
    bare = plain.with_suffix("") if plain.suffix[1:].isalpha() else plain
    return bare if bare.name.strip(".") else path


def _files(name: str) -> list[str]:
    return [name.casefold() + extension for extension in ("", ".sse", ".json")]


def _parents(name: str) -> list[str]:
    steps = name.casefold().split("/")
    return ["/".join(steps[:count]) for count in range(1, len(steps))]
