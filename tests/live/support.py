"""What the live tests share."""

import asyncio
from contextlib import suppress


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
