"""What the daemon runs with, loaded again in the background whenever the state's files change."""

import ctypes
import threading
import time
from contextlib import suppress

from edge.box import BOX_FILE, load_box
from edge.errors import UserError
from edge.files import file_version
from edge.model.model import Model
from edge.model.state import Entry, State
from edge.problems import Problem
from edge.site import Site, load_site
from edge.site.removed import note_enrolment
from edge.view.handle import Setup
from edge.view.mismatches import mismatches
from edge.watching import RETRY_S, WatchedFile, old_if_unchanged

_LOOK_S = 0.1
_TRIM_AFTER_S = 0.5  # by when the daemon has let go of the old model


class Reloader:
    """`setup` is always the newest good one. Its parts stay the same objects until they change.

    Args:
        replaying: refuse to start without the active model, and count its receivers among the site's.
            A service starts anyway, with an older model or none.
    """

    def __init__(self, state: State, *, replaying: bool) -> None:
        self._state, self._replaying, self._closing = state, replaying, threading.Event()
        self._models_version = file_version(state.models_file)
        self._box = WatchedFile(state.folder / BOX_FILE, lambda path: load_box(path.parent), "bad_settings")
        model = self._load(state.active()) if replaying else None
        self._site = WatchedFile(state.site_file, load_site, "bad_site")
        self.setup = Setup(state.site(model) if model else self._site.content, model, self._box.content)
        self._reload()
        self._thread = threading.Thread(target=self._watch, name="reload", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _watch(self) -> None:
        loaded_s, trimmed, noted = time.monotonic(), False, None
        while not self._closing.wait(_LOOK_S):
            if self._site.content is not noted and not self._replaying:
                noted = self._site.content
                # The file is read anew under the lock: a command may have changed it since.
                with suppress(UserError, OSError), self._state.lock():
                    note_enrolment(self._state.folder, load_site(self._state.site_file))
            before, self._models_version = self._models_version, file_version(self._state.models_file)
            retry = bool(self.setup.problems) and time.monotonic() > loaded_s + RETRY_S
            if any([self._site.reload(), self._box.reload(), self._models_version != before, retry]):
                self._reload()
                loaded_s, trimmed = time.monotonic(), False
            elif not trimmed and time.monotonic() > loaded_s + _TRIM_AFTER_S:
                ctypes.CDLL(None).malloc_trim(0)  # glibc would keep the old model's memory for good
                trimmed = True

    def _reload(self) -> None:
        site, model, problem = self.setup.site, self.setup.model, self._site.problem
        if problem is None:
            try:
                history = self._state.history()
                site, model = self._site_and_model(history[-1]) if history else (self._site.content, None)
            except (UserError, OSError) as error:
                problem = Problem.of("bad_model", error)
                site, model = self._next_best()
        problems = tuple(filter(None, (problem, self._box.problem, *(mismatches(site, model) if model else ()))))
        self.setup = Setup(old_if_unchanged(self.setup.site, site), model, self._box.content, problems)

    def _next_best(self) -> tuple[Site, Model | None]:
        """The active model is of no use: go on with the one that runs, or start with the newest that opens."""
        if running := self.setup.model:
            with suppress(UserError, OSError):
                return self._with_site(running)
            if running.spec.site.channel != self._site.content.channel and not self._replaying:
                return self._site.content, None  # the site must follow its file, to be surveyed on the new channel
            return self.setup.site, running
        with suppress(UserError, OSError):
            for entry in reversed(self._state.history()[:-1]):
                with suppress(UserError, OSError):
                    return self._site_and_model(entry)
        return self._site.content, None

    def _site_and_model(self, entry: Entry) -> tuple[Site, Model]:
        if (running := self.setup.model) and running.name == entry.name:
            return self._with_site(running)
        model = self._load(entry)
        return self._site_for(model), model

    def _with_site(self, running: Model) -> tuple[Site, Model]:
        site = self._site_for(running)
        if (site.outline_m, site.floors) == (self.setup.site.outline_m, self.setup.site.floors):
            return site, running
        return site, running.within(site)

    def _site_for(self, model: Model) -> Site:
        with_its_receivers = self._state.site(model)  # refuses a model of another channel
        return with_its_receivers if self._replaying else self._site.content

    def _load(self, entry: Entry) -> Model:
        try:
            model = self._state.model(entry).for_tracking()
        except UserError, OSError:
            raise
        except Exception as error:  # such as ONNX Runtime's, or a lack of memory: the service must outlive them
            cause = f"model {entry.name} cannot be loaded ({error!r:.120})"
            raise UserError(self._state.folder, cause, "Run `edge rollback`, or install it again.") from error
        return model
