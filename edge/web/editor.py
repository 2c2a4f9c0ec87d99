"""Makes the page's changes to site.toml one at a time, and answers once the daemon has followed the file."""

import asyncio
import time
from collections.abc import Callable

from aiohttp import web

from edge.site import Site, load_site
from edge.view.handle import Live
from edge.web.messages import Change, answer, read

_FOLLOWED_WITHIN_S = 3.0


class Editor:
    def __init__(self, live: Live) -> None:
        self._live, self._busy = live, asyncio.Lock()

    def route[Asked: Change](
        self, method: str, name: str, model: type[Asked], action: Callable[[Asked, Site], object]
    ) -> web.RouteDef:
        """`action` gets the site as its file has it now, checks the change against that, and returns the answer."""

        async def handle(request: web.Request) -> web.Response:
            asked = await read(request, model)
            async with self._busy:
                followed = self._live.setup.site
                result, changed = await asyncio.to_thread(self._act, lambda site: action(asked, site))
                deadline_s = time.monotonic() + _FOLLOWED_WITHIN_S
                while changed and self._live.setup.site is followed and time.monotonic() < deadline_s:
                    await asyncio.sleep(0.02)
            return answer(result)

        return web.route(method, f"/api/{name}", handle)

    def _act(self, action: Callable[[Site], object]) -> tuple[object, bool]:
        before = load_site(self._live.state.site_file)
        return action(before), load_site(self._live.state.site_file) != before
