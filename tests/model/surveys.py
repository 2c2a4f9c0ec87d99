"""Changed copies of the trained site's surveys, and the commands' answers to them."""

import json
import shutil
from pathlib import Path

import numpy as np

from tests.commands import run
from trainer.simulate import write_survey


def copied(survey, tmp_path):
    return Path(shutil.copytree(survey, tmp_path / survey.name, ignore=shutil.ignore_patterns("scan.ply")))


def recorded(simulation, points, folder):
    """A survey at these points of a points.csv, as the simulation now is."""
    write_survey(folder, simulation, np.array([point.xy_m for point in points]), 10, np.random.default_rng(0))
    return folder


def located(survey, state):
    return [json.loads(line) for line in run("edge", "locate", survey, "--state", state, "--json").splitlines()]


def mean_error_m(survey, state):
    return np.mean([each["error_m"] for each in located(survey, state)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
