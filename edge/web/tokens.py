"""The page's two tokens: one that may change everything, and one that may only look."""

import hmac
import re
import secrets
from pathlib import Path
from typing import NamedTuple

from edge.box import WebSettings
from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.text import read_text

TOKEN_FILE = "web-token"


class Tokens(NamedTuple):
    full: str
    view: str


def read_tokens(settings: WebSettings, state: State) -> Tokens | None:
    """None if the page needs none. They are made on first use."""
    if not settings.needs_token:
        return None
    if _is_blank(path := _token_file(settings, state)):
        with state.lock():
            if _is_blank(path):
                _write_new(path)
    if not re.fullmatch(r"[\w-]{16,200}", token := read_text(path).strip(), re.ASCII):
        cause = "a token is one line of 16 to 200 letters, digits, dashes and underscores"
        raise UserError(path, cause, "`edge link --revoke` writes a new one.")
    # The second follows from the first, so whatever replaces that revokes both.
    return Tokens(token, hmac.new(token.encode(), b"view", "sha256").hexdigest()[:32])


def revoke_tokens(settings: WebSettings, state: State) -> None:
    with state.lock():
        _write_new(_token_file(settings, state))


def _token_file(settings: WebSettings, state: State) -> Path:
    return settings.token_file or state.folder / TOKEN_FILE


def _is_blank(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _write_new(path: Path) -> None:
    write_atomically(path, f"{secrets.token_urlsafe(24)}\n".encode(), secret=True)
