import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge import api
from edge.acceptance.report import in_words, write_report
from edge.acceptance.trial import trial_of_recording
from edge.acceptance.verdict import Verdict
from edge.errors import UserError
from edge.model.state import State
from edge.site import Recording, Route, Site
from edge.tracking.events import Position
from tests.commands import command_line, run

SQUARE = [[0, 0], [10, 0], [10, 4], [0, 4]]
HOUSE = Site.model_validate(
    {
        "name": "<b>house",
        "channel": "36/20",
        "floors": {"ground": {"elevation_m": 0, "outline_m": SQUARE}, "<i>upper": {"elevation_m": 3}},
        "receivers": {"<u>hall": {"floor": "ground", "position_m": [0, 0]}},
        "devices": {"phone": {"mac": 1}, "tag": {"mac": 2}},
        "zones": {
            "<s>kitchen": {"floor": "ground", "polygon_m": SQUARE},
            "bed": {"floor": "<i>upper", "polygon_m": SQUARE},
        },
    }
)
# A metre a second along the ground floor, and back along the upper one.
TRUTH = np.array([(0, 0, 1, 0), (10, 10, 1, 0), (10.01, 10, 1, 1), (20, 0, 1, 1)], float)


def recording(**changes):
    return replace(Recording(Path("walk"), HOUSE.channel, {}, TRUTH), **changes)


def positions(times_s, device="phone"):
    """Always on the ground floor, and a tenth of the time in seconds off."""
    plain = Position(device, 0, 0, 0, None, 0.5, "ok", "<s>kitchen", (), "model")
    return [replace(plain, time=t, x=10 - abs(10 - t), y=1 + t / 10, floor="ground") for t in map(float, times_s)]


def test_the_figures_of_a_walk_whose_errors_are_known():
    heard = positions([-1, *np.arange(0.5, 15), 25]) + positions([3], "tag")
    verdict = Verdict(trial_of_recording(recording(), heard, HOUSE, "model"), {"mean_m": 0.76, "right_floor": 0.7})
    expected = {"mean_m": 0.75, "median_m": 0.75, "p90_m": 1.31, "p95_m": 1.38, "located": 14.5 / 20}
    expected |= {"right_floor": 10 / 15, "right_zone": 10 / 15, "within_radius": 5 / 15}
    assert verdict.figures == pytest.approx(expected, abs=1e-3)
    assert ([check.passed for check in verdict.checks], verdict.passed, verdict.trial.unscored) == (
        [True, False],
        False,
        3,
    )
    assert verdict.confusion("zone") == {("<s>kitchen", "<s>kitchen"): 10, ("bed", "<s>kitchen"): 5}


def test_a_share_is_rounded_only_once():
    heard = positions([*np.linspace(0.1, 4, 15), 6, 7, 8, 9])
    assert "78.9%" in in_words(Verdict(trial_of_recording(recording(), heard, HOUSE, "model"), {}))


def test_a_device_of_the_truth_that_was_never_located_counts():
    both = recording(truth_by_device={"phone": TRUTH, "tag": TRUTH})
    assert trial_of_recording(both, positions(np.arange(20)), HOUSE, "model").located == pytest.approx(0.5)


def test_a_stroll_is_scored_on_its_legs_alone():
    xy_m = np.array([(0, 1), (4, 1), (np.nan, np.nan), (8, 1), (10, 1), (0, 0)])
    route = Route(np.array([0, 4, 5, 8, 10, 20.0]), xy_m, np.array([0, 0, 0, 0, 0, 1]), np.arange(6))
    trial = trial_of_recording(recording(truth=None, route=route), positions(np.arange(0.5, 20)), HOUSE, "model")
    assert [each.true_x for each in trial.answers] == [0.5, 1.5, 2.5, 3.5, 8.5, 9.5]
    assert trial.located == 1


@pytest.mark.parametrize(
    ("truth", "message"),
    [(None, "no truth"), (TRUTH[:, :3], "on which floor"), (TRUTH + np.array([900, 0, 0, 0]), "from 900 to 920")],
)
def test_a_truth_that_cannot_score_is_refused(truth, message):
    with pytest.raises(UserError, match=message):
        trial_of_recording(recording(truth=truth), positions([1, 2]), HOUSE, "model")


def test_names_stay_text_the_plan_is_drawn_and_an_earlier_report_is_kept(tmp_path):
    (plan := tmp_path / "floor-plans/ground").mkdir(parents=True)
    (plan / "picture.jpg").write_bytes(b"\xff\xd8\xff")
    (plan / "placement.json").write_text('{"x_m": 0, "y_m": 0, "width_m": 10, "height_m": 4}')
    for model in ("first", "second"):
        trial = trial_of_recording(recording(), positions(np.arange(20)), HOUSE, model)
        write_report(Verdict(trial, {}), tmp_path / "out", State(tmp_path))
    page = (tmp_path / "out/report.html").read_text()
    assert not re.search("<[bius]>|<script|http", page)
    assert (page.count("<svg"), page.count("marker-end"), page.count("image/jpeg")) == (2, 20, 1)
    kept = [json.loads((tmp_path / f"out/{name}.json").read_text()) for name in ("report-1", "report")]
    assert [(each["model"], each["passed"]) for each in kept] == [("first", None), ("second", None)]


def test_the_command_reports_on_a_survey_and_its_exit_code_follows_the_limits(trained, tmp_path):
    command = "edge", "locate", trained.site / "check", "--state", trained.adapted_state, "--report", tmp_path
    lines = [
        json.loads(line) for line in run(*command, "--json", "--max-mean", "2 m", "--min-zone", "10%").splitlines()
    ]
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["mean_m"] == pytest.approx(np.mean([line["error_m"] for line in lines]), abs=2e-3)
    assert (report["count"], report["passed"], report["cautions"]) == (len(lines), True, [])
    assert report["model"] == State(trained.adapted_state).active().name
    failed = subprocess.run(command_line(*command, "--max-p95", "0,01"), capture_output=True, text=True)
    assert (failed.returncode, "Failed: 95th percentile" in failed.stdout) == (3, True)
    assert "Failed: 95th percentile" in (tmp_path / "report.html").read_text()


def test_a_walk_is_scored_and_points_that_were_learned_from_are_flagged(trained, tmp_path):
    walk = api.accept(trained.site / "walk", trained.adapted_state, limits={"mean_m": 1, "located": 0.9})
    assert walk.passed
    support = shutil.copytree(trained.site / "support", tmp_path / "renamed")
    api.accept(support, trained.adapted_state, tmp_path)
    assert "adapted on 10 of these 10 points" in (tmp_path / "report.html").read_text()
    with pytest.raises(UserError, match="the site has no floors"):
        api.accept(support, trained.adapted_state, limits={"right_floor": 0.9})


@pytest.mark.parametrize("name", ["edge", "trainer"])
def test_version(name):
    assert re.fullmatch(r"envcoloc \d+\.\d+\.\d+\n", run(name, "--version"))
