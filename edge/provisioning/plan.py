"""On the workstation: check all that a site's installation needs, before any device is touched."""

import hashlib
import re
import subprocess
from pathlib import Path
from typing import Any, Literal

import tomlkit

from edge.box import Box
from edge.capture.commands import script_line
from edge.errors import UserError
from edge.settings import Settings, validate_settings
from edge.site import load_site
from edge.site.settings import SITE_FILE
from edge.text import read_text

FIRMWARE = {"router": ("dhd.ko", "nexutil", "tcpdump"), "pi": ("brcmfmac43455-sdio.bin", "nexutil")}
_HOST = re.compile(r"(?P<user>\w[\w.-]*)@(?:\[(?P<ipv6>[^]]+)\]|(?P<name>\w[\w.-]*))(?::(?P<port>[0-9]+))?")


class Order(Settings):
    """What the inventory says of one box. docs/provisioning.md explains each, as `envcoloc_<key>`."""

    site_dir: Path
    files_dir: Path
    lock_file: Path
    known_hosts_file: Path
    country: str
    sha256: dict[str, str]
    extras: tuple[Literal["torch", "trainer"], ...]
    settings: dict[str, dict[str, Any]]


def make_plan(table: dict[str, Any]) -> dict[str, Any]:
    """The facts that the roles work from, or UserError."""
    order = validate_settings(table, Order, "the inventory")
    receivers = receiver_logins(order.site_dir)
    if not re.fullmatch("[A-Z]{2}", order.country):
        fix = 'Set it to the two capitals of the site\'s country, in quotes, such as "DE".'
        raise UserError("the inventory", f"`envcoloc_country` is {order.country!r}", fix)
    for kind in sorted({receiver["kind"] for receiver in receivers}):
        names = [f"{kind}/{name}" for name in FIRMWARE[kind]]
        # A Pi on which Nexmon already works needs no files.
        if kind == "router" or any(name in order.sha256 or (order.files_dir / name).exists() for name in names):
            for name in names:
                _check_firmware(order, name)
    wheel = _wheel(order.files_dir / "wheels")
    release = hashlib.sha256(wheel.read_bytes() + order.lock_file.read_bytes() + repr(order.extras).encode())
    return {
        "receivers": receivers,
        "site_toml": read_text(order.site_dir / SITE_FILE),
        "edge_toml": _edge_toml(order.settings),
        "known_hosts": "".join(_host_keys(receiver, order.known_hosts_file) for receiver in receivers),
        "wheel": wheel.name,
        "release": release.hexdigest()[:12],
    }


def receiver_logins(site_dir: Path) -> list[dict[str, Any]]:
    """How to reach each receiver, and the options of its firmware script."""
    site_file, logins = site_dir / SITE_FILE, []
    site = load_site(site_file)
    for name, receiver in site.receivers.items():
        if not (host := _HOST.fullmatch(receiver.host or "")):
            fix = "Give it one, such as \"admin@192.168.1.21\". For the box's own radio, name the box's wired address."
            raise UserError(site_file, f"`receivers.{name}` has no `host` of the form USER@ADDRESS[:PORT]", fix)
        script, _, *options = script_line("start", receiver, site.channel)
        login = {"user": host["user"], "address": host["ipv6"] or host["name"], "port": int(host["port"] or 22)}
        logins.append({"name": name, "kind": receiver.kind, "script": script, "options": options, **login})
    return logins


def _check_firmware(order: Order, name: str) -> None:
    path = order.files_dir / name
    if not path.is_file():
        raise UserError(path, "this file is missing", "Put it there. docs/install.md says where it comes from.")
    if not (wanted := order.sha256.get(name, "").strip().lower()):
        fix = f"Add what `sha256sum` printed where the file was built, as `{name}` under `envcoloc_sha256`."
        raise UserError(path, "the inventory has no checksum for this file", fix)
    if (found := hashlib.sha256(path.read_bytes()).hexdigest()) != wanted:
        fix = "Copy the file again, or correct `envcoloc_sha256` if you have replaced it on purpose."
        raise UserError(path, f"wrong checksum: its SHA-256 is {found}, but the inventory says {wanted}", fix)


def _wheel(folder: Path) -> Path:
    if len(wheels := list(folder.glob("envcoloc-*.whl"))) != 1:
        fix = f"Keep exactly one there. In the project's folder, `pip wheel --no-deps -w {folder} .` makes it."
        raise UserError(folder, f"this folder holds {len(wheels)} wheels of envcoloc", fix)
    return wheels[0]


def _edge_toml(settings: dict[str, dict[str, Any]]) -> str:
    given = {name: {key: value for key, value in table.items() if value != ""} for name, table in settings.items()}
    mqtt = validate_settings(given, Box, "the inventory, as edge.toml").mqtt
    if mqtt.broker and mqtt.password_file:
        mqtt.check_safe_for_a_password()
    return f"# Written by site.yml at every run: change the inventory instead.\n{tomlkit.dumps(given)}"


def _host_keys(receiver: dict[str, Any], known_hosts_file: Path) -> str:
    """The box trusts the keys that the installer has accepted, and learns none by itself."""
    user, address, port = receiver["user"], receiver["address"], receiver["port"]
    host = address if port == 22 else f"[{address}]:{port}"
    line = ["ssh-keygen", "-q", "-F", host.lower(), "-f", str(known_hosts_file.expanduser())]
    if not (keys := subprocess.run(line, capture_output=True, text=True).stdout):
        fix = f"Log in once, with `ssh -p {port} {user}@{address}`, and accept it."
        raise UserError(known_hosts_file, f"the host key of the receiver {receiver['name']} is not here", fix)
    return keys
