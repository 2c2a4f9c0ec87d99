"""A survey's folder, of whatever form: it appears whole or not at all, and its notes stay true."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from edge.files import sync_folder
from edge.model.state import State
from edge.site import Site, SurveyNotes, write_notes


@contextlib.contextmanager
def adding_to(state: State, folder: Path, site: Site, device: str) -> Iterator[Path]:
    """The folder to write to, under the state's lock. A new one has its notes, and a hidden name until it is filled."""
    with state.lock():
        if folder.exists():
            yield folder
            return
        partial = _hidden(folder)
        partial.mkdir(parents=True)
        write_notes(partial, SurveyNotes.today(site, device))
        yield partial
        partial.rename(folder)
        sync_folder(folder.parent)


def remove_folder(folder: Path) -> None:
    """In one step, so that a power cut leaves no half of a survey. Writers must take turns."""
    hidden = folder.rename(_hidden(folder))
    sync_folder(folder.parent)
    _remove(hidden)


def _hidden(folder: Path) -> Path:
    """A free name beside the folder, which no reader looks at."""
    _remove(hidden := folder.with_name(f".{folder.name}.partial"))
    return hidden


def _remove(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def still_true(notes: SurveyNotes, site: Site, device: str) -> bool:
    """Whether a survey's notes would hold for what is recorded now, on whatever day."""
    own = {"date": notes.date, "receivers": notes.receivers, "floor": notes.floor}
    return notes == SurveyNotes.today(site, device).model_copy(update=own) and not notes.changes_since(site)
