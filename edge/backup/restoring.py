"""`edge restore`. All is unpacked and checked beside the state, and the model is switched on last.

Once the checked folder has its final name the restore is decided: if it is cut short, running it again finishes it.
"""

import ctypes
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from edge.backup.contents import FILES, FOLDERS, HISTORY, MANIFEST, MODELS, SURVEY_FOLDERS, check_site, named_paths
from edge.backup.reading import Archive
from edge.box import BOX_FILE, Box, load_box
from edge.errors import UserError
from edge.files import sync_folder, write_atomically
from edge.history.database import DATABASE_FILE
from edge.history.store import History
from edge.history.transfer import copy_history, load_history
from edge.model.state import State
from edge.site import Site, edit_site, load_site
from edge.site.removed import REMOVED_FILE, note_enrolment, site_to_seed
from edge.site.settings import SITE_FILE
from edge.survey.enrol import subtable, written_key
from edge.toml_edit import Table

_UNPACKING, _DECIDED = ".restore.partial", ".restore"


class Restored(NamedTuple):
    """`missing` are the keys and passwords that edge.toml names, and that this box does not have."""

    site: Site
    made: str
    box: Box
    missing: list[Path]


def restore_backup(state: State, path: Path) -> Restored:
    with path.open("rb") as file:
        return _restore(state, Archive(file, path))


def _restore(state: State, archive: Archive) -> Restored:
    decided, manifest = state.folder / _DECIDED, archive.manifest.model_dump_json().encode()
    with _held(state.folder) as descriptor:
        if not (decided / MANIFEST).exists():
            _check_empty(state, [MODELS, *SURVEY_FOLDERS])
            _prepare(state, archive, manifest, descriptor)
        elif (decided / MANIFEST).read_bytes() != manifest:
            fix = f"Run `edge restore` with that one again. Or delete {_DECIDED} there, and what it has restored."
            raise UserError(state.folder, "the restoring of another backup was cut short here", fix)
        with state.lock():
            _check_empty(state, [name for name in (MODELS, *SURVEY_FOLDERS) if (decided / name).exists()])
            _move_in(state, decided)
    box = load_box(state.folder)
    missing = [path for path in named_paths(box) if not path.exists()]
    return Restored(load_site(state.site_file), archive.manifest.made, box, missing)


def _check_empty(state: State, names: list[str]) -> None:
    """Of the model and the surveys. A site.toml may be there, as after the playbook."""
    if used := [name for name in names if (state.folder / name).is_file() or any(state.folder.glob(f"{name}/[!.]*"))]:
        fix = "Move that out of the state folder first, or restore into another --state."
        raise UserError(state.folder, f"this box is not empty: it has {', '.join(used)}", fix)


def _prepare(state: State, archive: Archive, manifest: bytes, descriptor: int) -> None:
    unpacked = state.folder / _UNPACKING
    for left_over in (unpacked, state.folder / _DECIDED):
        shutil.rmtree(left_over, ignore_errors=True)
    try:
        unpacked.mkdir()
        archive.unpack(unpacked)
        try:
            site = check_site(unpacked, state.folder)
            if (unpacked / HISTORY).exists():
                load_history(unpacked / HISTORY, History(unpacked))
        except (UserError, OSError) as error:
            cause = f"{error.where}: {error.cause}" if isinstance(error, UserError) else str(error)
            raise archive.refusal(cause.replace(f"{unpacked}/", "")) from error
        _adopt(state, unpacked, site)
        (unpacked / MANIFEST).write_bytes(manifest)
        # One call in place of a sync for each of many thousand files. Python has none for it.
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(unpacked))
        unpacked.rename(state.folder / _DECIDED)
        sync_folder(state.folder)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)


def _adopt(state: State, unpacked: Path, site: Site) -> None:
    """What this box knows better: which site it serves, its own settings, and whom it has removed."""
    served = site.name
    with suppress(UserError):  # a file with a mistake is replaced
        served = load_site(state.site_file).name
    if served != site.name:
        cause = f'this box serves "{served}", but the backup is of "{site.name}"'
        raise UserError(state.site_file, cause, "Delete this file, or restore into another --state.")
    if os.path.lexists(state.folder / BOX_FILE):
        (unpacked / BOX_FILE).unlink(missing_ok=True)
    if removed := site.devices.keys() - site_to_seed(state.folder, site).devices.keys():

        def without_them(tables: Table) -> None:
            for name in removed:
                del (devices := subtable(tables, "devices"))[written_key(devices, name)]

        edit_site(unpacked, without_them)
        History(unpacked).forget_removed()
    lists = [path for path in (state.folder / REMOVED_FILE, unpacked / REMOVED_FILE) if path.exists()]
    if digests := {digest for path in lists for digest in path.read_bytes().split() if digest.isalnum()}:
        write_atomically(unpacked / REMOVED_FILE, b"\n".join(sorted(digests)), secret=True)
    else:
        (unpacked / REMOVED_FILE).unlink(missing_ok=True)


def _move_in(state: State, decided: Path) -> None:
    """Each step takes its part out of `decided`, and can be repeated until it has."""
    if (new := decided / SITE_FILE).exists():  # before the history, which keeps only the devices in it
        if state.site_file.exists() and (own := state.site_file.read_bytes()) != new.read_bytes():
            write_atomically(state.folder / f"{SITE_FILE}.before-restore", own)
        write_atomically(state.site_file, new.read_bytes())
        note_enrolment(state.folder, load_site(state.site_file))
        if (decided / DATABASE_FILE).exists():
            copy_history(History(decided), History(state.folder))
        new.unlink()
    for name in (*FOLDERS, *FILES):
        if (decided / name).exists():
            if (state.folder / name).is_dir():
                shutil.rmtree(state.folder / name)
            (decided / name).replace(state.folder / name)
            sync_folder(state.folder)
    (decided / MANIFEST).unlink()
    shutil.rmtree(decided)


@contextmanager
def _held(folder: Path) -> Iterator[int]:
    """The folder's descriptor, locked against other restores. If it had to be made and stays empty, it goes again."""
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()
