"""Features at places: the one type that surveys are read into, and that training and adapting learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Array, Bools, Floats, Ints, unfolded
from edge.radio.rows import Rows

MARK_ERROR_M = 0.03  # of a hand above a taped mark


def heard_by(features: Floats) -> Bools:
    """(n, receivers) of features (n, views, receivers, size)."""
    heard: Bools = np.logical_or.reduce(np.isfinite(features), axis=(1, 3))
    return heard


@dataclass(frozen=True, eq=False)
class Samples(Rows):
    """One row for each pool of one device's frames.

    Attributes:
        features: (n, views, receivers, size), NaN where not heard. `view` drops the second axis.
        xy_m: (n, 2), NaN where there is no label.
        label_error_m: how far off that label is expected to be.
        floor: the storey's number.
        frames: how many a receiver gave, on average.
        time_s: of the first frame, on its capture's clock.
        mac: the device's address.
        session: the number of the survey, oldest first.
        weight: how many independent samples it is worth.
        group: the name of the point, or of the stretch of a walk. Splits deal whole groups,
            as the rows of one share their errors.
    """

    features: Floats
    xy_m: Floats
    label_error_m: Floats
    floor: Ints
    frames: Ints
    time_s: Floats
    mac: Ints
    session: Ints
    weight: Floats
    group: Array

    @staticmethod
    def of(features: Floats, xy_m: Floats, **columns: Array) -> Samples:
        """Columns that are left out are zero, but each row weighs 1 and is a group of its own."""
        zeros = np.zeros(len(xy_m), np.int64)
        usual: dict[str, Array] = dict.fromkeys(("label_error_m", "floor", "frames", "time_s", "mac", "session"), zeros)
        usual |= {"weight": np.ones(len(xy_m)), "group": np.arange(len(xy_m)).astype(str)}
        return Samples(features, xy_m, **(usual | columns))

    @staticmethod
    def join(parts: Sequence[Samples]) -> Samples:
        return Samples(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def place_m(self) -> Floats:
        """(n, 2) to measure distances by, in which no place is near one on another floor."""
        return unfolded(self.xy_m, self.floor)

    @property
    def on_foot(self) -> Bools:
        """Which are from a walk, and not from a marked point."""
        return self.label_error_m > np.float32(1.01 * MARK_ERROR_M)

    @property
    def heard(self) -> Bools:
        """(n, receivers) in any view."""
        return heard_by(self.features)

    def only_view(self, view: int) -> Samples:
        """For a model that has just this view."""
        return replace(self, features=self.features[:, view : view + 1])

    def best_view(self) -> int:
        """The first of those in which about the most was heard."""
        heard = np.isfinite(self.features[..., -2]).sum(axis=(0, 2))
        return int((heard >= heard.max() / 2).argmax())

    def view(self, view: int) -> Samples:
        """With the features (n, receivers, size) of one view."""
        return replace(self, features=self.features[:, view])
