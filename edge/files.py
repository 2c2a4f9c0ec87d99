"""Writes that leave the old file or the new one, whenever the power fails."""

import ctypes
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`. Writers of one path must take turns, as they share the temporary name."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
    sync_folder(path.parent)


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
