"""Features at places: the one type that surveys are read into, and that training and adapting learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Array, Floats, Ints
from edge.radio.rows import Rows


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
        group: the name of the point. Splits deal whole groups, as the rows of one share their errors.
    """

    features: Floats
    xy_m: Floats
    label_error_m: Floats
    floor: Ints
    frames: Ints
    time_s: Floats
    mac: Ints
    session: Ints
    group: Array

    @staticmethod
    def of(features: Floats, xy_m: Floats, **columns: Array) -> "Samples":
        """Columns that are left out are zero, and each row is a group of its own."""
        zeros = np.zeros(len(xy_m), np.int64)
        usual: dict[str, Array] = dict.fromkeys(("label_error_m", "floor", "frames", "time_s", "mac", "session"), zeros)
        return Samples(features, xy_m, **(usual | {"group": np.arange(len(xy_m)).astype(str)} | columns))

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        return Samples(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def view(self, view: int) -> "Samples":
        """With the features (n, receivers, size) of one view."""
        return replace(self, features=self.features[:, view])
