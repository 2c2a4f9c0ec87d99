"""A model is not praised for points that it knows, nor replaced by a worse one, nor scored on another device."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edge.model.state import State
from edge.site import edit_site, points_csv, read_points
from tests.commands import command_line, refusal
from tests.model.surveys import copied
from trainer.simulate import Transmitter, still


def log_of(*arguments):
    return subprocess.run(command_line("edge", *arguments), capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize(
    ("survey", "said"), [("rounds/round1", ["trained on"]), ("support", ["adapted on"]), ("check", [])]
)
def test_locating_points_that_the_model_learned_from_says_so(trained, tmp_path, survey, said):
    log = log_of("locate", copied(trained.site / survey, tmp_path), "--state", trained.adapted_state)
    assert [words for words in ("trained on", "adapted on") if words in log] == said


def test_training_on_the_box_keeps_a_clearly_better_model(trained, state, tmp_path):
    active = State(state).active()
    (state / "rounds").mkdir()
    table = shutil.move(copied(trained.site / "rounds/round1", tmp_path), state / "rounds") + "/points.csv"
    points, rng = read_points(state / table), np.random.default_rng(0)
    (state / table).write_text(points_csv(replace(each, xy_m=tuple(rng.normal(each.xy_m, 0.6))) for each in points))
    assert "clearly worse" in refusal("edge", "train", "--state", state)
    assert State(state).active() == active


def test_a_truth_that_names_its_device_scores_that_one(trained, state, tmp_path):
    edit_site(state, lambda toml: toml["devices"].update(tag={"mac": "00:00:00:00:00:07"}))
    devices = [Transmitter(still((5.5, 2.5)), mac=7), Transmitter(still((1.5, 2.5)))]
    trained.simulation().record(walk := tmp_path / "walk", devices, 2)
    header, *rows = (walk / "truth.csv").read_text().splitlines()
    (walk / "truth.csv").write_text("\n".join([f"{header},device", *(f"{row},Tag" for row in rows)]))
    [score] = [
        line for line in log_of("run", "--replay", walk, "--speed", 0, "--state", state).splitlines() if "Mean" in line
    ]
    assert "of tag" in score and float(score.partition("Mean error ")[2].split()[0]) < 0.5
    (walk / "truth.csv").write_text(f"{header},device\n{rows[0]},watch\n")
    assert "'watch', which is not in site.toml" in refusal("edge", "run", "--replay", walk, "--state", state)
