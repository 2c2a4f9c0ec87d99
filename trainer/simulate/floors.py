"""The floors on offer: a room of any size, a flat and a house. The seed places furniture and receivers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely

from edge.arrays import Floats
from trainer.simulate.scene import Box, Mount, Scene, Storey, Xy, Xyz

CEILING_M = 2.7
STOREY_M = 3.0
DOOR_HEIGHT_M = 2.0
OUTER_WALL_M = 0.2
INNER_WALL_M = 0.1

Piece = tuple[Xyz, str]
DESK: Piece = ((1.4, 0.7, 0.75), "wood")
SHELF: Piece = ((1.0, 0.35, 1.9), "wood")
CABINET: Piece = ((0.8, 0.45, 1.8), "metal")
CARTONS: Piece = ((0.6, 0.5, 1.5), "cardboard")


def room(seed: int = 0, *, size_m: Xy = (7.0, 5.0), receivers: int = 3) -> Scene:
    """One rectangular room. Up to four receivers stand by its walls; more are spread over the floor."""
    rng = np.random.default_rng(seed)
    outline = _rectangle((0, 0), size_m)
    loop = np.array([(0.2, 0.25), (0.8, 0.25), (0.8, 0.75), (0.55, 0.75), (0.45, 0.5), (0.2, 0.75)]) * size_m
    route = tuple((x, y) for x, y in loop.tolist())
    start = rng.random()
    if receivers <= 4:
        turns = start + (np.arange(receivers) + rng.uniform(-0.1, 0.1, receivers)) / receivers
        mounts = [_by_the_wall(outline, turn, rng) for turn in turns]
    else:
        places = rng.uniform(0.05, 0.95, (50 * receivers, 2)) * size_m
        mounts = [Mount((x, y, 2.2), rng.uniform(0, 2 * np.pi)) for x, y in spread(places, receivers).round(2).tolist()]
    anchor = _by_the_wall(outline, start + 0.5 / receivers, rng)
    half = size_m[0] / 2
    zones = {"west": _rectangle((0, 0), (half, size_m[1])), "east": _rectangle((half, 0), size_m)}
    return _furnished("room", outline, [], [outline], mounts, anchor, route, zones, rng)


def flat(seed: int = 0) -> Scene:
    """An L-shaped flat of three rooms, with two doorways and one receiver in each room."""
    rng = np.random.default_rng(seed)
    outline = ((0.0, 0.0), (8.5, 0.0), (8.5, 4.0), (5.0, 4.0), (5.0, 7.5), (0.0, 7.5))
    zones = {
        "living": _rectangle((0, 0), (5, 4)),
        "kitchen": _rectangle((5, 0), (8.5, 4)),
        "bedroom": _rectangle((0, 4), (5, 7.5)),
    }
    walls = _wall_with_door(0, 5.0, (0, 4), (1.55, 2.45), "drywall")
    walls += _wall_with_door(1, 4.0, (0, 5), (2.05, 2.95), "concrete")
    kitchen = ((6.0, 2.0), (7.4, 1.1), (7.4, 2.9), (6.0, 2.0))
    bedroom = ((2.5, 5.0), (3.8, 6.3), (1.2, 6.3), (2.5, 5.0))
    route = (*kitchen, (4.0, 2.0), (1.4, 1.2), (2.5, 3.0), *bedroom, (2.5, 3.0), (4.0, 2.0))
    # Corners are never in a doorway.
    mounts = [_by_the_wall(zone, _near_corner(zone, rng), rng) for zone in zones.values()]
    anchor = Mount((2.5, 0.3, 2.1))
    return _furnished("flat", outline, walls, list(zones.values()), mounts, anchor, route, zones, rng)


def house(seed: int = 0) -> Scene:
    """Two storeys of 9 by 7 m with a timber ceiling between. Each has a hall with the stairs, and three rooms."""
    rng = np.random.default_rng(seed)
    outline, stairs = _rectangle((0, 0), (9, 7)), ((5.05, 1.6), (5.05, 5.6))
    rooms = [_rectangle((0, 0), (3.5, 3.5)), _rectangle((0, 3.5), (3.5, 7)), _rectangle((5.6, 0), (9, 7))]
    hall = _rectangle((3.5, 0), (5.6, 7))
    walls = _wall_with_door(0, 3.5, (0, 3.5), (1.05, 1.95), "drywall")
    walls += _wall_with_door(0, 3.5, (3.5, 7), (5.05, 5.95), "drywall")
    walls += _wall_with_door(0, 5.6, (0, 7), (0.45, 1.35), "drywall")
    walls.append(Box((0, 3.5 - INNER_WALL_M / 2, 0), (3.5, 3.5 + INNER_WALL_M / 2, CEILING_M), "drywall"))
    way = ((1.7, 5.5), (4.05, 5.5), (4.05, 1.5), (1.7, 1.5), (4.05, 1.5), (4.6, 0.9), (7.3, 0.9), (7.3, 5.5))
    route, anchor = way + way[-2:0:-1], Mount((4.5, 6.7, 2.1))

    def storey(*names: str) -> Scene:
        mounts = [_by_the_wall(room, _near_corner(room, rng), rng) for room in rooms]
        zones = dict(zip(names, [hall, *rooms], strict=True))
        return _furnished("house", outline, walls, rooms, mounts, anchor, route, zones, rng)

    def lifted(xyz_m: Xyz) -> Xyz:
        return (*xyz_m[:2], round(xyz_m[2] + STOREY_M, 2))

    def upstairs(boxes: Sequence[Box]) -> tuple[Box, ...]:
        return tuple(Box(lifted(box.low_m), lifted(box.high_m), box.material) for box in boxes)

    lower, upper = storey("hall", "kitchen", "study", "living"), storey("landing", "bathroom", "nursery", "bedroom")
    ground, roof, *standing = lower.structure
    plasterboard = Box((0, 0, CEILING_M), (9, 7, CEILING_M + 0.02), "drywall")
    boards = Box((0, 0, STOREY_M - 0.04), (9, 7, STOREY_M), "wood")
    mounts = [*lower.mounts.values(), *(Mount(lifted(m.position_m), m.heading_rad) for m in upper.mounts.values())]
    return replace(
        lower,
        structure=(ground, plasterboard, boards, *standing, *upstairs([roof, *standing])),
        layouts=tuple(below + upstairs(above) for below, above in zip(lower.layouts, upper.layouts, strict=True)),
        mounts={f"ap{number}": mount for number, mount in enumerate(mounts, 1)},
        zones=lower.zones | upper.zones,
        floors={"ground": Storey(0.0, tuple(lower.zones)), "upper": Storey(STOREY_M, tuple(upper.zones))},
        stairs_m=stairs,
    )


def spread(xy_m: Floats, count: int) -> Floats:
    """`count` of the points (n, 2), each the farthest from those before it."""
    chosen = [0]
    distance = np.full(len(xy_m), np.inf)
    for _ in range(min(count, len(xy_m)) - 1):
        distance = np.minimum(distance, np.linalg.norm(xy_m - xy_m[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return xy_m[chosen]


def _rectangle(low: Xy, high: Xy) -> tuple[Xy, ...]:
    return (low, (high[0], low[1]), high, (low[0], high[1]))


def _near_corner(rectangle: Sequence[Xy], rng: np.random.Generator) -> float:
    corner = shapely.Point(rectangle[int(rng.integers(4))])
    return float(shapely.LinearRing(rectangle).project(corner, normalized=True) + rng.uniform(-0.04, 0.04))


def _by_the_wall(rectangle: Sequence[Xy], turn: float, rng: np.random.Generator) -> Mount:
    """A mount `turn` of the way round a room, facing roughly its middle."""
    low, high = np.array(rectangle[0]), np.array(rectangle[2])
    on_wall = shapely.LinearRing(rectangle).interpolate(turn % 1, normalized=True)
    x, y = np.clip(on_wall.coords[0], low + 0.3, high - 0.3).round(2).tolist()
    east, north = (low + high) / 2 - (x, y)
    return Mount((x, y, round(rng.uniform(1.2, 2.0), 2)), np.arctan2(north, east) + rng.uniform(-0.5, 0.5))


def _wall_with_door(axis: int, at_m: float, span_m: Xy, door_m: Xy, material: str) -> list[Box]:
    """A wall across `axis`, as the parts beside the doorway and the one above it."""

    def corner(across: float, along: float, z: float) -> Xyz:
        return (across, along, z) if axis == 0 else (along, across, z)

    near, far = at_m - INNER_WALL_M / 2, at_m + INNER_WALL_M / 2
    parts = [(span_m[0], door_m[0], 0.0), (*door_m, DOOR_HEIGHT_M), (door_m[1], span_m[1], 0.0)]
    return [Box(corner(near, start, z), corner(far, end, CEILING_M), material) for start, end, z in parts]


def _shell(outline: Sequence[Xy]) -> list[Box]:
    """Floor, ceiling and the walls just outside an anticlockwise outline."""
    (left, front), (right, back) = np.min(outline, axis=0), np.max(outline, axis=0)
    boxes = [Box((left, front, z), (right, back, z + OUTER_WALL_M), "concrete") for z in (-OUTER_WALL_M, CEILING_M)]
    for start, end in pairwise(np.array([*outline, outline[0]])):
        east, north = np.sign(end - start)
        corners = np.array([start, end + OUTER_WALL_M * np.array([north, -east])])
        (left, front), (right, back) = corners.min(axis=0), corners.max(axis=0)
        boxes.append(Box((left, front, 0), (right, back, CEILING_M), "concrete"))
    return boxes


def _furnished(
    name: str,
    outline: tuple[Xy, ...],
    walls: list[Box],
    rooms: list[tuple[Xy, ...]],
    mounts: list[Mount],
    anchor: Mount,
    route: tuple[Xy, ...],
    zones: dict[str, tuple[Xy, ...]],
    rng: np.random.Generator,
) -> Scene:
    """Three layouts: as furnished; with cartons; and with a desk moved and metal cabinets in the open."""
    radios = [shapely.Point(mount.position_m[:2]) for mount in (*mounts, anchor)]
    taken = shapely.union_all([shapely.LinearRing(route), *radios]).buffer(0.35)

    def place(pieces: list[Piece], *, against_wall: bool) -> list[Box]:
        nonlocal taken
        boxes = []
        for rectangle in rooms:
            low, high = np.add(rectangle[0], INNER_WALL_M), np.subtract(rectangle[2], INNER_WALL_M)
            # Large floors are furnished sparsely: tracing takes longer with every box.
            for size, material in pieces * int(np.clip(np.prod(high - low) // 16, 1, 6)):
                for _ in range(50):
                    depth_axis = rng.integers(2)
                    footprint = np.array(size[:2] if depth_axis else size[1::-1])
                    share = rng.random(2)
                    if against_wall:
                        share[depth_axis] = rng.integers(2)
                    x, y = low + share * (high - low - footprint)
                    shape = shapely.box(x, y, x + footprint[0], y + footprint[1])
                    if not shape.intersects(taken):
                        taken = taken.union(shape)
                        boxes.append(Box((x, y, 0), (x + footprint[0], y + footprint[1], size[2]), material))
                        break
        return boxes

    desks = place([DESK], against_wall=True)
    fixed = place([SHELF, CABINET], against_wall=True)
    cartons = place([CARTONS], against_wall=False)
    latest = desks[1:] + place([DESK], against_wall=True)[:1] + place([CABINET], against_wall=False)[::2]
    layouts = (tuple(fixed + desks), tuple(fixed + desks + cartons), tuple(fixed + cartons[1:] + latest))
    named = {f"ap{number}": mount for number, mount in enumerate(mounts, 1)}
    return Scene(name, outline, tuple(_shell(outline) + walls), layouts, named, anchor.position_m, route, zones)
