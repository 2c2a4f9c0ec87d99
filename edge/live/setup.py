"""What the daemon runs with, loaded again in the background whenever the state's files change."""

import threading
import time
from dataclasses import dataclass, replace

import numpy as np

from edge.box import BOX_FILE, Box, load_box
from edge.capture.status import Problem
from edge.errors import UserError
from edge.files import file_version
from edge.model.model import Model
from edge.model.state import Entry, State
from edge.site import Site, load_site

_LOOK_S = 0.1
_RETRY_S = 30.0  # some causes, such as a bundle's permissions, are mended without touching a watched file


@dataclass(frozen=True)
class Setup:
    """`problems` names the files that could not be taken into use."""

    site: Site
    model: Model | None
    box: Box
    problems: tuple[Problem, ...] = ()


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
        seen, retry_at_s = self._versions, time.monotonic() + _RETRY_S
        while not self._closing.wait(_LOOK_S):
            seen, before = self._versions_on_disk(), seen
            again = bool(self.setup.problems) and time.monotonic() > retry_at_s
            # An editor may empty a file before it fills it, so a change must stand for one look.
            if seen == before and (seen != self._versions or again):
                try:
                    self.setup = self._reloaded(self.setup, box_only=seen[1:] == self._versions[1:])
                except Exception as error:  # such as a lack of memory: this thread must outlive it
                    failure = UserError(self._state.folder, f"it cannot be loaded: {error!r}", "Run `edge doctor`.")
                    self.setup = replace(self.setup, problems=(Problem.of("bad_model", failure),))
                self._versions, retry_at_s = seen, time.monotonic() + _RETRY_S

    def _reloaded(self, old: Setup, *, box_only: bool) -> Setup:
        setup = replace(old, problems=())
        if old.problems or not box_only:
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
            return Setup(*self._site_and_model(history[-1]), old.box) if history else Setup(site, None, old.box)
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

    def _site_and_model(self, entry: Entry) -> tuple[Site, Model]:
        model = self._state.model(entry)
        # A model prepares each view when it is first used, which would hold up positions.
        for view in range(len(model.usable)):
            features = np.full((1, *model.usable.shape, model.extractor.size), np.nan, np.float32)
            features[:, view] = 0
            model.weigh(features)
        return self._state.site(model), model
