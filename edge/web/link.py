"""The page's token, and the link and QR code that carry it to a phone."""

import contextlib
import fcntl
import io
import ipaddress
import os
import re
import secrets
import socket

from edge.box import WebSettings
from edge.errors import UserError
from edge.model.state import State
from edge.text import read_text

TOKEN_FILE = "web-token"
_SIOCGIFADDR = 0x8915


def is_loopback(host: str) -> bool:
    """No name but localhost counts: another may resolve to anything."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def read_token(settings: WebSettings, state: State) -> str | None:
    """That of `token_file`. Without one: none on loopback, else the state folder's own, which is made on first use."""
    if (path := settings.token_file) is None:
        if is_loopback(settings.listen):
            return None
        path = state.folder / TOKEN_FILE
        with state.lock():
            if not path.exists() or not path.stat().st_size:
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                    file.write(secrets.token_urlsafe(24) + "\n")
    if not re.fullmatch(r"[\w-]{16,200}", token := read_text(path).strip(), re.ASCII):
        cause = "a token is one line of 16 to 200 letters, digits, dashes and underscores"
        raise UserError(path, cause, "Write a random one there, as with `openssl rand -hex 16`.")
    return token


def address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def invitation(host: str, port: int, token: str) -> str:
    """For a terminal: a link for each address at which `host` is reached, and a QR code of the first."""
    import segno

    hosts = _own_addresses() if host in ("0.0.0.0", "::") else [host]
    links, code = [f"{address(each, port)}?token={token}" for each in hosts], io.StringIO()
    segno.make_qr(links[0]).terminal(code, compact=True)
    return code.getvalue() + "\n".join(links)


def _own_addresses() -> list[str]:
    """The IPv4 address of each interface, the built-in ones before Docker's and a VPN's."""
    found = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):  # it has none
                found.append(socket.inet_ntoa(fcntl.ioctl(asker, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))[20:24]))
    return [each for each in found if not is_loopback(each)] or [socket.gethostname()]
