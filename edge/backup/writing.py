"""`edge backup`."""

import hashlib
import os
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from edge.backup.contents import FILES, FOLDERS, FORMAT, HISTORY, MANIFEST, Manifest, check_site
from edge.box import BOX_FILE
from edge.errors import UserError
from edge.files import replacing
from edge.history.store import History
from edge.history.transfer import history_lines
from edge.model.state import State
from edge.site import load_site

CHUNK_BYTES = 1 << 20


def save_backup(state: State, path: Path, *, with_history: bool = True) -> Manifest:
    """An earlier backup of this name stays until the new one is whole. Nothing else is overwritten."""
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_backup(path))):
        raise UserError(path, "this exists already, and is no backup", "Name a new file, such as site.zip.")
    if any(path.resolve().is_relative_to((state.folder / folder).resolve()) for folder in FOLDERS):
        raise UserError(path, "this is among the files that are backed up", "Name a place outside the state folder.")
    with replacing(path, secret=True) as file:
        return write_backup(state, file, with_history=with_history)


def write_backup(state: State, out: BinaryIO, *, with_history: bool = True) -> Manifest:
    """The locator may run meanwhile. Whoever would change the site or the model waits."""
    load_site(state.site_file)  # before the lock makes a folder
    digests, history = {}, History(state.folder)
    with zipfile.ZipFile(out, "w") as archive:
        with state.lock():
            check_site(state.folder, state.folder)  # now, and not on the day that the backup is needed
            for path in _files(state.folder):
                with path.open("rb") as file:
                    name = path.relative_to(state.folder).as_posix()
                    digests[name] = _add(archive, name, iter(partial(file.read, CHUNK_BYTES), b""))
            if with_history and history.keep_days:
                digests[HISTORY] = _add(archive, HISTORY, history_lines(history))
        made = datetime.now().astimezone().isoformat(timespec="seconds")
        manifest = Manifest(kind="envcoloc-backup", format=FORMAT, made=made, files=digests)
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _files(folder: Path) -> Iterator[Path]:
    for path in (folder / name for name in FILES):
        # The playbook links edge.toml to one that it writes from the inventory.
        if path.is_file() and not (path.name == BOX_FILE and path.is_symlink()):
            yield path
    for top in (folder / name for name in FOLDERS if (folder / name).exists()):
        for parent, folders, names in os.walk(top, onerror=_raise, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names) if not name.startswith(".")))


def _raise(error: OSError) -> None:
    raise error


def _add(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    """Uncompressed, as captures and models hardly shrink."""
    if not name.isprintable():
        raise UserError(ascii(name), "this name is not plain text", "Rename it.")
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for chunk in chunks:
            digest.update(chunk)
            member.write(chunk)
    return digest.hexdigest()


def _is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except zipfile.BadZipFile:
        return False
