"""What the live tests share."""

import asyncio
import re
from contextlib import suppress

from tests.support.kafka import eventually
from wireshift.pipelines.settings import load_settings


def by_key(records):
    grouped = {}
    for record in records:
        grouped.setdefault(record.key.decode(), []).append(record)
    return grouped


class Gate:
    """An address for the broker that hangs up on everyone until it is opened."""

    def __init__(self, kafka):
        self.is_open = False
        self._kafka = kafka

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._admit, "127.0.0.1", 0)
        address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.settings = self._kafka.settings.model_copy(update={"brokers": [address]})
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _admit(self, from_client, to_client):
        if not self.is_open:
            return to_client.close()
        from_broker, to_broker = await asyncio.open_connection(*self._kafka.address.rsplit(":", 1))
        return await asyncio.gather(_copy(from_client, to_broker), _copy(from_broker, to_client))


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


def configured(settings, **tables):
    """The settings with other values in some tables, and with servers on free ports."""
    values = settings.model_dump(include={"brokers": True, "topics": True})
    return load_settings(**values, **tables | {name: {"port": 0, **tables.get(name, {})} for name in ("tap", "serve")})


async def metric(http, url, name):
    """The sum of a server's samples whose name and labels start so."""
    async with http.get(f"{url}/metrics") as response:
        lines = (await response.text()).splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


async def url_of(command):
    """Where a command listens, once it does."""

    def said():
        assert command.process.poll() is None, command.output
        return re.search(r"listening.*?(http://[\d.]+:\d+)", command.output)

    return (await eventually(said))[1]
