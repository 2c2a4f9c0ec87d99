"""Simulated sites of a given size, for the benchmarks of speed."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.site import site_toml
from trainer.simulate import (
    DEVICE_MAC,
    Scene,
    Simulation,
    Transmitter,
    grid_points,
    random_points,
    room,
    walking,
    write_survey,
)
from trainer.simulate.floors import CEILING_M, OUTER_WALL_M
from trainer.simulate.scanner import ply_header, write_markers
from trainer.simulate.scene import Box, Faces, Storey, Xyz

_SEED = 7  # no default was chosen on it
_SURVEYS = ("rounds/round1", "support", "check")
_SCAN_BATCH = 500_000


@dataclass(frozen=True)
class Size:
    """The defaults are a usual site. `frames` are per point and receiver; the walk has a fifth as many per device."""

    floor_m: tuple[float, float] = (12, 8.4)
    points: int = 90
    receivers: int = 3
    frames: int = 1000
    devices: int = 5
    scan_points: int = 5_000_000
    floors: int = 1

    @property
    def macs(self) -> range:
        return range(DEVICE_MAC, DEVICE_MAC + self.devices)

    def write_site_file(self, folder: Path) -> None:
        """A site.toml with every device enrolled."""
        site = self.simulation().site({f"phone{mac & 0xFF}": mac for mac in self.macs})
        (folder / "site.toml").write_text(site_toml(site))

    def simulation(self) -> Simulation:
        """The same room and radios each time."""
        rooms = [
            room(_SEED + n, size_m=self.floor_m, receivers=self.receivers // self.floors) for n in range(self.floors)
        ]
        return Simulation(_stacked(rooms) if self.floors > 1 else rooms[0], seed=_SEED)


def _stacked(rooms: list[Scene]) -> Scene:
    """One on top of another, with a concrete ceiling between, and stairs at the start of the route."""
    elevations_m = [round(number * (CEILING_M + OUTER_WALL_M), 2) for number in range(len(rooms))]

    def lifted(xyz_m: Xyz, by_m: float) -> Xyz:
        return (*xyz_m[:2], round(xyz_m[2] + by_m, 2))

    def stack(by_floor: list[tuple[Box, ...]]) -> tuple[Box, ...]:
        pairs = ((box, up_m) for boxes, up_m in zip(by_floor, elevations_m, strict=True) for box in boxes)
        return tuple(Box(lifted(box.low_m, up_m), lifted(box.high_m, up_m), box.material) for box, up_m in pairs)

    mounts = [
        replace(mount, position_m=lifted(mount.position_m, up_m))
        for each, up_m in zip(rooms, elevations_m, strict=True)
        for mount in each.mounts.values()
    ]
    return replace(
        rooms[0],
        structure=rooms[0].structure[:1] + stack([each.structure[1:] for each in rooms]),
        layouts=(stack([each.layouts[-1] for each in rooms]),) * len(rooms[0].layouts),
        mounts={f"ap{number}": mount for number, mount in enumerate(mounts, 1)},
        zones={f"room{number}": each.outline_m for number, each in enumerate(rooms)},
        floors={f"floor{number}": Storey(up_m, (f"room{number}",)) for number, up_m in enumerate(elevations_m)},
        stairs_m=rooms[0].route_m[:1] * 2,
    )


def make_site(size: Size, site: Path, surveys: Path) -> None:
    """Write a site with support, check and walk, unless it is there. Sites share the captures kept in `surveys`."""
    if (site / "site.toml").exists():
        return
    shutil.rmtree(site, ignore_errors=True)
    captured, simulation = _captures(size, surveys), size.simulation()
    for name in _SURVEYS:
        (site / name).mkdir(parents=True)
        for part in ("captures", "points.csv"):
            (site / name / part).symlink_to((captured / name / part).resolve())
    if size.scan_points:
        write_dense_scan(site / _SURVEYS[0], simulation.scene, size.scan_points)
    route, macs = simulation.scene.route_m, size.macs
    # Each starts at another corner of the route.
    walkers = [Transmitter(walking((route * 50)[index % len(route) :]), mac) for index, mac in enumerate(macs)]
    simulation.record(site / "walk", walkers, max(size.frames / 100, 10))
    size.write_site_file(site)


def write_dense_scan(folder: Path, scene: Scene, points: int, fill: str = "surfaces") -> None:
    """A scan of exactly so many points: on the surfaces, or with `fill` "volume" all through the air."""
    faces, rng = Faces.of(scene.boxes(2)), np.random.default_rng(0)
    with (folder / "scan.ply").open("wb") as file:
        header_bytes = file.write(ply_header(points))
        while (left := points - (file.tell() - header_bytes) // 16) > 0:
            xyz, _, material = faces.sample(_SCAN_BATCH / float(faces.area_m2.sum()), rng)
            if fill == "volume":
                xyz = rng.uniform(0, (*np.max(scene.outline_m, axis=0), CEILING_M), xyz.shape)
            file.write(np.column_stack([xyz, material])[:left].astype("<f4").tobytes())
    write_markers(folder, 4 * np.eye(3), 4 * np.eye(3))


def _captures(size: Size, surveys: Path) -> Path:
    folder = surveys / "{:g}x{:g}-{}-{}-{}".format(*size.floor_m, size.points, size.receivers, size.frames)
    if not (folder / _SURVEYS[-1] / "points.csv").exists():
        shutil.rmtree(folder, ignore_errors=True)
        simulation, rng = size.simulation(), np.random.default_rng(_SEED)
        grid_m = grid_points(simulation.scene, 0.85 * np.sqrt(size.floors * np.prod(size.floor_m) / size.points))
        places_m = rng.permutation(grid_m)[: size.points], *(random_points(simulation.scene, n, rng) for n in (10, 20))
        for name, xy_m in zip(_SURVEYS, places_m, strict=True):
            write_survey(folder / name, simulation, xy_m, size.frames, rng)
    return folder
