"""edge.toml: what belongs to one box and not to the site, such as its broker, ports and keys."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from edge.box.capture import CaptureSettings
from edge.box.mqtt import MqttSettings
from edge.settings import Settings, SettingsPath, read_settings

BOX_FILE = "edge.toml"


class LocatorSettings(Settings):
    """`offline_after_s`: how long a silent device keeps its last zone. `position_rate_hz`: the most per device."""

    offline_after_s: Annotated[float, Field(gt=0)] = 300.0
    position_rate_hz: Annotated[float, Field(gt=0, le=100)] = 6.0


class WebSettings(Settings):
    """Where the page is served. Off loopback it needs the token in `token_file`."""

    enabled: bool = True
    listen: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8470
    token_file: SettingsPath | None = None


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
