"""What the daemon runs with, loaded again in the background whenever the state's files change."""

import ctypes
import threading
import time
from dataclasses import replace

from edge.box import BOX_FILE, load_box
from edge.errors import UserError
from edge.files import file_version
from edge.model.model import Model
from edge.model.state import Entry, State
from edge.problems import Problem
from edge.site import Site, load_site
from edge.view.handle import Setup

_LOOK_S = 0.1
_TRIM_AFTER_S = 0.5  # by when the daemon has let go of the old model
_RETRY_S = 30.0  # some causes, such as a bundle's permissions, are mended without touching a watched file


class Reloader:
    """`setup` is always the newest good one. Reading it costs nothing.

    Args:
        need_model: refuse to start without the active model. A service starts anyway, with an older one or none.
    """

    def __init__(self, state: State, *, need_model: bool) -> None:
        self._state, self._closing = state, threading.Event()
        self._versions = self._versions_on_disk()
        box = load_box(state.folder)
        if need_model:
            self.setup = Setup(*self._site_and_model(state.active()), box)
        else:
            self.setup = self._with_site_and_model(Setup(load_site(state.site_file), None, box))
        self._thread = threading.Thread(target=self._watch, name="reload", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _versions_on_disk(self) -> tuple[object, ...]:
        return tuple(map(file_version, (self._state.folder / BOX_FILE, self._state.site_file, self._state.models_file)))

    def _watch(self) -> None:
        seen, loaded_s, trimmed = self._versions, time.monotonic(), False
        while not self._closing.wait(_LOOK_S):
            seen, before = self._versions_on_disk(), seen
            again = bool(self.setup.problems) and time.monotonic() > loaded_s + _RETRY_S
            # An editor may empty a file before it fills it, so a change must stand for one look.
            if seen == before and (seen != self._versions or again):
                self.setup = self._reloaded(self.setup, seen)
                self._versions, loaded_s, trimmed = seen, time.monotonic(), False
            elif not trimmed and time.monotonic() > loaded_s + _TRIM_AFTER_S:
                ctypes.CDLL(None).malloc_trim(0)  # glibc would keep the old model's memory for good
                trimmed = True

    def _reloaded(self, old: Setup, versions: tuple[object, ...]) -> Setup:
        setup = replace(old, problems=())
        if old.problems or versions[1:] != self._versions[1:]:
            setup = self._with_site_and_model(setup)
        try:
            return replace(setup, box=load_box(self._state.folder))
        except (UserError, OSError) as error:
            return replace(setup, problems=(*setup.problems, Problem.of("bad_settings", error)))

    def _with_site_and_model(self, old: Setup) -> Setup:
        name = "bad_site"
        try:
            site, name = load_site(self._state.site_file), "bad_model"
            history = self._state.history()
            if not history:
                return Setup(site, None, old.box)
            return Setup(*self._site_and_model(history[-1], old.model), old.box)
        except (UserError, OSError) as error:
            return replace(
                old if name == "bad_site" else self._next_best(old, site), problems=(Problem.of(name, error),)
            )

    def _next_best(self, old: Setup, site: Site) -> Setup:
        """The active model is of no use: go on with the one that runs, or start with the newest that opens."""
        try:
            if old.model:
                return replace(old, site=self._state.site(old.model))
            earlier = self._state.history()[:-1]
        except (UserError, OSError):
            return old if old.model else replace(old, site=site)
        for entry in reversed(earlier):
            try:
                return Setup(*self._site_and_model(entry), old.box)
            except (UserError, OSError):
                continue
        return replace(old, site=site)

    def _site_and_model(self, entry: Entry, running: Model | None = None) -> tuple[Site, Model]:
        if running and running.name == entry.name:
            site = self._state.site(running)
            return site, running.within(site.outline_m or running.spec.site.outline_m)
        try:
            model = self._state.model(entry)
            # A model prepares each view when it is first used, which would hold up positions.
            model.evidence(model.trial_features())
        except (UserError, OSError):
            raise
        except Exception as error:  # such as ONNX Runtime's, or a lack of memory: the service must outlive them
            cause = f"model {entry.name} cannot be loaded ({error!r:.120})"
            raise UserError(self._state.folder, cause, "Run `edge rollback`, or install it again.") from error
        return self._state.site(model), model
