"""CURVE key pairs, in ZeroMQ's own certificate files."""

import logging
import os
from pathlib import Path

import zmq.auth

from edge.errors import UserError

log = logging.getLogger(__name__)


def make_keys(stem: Path) -> tuple[Path, Path]:
    """Write STEM.key and STEM.key_secret, the second for its owner alone. An existing pair is kept."""
    public, secret = (stem.with_name(stem.name + suffix) for suffix in (".key", ".key_secret"))
    if public.exists() or secret.exists():
        if not (public.exists() and secret.exists()) or load_pair(secret)[0] != load_public(public):
            raise UserError(stem, "half of a key pair is already there", "Remove it, or choose another name.")
        log.info("%s: kept the pair that is already there.", stem)
        return public, secret
    stem.parent.mkdir(parents=True, exist_ok=True)
    mask = os.umask(0o077)
    try:
        zmq.auth.create_certificates(stem.parent, stem.name)
    finally:
        os.umask(mask)
    public.chmod(0o644)
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = zmq.auth.load_certificate(path)
        if len(public) == 40 and len(secret or public) == 40:
            return public, secret
    except OSError, ValueError, IndexError:
        pass  # The library's message could quote the file, and so a secret.
    raise UserError(path, "this is not a key file that can be read", "Check the path and its permissions.")


def load_public(path: Path) -> bytes:
    """The public key in either file of a pair."""
    return _load(path)[0]


def load_pair(path: Path) -> tuple[bytes, bytes]:
    """The public and the secret key."""
    public, secret = _load(path)
    if secret is None:
        raise UserError(path, "this file holds no secret key", "Name the pair's .key_secret file.")
    return public, secret


class AllowedKeys:
    """Admits the public keys in a folder's *.key files. It is read at each handshake, so a new key needs no restart."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(folder, "there is no such folder", "Make it, and copy each reader's .key file into it.")
        self._folder = folder

    def callback(self, domain: str, key: bytes) -> bool:
        """The question that ZeroMQ's authenticator asks."""
        for path in self._folder.glob("*.key"):
            try:
                if load_public(path) == key:
                    return True
            except UserError as error:
                log.warning("%s", error)
        return False
