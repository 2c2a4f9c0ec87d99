"""Who may ask: a browser on the box itself, or one that has the token. Never another web site."""

import hmac
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from edge.web.link import is_loopback

_COOKIE_DAYS = 365
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LOCKED = """<!doctype html><html lang="en"><title>EnvCoLoc</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<h1>This page needs its link</h1>
<p>Run <code>edge link</code> on the box, and scan the QR code or open the link that it shows.</p></html>"""


def guard(token: str | None, *, on_loopback: bool) -> Middleware:
    def is_token(offered: str) -> bool:
        return token is not None and offered.isascii() and hmac.compare_digest(offered, token)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            host = urlsplit(f"//{request.host}")
            cookie = f"envcoloc-{host.port or 0}"  # browsers share a host's cookies between its ports
            foreign = _is_from_another_site(request)
        except ValueError:
            foreign = True
        if foreign:
            return web.Response(status=403, text="Other sites may not use this page.")
        if request.path == "/" and is_token(offered := request.query.get("token", "")):
            # Takes the token out of the address bar. With Strict, a link in a mail would not open.
            response = web.Response(status=303, headers={"Location": "./"})
            response.set_cookie(cookie, offered, max_age=_COOKIE_DAYS * 86400, httponly=True, samesite="Lax")
            return response
        # A site that points its own name at 127.0.0.1 shows in Host, and a proxy's visitor is not on the box.
        proxied = "Forwarded" in request.headers or "X-Forwarded-For" in request.headers
        local = on_loopback and is_loopback(host.hostname or "") and not proxied
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if local or is_token(bearer) or is_token(request.cookies.get(cookie, "")):
            return await handler(request)
        if token is None:
            return web.Response(status=403, text="Open this page as localhost, or give it a token in edge.toml.")
        return web.Response(status=401, text=_LOCKED, content_type="text/html", headers={"WWW-Authenticate": "Bearer"})

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    """The browser's own part: run no script but ours, and let no other site frame or embed anything."""
    response.headers.update(_HEADERS)


def _is_from_another_site(request: web.Request) -> bool:
    """Browsers name the origin of each request that can change something or be read, WebSockets too."""
    if (origin := request.headers.get("Origin")) is not None:
        return urlsplit(origin).netloc != request.host
    # A link from elsewhere may open the page itself.
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"
