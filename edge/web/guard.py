"""Who may ask: one that has a token or, if there is none, a browser on the box itself. Never another web site."""

import hmac
from collections.abc import Collection, Iterable
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from edge.box import WebSettings
from edge.errors import UserError
from edge.hosts import is_loopback
from edge.model.state import State
from edge.web.messages import answer
from edge.web.tokens import read_tokens

AUTHORITY_PATH = "/authority.crt"  # public, since a phone is to trust it before it sends its token
ONLY_LOOKS = web.RequestKey("only_looks", bool)

_VIEWERS_PATHS = ("/", "/metrics", "/api/site", "/api/live", "/api/heat", "/api/plan")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")
_ASK_FOR_TOKEN = {"WWW-Authenticate": "Bearer"}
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
<p>Run <code>edge link</code> on the box, and scan the QR code or open the link that it shows.
An earlier link stops working when it has been revoked.</p></html>"""


def guard(settings: WebSettings, state: State) -> Middleware:
    """The token is read for each request, so that a revoked one stops working at once."""
    own_origins = [urlsplit(settings.url).netloc] if settings.url else []

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            host = urlsplit(f"//{request.host}")
            cookie = f"envcoloc-{host.port or 0}"  # browsers share a host's cookies between its ports
            foreign = _is_from_another_site(request, [request.host, *own_origins])
        except ValueError:
            foreign = True
        if foreign:
            return web.Response(status=403, text="Other sites may not use this page.")
        if request.path == AUTHORITY_PATH:
            return await handler(request)
        try:
            tokens = read_tokens(settings, state)
        except UserError, OSError:
            return web.Response(status=503, text="The page's token cannot be read. `edge link` says why.")
        if tokens is None:
            # A site that points its own name at 127.0.0.1 shows in Host, and a proxy's visitor is not on the box.
            if is_loopback(host.hostname or "") and not any(name in request.headers for name in _PROXY_HEADERS):
                return await handler(request)
            return web.Response(status=403, text="Open this page as localhost, or set its `url` in edge.toml.")
        if request.path == "/" and _is_among([offered := request.query.get("token", "")], tokens):
            secure = request.secure or (settings.url or "").startswith("https:")
            return _with_cookie(cookie, offered, secure=secure)
        shown = [request.headers.get("Authorization", "").removeprefix("Bearer "), request.cookies.get(cookie, "")]
        if not _is_among(shown, tokens):
            return web.Response(status=401, text=_LOCKED, content_type="text/html", headers=_ASK_FOR_TOKEN)
        if not _is_among(shown, [tokens.full]):
            request[ONLY_LOOKS] = True
            if request.method not in ("GET", "HEAD") or not _is_for_viewers(request.path):
                return answer({"cause": "this link can only look", "fix": "Open the one from `edge link`."}, 403)
        return await handler(request)

    return check


def _is_among(offered: Iterable[str], tokens: Collection[str]) -> bool:
    return any(each.isascii() and hmac.compare_digest(each, token) for each in offered for token in tokens)


def _is_for_viewers(path: str) -> bool:
    return path in _VIEWERS_PATHS or path.startswith("/static/")


def _with_cookie(name: str, token: str, *, secure: bool) -> web.Response:
    """Takes the token out of the address bar. With Strict, a link in a mail would not open."""
    response = web.Response(status=303, headers={"Location": "./"})
    response.set_cookie(name, token, max_age=_COOKIE_DAYS * 86400, httponly=True, samesite="Lax", secure=secure)
    return response


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    """The browser's own part: run no script but ours, and let no other site frame or embed anything."""
    response.headers.update(_HEADERS)


def _is_from_another_site(request: web.Request, own_hosts: list[str]) -> bool:
    """Browsers name the origin of each request that can change something or be read, WebSockets too."""
    if (origin := request.headers.get("Origin")) is not None:
        return urlsplit(origin).netloc not in own_hosts
    # A link from elsewhere may open the page itself.
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path not in (
        "/",
        AUTHORITY_PATH,
    )
