"""Writes that leave the old file or the new one, whenever the power fails."""

import contextlib
import ctypes
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def write_atomically(path: Path, content: bytes, *, secret: bool = False) -> None:
    with replacing(path, secret=secret) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: Path, *, secret: bool = False) -> Iterator[BinaryIO]:
    """Replace the content of `path`, or of the file that it links to. Its mode and owner stay.

    Writers of one path must take turns, as they share the temporary name. A new `secret` is for its owner alone.
    """
    path = path.resolve() if path.is_symlink() else path
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600 if secret else 0o666)
        with partial.open("wb") as file:
            if path.exists():
                _copy_permissions(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        own = error.filename in (None, str(partial))
        raise OSError(error.errno, error.strerror, str(path) if own else error.filename) from error
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def _copy_permissions(old: Path, new: Path) -> None:
    shutil.copymode(old, new)
    with contextlib.suppress(PermissionError):  # only root may give a file away
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make `folder` hold exactly these files. Writers must take turns here too."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir()
        for name, content in files.items():
            write_atomically(partial / name, content)
        if not folder.exists():
            partial.rename(folder)
        # A plain rename cannot replace a folder that holds files, and Python has no call for Linux's swap.
        elif ctypes.CDLL(None, use_errno=True).renameat2(
            _AT_FDCWD, bytes(partial), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE
        ):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
        sync_folder(folder.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def file_version(path: Path) -> object:
    """Something that changes whenever the file does; None while there is none."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_ctime_ns, stat.st_size


def sync_folder(folder: Path) -> None:
    """Make the renames in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
