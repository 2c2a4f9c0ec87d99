"""What a simulated building is made of: axis-aligned boxes of a few materials."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats, Ints

Xy = tuple[float, float]
Xyz = tuple[float, float, float]


class Material(NamedTuple):
    permittivity: complex  # relative; sets how much a face reflects
    loss_db: float  # for one passage through a wall or a piece of furniture


# Round figures for 5 GHz. Metal's loss is finite, standing in for the waves that bend around a cabinet.
MATERIALS = {
    "concrete": Material(5.2 - 0.6j, 12.0),
    "drywall": Material(2.7 - 0.1j, 4.0),
    "wood": Material(2.0 - 0.1j, 4.0),
    "metal": Material(1 - 1e6j, 20.0),
    "cardboard": Material(1.6 - 0.1j, 3.0),
}


@dataclass(frozen=True)
class Box:
    low_m: Xyz
    high_m: Xyz
    material: str

    def distance_m(self, xy_m: Floats) -> Floats:
        """Horizontal distance (n,) from points (n, 2) to the box; zero over it."""
        gap_m = xy_m - xy_m.clip(self.low_m[:2], self.high_m[:2])
        apart_m: Floats = np.hypot(gap_m[:, 0], gap_m[:, 1])
        return apart_m


@dataclass(frozen=True)
class Mount:
    """Where a receiver stands, and the direction that its front faces."""

    position_m: Xyz
    heading_rad: float = 0.0


class Storey(NamedTuple):
    elevation_m: float
    zones: tuple[str, ...]


@dataclass(frozen=True)
class Scene:
    """A building. `layouts` holds the furniture on each day, and `route_m` is a loop that is free on all of them.

    With two `floors`, `stairs_m` has the stairs' foot and head. The route and z = 0 are on the lower floor.
    """

    name: str
    outline_m: tuple[Xy, ...]
    structure: tuple[Box, ...]
    layouts: tuple[tuple[Box, ...], ...]
    mounts: dict[str, Mount]
    anchor_m: Xyz
    route_m: tuple[Xy, ...]
    zones: dict[str, tuple[Xy, ...]] = field(default_factory=dict)
    floors: dict[str, Storey] = field(default_factory=dict)
    stairs_m: tuple[Xy, ...] = ()

    def boxes(self, layout: int) -> tuple[Box, ...]:
        return self.structure + self.layouts[layout]

    @property
    def zones_by_elevation(self) -> dict[float, dict[str, tuple[Xy, ...]]]:
        storeys = self.floors.values() or [Storey(0.0, tuple(self.zones))]
        return {storey.elevation_m: {name: self.zones[name] for name in storey.zones} for storey in storeys}

    def floor_at(self, elevation_m: float) -> str | None:
        """The floor nearest to somebody's feet, in a scene that has floors."""
        return min(self.floors, key=lambda name: abs(self.floors[name].elevation_m - elevation_m), default=None)


class Faces(NamedTuple):
    """Rectangles, one a row. `low_m` and `high_m` (n, 3) agree along `axis`; `side` is the normal's sign on it."""

    low_m: Floats
    high_m: Floats
    axis: Ints
    side: Ints
    material: Ints  # index into MATERIALS

    @classmethod
    def of(cls, boxes: tuple[Box, ...]) -> Faces:
        corners = np.array([(box.low_m, box.high_m) for box in boxes], float).reshape(-1, 2, 3).repeat(6, axis=0)
        rows = np.arange(len(corners))
        axis, upper = rows // 2 % 3, rows % 2
        corners[rows, 1 - upper, axis] = corners[rows, upper, axis]
        material = np.repeat([list(MATERIALS).index(box.material) for box in boxes], 6).astype(int)
        return cls(corners[:, 0], corners[:, 1], axis, 2 * upper - 1, material)

    @property
    def area_m2(self) -> Floats:
        area: Floats = (self.high_m - self.low_m + np.eye(3)[self.axis]).prod(axis=1)
        return area

    def sample(self, per_m2: float, rng: np.random.Generator) -> tuple[Floats, Floats, Ints]:
        """Random points (n, 3) on the faces, with their normals (n, 3) and materials (n,)."""
        face = np.repeat(np.arange(len(self.axis)), rng.poisson(self.area_m2 * per_m2))
        normals = np.eye(3)[self.axis[face]] * self.side[face, None]
        return rng.uniform(self.low_m[face], self.high_m[face]), normals, self.material[face]
