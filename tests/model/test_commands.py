"""Install, adapt, rollback and locate, through the installed commands."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from edge.site import points_csv, read_points
from tests.commands import run
from tests.model.surveys import copied, located, mean_error_m, recorded

GOOD_M = 0.35  # the simulated room gives about 0.22 m; a guess gives 2 m


def adapt(survey, state, *options):
    return json.loads(run("edge", "adapt", survey, "--state", state, "--json", *options))


def test_a_bundle_locates_at_once_and_adaptation_and_rollback_change_the_model(trained, tmp_path):
    state, check = tmp_path / "state", trained.site / "check"
    run("edge", "install", trained.bundle, "--state", state)
    as_installed = located(check, state)
    assert np.mean([each["error_m"] for each in as_installed]) < GOOD_M
    assert 0.55 <= np.mean([each["error_m"] <= each["accuracy_m"] for each in as_installed]) <= 0.9

    name = adapt(trained.site / "support", state)["model"]
    adapted = located(check, state)
    assert adapted != as_installed
    assert adapt(trained.site / "support", state)["model"] == name, "each adaptation starts from the bundle"

    (state / "site.toml").write_text(edited := (state / "site.toml").read_text() + "# mine\n")
    assert f"supersedes the adaptation {name}" in run("edge", "install", trained.bundle, "--state", state)
    assert located(check, state) == as_installed
    assert name in run("edge", "rollback", "--state", state)
    assert located(check, state) == adapted
    assert (state / "site.toml").read_text() == edited


def test_the_two_runtimes_agree_to_a_centimetre(trained, state):
    by_onnx = located(trained.site / "check", state)
    adapt(trained.site / "support", state, "--runtime", "torch")
    for one, other in zip(by_onnx, located(trained.site / "check", state), strict=True):
        assert np.hypot(one["x"] - other["x"], one["y"] - other["y"]) <= 0.01


def test_coordinates_are_not_needed_and_never_used(trained, state, tmp_path):
    check = copied(trained.site / "check", tmp_path)
    (check / "points.csv").unlink()
    known = [{k: v for k, v in each.items() if k != "error_m"} for each in located(trained.site / "check", state)]
    assert located(check, state) == known


def test_a_mislabelled_point_is_named_and_left_out(trained, state, tmp_path):
    support = copied(trained.site / "support", tmp_path)
    first, *others = read_points(support / "points.csv")
    farthest = max(others, key=lambda point: np.hypot(*np.subtract(point.xy_m, first.xy_m)))
    (support / "points.csv").write_text(points_csv([replace(first, xy_m=tuple(np.add(farthest.xy_m, 0.1))), *others]))
    report = adapt(support, state)
    assert list(report["suspects"]) == [first.name]
    assert report["suspects"][first.name] == pytest.approx(first.xy_m, abs=0.7)
    assert mean_error_m(trained.site / "check", state) < GOOD_M


@pytest.mark.parametrize("count", [1, 40])
def test_any_number_of_support_points_will_do(trained, state, tmp_path, count):
    places = read_points(trained.site / "rounds/round1/points.csv")[:count]
    support = recorded(trained.simulation(), places, tmp_path / "support")
    assert adapt(support, state)["points"] >= 0.9 * count
    assert mean_error_m(trained.site / "check", state) < GOOD_M


def test_ten_points_recover_a_replaced_router_without_an_anchor(trained, state, tmp_path):
    simulation = trained.simulation()
    simulation.background = []
    simulation.replace("ap2")
    support, check = (
        recorded(simulation, read_points(trained.site / name / "points.csv")[:20], tmp_path / name)
        for name in ("support", "check")
    )
    report = adapt(support, state)
    assert report["realigned"] == ["ap2"]
    assert mean_error_m(check, state) < GOOD_M


def test_locate_follows_receivers_that_restart_before_and_during_a_survey(trained, state, tmp_path):
    simulation, points = trained.simulation(), read_points(trained.site / "check/points.csv")[:20]
    simulation.restart()
    survey = recorded(simulation, points, tmp_path / "first")
    simulation.restart()
    for point in sorted((recorded(simulation, points, tmp_path / "second") / "captures").iterdir())[10:]:
        shutil.copytree(point, survey / "captures" / point.name, dirs_exist_ok=True)
    assert mean_error_m(survey, state) < GOOD_M


def test_a_receiver_that_missed_a_point_is_data(trained, state, tmp_path):
    check = copied(trained.site / "check", tmp_path)
    (check / "captures/p001/ap1.pcap").unlink()
    (check / "captures/p002/ap2.pcap").write_bytes(b"")
    first, second, *_ = located(check, state)
    assert (first["receivers"], second["receivers"]) == (["ap2", "ap3"], ["ap1", "ap3"])
