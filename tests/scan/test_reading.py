import csv
import json
import sys

import laspy
import numpy as np
import pytest

from edge.errors import UserError
from tests.commands import refusal, run
from trainer.scan import describe_cloud
from trainer.simulate.scanner import ply_header

ROWS = np.array([(1.5, 2, 3, 0), (-4, 5.25, 6, 2), (7, 8, -9, 2)])
SUMMARY = (3, [-4, 2, -9], [7, 8, 6], {0: 1, 2: 2})
LINES = "1.5 2 3 0\n-4 5.25 6 2\n7 8 -9 2\n"
PLY = ply_header(3) + ROWS.astype("<f4").tobytes()
ASCII_PLY = ply_header(3).decode().replace("binary_little_endian", "ascii") + LINES
PCD = (
    "VERSION 0.7\nFIELDS x y z material\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA "
)
BINARY_PCD = f"{PCD}binary\n".encode() + ROWS.astype("<f4").tobytes()
STATION = "1\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n{} 0 0 1\n0 0 0 0.5\n1 2 3 0.5\n"


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def test_real_files_give_their_expected_values(shared):
    rows = list(csv.DictReader((shared / "scans/expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 15
    for row in rows:
        summary = describe_cloud(shared / "scans" / row["file"])
        bounds = [float(row[f"{end}_{axis}"]) for end in ("min", "max") for axis in "xyz"]
        assert summary.points == int(row["points"]), row["file"]
        assert summary.min + summary.max == pytest.approx(bounds, abs=0.001, rel=0), row["file"]


@pytest.mark.parametrize("name", ["A_B.e57", "1_4_w_evlr.laz", "vegetation_1_3.las", "room_scan1.pcd", "source.ply"])
def test_real_files_that_are_cut_off_are_refused(shared, tmp_path, name):
    content = (shared / "scans" / name).read_bytes()
    with pytest.raises(UserError, match="cannot be read"):
        describe_cloud(saved(tmp_path, name, content[: len(content) // 2]))


LABELLED = {
    "little.ply": PLY,
    "big.PLY": ply_header(3).replace(b"little", b"big") + ROWS.astype(">f4").tobytes(),
    "double.ply": ply_header(3).replace(b"float", b"double") + ROWS.astype("<f8").tobytes(),
    "windows.ply": ASCII_PLY.replace("\n", "\r\n"),
    "unset.ply": ASCII_PLY.replace("3 0\n", "3 nan\n"),
    "text.pcd": f"{PCD}ascii\n{LINES}",
    "binary.pcd": BINARY_PCD,
    "cloudcompare.asc": f"//X Y Z Material\n3\n{LINES}",
    "blocks.pts": "//X Y Z Classification\n1\n" + LINES.replace("0\n", "0\n2\n"),
    "invalid.xyz": f"# a comment\nx y z material\n{LINES}\nnan 0 0 1\n",
    "commas.csv": "\ufeff" + f'"x" "y" "z" "material"\n{LINES}'.replace(" ", ","),
    "titled.csv": f"Kitchen\nx y z material\nm m m -\n{LINES}   \n".replace(" ", ","),
    "decimal.txt": f"x y z material\n{LINES}".replace(" ", ";").replace(".", ","),
}


@pytest.mark.parametrize("name", LABELLED)
def test_every_way_of_saving_gives_the_same_cloud(tmp_path, name):
    assert describe_cloud(saved(tmp_path, name, LABELLED[name])) == SUMMARY


@pytest.mark.parametrize("name", ["scan.las", "scan.laz"])
def test_las_classes_are_materials_unless_a_field_says_otherwise(tmp_path, name):
    cloud = laspy.create(point_format=3)
    cloud.x, cloud.y, cloud.z, cloud.classification = *ROWS.T[:3], ROWS[:, 3].astype(np.uint8)
    cloud.write(tmp_path / name)
    assert describe_cloud(tmp_path / name) == SUMMARY
    cloud.add_extra_dim(laspy.ExtraBytesParams("material", "f4"))
    cloud.material = [1, 1, 3]
    cloud.write(tmp_path / name)
    assert describe_cloud(tmp_path / name).materials == {1: 2, 3: 1}


def test_each_ptx_station_has_its_own_pose(tmp_path):
    path = saved(tmp_path, "scan.ptx", STATION.format(10) + STATION.format(20))
    assert describe_cloud(path) == (2, [8, 1, 3], [18, 1, 3], {})


BAD = {
    **{f"empty.{ending}": ("", "") for ending in ("ply", "pcd", "pts", "xyz", "ptx", "e57", "las", "laz")},
    **{f"noise.{ending}": (bytes(range(256)) * 9, "") for ending in ("ply", "pcd", "xyz", "ptx", "e57", "las")},
    "none.ply": (ply_header(0), "no valid points"),
    "nan.xyz": ("nan nan nan\n", "no valid points"),
    "cut.ply": (PLY[:-5], "cut off after 2 of 3"),
    "cut-text.ply": (ASCII_PLY[:-9], "cut off after 2 of 3"),
    "cut.pts": (f"4\n{LINES}", "cut off after 3 of 4"),
    "cut.pcd": (BINARY_PCD[:-5], "cut off"),
    "cut-text.pcd": (f"{PCD}ascii\n{LINES[:-9]}", "cut off"),
    "cut.ptx": (STATION.format(0)[:-10], "cut off"),
    "word.xyz": ("1 2 3\n4 five 6\n", "five"),
    "half.ply": (ASCII_PLY.replace("3 0\n", "3 0.5\n"), "material is 0.5"),
    "huge.ply": (ply_header(100_000_001), "limit of 100,000,000"),
    "mesh.obj": ("v 1 2 3\n", "supported"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_cloud_is_an_error_that_names_it(tmp_path, name):
    content, cause = BAD[name]
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        describe_cloud(saved(tmp_path, name, content))


def test_only_some_formats_need_the_extra(tmp_path, monkeypatch):
    for library in ("open3d", "laspy", "pye57"):
        monkeypatch.setitem(sys.modules, library, None)
    assert describe_cloud(saved(tmp_path, "scan.ply", PLY)) == SUMMARY
    for name in ("scan.pcd", "scan.laz", "scan.e57"):
        with pytest.raises(UserError, match="`scan` extra"):
            describe_cloud(saved(tmp_path, name, BINARY_PCD))


def test_the_command(tmp_path):
    path = saved(tmp_path, "scan.ply", PLY)
    expected = {"points": 3, "min": [-4, 2, -9], "max": [7, 8, 6], "materials": {"0": 1, "2": 2}}
    assert json.loads(run("trainer", "scan", path, "--json")) == expected
    assert "2: 2 points" in run("trainer", "scan", path)
    assert "no such file" in refusal("trainer", "scan", tmp_path / "absent.ply")
