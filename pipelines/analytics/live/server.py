"""The live page, its JSON, and the metrics, over HTTP."""

import time
from contextlib import suppress
from ipaddress import ip_address
from typing import Final

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from wireshift.pipelines.analytics.live.follower import Follower, State
from wireshift.pipelines.analytics.views.page import LiveStatus, page_script, render_page

STATUS: Final[dict[State, LiveStatus]] = {
    "live": LiveStatus("Live", healthy=True),
    "catching_up": LiveStatus("Catching up: these counts are not whole yet", healthy=False),
    "disconnected": LiveStatus("No answer from Kafka: these counts are stale", healthy=False),
}


def web_app(follower: Follower, host: str) -> web.Application:
    async def page(_: web.Request) -> web.Response:
        html = render_page(follower.window.report(time.time()), STATUS[follower.state])
        return web.Response(text=html, content_type="text/html")

    async def script(_: web.Request) -> web.Response:
        return web.Response(text=page_script(), content_type="text/javascript")

    async def counts(_: web.Request) -> web.Response:
        content = {"state": follower.state} | follower.window.report(time.time()).as_json()
        return web.json_response(body=orjson.dumps(content))

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text=follower.state, status=200 if follower.state == "live" else 503)

    app = web.Application(middlewares=[_local_names_only] if _is_local(host) else [])
    app.router.add_get("/", page)
    app.router.add_get("/page.js", script)
    app.router.add_get("/counts.json", counts)
    app.router.add_get("/metrics", make_aiohttp_handler(follower.metrics.registry))
    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", readiness)
    return app


@web.middleware
async def _local_names_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Else any site that the user visits could read the counts, by pointing its own name at loopback."""
    if not _is_local(request.url.host or ""):
        raise web.HTTPForbidden(text="ask for this page as localhost or 127.0.0.1")
    return await handler(request)


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
