"""A model's arrays. Only this module and the networks know the names that they are stored under."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from edge.arrays import Array, Floats, Ints, unfolded
from edge.radio_map.arrays import RadioMap


@dataclass(frozen=True)
class ViewArrays:
    """
    Attributes:
        initial: (parameters,) before any offset or step.
        step_size: of the inner step. It broadcasts to the parameters.
        network: the network's own, which adaptation leaves alone.
        offsets: (bank, parameters). Export makes them.
    """

    initial: Floats
    step_size: Floats
    network: Mapping[str, Array]
    offsets: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def radio_map(self) -> RadioMap[Array] | None:
        """None if the network has none."""
        return RadioMap.among(self.network) if self.network.keys() & RadioMap._fields else None


@dataclass(frozen=True)
class ModelArrays:
    """
    Attributes:
        cells_m, log_prior: (cells, 2) and (cells,).
        anchor_signatures: (receivers, anchors, size), NaN where not heard.
        feature_change: (views, size) how much each feature differs between neighbouring survey points.
        basis: (receivers, functions, cells) what a radio map's corrections are made of.
        cell_floor: (cells,) numbers into the site's `floor_names`. None for one floor.
        hearing: (receivers, cells) the chance of being heard. None if every receiver heard the whole survey.
    """

    cells_m: Floats
    log_prior: Floats
    anchor_signatures: Floats
    feature_change: Floats
    views: tuple[ViewArrays, ...] = ()
    basis: Floats | None = None
    cell_floor: Array | None = None
    hearing: Floats | None = None

    @property
    def floor_numbers(self) -> Ints:
        """`cell_floor`, as whole numbers: a file holds only floats."""
        return np.zeros(len(self.cells_m), np.intp) if self.cell_floor is None else self.cell_floor.astype(np.intp)

    def at(self, cells: Ints) -> ModelArrays:
        """Of these cells only."""
        by_cell = {name: getattr(self, name) for name in ("log_prior", "basis", "cell_floor", "hearing")}
        cut = {name: array.take(cells, -1) for name, array in by_cell.items() if array is not None}
        maps = [view.radio_map for view in self.views]
        views = [
            replace(view, network=own.at(cells)._asdict()) if own else view
            for view, own in zip(self.views, maps, strict=True)
        ]
        return replace(self, cells_m=self.cells_m[cells], views=tuple(views), **cut)

    def inputs(self, view: int) -> dict[str, Array]:
        """What the graphs of one view are fed. They know of no floors, so they get those side by side."""
        own = {**self.views[view].network, "cells_m": unfolded(self.cells_m, self.floor_numbers)}
        return _named(self) | _named(self.views[view]) | _as_stored(own)

    def stored(self) -> dict[str, Array]:
        """By their names in a file, where a view's own start with its number and a slash."""
        stored = _named(self)
        for view, own in enumerate(self.views):
            stored |= {f"{view}/{name}": array for name, array in (_named(own) | _as_stored(own.network)).items()}
        return stored

    @staticmethod
    def from_stored(stored: Mapping[str, Array], views: int) -> ModelArrays:
        """Raises LookupError or TypeError if one is missing."""

        def view_arrays(view: int) -> ViewArrays:
            own = {name.partition("/")[2]: array for name, array in stored.items() if name.startswith(f"{view}/")}
            named = {name: own.pop(name) for name in ("initial", "step_size", "offsets") if name in own}
            return ViewArrays(**named, network=own)

        shared = {name: array for name, array in stored.items() if "/" not in name}
        return ModelArrays(**shared, views=tuple(map(view_arrays, range(views))))


def _named(arrays: ModelArrays | ViewArrays) -> dict[str, Array]:
    return _as_stored({name: array for name, array in vars(arrays).items() if isinstance(array, np.ndarray)})


def _as_stored(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
