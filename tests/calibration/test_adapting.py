"""No survey, right or wrong, leaves the box worse off."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from edge import api
from edge.errors import UserError
from edge.model.state import State
from edge.site import points_csv, read_points, read_truth
from edge.tracking.replay import errors_m
from tests.model.surveys import copied, recorded
from tests.stage import Stage, moved_by_a_metre, with_cabinet_before
from trainer.simulate import Simulation, room


def walk_error_m(trained, state):
    return errors_m(api.replay(trained.site / "walk", state), read_truth(trained.site / "walk/truth.csv")).mean()


def relabelled(trained, tmp_path, place_of, count=10):
    support = copied(trained.site / "support", tmp_path)
    points = read_points(support / "points.csv")[:count]
    (support / "points.csv").write_text(points_csv(replace(each, xy_m=place_of(*each.xy_m)) for each in points))
    return support


def assert_refused(survey, state, looks_like):
    active = State(state).active()
    with pytest.raises(UserError, match=looks_like):
        api.adapt(survey, state)
    assert State(state).active() == active


@pytest.mark.parametrize("count", [1, 2, 3, 10])
def test_mislabelled_points_are_refused(trained, state, tmp_path, count):
    assert_refused(relabelled(trained, tmp_path, lambda x, y: (7 - x, 5 - y), count), state, "mislabelled")


def test_a_survey_of_another_site_is_refused(trained, state, tmp_path):
    other = recorded(Simulation(room(5), seed=5), read_points(trained.site / "support/points.csv"), tmp_path / "other")
    assert_refused(other, state, "another site")


def test_swapped_receivers_are_refused_by_name(trained, state, tmp_path):
    support = copied(trained.site / "support", tmp_path)
    for point in (support / "captures").iterdir():
        for old, new in (("ap1", "spare"), ("ap3", "ap1"), ("spare", "ap3")):
            (point / f"{old}.pcap").rename(point / f"{new}.pcap")
    assert_refused(support, state, "ap1 and ap3 are swapped")


@pytest.mark.parametrize("shift_m", [0.25, 0.45, 0.7, 1.2])
def test_a_wrong_origin_is_refused_or_harmless(trained, state, tmp_path, shift_m):
    before_m = walk_error_m(trained, state)
    try:
        api.adapt(relabelled(trained, tmp_path, lambda x, y: (x + shift_m, y)), state)
    except UserError:
        assert shift_m > 0.3
    assert walk_error_m(trained, state) < 1.15 * before_m


def test_a_rollback_leaves_nothing_of_the_other_models_calibration(trained, state):
    box, before_m = State(state), walk_error_m(trained, state)
    sound = box.model()
    turned_rad = np.random.default_rng(0).uniform(-3, 3, (3, 4))
    wrong = replace(sound.alignment, phases_rad=turned_rad, anchors=sound.alignment.anchors.rotated(turned_rad))
    box.save_alignment(box.save_adaptation(sound.adapted(sound.parameters, wrong)).name, wrong)
    damaged_m = np.mean([each.error_m for each in api.locate(trained.site / "check", state)])
    assert min(damaged_m, walk_error_m(trained, state)) > 1, "`edge locate` shows what the daemon would publish"
    api.rollback(state)
    assert walk_error_m(trained, state) == pytest.approx(before_m)


def test_the_steps_lower_the_error_at_other_points_of_a_changed_room(trained, state, tmp_path):
    simulation = trained.simulation()
    with_cabinet_before(simulation, "ap1")
    simulation.radios["ap2"].amplify(-8)
    points = read_points(trained.site / "check/points.csv")
    support = recorded(simulation, read_points(trained.site / "support/points.csv"), tmp_path / "support")
    check = recorded(simulation, points, tmp_path / "check")

    def mean_error_m():
        return np.mean([each.error_m for each in api.locate(check, state)])

    before_m = mean_error_m()
    adaptation = api.adapt(support, state)
    assert adaptation.stepped and not adaptation.realigned
    assert mean_error_m() < 0.9 * before_m


def test_a_bundle_that_changes_while_it_is_installed_is_not_stored(trained, tmp_path, monkeypatch):
    import edge.model.state

    bundle, verify = shutil.copy(trained.bundle, tmp_path), edge.model.state.load_bundle

    def verify_then_change(path, *arguments, **options):
        model = verify(path, *arguments, **options)
        path.write_bytes(b"half copied")
        return model

    monkeypatch.setattr(edge.model.state, "load_bundle", verify_then_change)
    with pytest.raises(UserError):
        api.install(bundle, tmp_path / "state")
    assert State(tmp_path / "state").history() == ()


def test_adapting_ends_the_alarm_of_a_blocked_receiver_and_hides_no_later_drift(trained, state, tmp_path):
    simulation = trained.simulation()
    with_cabinet_before(simulation, "ap3")
    layout = simulation.layout
    model = api.adapt(
        recorded(simulation, read_points(trained.site / "support/points.csv"), tmp_path / "survey"), state
    ).model
    stage = Stage(model, State(state).site(model).model_copy(update={"anchors": {}}), simulation)
    simulation.layout = layout
    assert False not in stage.walk(45, rate_hz=12).fits()
    moved_by_a_metre(simulation, "ap2")
    assert stage.walk(55, rate_hz=12).states("ap2")[-1] == "drifted"
