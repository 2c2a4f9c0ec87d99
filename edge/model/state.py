"""The state folder of an edge box. See docs/models.md.

Bundles and adaptations are written once, under names of their own. One small file says which are active, and replacing
it is the only step that changes the model, so a reader needs no lock and a power cut leaves the old or the new.
"""

import fcntl
import hashlib
import io
import json
import logging
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from edge.arrays import Array
from edge.errors import UserError
from edge.files import write_atomically
from edge.fingerprint.anchor import Anchors
from edge.fingerprint.samples import Samples
from edge.model.bundle import bundle_bytes, bundle_name, check_format, read_bundle
from edge.model.loading import load_bundle
from edge.model.model import Alignment, Model
from edge.model.runtime import RuntimeName
from edge.model.survey import stored_survey, survey_arrays
from edge.settings import Settings
from edge.site import Site, load_site, site_toml
from edge.site.removed import note_enrolment, site_to_seed
from edge.site.settings import SITE_FILE

log = logging.getLogger(__name__)

FORMAT = 2
KEPT_MODELS = 4
_UNREADABLE = (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile)

Digest = Annotated[str, Field(pattern="^[0-9a-f]{8}$")]


class Entry(Settings):
    """A bundle, adapted or as it came.

    Attributes:
        refit_of: the installed bundle, where the box has made this one by fitting that one's map anew.
        automatic: the box did so unasked.
    """

    bundle: Digest
    adaptation: Digest | None = None
    refit_of: Digest | None = None
    automatic: bool = False

    @property
    def installed(self) -> str:
        return self.refit_of or self.bundle

    @property
    def name(self) -> str:
        return f"{self.bundle}+{self.adaptation}" if self.adaptation else self.bundle


class _History(Settings):
    format: int = FORMAT
    models: tuple[Entry, ...]


