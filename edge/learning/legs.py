"""Finds the legs of a stroll that were not walked as route.csv says, by where the radio places them."""

import logging
from dataclasses import replace

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.fingerprint.survey import Session
from edge.learning.smoother import Path
from edge.learning.walks import legs_of

log = logging.getLogger(__name__)


_FAR_M, _FAR_TIMES_USUAL = 1.0, 3.5
_OTHER_FLOOR_M = 3.0
_EXPLAINED = 0.4  # of the distance is left once a leg is turned round
_MOST_WRONG_SHARE = 0.3


def with_true_legs[Stroll: Session](stroll: Stroll, path: Path) -> Stroll:
    """Turns round the legs that were walked backwards, and leaves out those that lay elsewhere.

    Args:
        path: where a map that lacks them places the stroll's samples.
    """
    samples, table = stroll.samples, stroll.labels_file
    legs, xy_m, kept = legs_of(samples), samples.xy_m.copy(), np.ones(len(samples), np.bool_)

    def apart_m(rows: slice, labels_m: Floats) -> Floats:
        other_floor = path.floor[rows] != samples.floor[rows]
        apart: Floats = np.linalg.norm(path.xy_m[rows] - labels_m, axis=1) + _OTHER_FLOOR_M * other_floor
        return apart

    far_m = max(_FAR_M, _FAR_TIMES_USUAL * float(np.median(apart_m(slice(None), xy_m))))
    starts = np.flatnonzero(np.append(True, legs[1:] != legs[:-1])).tolist()
    for rows in map(slice, starts, [*starts[1:], len(legs)], strict=True):
        if (off_m := np.median(apart_m(rows, xy_m[rows]))) > far_m:
            (x0, y0), (x1, y1) = ends_m = xy_m[rows][[0, -1]]
            name = f"the leg from ({x0:.1f}, {y0:.1f}) in line {legs[rows][0]} to ({x1:.1f}, {y1:.1f})"
            if np.median(apart_m(rows, backwards_m := ends_m.sum(axis=0) - xy_m[rows])) < _EXPLAINED * off_m:
                xy_m[rows] = backwards_m
                log.warning("%s: %s was walked the other way, and is turned round", table, name)
            else:
                kept[rows] = False
                log.warning("%s: %s is left out, as it sounds like another way, %.1f m off", table, name, off_m)
    if np.mean(~kept) > _MOST_WRONG_SHARE:
        cause = f"{np.mean(~kept):.0%} of the stroll sounds like other places than its route"
        raise UserError(table, cause, "Check its x and y and their origin, or stroll again.")
    mended = replace(samples, xy_m=xy_m)[kept]
    return replace(stroll, samples=mended, windows=mended)
