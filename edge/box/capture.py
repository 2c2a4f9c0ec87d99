"""The `[capture]` table of edge.toml: how `edge capture` reaches receivers, and how readers reach it."""

import ipaddress
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from edge.settings import Settings, SettingsPath

_TCP = re.compile(r"tcp://(?P<host>\*|[\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>[0-9]{1,5})", re.ASCII)
# A sweep must fit the kernel's table of neighbours.
_MAX_SWEPT_ADDRESSES = 1024


def is_local(endpoint: str) -> bool:
    """Whether only this machine can use the endpoint. Names do not count: they may resolve to anything."""
    tcp = _TCP.fullmatch(endpoint)
    try:
        return tcp is None or ipaddress.ip_address(tcp["host"].strip("[]")).is_loopback
    except ValueError:
        return False


def _endpoint(text: str) -> str:
    text = text.strip().replace("tcp://localhost:", "tcp://127.0.0.1:")
    tcp = _TCP.fullmatch(text)
    if not (tcp and 0 < int(tcp["port"]) < 65536) and not text.startswith("ipc:///"):
        raise ValueError(f"{text!r} is neither tcp://HOST:PORT nor ipc:///PATH")
    return text


def _network(text: str) -> str:
    network = ipaddress.IPv4Network(text.strip(), strict=False)
    if not network.is_private or network.num_addresses > _MAX_SWEPT_ADDRESSES:
        raise ValueError(f"{network} is not a private network of at most {_MAX_SWEPT_ADDRESSES} addresses")
    return str(network)


Endpoint = Annotated[str, AfterValidator(_endpoint)]


class Source(Settings):
    """An `edge capture` to read from, and its public key if it has one."""

    endpoint: Endpoint
    public_key_file: SettingsPath | None = None


class CaptureSettings(Settings):
    """docs/settings.md explains each key. By default frames are served on loopback, and nothing is pinged."""

    listen: Endpoint = "tcp://127.0.0.1:8471"
    secret_key_file: SettingsPath | None = None
    allowed_keys_dir: SettingsPath | None = None
    receivers: tuple[str, ...] | None = None
    local_receiver: str | None = None
    follow_reader: bool = False

    ssh_key_file: SettingsPath | None = None
    known_hosts_file: SettingsPath | None = None
    ssh_config_file: SettingsPath | None = None
    stall_s: Annotated[float, Field(ge=1)] = 10.0

    ping_rate_hz: Annotated[float, Field(ge=0, le=100)] = 0.0
    ping_network: Annotated[str, AfterValidator(_network)] | None = None
    record_limit_mb: Annotated[float, Field(gt=0)] = 1000.0

    sources: tuple[Source, ...] = ()
    reader_key_file: SettingsPath | None = None

    @property
    def own_endpoint(self) -> str:
        """Where this box reaches its own `edge capture`."""
        return re.sub(r"^tcp://(\*|0\.0\.0\.0|\[::\]):", "tcp://127.0.0.1:", self.listen)

    @property
    def all_sources(self) -> tuple[Source, ...]:
        """What this box's readers connect to: `sources`, or else its own `edge capture`."""
        if self.sources:
            return self.sources
        # A secret key file holds the public key too.
        return (Source.model_construct(endpoint=self.own_endpoint, public_key_file=self.secret_key_file),)

    @model_validator(mode="after")
    def _keys_off_loopback(self) -> Self:
        if (self.secret_key_file is None) != (self.allowed_keys_dir is None):
            raise ValueError("`secret_key_file` and `allowed_keys_dir` go together (`edge keys` makes keys)")
        if self.secret_key_file is None and not is_local(self.listen):
            raise ValueError(f"listening on {self.listen} needs `secret_key_file` and `allowed_keys_dir`")
        if self.follow_reader and self.secret_key_file is None:
            raise ValueError("`follow_reader` needs `secret_key_file`, since a reader then chooses whose frames leave")
        for source in self.sources:
            if source.public_key_file is None and not is_local(source.endpoint):
                raise ValueError(f"reading from {source.endpoint} needs its `public_key_file`")
        return self