class State:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.site_file, self.models_file = self.folder / SITE_FILE, self.folder / "models.json"
        self._alignment_file = self.folder / "alignment.npz"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Writers take turns. The kernel releases the lock of a process that dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def history(self) -> tuple[Entry, ...]:
        """The models that are kept, the active one last."""
        if not self.models_file.exists():
            return ()
        try:
            table = json.loads(self.models_file.read_bytes())
            check_format(self.models_file, table["format"], FORMAT)
            return _History.model_validate(table).models
        except _UNREADABLE as error:
            raise UserError(self.models_file, "this file is damaged", "Delete it, and run `edge install`.") from error

    def active(self) -> Entry:
        if not (history := self.history()):
            raise UserError(self.folder, "no model is installed here", "Run `edge install BUNDLE`, or pass --state.")
        return history[-1]

    def site(self, model: Model) -> Site:
        """site.toml as the model sees it: the box's devices, anchors and zones, with the bundle's receivers."""
        own, trained = load_site(self.site_file), model.spec.site
        if own.channel != trained.channel:
            cause = f"the channel is {own.channel}, but the active model was trained on {trained.channel}"
            raise UserError(self.site_file, cause, "Set it back, or survey and train on the new channel.")
        return own.model_copy(update={"receivers": trained.receivers | own.receivers})

    def base_model(self, entry: Entry, runtime: RuntimeName = "onnx") -> Model:
        """An entry's bundle as it came."""
        return load_bundle(self._bundle_path(entry), runtime)

    def model(self, entry: Entry | None = None, runtime: RuntimeName = "onnx") -> Model:
        """The active model, or another that is kept, with the receivers' phases as the locator last knew them."""
        entry = entry or self.active()
        model = self.base_model(entry, runtime)
        if entry.adaptation:
            path = self._adaptation_path(entry)
            if _digest(content := path.read_bytes()) != entry.adaptation:
                raise UserError(path, "this adaptation is damaged", "Run `edge adapt` again, or `edge rollback`.")
            arrays = _arrays(content)
            parameters = [arrays[f"parameters{view}"] for view in range(len(model.parameters))]
            model = model.adapted(parameters, _alignment(arrays), entry.name)
            model.shadows_m = arrays.get("shadows_m", model.shadows_m)  # format 1 has none
        model.alignment = self._saved_alignment(entry) or model.alignment
        return model.within(load_site(self.site_file))

    def install(self, path: Path | str) -> tuple[Entry, Entry | None]:
        """Verify a bundle and make it the active model. Returns it, and the model that it supersedes."""
        model = load_bundle(Path(path), "onnx", trial=True)
        entry, trained = Entry(bundle=model.name), model.spec.site
        del model  # it is as large as the file, which is read again to be stored
        if read_bundle(path, content := Path(path).read_bytes(), with_survey=True).name != entry.bundle:
            raise UserError(path, "the file changed while it was being verified", "Let the copy finish, and try again.")
        with self.lock():
            history = self.history()
            if self.site_file.exists():
                _check_same_site(path, trained, load_site(self.site_file), self.site_file)
            self._store(self._bundle_path(entry), content)
            if not self.site_file.exists():
                write_atomically(self.site_file, site_toml(site_to_seed(self.folder, trained)).encode())
            note_enrolment(self.folder, load_site(self.site_file))
            if history[-1:] != (entry,):
                self._activate((*history, entry))
        return entry, history[-1] if history and history[-1] != entry else None

    def save_adaptation(self, model: Model, adapted_on: Sequence[str] = (), support: Samples | None = None) -> Entry:
        """Make an adapted model the active one. For `adapted_on`, see `edge.site.provenance`."""
        content = _adaptation_bytes(model, adapted_on, support)
        with self.lock():
            if (active := self.active()).bundle != model.bundle.name:
                raise UserError(self.folder, "another bundle was installed meanwhile", "Run `edge adapt` again.")
            entry = Entry(bundle=active.bundle, adaptation=_digest(content), refit_of=active.refit_of)
            self._store(self._adaptation_path(entry), content)
            if active != entry:
                self._activate((*self.history(), entry))
        return entry

    def save_refit(self, model: Model, of: Entry, adapted_on: Sequence[str] = (), *, automatic: bool = False) -> Entry:
        """Make a model with a new map the active one, if the one that it was made `of` still is."""
        bundle, content = bundle_bytes(model.bundle), _adaptation_bytes(model, [*self.adapted_on(of), *adapted_on])
        entry = Entry(
            bundle=bundle_name(bundle), adaptation=_digest(content), refit_of=of.installed, automatic=automatic
        )
        with self.lock():
            if self.active() != of:
                raise UserError(self.folder, "another model was activated meanwhile", "Run `edge adapt` again.")
            self._store(self._bundle_path(entry), bundle)
            self._store(self._adaptation_path(entry), content)
            self._activate((*self.history(), entry))
        return entry

    def surveyed(self, entry: Entry) -> Samples:
        """The labelled samples that a model has learned from, with its support points as the last session."""
        if (survey := read_bundle(self._bundle_path(entry), with_survey=True).survey) is None:
            cause = "the active model holds no survey, so it cannot learn from a stroll or a day"
            raise UserError(
                self.folder, cause, "Train again with the default recipe of this release, and install that."
            )
        arrays = _arrays(self._adaptation_path(entry).read_bytes()) if entry.adaptation else {}
        if support := stored_survey(arrays):
            return Samples.join([survey, replace(support, session=np.full(len(support), survey.session.max() + 1))])
        return survey

    def adapted_on(self, entry: Entry) -> list[str]:
        arrays = _arrays(self._adaptation_path(entry).read_bytes()) if entry.adaptation else {}
        return list(arrays.get("adapted_on", ()))

    def rollback(self) -> tuple[Entry, Entry]:
        """Return to the previous model. Returns it, and the one that was given up."""
        self.active()
        with self.lock():
            *earlier, given_up = self.history()
            if not earlier:
                raise UserError(self.folder, "there is no earlier model to return to", "Install or adapt another.")
            self.model(earlier[-1])
            self._activate(tuple(earlier))
        return earlier[-1], given_up

    def save_alignment(self, model_name: str, alignment: Alignment) -> None:
        """Keep what the running locator knows of the receivers' phases, for after a power cut. Only it writes this."""
        write_atomically(self._alignment_file, _npz(_alignment_arrays(alignment) | {"model": np.array(model_name)}))

    def _saved_alignment(self, entry: Entry) -> Alignment | None:
        """Only if it was measured against this very model: another's errors are not this one's."""
        try:
            arrays = _arrays(self._alignment_file.read_bytes())
            return _alignment(arrays) if str(arrays["model"]) == entry.name else None
        except FileNotFoundError:
            return None
        except _UNREADABLE:
            log.warning("%s is damaged: starting from the phases of the last adaptation", self._alignment_file)
            return None

    def _activate(self, history: tuple[Entry, ...]) -> None:
        # The box's own latest model is kept besides those that people made, so that it never evicts one.
        rows = [row for row, entry in enumerate(history) if not entry.automatic][-KEPT_MODELS:]
        rows += [row for row, entry in enumerate(history) if entry.automatic and row > min(rows, default=-1)][-1:]
        kept = tuple(history[row] for row in sorted(rows))
        write_atomically(self.models_file, _History(models=kept).model_dump_json(indent=1).encode())
        needed = {path for entry in kept for path in (self._bundle_path(entry), self._adaptation_path(entry))}
        for path in {*self.folder.glob("bundles/*"), *self.folder.glob("adaptations/*")} - needed:
            if path.suffix in (".bundle", ".npz", ".partial"):
                path.unlink()

    def _store(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, content)

    def _bundle_path(self, entry: Entry) -> Path:
        return self.folder / "bundles" / f"{entry.bundle}.bundle"

    def _adaptation_path(self, entry: Entry) -> Path:
        return self.folder / "adaptations" / f"{entry.adaptation}.npz"


