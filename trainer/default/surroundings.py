"""How well the site's own held-out points are told from places around the floor."""

import numpy as np

from edge.arrays import Floats
from edge.model.model import Model

# Held-out points are harder than everyday ones: their map lacks their neighbours, and often their round.
_QUANTILE, _MARGIN_NATS = 0.85, 1.0
_LOWEST_NATS, _HIGHEST_NATS = -2.5, 0.5


def log_mass(model: Model, log_likelihood: Floats) -> Floats:
    """(n,) the evidence for all of a model's cells together, weighted by their prior."""
    mass: Floats = model.floor.log_marginal(log_likelihood) + np.logaddexp.reduce(model.floor.log_prior)
    return mass


def doubt_limit_nats(off_floor_nats: Floats) -> float:
    """`ViewSpec.doubt_nats` from the held-out points' odds. A site that tells them apart well can be strict."""
    limit_nats = np.quantile(off_floor_nats, _QUANTILE) + _MARGIN_NATS
    return round(float(np.clip(limit_nats, _LOWEST_NATS, _HIGHEST_NATS)), 2)
