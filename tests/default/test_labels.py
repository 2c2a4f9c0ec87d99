"""Mistakes in a survey's tables are named before they are learned, and outdated rounds are left out."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edge.errors import UserError
from edge.site import SurveyNotes, edit_site, load_site, points_csv, read_points, write_notes
from tests.commands import command_line
from trainer import api
from trainer.rounds import read_site
from trainer.simulate import Simulation, room, write_site


@pytest.fixture
def site(trained, tmp_path):
    unneeded = shutil.ignore_patterns("scan.ply", "markers.csv", "support", "check", "walk")
    return shutil.copytree(trained.site, tmp_path / "site", ignore=unneeded)


def relabel(site, name, change):
    points = read_points(table := site / "rounds" / name / "points.csv")
    xy_m = change(np.array([point.xy_m for point in points]))
    table.write_text(points_csv(replace(point, xy_m=tuple(xy)) for point, xy in zip(points, xy_m, strict=True)))


def swapped(xy_m):
    return xy_m[:, ::-1]


def train(site):
    return api.train(site, site.parent / "model", meta={"iterations": 2})


@pytest.mark.parametrize(("wrong", "right"), [("round1", "round2"), ("round2", "round1")])
def test_a_round_with_x_and_y_swapped_is_refused_by_name(site, wrong, right):
    relabel(site, wrong, swapped)
    line = command_line("trainer", "train", site, "--out", site.parent / "model")
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 78
    error = result.stderr.partition("error:")[2]
    assert f"round {wrong}" in error and f"round {right}" not in error and "swapped" in error
    assert not (site.parent / "model").exists()


@pytest.mark.parametrize(
    "mistake",
    [swapped, lambda xy_m: xy_m * (-1, 1) + (7, 0), lambda xy_m: xy_m + 1.5, np.random.default_rng(0).permutation],
    ids=["swapped", "mirrored", "shifted", "shuffled"],
)
def test_the_rounds_alone_show_a_wrong_one_where_the_site_has_no_outline_or_positions(site, mistake):
    edit_site(
        site, lambda toml: [toml.pop("outline_m"), *(each.pop("position_m") for each in toml["receivers"].values())]
    )
    relabel(site, "round1", mistake)
    with pytest.raises(UserError, match=r"round1.* contradict"):
        train(site)


def test_a_few_contradicting_points_are_left_out_with_a_warning(site, caplog):
    relabel(site, "round2", lambda xy_m: xy_m[[0, 1, -3, *range(3, len(xy_m) - 3), 2, -2, -1]])
    names = [point.name for point in read_points(site / "rounds/round2/points.csv")]
    assert train(site).spec.held_out_error_m < 0.5
    warned = [record.args[1] for record in caplog.records if "is left out" in record.message]
    assert warned == [names[2], names[-3]]


@pytest.mark.parametrize("radio", ["router", "pi"])
def test_sound_rounds_are_untouched_though_the_receivers_restarted_with_no_anchor(tmp_path, caplog, radio):
    site = tmp_path / "site"
    write_site(site, Simulation(room(1), radio=radio, seed=1), seed=1, frames=6, power_cycle=True, scan=False)
    edit_site(site, lambda toml: toml.pop("anchors"))
    assert train(site).settings.rounds == ("round1", "round2")
    assert "left out" not in caplog.text


@pytest.mark.parametrize("name", ["router-room", "router-days", "phone-lab"])
def test_real_sites_are_untouched(shared, tmp_path, caplog, name):
    assert api.train(shared / "sites" / name, tmp_path / "model", meta={"iterations": 2}).settings.rounds
    assert "left out" not in caplog.text


@pytest.mark.parametrize("heights_m", [([1.2, 4.2, 7.2], [1.2]), ([1.2], [4.2])])
def test_points_on_several_storeys_are_refused(site, heights_m):
    for table, own_m in zip(sorted(site.glob("rounds/*/points.csv")), heights_m, strict=True):
        points = read_points(table)
        table.write_text(points_csv(replace(each, z_m=own_m[row % len(own_m)]) for row, each in enumerate(points)))
    with pytest.raises(UserError, match="several floors"):
        read_site(site, "arrival")


@pytest.mark.parametrize(
    ("earlier", "named"),
    [
        (lambda toml: toml.update(channel="36/80"), "channel 36/80"),
        (lambda toml: toml["receivers"]["ap2"].update(position_m=[3.5, 2.5]), "ap2 stood at"),
    ],
)
def test_a_round_that_no_longer_fits_the_site_is_left_out_by_name(site, tmp_path, caplog, earlier, named):
    write_notes(site / "rounds/round2", SurveyNotes.today(load_site(site)))
    then = edit_site(shutil.copy(site / "site.toml", tmp_path), earlier)
    write_notes(site / "rounds/round1", SurveyNotes.today(then))
    assert [each.name for each in read_site(site, "arrival").rounds] == ["round2"]
    assert "round1 is left out" in caplog.text and named in caplog.text
    with pytest.raises(UserError, match=f"no round fits.*round1.*{named}"):
        read_site(site, "arrival", ["round1"])
