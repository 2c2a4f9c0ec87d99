"""Finds captures in folders that have been through other machines: any case, decomposed accents, stray files."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from edge.errors import UserError
from edge.site.names import match_key, natural_order

log = logging.getLogger(__name__)

LEFT_OUT_FILE = "left-out.txt"
_CAPTURE_NAME = re.compile(r"(.+)\.(npz|(pcap|pcapng|cap)(\.gz)?)", re.IGNORECASE)
_STRAY_FOLDERS = ("__MACOSX", "@eaDir", "lost+found")


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, in natural order, without what operating systems leave there."""
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".") and entry.name not in _STRAY_FOLDERS]
    return sorted(visible, key=lambda entry: natural_order(entry.name))


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in visible_entries(folder) if entry.is_dir()]


def is_left_out(survey: Path) -> bool:
    """Whether its owner keeps it, but wants nothing learned from it."""
    return named_file(survey, LEFT_OUT_FILE).exists()


def check_not_left_out(survey: Path) -> None:
    if is_left_out(survey):
        raise UserError(
            survey, "this survey is left out", f"Take it back in on the page, or delete its {LEFT_OUT_FILE}."
        )


def named_file(folder: Path, name: str) -> Path:
    """The entry of a folder with this name in any case; else the path that it would have."""
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    return next((Path(entry) for entry in visible_entries(folder) if entry.name.lower() == name), folder / name)


def capture_stem(name: str) -> str | None:
    """A capture's file name without its endings, or None for another kind of file."""
    match = _CAPTURE_NAME.fullmatch(name)
    return match[1] if match else None


class CaptureFinder:
    """Matches the files in the folders of one survey or recording to receivers, and remembers those that match none."""

    def __init__(self, receivers: Iterable[str]) -> None:
        self._receivers = {match_key(name): name for name in receivers}
        self._unheard = set(self._receivers.values())
        self._unmatched: dict[str, Path] = {}

    def captures(self, folder: Path) -> dict[str, Path]:
        """The capture of each receiver that has one in this folder, in the site's order."""
        found: dict[str, Path] = {}
        for entry in visible_entries(folder):
            stem = capture_stem(entry.name)
            if stem is None:
                if match_key(entry.name.split(".")[0]) in self._receivers and "cap" in entry.name.lower():
                    self._unmatched.setdefault(entry.name, Path(entry))  # such as tcpdump's rotated ap1.pcap1
            elif (receiver := self._receivers.get(match_key(stem))) is None:
                self._unmatched.setdefault(entry.name, Path(entry))
            elif receiver in found:
                cause = f"{found[receiver].name} and {entry.name} are both captures of receiver {receiver}"
                raise UserError(folder, cause, "Keep one of them there.")
            else:
                found[receiver] = Path(entry)
        self._unheard -= found.keys()
        return {name: found[name] for name in self._receivers.values() if name in found}

    def report_unmatched(self) -> None:
        """Refuse what looks like a misnamed receiver, and warn of the files of one that the site no longer has."""
        for path in self._unmatched.values():
            if self._unheard:
                raise UserError(
                    path,
                    f"this capture is named after no receiver, and there is none of {', '.join(sorted(self._unheard))}",
                    "Name each capture <receiver>.pcap, as in site.toml, or move it out of the folder.",
                )
            log.warning("%s: left out, with any others of this name: the site has no such receiver", path)
