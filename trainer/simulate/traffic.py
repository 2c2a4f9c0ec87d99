"""Transmitters, where they go, and the frames that they send."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from edge.arrays import Array, Bools, Floats, Ints
from trainer.simulate.scene import Xy, Xyz

DEVICE_HEIGHT_M = 1.0
DEVICE_MAC = 0x02_00_00_00_00_01
# A hand is never quite still: it moves a device between these offsets, one step a second.
TREMOR_M = np.array([(0, 0, 0), (0.004, 0.002, 0.001), (-0.001, 0.004, -0.002)])


def still(xy_m: Xy | Xyz) -> Floats:
    """The path of a device that stays at one place, inside the floor or outside."""
    return np.array([(0.0, *xy_m)])


def walking(waypoints_m: Sequence[Xy] | Sequence[Xyz], speed_m_per_s: float = 1.0) -> Floats:
    """The path through the waypoints at a steady speed."""
    legs_m = np.linalg.norm(np.diff(waypoints_m, axis=0), axis=1)
    return np.column_stack([np.cumsum([0, *legs_m]) / speed_m_per_s, waypoints_m])


@dataclass(frozen=True)
class Transmitter:
    """A device. `path` has rows of time [s], x and y [m]; it goes straight between them and stays at the last.

    A fourth column is the elevation [m] of the ground under it.
    """

    path: Floats
    mac: int = DEVICE_MAC
    power_dbm: float = 12.0
    rate_hz: float = 20.0
    narrow_share: float = 0.1  # of its frames fill only the primary 20 MHz
    height_m: float = DEVICE_HEIGHT_M
    held: bool = True  # by a person, whose hand trembles and whose body shadows the paths behind
    facing_rad: float = 0.0  # where that person looks while standing; a walker looks ahead
    # With two antennas, a phone sends the second copy early, and an access point steers its beam at somebody.
    antennas: Literal["one", "shifted", "steered"] = "one"
    alternating: bool = False  # every second frame is narrow, as when a request to send precedes the data

    def xy_m(self, time_s: Floats) -> Floats:
        """Positions (n, 2) at times (n,) on the path's clock."""
        times_s, *axes_m = np.transpose(self.path)
        return np.column_stack([np.interp(time_s, times_s, axis_m) for axis_m in axes_m[:2]])

    def elevation_m(self, time_s: Floats) -> Floats:
        times_s, *axes_m = np.transpose(self.path)
        return np.interp(time_s, times_s, axes_m[2]) if len(axes_m) > 2 else np.zeros(len(time_s))


class Traffic(NamedTuple):
    """Frames on the air, one a row, in order of time."""

    time_s: Floats
    mac: Ints
    sequence: Ints
    power_dbm: Floats
    narrow: Bools
    pose: Floats  # (n, 5): x, y, z, then the unit vector towards the holder's body, or zeros
    antennas: Array


def send(
    devices: Sequence[Transmitter], start_s: float, stop_s: float, path_start_s: float, rng: np.random.Generator
) -> Traffic:
    """The frames between two times. Each device keeps its rhythm from one call to the next."""
    none = np.zeros(0)
    rows: list[tuple[Array, ...]] = [
        (none, none.astype(np.uint64), none.astype(int), none, none > 0, np.zeros((0, 5)), none.astype(str))
    ]
    for device in devices:
        phase = (device.mac * 0x9E3779B1 % 997 + 0.5) / 997
        number = np.arange(*(int(np.ceil(time * device.rate_hz - phase)) for time in (start_s, stop_s)))
        time_s = (number + phase) / device.rate_hz
        xy_m = device.xy_m(time_s - path_start_s)
        pose = np.zeros((len(number), 5))
        pose[:, :2], pose[:, 2] = xy_m, device.height_m + device.elevation_m(time_s - path_start_s)
        if device.held:
            east, north = (device.xy_m(time_s - path_start_s + 0.3) - xy_m).T
            facing = np.where(np.hypot(east, north) > 1e-6, np.arctan2(north, east), device.facing_rad)
            pose[:, :3] += TREMOR_M[time_s.astype(int) % len(TREMOR_M)]
            pose[:, 3], pose[:, 4] = -np.cos(facing), -np.sin(facing)
        mac, power_dbm = np.full(len(number), device.mac, np.uint64), np.full(len(number), device.power_dbm)
        narrow = (rng.random(len(number)) < device.narrow_share) | (device.alternating & (number % 2 == 0))
        rows.append((time_s, mac, number % 4096, power_dbm, narrow, pose, np.full(len(number), device.antennas)))
    columns = [np.concatenate(column) for column in zip(*rows, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return Traffic(*(column[order] for column in columns))
