"""Training and adapting on a stroll, in a simulated room."""

import json
import shutil

import numpy as np
import pytest

from edge import api
from edge.errors import UserError
from edge.model.state import State
from edge.site import read_truth
from tests.commands import run
from trainer.labels import vetted
from trainer.model import load_model
from trainer.rounds import read_site


def check_error_m(strolled, state):
    return np.mean([each.error_m for each in api.locate(strolled / "site/check", state)])


def site_with(strolled, folder, change):
    """A site of the one stroll, with the rows (time, x, y) of its route changed."""
    shutil.copytree(strolled / "site/stroll", stroll := folder / "rounds/stroll")
    shutil.copy(strolled / "site/site.toml", folder)
    rows = change(np.loadtxt(stroll / "route.csv", delimiter=",", skiprows=1))
    np.savetxt(stroll / "route.csv", rows, "%.3f", ",", header="time,x,y", comments="")
    return folder


def label_errors_m(folder):
    data = read_site(folder, "arrival")
    samples, truth = vetted(data, data).samples, read_truth(folder / "rounds/stroll/truth.csv")
    true_m = np.column_stack([np.interp(samples.time_s, truth[:, 0], truth[:, axis]) for axis in (1, 2)])
    return np.linalg.norm(samples.xy_m - true_m, axis=1)


def longest_leg(rows):
    return 3 + np.linalg.norm(np.diff(rows[3:-6, 1:], axis=0), axis=1).argmax()


def missed(rows):
    return np.column_stack([np.delete(rows[:, 0], longest_leg(rows)), rows[:-1, 1:]])


def doubled(rows):
    row = longest_leg(rows)
    return np.column_stack([np.insert(rows[:, 0], row + 1, rows[row, 0] + 0.2)[:-1], rows[:, 1:]])


def backwards(rows):
    row = longest_leg(rows)
    rows[[row, row + 1], 1:] = rows[[row + 1, row], 1:]
    return rows


def test_a_stroll_trains_a_model_that_knows_its_error_and_has_no_generator(strolled):
    model = load_model(strolled / "model")
    assert check_error_m(strolled, strolled / "state") < 0.5
    assert 0.1 < model.spec.held_out_error_m < 0.45
    assert (model.generators, model.spec.unsurveyed) == ((None, None), False)


def test_a_sound_stroll_is_labelled_without_a_remark(strolled, tmp_path, caplog):
    assert label_errors_m(site_with(strolled, tmp_path, lambda rows: rows)).mean() < 0.17
    assert not [each for each in caplog.records if each.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("slip", "words"), [(missed, "was missed"), (doubled, "is doubled"), (backwards, "was walked the other way")]
)
def test_a_slip_is_named_and_mended(strolled, tmp_path, caplog, slip, words):
    errors_m = label_errors_m(site_with(strolled, tmp_path, slip))
    assert (errors_m.mean() < 0.2, np.mean(errors_m > 1) < 0.02, len(errors_m) > 250) == (True, True, True)
    assert words in caplog.text
    assert " in line " in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows - (rows[0, 0], 0, 0), "hardly a frame lies within its times"),
        (lambda rows: rows[:, [0, 2, 1]], "x and y look swapped"),
    ],
)
def test_a_route_that_cannot_be_right_is_refused(strolled, tmp_path, change, cause):
    with pytest.raises(UserError, match=cause):
        label_errors_m(site_with(strolled, tmp_path, change))


def test_a_stroll_and_points_train_together(strolled, tmp_path):
    site = site_with(strolled, tmp_path / "site", lambda rows: rows)
    shutil.copytree(strolled / "site/support", site / "rounds/points")
    run("trainer", "train", site, "--out", tmp_path / "model", "--iterations", 10)
    assert set(load_model(tmp_path / "model").survey.session) == {0, 1}
    assert load_model(tmp_path / "model").spec.held_out_error_m < 0.5


def test_adapting_to_a_stroll_mends_moved_furniture_and_can_be_undone(strolled, tmp_path):
    state = shutil.copytree(strolled / "state", tmp_path / "state")
    before, before_m = State(state).active(), check_error_m(strolled, state)
    summary = json.loads(run("edge", "adapt", strolled / "site/stroll", "--json", "--state", state))
    assert (summary["kind"], summary["activated"], summary["model"]) == ("stroll", True, State(state).active().name)
    assert summary["after_m"] < summary["before_m"]
    assert check_error_m(strolled, state) < before_m
    assert State(state).active().installed == before.bundle
    for learned in "stroll", "rounds/before":
        with pytest.raises(UserError, match="has already learned from this recording"):
            api.adapt(strolled / "site" / learned, state)
    api.adapt(strolled / "site/support", state)
    assert State(state).surveyed(State(state).active()).session.max() == 2
    assert [api.rollback(state), api.rollback(state)] == [summary["model"], before.name]


def test_a_mirrored_stroll_does_not_replace_the_model(strolled, tmp_path):
    state = shutil.copytree(strolled / "state", tmp_path / "state")
    site = site_with(strolled, tmp_path / "site", lambda rows: rows * (1, -1, 1) + (0, 7, 0))
    with pytest.raises(UserError, match="validates badly"):
        api.adapt(site / "rounds/stroll", state)
    assert len(State(state).history()) == 1
