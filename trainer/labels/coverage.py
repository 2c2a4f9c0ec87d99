"""How a day's labels lie within the outline, which without a survey is all that gives them their size."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.fingerprint.samples import Samples
from edge.site import Site
from trainer.cells import Cells

ONE_LAP = "Stroll one lap along the walls with `edge survey --stroll` or on the page, and train again."
GO_EVERYWHERE = f"Carry the phone through every room. Or: {ONE_LAP}"

_USUAL_SHARE, _LEAST_COVERED = 0.9, 0.25  # of the walking, and of the floor that it must take up
_USUAL_SPREAD = 0.85  # of the floor's own: people cross its middle more often than they reach its edges


def least_covered(site: Site, cells: Cells, day: Samples, folder: Path) -> float:
    """The least share of any floor that the usual walking takes up. Raises UserError if it is too little."""
    shares = []
    for number, name in enumerate(site.floor_names):
        visits = np.sort(np.unique(np.floor(day.xy_m[day.floor == number]), axis=0, return_counts=True)[1])[::-1]
        usual_m2 = np.count_nonzero(visits.cumsum() - visits < _USUAL_SHARE * visits.sum())
        share = usual_m2 / (np.count_nonzero(cells.floor == number) * cells.size_m**2)
        shares.append(share)
        if share < _LEAST_COVERED:
            cause = (
                f"the devices seem to have kept to about {share:.0%} of {name or 'the floor'}, "
                "which is too little without a survey"
            )
            raise UserError(folder, cause, GO_EVERYWHERE)
    return float(min(shares))


def spread_over(cells: Cells, day: Samples) -> Samples:
    """The labels, stretched and shifted as a whole to cover each floor as people usually do."""
    xy_m = day.xy_m.copy()
    for number in np.unique(day.floor).tolist():
        floor_m, weights = cells.xy_m[cells.floor == number], np.exp(cells.log_prior[cells.floor == number])
        own_m = xy_m[day.floor == number]
        stretch = np.linalg.solve(_spread_m(own_m), _USUAL_SPREAD * _spread_m(floor_m, weights))
        moved_m = (own_m - own_m.mean(axis=0)) @ stretch + np.average(floor_m, 0, weights)
        xy_m[day.floor == number] = moved_m.clip(floor_m.min(axis=0), floor_m.max(axis=0))
    return replace(day, xy_m=xy_m)


def _spread_m(xy_m: Floats, weights: Floats | None = None) -> Floats:
    """(2, 2): the square root of the covariance."""
    variances, axes = np.linalg.eigh(np.cov(xy_m.T, aweights=weights, bias=True))
    root: Floats = axes * np.sqrt(variances + 1e-4) @ axes.T
    return root
