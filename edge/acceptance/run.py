"""Tries the active model of a state folder on a survey or a recording."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from edge.acceptance.report import write_report
from edge.acceptance.trial import Trial, trial_of_points, trial_of_recording
from edge.acceptance.verdict import Verdict
from edge.box import load_box
from edge.calibration.surveys import read_session
from edge.importing.clocks import import_recording
from edge.model.state import State
from edge.site import Recording, Survey, is_recording, load_survey
from edge.site.provenance import point_digests
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from edge.tracking.points import Located, locate_session
from edge.tracking.replay import replay_events

log = logging.getLogger(__name__)


class Installed:
    """The active model, with the site as it sees it."""

    def __init__(self, state: Path | str) -> None:
        self.state = State(state)
        self._entry = self.state.active()
        self.model = self.state.model(self._entry)
        self.site = self.state.site(self.model)

    def locate(self, survey: Survey) -> list[Located]:
        return locate_session(self.model, read_session(survey, self.model.receivers, self.model.extractor), self.site)

    def replay(self, recording: Recording, speed: float = 0.0) -> Iterator[Position]:
        locator = Locator(self.model, self.site, load_box(self.state.folder).locator)
        return (event for event in replay_events(locator, recording, speed) if isinstance(event, Position))

    def cautions(self, tried: Survey | Recording) -> tuple[str, ...]:
        """Whether the model has learned from what it is tried on. They are logged too."""
        cautions, digests = [], point_digests([tried])
        learned = {"trained": set(self.model.spec.trained_on), "adapted": set(self.state.adapted_on(self._entry))}
        for how, known in learned.items():
            if count := sum(digest in known for digest in digests):
                what = f"{count} of these {len(digests)} points" if isinstance(tried, Survey) else "this recording"
                cautions.append(f"The model was {how} on {what}, which flatters it. Other data shows its true error.")
                log.warning("%s", cautions[-1])
        return tuple(cautions)

    def trial(self, folder: Path) -> Trial:
        if is_recording(folder):
            recording = import_recording(folder, self.site)
            trial = trial_of_recording(recording, self.replay(recording), self.site, self.model.name)
            return replace(trial, cautions=trial.cautions + self.cautions(recording))
        survey = load_survey(folder, self.site, need_coordinates=False)
        cautions = self.cautions(survey)
        return replace(trial_of_points(survey, self.locate(survey), self.site, self.model.name), cautions=cautions)


def accept(
    folder: Path | str, state: Path | str, report: Path | str | None = None, limits: Mapping[str, float] | None = None
) -> Verdict:
    """Test the installed model on points, a stroll or a recording with truth, and write a report if a folder is named.

    Args:
        limits: by the keys of report.json, such as {"p90_m": 1.0, "right_zone": 0.95}.
    """
    installed = Installed(state)
    verdict = Verdict(installed.trial(Path(folder)), limits or {})
    if report is not None:
        write_report(verdict, Path(report), installed.state)
    return verdict
