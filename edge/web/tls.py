"""The page's certificate: the user's own, or one that the box makes and keeps up to date."""

import ssl

from edge.box import WebSettings
from edge.certificates import Certificate
from edge.errors import UserError
from edge.files import file_version
from edge.hosts import own_hosts
from edge.model.state import State

_DAYS = 800  # iPhones refuse more than 825


def box_certificate(settings: WebSettings, state: State, *more_hosts: str) -> Certificate | None:
    """Good for the box's addresses as they are now. None if the page has no TLS, or the user's own certificate."""
    if not settings.uses_tls or settings.cert_file:
        return None
    certificate = Certificate(state.folder / "tls", _DAYS)
    hosts = [*own_hosts(), *([] if settings.listens_everywhere else [settings.listen]), *more_hosts]
    if not certificate.is_good_for(hosts):
        with state.lock():
            certificate.issue(hosts)
    return certificate


class ServerTls:
    """`context` is for the server. New connections get whichever certificate `renew` last found."""

    def __init__(self, settings: WebSettings, state: State) -> None:
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._settings, self._state = settings, state
        self._loaded: object = None
        self.renew()

    def renew(self) -> None:
        own = box_certificate(self._settings, self._state)
        file, key_file = own.server_file if own else self._settings.cert_file, self._settings.key_file
        assert file
        if (version := (file_version(file), key_file and file_version(key_file))) == self._loaded:
            return
        try:
            # A load that fails halfway spoils its context, so another tries first.
            for context in (ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), self.context):
                context.load_cert_chain(file, key_file, password="")  # never ask at a terminal
        except OSError as error:
            cause = f"this certificate or its key cannot be loaded: {error.strerror}"
            fix = "Delete it, and another is made." if own else "Name readable PEM files, and a key with no passphrase."
            raise UserError(file, cause, fix) from None
        self._loaded = version
