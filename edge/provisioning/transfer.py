"""Surveys on their way from a box to the workstation, as one zip archive of those that changed."""

import hashlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.provisioning.agreement import BOX_KEYS, agreed_site
from edge.provisioning.seed import copy_keys
from edge.site import Site, load_site
from edge.site.folders import LEFT_OUT_FILE
from edge.site.points import POINTS_FILE
from edge.site.route import ROUTE_FILE
from edge.site.settings import SITE_FILE

# Its first line stands for the whole survey on the box, and each further one for one of the mendable files there.
_STAMP = ".fetched"
_MENDABLE = POINTS_FILE, ROUTE_FILE, LEFT_OUT_FILE


def _surveys(folder: Path) -> dict[str, Path]:
    found = (path for kind in ("rounds", "support") for path in sorted(folder.glob(f"{kind}/[!.]*/")))
    return {path.relative_to(folder).as_posix(): path for path in found}


def fetched_stamps(site_dir: Path) -> dict[str, str]:
    """By survey, how it stood on the box when it was last fetched."""
    stamps = {name: path / _STAMP for name, path in _surveys(site_dir).items()}
    return {name: stamp.read_text() for name, stamp in stamps.items() if stamp.exists()}


def pack(state: State, fetched: Mapping[str, str], out: BinaryIO) -> None:
    """Write site.toml, and each survey that no longer has the stamp in `fetched`."""
    with state.lock(), zipfile.ZipFile(out, "w", strict_timestamps=False) as archive:
        archive.write(state.site_file, SITE_FILE)
        for name, folder in _surveys(state.folder).items():
            paths = {path.relative_to(state.folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
            files = {inner: path for inner, path in paths.items() if "/." not in inner.as_posix()}
            listing = [(str(inner), path.stat().st_size, path.stat().st_mtime_ns) for inner, path in files.items()]
            lines = hashlib.sha256(repr(listing).encode()).hexdigest(), *(_line(folder / each) for each in _MENDABLE)
            if (stamp := "\n".join(lines)) != fetched.get(name):
                for inner, path in files.items():
                    archive.write(path, inner)
                archive.writestr(f"{name}/{_STAMP}", stamp)


def unpack(archive: Path, site_dir: Path) -> list[str]:
    """Bring a site's folder up to date, and name what changed. Files added to a survey here, such as a scan, stay."""
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=site_dir) as scratch:
        arrived = Path(scratch)
        shutil.unpack_archive(archive, arrived, "zip")
        surveys = _surveys(arrived)
        agreed = agreed_site(
            load_site(arrived), load_site(site_dir), surveyed=bool(surveys or fetched_stamps(site_dir))
        )
        kept = set()
        for name, new in surveys.items():
            _check_same_survey(new, site_dir / name)
            kept |= {(name, each) for each in _MENDABLE if _is_mended_here(new / each, site_dir / name / each)}
        for name, new in surveys.items():
            (site_dir / name).mkdir(parents=True, exist_ok=True)
            for each in _MENDABLE:
                ((new if (name, each) in kept else site_dir / name) / each).unlink(missing_ok=True)
            # The stamp goes last, so that a fetch that was cut short is repeated.
            for part in sorted(new.iterdir(), key=lambda part: (part.name == _STAMP, part.name != "survey.toml")):
                if (target := site_dir / name / part.name).is_dir():
                    shutil.rmtree(target)
                part.replace(target)
        return [*surveys, *_take_box_keys(agreed, site_dir)]


def _take_box_keys(on_box: Site, site_dir: Path) -> list[str]:
    """Take over what is enrolled and drawn on the box. Whatever else the workstation's site.toml says, it keeps."""
    here = load_site(site_dir)
    open_keys = on_box.model_fields_set - here.model_fields_set
    keys = [key for key in Site.model_fields if key in {*BOX_KEYS, "receivers", *open_keys}]
    if not (changed := [key for key in keys if getattr(on_box, key) != getattr(here, key)]):
        return []
    write_atomically(site_dir / f"{SITE_FILE}.before-fetch", (site_dir / SITE_FILE).read_bytes())
    copy_keys(on_box, site_dir, changed)
    return [f"{SITE_FILE} ({', '.join(changed)})"]


def _check_same_survey(new: Path, old: Path) -> None:
    """A box that was set up anew counts from round1 again. survey.toml holds the date, which tells the two apart."""
    notes = [_without_floor(path) if path.exists() else None for path in (new / "survey.toml", old / "survey.toml")]
    if old.exists() and (notes[0] != notes[1] or not (notes[1] or (old / _STAMP).exists())):
        raise UserError(old, "the box has another survey of this name", "Rename this folder, and fetch again.")


def _without_floor(notes: Path) -> bytes:
    """The box adds that line when a site gets its first floors."""
    return re.sub(rb"(?m)^floor = .*\n", b"", notes.read_bytes())


def _line(file: Path) -> str:
    return f"{file.name} {hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else 'absent'}"


def _is_mended_here(new: Path, old: Path) -> bool:
    """Whether the file has changed here since the last fetch, and not on the box. Changes of both are refused."""
    fetched = stamp.read_text().splitlines() if (stamp := old.with_name(_STAMP)).exists() else []
    if not old.exists() or _line(old) in fetched:
        return False
    if not new.exists() or _line(new) in fetched:
        return True
    if not new.read_bytes().startswith(old.read_bytes()):  # more rows lose nothing
        cause = "this table has been corrected here and has changed on the box, so a fetch would replace it"
        raise UserError(old, cause, "Copy it to the box to keep it, with the box's new rows. Or delete it here.")
    return False
