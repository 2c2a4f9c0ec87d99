"""edge.toml: what belongs to one box and not to the site, such as its broker, ports and keys."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from edge.box.capture import CaptureSettings
from edge.box.mqtt import MqttSettings
from edge.hosts import is_loopback
from edge.settings import Settings, SettingsPath, read_settings

BOX_FILE = "edge.toml"


class LocatorSettings(Settings):
    """
    Attributes:
        offline_after_s: how long a silent device keeps its last zone.
        position_rate_hz: the most for each device.
        learn: whether the box keeps its map up to date from the devices' everyday movement.
    """

    offline_after_s: Annotated[float, Field(gt=0)] = 300.0
    position_rate_hz: Annotated[float, Field(gt=0, le=100)] = 6.0
    learn: bool = True


def _page_url(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or re.search(r"[?#\s]", url):
        raise ValueError('give the address that a browser opens, such as "https://locator.example.org/"')
    return url.removesuffix("/") + "/"


class WebSettings(Settings):
    """Where the page is served. Off loopback it has TLS and needs a token. `url` is its address behind a proxy."""

    enabled: bool = True
    listen: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8470
    url: Annotated[str, AfterValidator(_page_url)] | None = None
    token_file: SettingsPath | None = None
    tls: bool | None = None
    cert_file: SettingsPath | None = None
    key_file: SettingsPath | None = None

    @property
    def listens_everywhere(self) -> bool:
        return self.listen in ("0.0.0.0", "::")

    @property
    def needs_token(self) -> bool:
        return bool(self.token_file or self.url) or not is_loopback(self.listen)

    @property
    def uses_tls(self) -> bool:
        return (bool(self.cert_file) or not is_loopback(self.listen)) if self.tls is None else self.tls

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.cert_file and not self.uses_tls:
            raise ValueError("a certificate is given, but `tls` is false")
        return self


class Box(Settings):
    """The content of edge.toml. By default there is no broker, and nothing listens beyond loopback."""

    mqtt: MqttSettings = Field(default_factory=MqttSettings)
    locator: LocatorSettings = Field(default_factory=LocatorSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    capture: CaptureSettings = Field(default_factory=CaptureSettings)


def load_box(state_dir: Path) -> Box:
    """The settings in a state folder's edge.toml, or the defaults if there is none."""
    path = state_dir / BOX_FILE
    return read_settings(path, Box) if path.exists() else Box()
