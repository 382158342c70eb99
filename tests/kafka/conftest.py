import asyncio

import pytest
from click.testing import CliRunner

from wireshift.pipelines.cli.main import main


@pytest.fixture
def wireshift(kafka):
    """A command that ends by itself, run in this process to spare its start."""

    async def run(*arguments, input=None):
        invoke = CliRunner(env=kafka.env, catch_exceptions=False).invoke
        return await asyncio.to_thread(invoke, main, list(map(str, arguments)), input=input)

    return run


@pytest.fixture
def start_worker(kafka):
    def start(*arguments):
        env = {"WIRESHIFT_WORKER__GROUP": kafka.prefix, "WIRESHIFT_WORKER__SOURCES": "chat"}
        return kafka.start("run", "--to", "anthropic", *arguments, env=env)

    return start