def _check_same_site(path: Path | str, trained: Site, own: Site, site_file: Path) -> None:
    if trained.name != own.name:
        cause = f'this bundle is for the site "{trained.name}", but this box serves "{own.name}"'
        raise UserError(path, cause, "Install that site's own bundle, or pass another folder as --state.")
    if trained.channel != own.channel:
        cause = f"this bundle is for channel {trained.channel}, but this box listens on {own.channel}"
        raise UserError(path, cause, f"If the site has moved to that channel, change `channel` in {site_file} first.")
    if unknown := [name for name in trained.receivers if name not in own.receivers]:
        cause = f"this bundle needs the receivers {', '.join(unknown)}, which this box does not know"
        raise UserError(path, cause, f"Add them to {site_file}, or install that site's own bundle.")


def _adaptation_bytes(model: Model, adapted_on: Sequence[str], support: Samples | None = None) -> bytes:
    parameters = {f"parameters{view}": values for view, values in enumerate(model.parameters)}
    notes = {"shadows_m": model.shadows_m, "adapted_on": np.array(adapted_on, str)}
    return _npz(parameters | _alignment_arrays(model.alignment) | notes | survey_arrays(support))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def _npz(arrays: dict[str, Array]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _arrays(content: bytes) -> dict[str, Array]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _alignment_arrays(alignment: Alignment) -> dict[str, Array]:
    macs = np.array(alignment.anchors.macs, np.uint64)
    return {"phases_rad": alignment.phases_rad, "anchor_macs": macs, "anchor_signatures": alignment.anchors.signatures}


def _alignment(arrays: dict[str, Array]) -> Alignment:
    return Alignment(arrays["phases_rad"], Anchors(tuple(arrays["anchor_macs"].tolist()), arrays["anchor_signatures"]))
