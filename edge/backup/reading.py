"""Unpacks an archive that nothing is known of, into a folder of its own."""

import hashlib
import json
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edge.backup.contents import FORMAT, MANIFEST, Manifest, belongs
from edge.backup.writing import CHUNK_BYTES
from edge.errors import UserError
from edge.model.bundle import check_format

_MAX_MEMBERS = 500_000  # seven rounds of the largest site
_MAX_MANIFEST_BYTES = 100 << 20
_MAX_EXPANSION = 20  # of an archive that was compressed afterwards
_BLOCK_BYTES, _SPARE_BYTES = 4096, 50 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, LookupError, TypeError)


class Archive:
    """`where` names it in errors."""

    def __init__(self, file: BinaryIO, where: Path) -> None:
        self._where, self._bytes = where, file.seek(0, 2)
        with self._explained():
            self._zip = zipfile.ZipFile(file)
            self._check_members()
            table = json.loads(self._zip.read(MANIFEST))
            check_format(where, table["format"], FORMAT)
            self.manifest = Manifest.model_validate(table)
        if sorted(self._zip.namelist()) != sorted([MANIFEST, *self.manifest.files]):
            raise self.refusal("its members are not those that it lists")

    def refusal(self, cause: str) -> UserError:
        return UserError(self._where, f"this is no sound backup: {cause}", "Copy it again, or take an earlier one.")

    def unpack(self, folder: Path) -> None:
        needed = sum(member.file_size + _BLOCK_BYTES for member in self._zip.infolist()) + _SPARE_BYTES
        if needed > (free := shutil.disk_usage(folder).free):
            cause = f"it needs {needed >> 20} MB, and {free >> 20} MB are free"
            raise UserError(self._where, cause, "Free some space on the box.")
        for name, expected in self.manifest.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            digest = hashlib.sha256()
            with (folder / name).open("xb") as file:
                for chunk in self._chunks(name):
                    digest.update(chunk)
                    file.write(chunk)
            if digest.hexdigest() != expected:
                raise self.refusal(f"{name} has the wrong checksum")

    def _chunks(self, name: str) -> Iterator[bytes]:
        with self._explained(), self._zip.open(name) as member:
            while chunk := member.read(CHUNK_BYTES):
                yield chunk

    def _check_members(self) -> None:
        members = self._zip.infolist()
        if len(members) > _MAX_MEMBERS or self._zip.getinfo(MANIFEST).file_size > _MAX_MANIFEST_BYTES:
            raise self.refusal(f"it is past the limit of {_MAX_MEMBERS} files")
        if sum(member.file_size for member in members) > _MAX_EXPANSION * self._bytes + CHUNK_BYTES:
            raise self.refusal("it would unpack to far more than its own size")
        folders = {str(parent) for member in members for parent in Path(member.filename).parents}
        for member in members:
            name, is_file = member.filename, stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
            if not is_file or name in folders or not (name == MANIFEST or belongs(name)):
                raise self.refusal(f"{name[:80]!r} does not belong in one")
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self.refusal("it is encrypted, or was packed again by another program")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, RecursionError, OSError) as error:
            raise self.refusal("it is damaged, cut short, or not from `edge backup`") from error
