import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tests.logs.samples import records, results
from wireshift.pipelines.cli.main import main


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("WIRESHIFT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def write():
    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def convert():
    def convert(*arguments, input=None):
        return CliRunner().invoke(main, ["convert", *map(str, arguments)], input=input, catch_exceptions=False)

    return convert


@pytest.fixture
def read(write, convert):
    """Converts one log to Chat rows."""

    def read(content, *arguments, name="log.jsonl"):
        out = Path("out")
        shutil.rmtree(out, ignore_errors=True)
        run = convert(write(name, content), "--to", "chat", "--as", "rows", "--out", out, *arguments)
        rows, summaries = records(out / "openai-chat.jsonl"), records(out / "summaries.jsonl")
        return SimpleNamespace(
            status=run.exit_code,
            said=run.stderr,
            rows=rows,
            summaries=summaries,
            outcomes=[summary["outcome"] for summary in summaries],
            texts=[_text(row["response"]) for row in rows],
            errors=[error for error in records(out / "errors.jsonl") if error["severity"] == "fatal"],
            everything=run.output.encode() + b"".join(results(out).values()),
        )

    return read


def _text(response):
    return response["choices"][0]["message"]["content"] if response and "choices" in response else None
