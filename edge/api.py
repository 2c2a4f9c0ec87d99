"""What the `edge` commands do, for Python programs. See docs/python.md."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.acceptance.run import Installed, accept
from edge.calibration.adaptation import Adaptation, adapt_model
from edge.calibration.surveys import read_session
from edge.importing.clocks import import_recording
from edge.model.runtime import RuntimeName
from edge.model.state import State
from edge.nexmon import read_capture
from edge.site import load_site, load_survey
from edge.site.folders import check_not_left_out
from edge.site.provenance import point_digests
from edge.tracking.events import Position
from edge.tracking.points import Located

__all__ = ["accept", "adapt", "install", "load_site", "locate", "read_capture", "replay", "rollback"]

log = logging.getLogger(__name__)


def install(bundle: Path | str, state: Path | str) -> str:
    """Verify a bundle and activate it in a state folder. Returns the model's name."""
    return State(state).install(bundle)[0].name


def adapt(survey: Path | str, state: Path | str, runtime: RuntimeName = "onnx") -> Adaptation:
    """Fine-tune the active bundle on a survey's points, and activate the result unless it validates badly."""
    check_not_left_out(Path(survey))
    box = State(state)
    active = box.model(runtime=runtime)
    support = load_survey(survey, box.site(active))
    adaptation = adapt_model(active, read_session(support, active.receivers, active.extractor))
    name = box.save_adaptation(adaptation.model, point_digests([support])).name
    return replace(adaptation, model=adaptation.model.adapted(adaptation.model.parameters, name=name))


def rollback(state: Path | str) -> str:
    """Return to the previous model. Returns its name."""
    return State(state).rollback()[0].name


def locate(survey: Path | str, state: Path | str) -> list[Located]:
    """One position for each point of a survey. The log warns of points that the model has learned from."""
    installed = Installed(state)
    points = load_survey(survey, installed.site, need_coordinates=False)
    installed.cautions(point_digests([points]), "points")
    return installed.locate(points)


def replay(recording: Path | str, state: Path | str, speed: float = 0.0) -> Iterator[Position]:
    """The positions that the locator would publish for a recording."""
    installed = Installed(state)
    return installed.replay(import_recording(recording, installed.site), speed)
