"""A laser scan of a scene, in a frame of the scanner's own."""

from pathlib import Path

import numpy as np
import shapely

from edge.arrays import Floats
from trainer.simulate.floors import CEILING_M
from trainer.simulate.scene import Faces, Scene

POINTS_PER_M2 = 600
RANGE_NOISE_M = 0.003


def write_scan(folder: Path, scene: Scene, layout: int, rng: np.random.Generator) -> None:
    """Write `scan.ply`, labelled with materials, and the `markers.csv` that ties it to the site."""
    points, normals, material = Faces.of(scene.boxes(layout)).sample(POINTS_PER_M2, rng)
    x, y, z = (points + 0.01 * normals).T
    indoors = shapely.contains_xy(shapely.Polygon(scene.outline_m), x, y) & (z > 0) & (z < CEILING_M)
    markers = np.column_stack([scene.outline_m, np.zeros(len(scene.outline_m))])

    angle = rng.uniform(0, 2 * np.pi)
    rotation = np.array([(np.cos(angle), np.sin(angle), 0), (-np.sin(angle), np.cos(angle), 0), (0, 0, 1)])
    scanned = np.vstack([markers, points[indoors]]) @ rotation + rng.uniform(-5, 5, 3)
    scanned += rng.normal(0, RANGE_NOISE_M, scanned.shape)

    vertices = np.column_stack([scanned[len(markers) :], material[indoors]]).astype("<f4")
    (folder / "scan.ply").write_bytes(ply_header(len(vertices)) + vertices.tobytes())
    write_markers(folder, markers, scanned[: len(markers)])


def ply_header(points: int) -> bytes:
    """To be followed by little-endian float32 rows of x, y, z and material."""
    lines = ["ply", "format binary_little_endian 1.0", "comment simulated", f"element vertex {points}"]
    lines += [f"property float {name}" for name in ("x", "y", "z", "scalar_material")]
    return "\n".join([*lines, "end_header", ""]).encode()


def write_markers(folder: Path, site_m: Floats, scan_m: Floats) -> None:
    """Write the markers.csv of the same places (n, 3) in the two frames."""
    table = np.column_stack([np.arange(len(site_m)) + 1, site_m, scan_m])
    columns = "marker,x,y,z,scan_x,scan_y,scan_z"
    np.savetxt(folder / "markers.csv", table, ["m%d"] + ["%.4f"] * 6, ",", header=columns, comments="")
