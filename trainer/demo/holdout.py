"""Splits a user's own site into rounds to train on, support points and check points, by links to its captures."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.errors import UserError
from edge.site import Point, Survey, is_recording, list_rounds, load_site, load_survey, points_csv, site_toml
from edge.site.points import POINTS_FILE
from edge.site.settings import SITE_FILE
from edge.site.survey import NOTES_FILE
from trainer.support import SUPPORT_POINTS

_LEAST_POINTS = 8


def hold_out(site_folder: Path, out: Path) -> None:
    """Write site.toml, rounds/, support/ and check/. The site itself is only read.

    Strolls and days are trained on whole. Of the last round of points, if there is one, a fifth are check points and
    up to ten are support points. If there are other rounds, only they are trained on, as when a site is adapted after
    its furniture moved.
    """
    site, rounds = load_site(site_folder), list(list_rounds(site_folder).values())
    (out / "rounds").mkdir(parents=True)
    (out / SITE_FILE).write_text(site_toml(site), encoding="utf-8")
    split = next((folder for folder in reversed(rounds) if not is_recording(folder)), None)
    for folder in rounds:
        if folder != split:
            (out / "rounds" / folder.name).symlink_to(folder.resolve())
    if split:
        _split(load_survey(split, site), out, alone=len(rounds) == 1)


def _split(last: Survey, out: Path, *, alone: bool) -> None:
    if (count := len(last.points)) < _LEAST_POINTS:
        cause = f"this round has {count} points, too few to hold some out"
        raise UserError(last.folder, cause, f"Survey at least {_LEAST_POINTS}, or better 30.")
    points = [last.points[index] for index in np.random.default_rng(0).permutation(count)]
    checked, supporting = count // 5, min(SUPPORT_POINTS, count // (8 if alone else 2))
    _link(last, points[:checked], out / "check")
    _link(last, points[checked:][:supporting], out / "support")
    if alone:
        _link(last, points[checked + supporting :], out / "rounds" / last.folder.name)


def _link(survey: Survey, points: Sequence[Point], folder: Path) -> None:
    (folder / "captures").mkdir(parents=True)
    for point in points:
        captures = next(iter(point.captures.values())).parent
        (folder / "captures" / point.name).symlink_to(captures.resolve())
    (folder / POINTS_FILE).write_text(points_csv(points), encoding="utf-8")
    if (survey.folder / NOTES_FILE).is_file():
        shutil.copyfile(survey.folder / NOTES_FILE, folder / NOTES_FILE)
