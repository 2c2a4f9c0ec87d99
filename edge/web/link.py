"""The links by which the page is reached, and the QR code that carries one to a phone."""

import io

from edge.box import BOX_FILE, WebSettings
from edge.errors import UserError
from edge.hosts import is_host, is_loopback, own_addresses


def address(settings: WebSettings, host: str, port: int) -> str:
    return f"{'https' if settings.uses_tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"


def page_addresses(settings: WebSettings, port: int, host: str | None = None) -> list[str]:
    """Where the page is reached, or a UserError that says why that cannot be told. `host` is a name of this box."""
    if host is None:
        return [settings.url] if settings.url else [address(settings, each, port) for each in _hosts(settings)]
    behind_proxy = 'Behind a proxy, set its address as url = "https://..." under [web] in edge.toml.'
    if not is_host(host):
        raise UserError("--host", "this is no host's name or address", f"Leave out the scheme and port. {behind_proxy}")
    if is_loopback(settings.listen) and not is_loopback(host):
        cause = f"the page listens on {settings.listen} alone, so it cannot be reached as {host}"
        raise UserError("--host", cause, f'Set listen = "0.0.0.0". {behind_proxy}')
    return [address(settings, host, port)]


def _hosts(settings: WebSettings) -> list[str]:
    fix = "Name the box with `edge link --host NAME`, or set `url` under [web]."
    if settings.cert_file:
        raise UserError(BOX_FILE, "the link must have a name that is on your certificate", fix)
    if settings.listen == "::":
        raise UserError(BOX_FILE, "the page listens on IPv6 alone", fix)
    if not settings.listens_everywhere:
        return [settings.listen]
    if not (found := own_addresses()):
        raise UserError("this box", "it has no network address yet", "Connect it, and try again.")
    return found


def invitation(addresses: list[str], token: str) -> str:
    """For a terminal: a QR code of the first link, and each link."""
    import segno

    links, code = [f"{each}?token={token}" for each in addresses], io.StringIO()
    segno.make_qr(links[0]).terminal(code, compact=True)
    return code.getvalue() + "\n".join(links)
