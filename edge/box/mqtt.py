"""The [mqtt] table of edge.toml: where the broker is, and how to log in."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from edge.errors import UserError
from edge.hosts import is_loopback
from edge.settings import Settings, SettingsPath, validate_settings

_TLS_BY_SCHEME = {"mqtt": False, "tcp": False, "mqtts": True, "ssl": True}
_URL_FORM = "a broker is mqtt://[USER@]HOST[:PORT], or mqtts://... for TLS"


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool
    user: str | None

    @classmethod
    def parse(cls, url: str) -> Broker:
        """Raises ValueError, which never repeats the URL: that may hold a password."""
        url = url.strip()
        if ":" in url.split("://", 1)[-1].rpartition("@")[0]:
            raise ValueError("a password in the URL would show in logs and process lists: use password_file in [mqtt]")
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            tls, port = _TLS_BY_SCHEME[parts.scheme], parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except KeyError, ValueError:
            raise ValueError(_URL_FORM) from None
        if not host or " " in host or port == 0 or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError(_URL_FORM)
        return cls(host, port or (8883 if tls else 1883), tls, unquote(parts.username or "") or None)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def _url(url: str) -> str:
    Broker.parse(url)
    return url


class MqttSettings(Settings):
    """Without a `broker`, nothing is published.

    The password is the content of `password_file`, else of the systemd credential `password_credential` if the
    service was given one. `key_file` may be left out when `cert_file` holds the key too.
    """

    broker: Annotated[str, AfterValidator(_url)] | None = None
    user: str | None = None
    password_file: SettingsPath | None = None
    password_in_the_clear: bool = False
    password_credential: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] = "mqtt-password"
    ca_file: SettingsPath | None = None
    cert_file: SettingsPath | None = None
    key_file: SettingsPath | None = None
    discovery: bool = True
    discovery_prefix: Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")] = "homeassistant"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.broker and (self.ca_file or self.cert_file) and not self.address.tls:
            raise ValueError("certificates are given, but this broker URL is without TLS: start it with mqtts://")
        if self.broker and self.password_file and not (self.user or self.address.user):
            raise ValueError("password_file needs a user")
        return self

    @property
    def address(self) -> Broker:
        if self.broker is None:
            raise UserError("edge.toml", "no broker is set", "Add `broker` to its [mqtt] table, or pass --broker URL.")
        return Broker.parse(self.broker)

    def with_broker(self, url: str | None) -> MqttSettings:
        """The settings under `--broker URL`. A login goes to no other host than its own, and never without its TLS."""
        if url is None:
            return self
        try:
            new = Broker.parse(url)
        except ValueError as error:
            raise UserError("--broker", str(error), "Correct it and try again.") from None
        same_host = self.broker is None or (self.address.host, self.address.tls) == (new.host, new.tls)
        kept = self.model_dump(include=None if same_host else {"discovery", "discovery_prefix"})
        return validate_settings({**kept, "broker": url}, MqttSettings, "--broker")

    def login(self) -> tuple[str | None, str | None]:
        """The user and the password, read anew so that a changed file counts at the next connection."""
        user, path = self.address.user or self.user, self.password_file
        if path is None and (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            credential = Path(folder) / self.password_credential
            path = credential if credential.exists() else None
        if user is None or path is None:
            return user, None
        self.check_safe_for_a_password()
        try:
            return user, path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = f"the broker's password cannot be read: {getattr(error, 'strerror', 'it is not UTF-8 text')}"
            raise UserError(path, cause, "Put the password alone in that file, readable by this user.") from None

    def check_safe_for_a_password(self) -> None:
        if not (self.address.tls or is_loopback(self.address.host) or self.password_in_the_clear):
            fix = (
                "Use mqtts://. If this broker has no TLS, and everyone on its network may know the password and the "
                "positions, set `password_in_the_clear = true` in [mqtt]."
            )
            raise UserError(self.address, "the password would cross the network unencrypted, so it is not sent", fix)

    def tls_context(self) -> ssl.SSLContext:
        """Checks the broker's name and chain, against `ca_file` or else the system's authorities."""
        at_fault = self.ca_file
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            # This is set by default, and refuses an authority made as Mosquitto's manual says: no key usage.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if at_fault := self.cert_file:
                context.load_cert_chain(at_fault, self.key_file, password="")  # never ask at a terminal
        except OSError as error:
            cause = f"this certificate or its key cannot be loaded: {error.strerror}"
            raise UserError(at_fault, cause, "Name readable PEM files, and a key without a passphrase.") from None
        return context
