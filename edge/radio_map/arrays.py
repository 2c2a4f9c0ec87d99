"""The radio map's arrays: numpy's where they are fitted and stored, and torch's in the network."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from edge.arrays import Ints

_SAME_IN_EVERY_CELL = ("antennas", "has_rssi", "level_mix")
# What a position is worked out from and differs by cell: of the map itself, and of what the network prepares.
BY_CELL = (
    *("whitening0", "whitening1", "whitening2", "whitening3"),
    *("direction_bias", "share_form", "power_mean", "power_precision", "normalizers", "usual_energy"),
)
ONLY_PREPARED_FROM = ("log_norm", "level_mean", "level_spread")


class RadioMap[Values](NamedTuple):
    """One view's map, for R receivers and C cells. The fields are the names in a bundle.

    Attributes:
        whitening0, ...: (R, 16, C) the inverse of each window's expected products, scaled to a least eigenvalue of 1.
        log_norm: (R, WINDOWS, C) what makes that a density, relative to one that is the same in all directions.
        expected: (R, 16, C) the first arrival's expected products.
        level_mean, level_spread: (R, LEVELS, C) of the mixed levels [dB].
        level_mix: (R, LEVELS, LEVELS) makes the windows' shares and the RSSI independent. A fade moves them together.
        antennas: (R,) 0 for a receiver with one antenna, which tells no direction.
        has_rssi: (R,) 0 for a receiver that reported none in the survey.
    """

    whitening0: Values
    whitening1: Values
    whitening2: Values
    whitening3: Values
    log_norm: Values
    expected: Values
    level_mean: Values
    level_spread: Values
    level_mix: Values
    antennas: Values
    has_rssi: Values

    @staticmethod
    def among(arrays: Mapping[str, Any]) -> RadioMap[Any]:
        """Picked out of all the arrays of a view."""
        return RadioMap(*(arrays[name] for name in RadioMap._fields))

    @property
    def whitening(self) -> tuple[Values, ...]:
        return self.whitening0, self.whitening1, self.whitening2, self.whitening3

    def at(self, cells: Ints | Values) -> RadioMap[Values]:
        """Of these cells only."""
        by_cell = {name: array[..., cells] for name, array in self._asdict().items() if name not in _SAME_IN_EVERY_CELL}
        return self._replace(**by_cell)
