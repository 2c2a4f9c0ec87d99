"""What the `edge` commands do, for Python programs. See docs/python.md."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.acceptance.run import Installed, accept
from edge.calibration.adaptation import Adaptation, adapt_model
from edge.calibration.surveys import read_session
from edge.errors import UserError
from edge.importing.clocks import import_recording, load_round
from edge.learning.refit import Refit, refit_to_recorded_day, refit_to_stroll
from edge.learning.walks import read_walk
from edge.model.runtime import RuntimeName
from edge.model.state import State
from edge.nexmon import read_capture
from edge.site import Site, Survey, load_site, load_survey
from edge.site.folders import check_not_left_out
from edge.site.provenance import point_digests
from edge.tracking.events import Position
from edge.tracking.points import Located

__all__ = ["accept", "adapt", "install", "load_site", "locate", "read_capture", "replay", "rollback"]

log = logging.getLogger(__name__)


def install(bundle: Path | str, state: Path | str) -> str:
    """Verify a bundle and activate it in a state folder. Returns the model's name."""
    return State(state).install(bundle)[0].name


def adapt(survey: Path | str, state: Path | str, runtime: RuntimeName = "onnx") -> Adaptation | Refit:
    """Learn from points, a stroll or a day, and activate the result unless it validates badly."""
    check_not_left_out(Path(survey))
    box = State(state)
    active = box.model(entry := box.active(), runtime)
    recorded = load_round(survey, box.site(active))
    _check_same_floors(recorded.folder, active.spec.site, box.site(active))
    result: Adaptation | Refit
    if isinstance(recorded, Survey):
        result = adapt_model(active, read_session(recorded, active.receivers, active.extractor))
        entry = box.save_adaptation(result.model, point_digests([recorded]), result.support)
    else:
        if set(point_digests([recorded])) & {*active.spec.trained_on, *box.adapted_on(entry)}:
            fix = "Record a new one: this one can neither teach the model more nor test it."
            raise UserError(recorded.folder, "the active model has already learned from this recording", fix)
        known, refit = box.surveyed(entry), refit_to_stroll if recorded.route else refit_to_recorded_day
        result = refit(active, known, read_walk(recorded, active.receivers, active.extractor))
        entry = box.save_refit(result.model, entry, point_digests([recorded])) if result.better else entry
    return replace(result, model=result.model.adapted(result.model.parameters, name=entry.name))


def _check_same_floors(folder: Path, trained: Site, site: Site) -> None:
    """Floors go by their number, so new ones may only follow those of the model."""
    if trained.floors and site.floor_names[: len(trained.floors)] != trained.floor_names:
        cause = f"the model's floors are {', '.join(trained.floors)}, and site.toml has others, or another order"
        raise UserError(folder, cause, "Train again, or list the model's floors first there.")


def rollback(state: Path | str) -> str:
    """Return to the previous model. Returns its name."""
    return State(state).rollback()[0].name


def locate(survey: Path | str, state: Path | str) -> list[Located]:
    """One position for each point of a survey. The log warns of points that the model has learned from."""
    installed = Installed(state)
    points = load_survey(survey, installed.site, need_coordinates=False)
    installed.cautions(points)
    return installed.locate(points)


def replay(recording: Path | str, state: Path | str, speed: float = 0.0) -> Iterator[Position]:
    """The positions that the locator would publish for a recording."""
    installed = Installed(state)
    return installed.replay(import_recording(recording, installed.site), speed)
