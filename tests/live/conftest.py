import aiohttp
import pytest


@pytest.fixture
async def http():
    """A client that leaves bodies as they come and keeps no cookies."""
    options = {"auto_decompress": False, "cookie_jar": aiohttp.DummyCookieJar()}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), **options) as session:
        yield session
