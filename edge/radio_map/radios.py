"""What is known of the receivers before any survey."""

from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Bools, Floats
from edge.radio_map.physics import receiver_positions
from edge.site import Site


@dataclass(frozen=True)
class Radio:
    """A receiver's antennas (4,), perhaps its position, and how far its own floor is above or below each floor."""

    cores: Bools
    position_m: Floats | None
    wavelength_m: float
    rises_m: tuple[float, ...] = (0.0,)

    @property
    def rise_m(self) -> float:
        """To the one floor that it was taken `for_floor`."""
        return self.rises_m[0]

    def for_floor(self, floor: int) -> Radio:
        return replace(self, rises_m=self.rises_m[floor : floor + 1])


def radios_of(site: Site, cores: Bools) -> list[Radio]:
    """`cores` is (receivers, 4)."""
    elevations_m, radios = np.array([floor.elevation_m for floor in site.floors.values()] or [0.0]), []
    for receiver, own_cores, position_m in zip(site.receivers.values(), cores, receiver_positions(site), strict=True):
        own_m = site.floors[receiver.floor].elevation_m if receiver.floor else elevations_m
        radios.append(
            Radio(own_cores, position_m, site.channel.wavelength_m, tuple(abs(elevations_m - own_m).tolist()))
        )
    return radios
