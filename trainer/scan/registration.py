"""Ties a scan's frame to the site's, by markers whose places are known in both (section II-C)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.site import read_markers

# Markers nearer to one line than this leave the tilt about it to their measuring errors.
MIN_BREADTH_M = 0.1
MIN_BREADTH_SHARE = 0.03  # of their spread along that line
MAX_SCALE_ERROR = 0.05  # yards, the nearest wrong unit, are 9% off
MAX_RESIDUAL_M = 0.2  # about a Fresnel zone's radius
_UNITS = {"millimetres": 1000, "centimetres": 100, "inches": 39.37, "feet": 3.281, "yards": 1.094}


class Registration(NamedTuple):
    """site = rotation @ scan + translation_m. `residual_m` is the markers' root-mean-square misfit."""

    rotation: Floats
    translation_m: Floats
    residual_m: float

    def apply(self, xyz: Floats) -> Floats:
        """From the scan's (3, n) to the site's."""
        in_site_m: Floats = self.rotation @ xyz + self.translation_m[:, None]
        return in_site_m


def register(markers_file: Path) -> Registration:
    """The rigid motion of least squares (Kabsch's method), which is never a mirror image."""
    site_m, scan = read_markers(markers_file)
    site_spread, scan_spread = site_m - site_m.mean(axis=0), scan - scan.mean(axis=0)
    _check_breadth(markers_file, site_spread)
    _check_scale(markers_file, float(np.linalg.norm(scan_spread) / np.linalg.norm(site_spread)))
    _check_breadth(markers_file, scan_spread)

    left, _, right = np.linalg.svd(site_spread.T @ scan_spread)
    rotation = left * [1, 1, np.linalg.det(left @ right)] @ right
    misfit_m = np.linalg.norm(scan_spread @ rotation.T - site_spread, axis=1)
    residual_m = float(np.sqrt(np.mean(misfit_m**2)))
    if residual_m > MAX_RESIDUAL_M:
        mirrored_m = np.linalg.norm(scan_spread @ (left @ right).T - site_spread) / np.sqrt(len(scan))
        fix = (
            "They fit only as a mirror image: look for two swapped axes, or one with the wrong sign."
            if mirrored_m < MAX_RESIDUAL_M / 2
            else f"Look for swapped or mistyped rows. The worst is number {misfit_m.argmax() + 1} of the table."
        )
        raise UserError(markers_file, f"the markers miss by {residual_m:.2f} m, more than {MAX_RESIDUAL_M} m", fix)
    return Registration(rotation, site_m.mean(axis=0) - rotation @ scan.mean(axis=0), residual_m)


def _check_breadth(markers_file: Path, spread_m: Floats) -> None:
    length_m, breadth_m, _ = np.linalg.svd(spread_m, compute_uv=False) / np.sqrt(len(spread_m))
    if breadth_m < max(MIN_BREADTH_M, MIN_BREADTH_SHARE * length_m):
        cause = "the markers are collinear, or nearly so, which leaves the scan free to turn about their line"
        raise UserError(markers_file, cause, "Add a marker well away from that line.")


def _check_scale(markers_file: Path, scale: float) -> None:
    if abs(scale - 1) > MAX_SCALE_ERROR:
        units = [f", as if it were in {unit}" for unit, size in _UNITS.items() if abs(scale / size - 1) < 0.03]
        cause = f"the scale is wrong: the markers are {scale:.4g} times as far apart in the scan{''.join(units)}"
        raise UserError(markers_file, cause, "Check the units and each row: the scan and both sets must be in metres.")
