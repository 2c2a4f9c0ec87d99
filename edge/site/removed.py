"""The devices that a box has removed, so that no older copy of its site enrols them again."""

import hashlib
import logging
from pathlib import Path

from edge.files import write_atomically
from edge.radio import format_mac
from edge.site.names import spelling_key
from edge.site.settings import Site

log = logging.getLogger(__name__)

REMOVED_FILE, ENROLLED_FILE = "removed-devices", "enrolled-devices"


def note_enrolment(state_folder: Path, site: Site) -> None:
    """Whoever was in the site when this was last called, and is not now, was removed: by a command, or by hand.

    Only digests are kept, so the files list nobody. Writers must take turns.
    """
    file = state_folder / ENROLLED_FILE
    before = [set(line.split()) for line in file.read_text().splitlines()] if file.exists() else []
    now = [_digests(name, device.mac) for name, device in site.devices.items()]
    present = set[str]().union(*now)
    if gone := [digests for digests in before if not digests & present]:  # a new name or address is no removal
        removed = sorted(_noted(state_folder).union(*gone))
        write_atomically(state_folder / REMOVED_FILE, "\n".join(removed).encode(), secret=True)
    if now != before:
        write_atomically(file, "\n".join(" ".join(sorted(digests)) for digests in now).encode(), secret=True)


def site_to_seed(state_folder: Path, site: Site) -> Site:
    """A site from elsewhere without the devices that this box has removed. The log says whom it enrols."""
    noted = _noted(state_folder)
    devices = {name: device for name, device in site.devices.items() if not noted & _digests(name, device.mac)}
    if devices:
        whom = ", ".join(f"{name} ({format_mac(device.mac)})" for name, device in devices.items())
        log.warning("Enrolled from now on: %s. `edge enrol NAME --remove` takes one out.", whom)
    if left_out := len(site.devices) - len(devices):
        log.warning("Left out, since this box has removed them before: %d of the site's devices.", left_out)
    return site.model_copy(update={"devices": devices})


def _noted(state_folder: Path) -> set[str]:
    file = state_folder / REMOVED_FILE
    return set(file.read_text().split()) if file.exists() else set()


def _digests(name: str, mac: int) -> set[str]:
    """Either may have changed since the copy was made."""
    return {hashlib.sha256(text.encode()).hexdigest() for text in (spelling_key(name), format_mac(mac))}
