"""The daemon's HTTP server, on a thread of its own. It follows [web] in edge.toml, and never stops the locator."""

import asyncio
import contextlib
import logging
import sys
import threading

from edge.box import WebSettings
from edge.errors import UserError
from edge.problems import Problem
from edge.view.handle import Live
from edge.web.link import address, invitation, page_addresses
from edge.web.tls import ServerTls
from edge.web.tokens import read_tokens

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
                if isinstance(error, OSError) and not error.filename:
                    fix = "Stop what uses that port, or change [web] in edge.toml."
                    error = UserError(f"{settings.listen}:{settings.port}", f"cannot serve: {error.strerror}", fix)
                self.problem = Problem.of("no_web", error)
                await self._until_changed(settings, _RETRY_S)

    def _goes_on_with(self, settings: WebSettings) -> bool:
        return not self._closing.is_set() and self._live.setup.box.web == settings

    async def _until_changed(self, settings: WebSettings, timeout_s: float = float("inf")) -> None:
        while self._goes_on_with(settings) and timeout_s > 0:
            await asyncio.sleep(_LOOK_S)
            timeout_s -= _LOOK_S

    async def _serve(self, settings: WebSettings) -> None:
        from aiohttp import web  # slow to import, so the daemon is ready before

        from edge.web.app import new_runner

        state = self._live.state
        read_tokens(settings, state)
        tls = ServerTls(settings, state) if settings.uses_tls else None
        runner = new_runner(self._live, settings)
        await runner.setup()
        try:
            await web.TCPSite(runner, settings.listen, settings.port, ssl_context=tls.context if tls else None).start()
            self.problem = None
            self._invite(settings, runner.addresses[0][1])
            while self._goes_on_with(settings):
                await self._until_changed(settings, _RETRY_S)
                self.problem = await asyncio.to_thread(self._look_after, settings, tls)
        finally:
            await runner.cleanup()

    def _look_after(self, settings: WebSettings, tls: ServerTls | None) -> Problem | None:
        """The box's address may come late or change, and a certificate runs out."""
        try:
            read_tokens(settings, self._live.state)
            if tls:
                tls.renew()
        except (UserError, OSError) as error:
            return Problem.of("no_web", error)
        return None

    def _invite(self, settings: WebSettings, port: int) -> None:
        log.info("Serving %s", address(settings, settings.listen, port))
        if not (tokens := read_tokens(settings, self._live.state)):
            return
        log.info("The page needs its token: `edge link` shows the link and a QR code.")
        if sys.stderr.isatty():  # anything else may be a log
            with contextlib.suppress(UserError):  # `edge link` says why there is none
                print(invitation(page_addresses(settings, port), tokens.full), file=sys.stderr)
