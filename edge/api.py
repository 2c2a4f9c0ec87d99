"""What the `edge` commands do, for Python programs. See docs/python.md."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.box import load_box
from edge.calibration.adaptation import Adaptation, adapt_model
from edge.calibration.surveys import read_session
from edge.importing.clocks import import_recording
from edge.model.runtime import RuntimeName
from edge.model.state import State
from edge.nexmon import read_capture
from edge.site import load_site, load_survey
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from edge.tracking.points import Located, locate_survey
from edge.tracking.replay import replay_events

__all__ = ["adapt", "install", "load_site", "locate", "read_capture", "replay", "rollback"]


def install(bundle: Path | str, state: Path | str) -> str:
    """Verify a bundle and activate it in a state folder. Returns the model's name."""
    return State(state).install(bundle)[0].name


def adapt(survey: Path | str, state: Path | str, runtime: RuntimeName = "onnx") -> Adaptation:
    """Fine-tune the active bundle on a survey's points, and activate the result unless it validates badly."""
    box = State(state)
    active = box.model(runtime=runtime)
    support = read_session(load_survey(survey, box.site(active)), active.receivers, active.extractor)
    adaptation = adapt_model(active, support)
    name = box.save_adaptation(adaptation.model).name
    return replace(adaptation, model=adaptation.model.adapted(adaptation.model.parameters, name=name))


def rollback(state: Path | str) -> str:
    """Return to the previous model. Returns its name."""
    return State(state).rollback()[0].name


def locate(survey: Path | str, state: Path | str) -> list[Located]:
    """One position for each point of a survey."""
    model = State(state).model()
    return locate_survey(model, survey, State(state).site(model))


def replay(recording: Path | str, state: Path | str, speed: float = 0.0) -> Iterator[Position]:
    """The positions that the locator would publish for a recording."""
    model = State(state).model()
    site = State(state).site(model)
    events = replay_events(
        Locator(model, site, load_box(Path(state)).locator), import_recording(recording, site), speed
    )
    return (event for event in events if isinstance(event, Position))
