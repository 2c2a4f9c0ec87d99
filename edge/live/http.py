"""The daemon's HTTP server, on a thread of its own. It follows [web] in edge.toml, and never stops the locator."""

import asyncio
import logging
import threading
from typing import TYPE_CHECKING

from edge.box import WebSettings
from edge.capture.settings import is_local
from edge.capture.status import Problem
from edge.errors import UserError
from edge.live.handle import Live

if TYPE_CHECKING:
    from aiohttp import web

log = logging.getLogger(__name__)

_LOOK_S = 0.1
_RETRY_S = 2.0


class WebServer:
    """`enabled` wins over edge.toml; if it is None, a replay serves nothing. `problem` says why it does not serve."""

    def __init__(self, live: Live, enabled: bool | None) -> None:
        self.problem: Problem | None = None
        self._live, self._enabled = live, False if enabled is None and live.replaying else enabled
        self._closing = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._follow()), name="web", daemon=True)

    def start(self) -> None:
        if self._enabled is not False:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(2.0)

    async def _follow(self) -> None:
        while not self._closing.is_set():
            settings = self._live.setup.box.web
            try:
                if self._enabled or settings.enabled:
                    await self._serve(settings)
                self.problem = None
                await self._until_changed(settings)
            except (UserError, OSError) as error:
                if isinstance(error, OSError):
                    fix = "Stop what uses that port, or change [web] in edge.toml."
                    error = UserError(f"{settings.listen}:{settings.port}", f"cannot serve: {error.strerror}", fix)
                self.problem = Problem.of("no_web", error)
                await self._until_changed(settings, _RETRY_S)

    async def _until_changed(self, settings: WebSettings, timeout_s: float = float("inf")) -> None:
        while not self._closing.is_set() and self._live.setup.box.web == settings and timeout_s > 0:
            await asyncio.sleep(_LOOK_S)
            timeout_s -= _LOOK_S

    async def _serve(self, settings: WebSettings) -> None:
        from aiohttp import web  # slow to import, so the daemon is ready before

        runner = web.AppRunner(new_app(self._live, settings), access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.TCPSite(runner, settings.listen, settings.port).start()
            self.problem = None
            host = f"[{settings.listen}]" if ":" in settings.listen else settings.listen
            log.info("Serving http://%s:%d/", host, runner.addresses[0][1])
            await self._until_changed(settings)
        finally:
            await runner.cleanup()


def new_app(live: Live, settings: WebSettings) -> "web.Application":
    from aiohttp import web

    from edge.live.metrics import CONTENT_TYPE, Metrics

    if settings.listen not in ("localhost", "::1") and not is_local(f"tcp://{settings.listen}:1"):
        raise UserError(settings.listen, "this address is not loopback", "Set `listen` under [web] to 127.0.0.1.")
    metrics = Metrics(live)

    async def get_metrics(_: web.Request) -> web.Response:
        return web.Response(body=metrics.text(), headers={"Content-Type": CONTENT_TYPE})

    app = web.Application()
    app.router.add_get("/metrics", get_metrics)
    return app
