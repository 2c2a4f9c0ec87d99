"""A scene with its receivers switched on: the object that scenarios are scripted with."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge.arrays import Complexes, Floats
from edge.nexmon import PCAP_HEADER, Packets, pcap_records
from edge.radio import Channel
from edge.site import Site
from trainer.simulate.propagation import Tracer, frequency_response
from trainer.simulate.radio import Radio, antenna_offsets_m, tone_offsets_hz
from trainer.simulate.scene import MATERIALS, Mount, Scene, Xy
from trainer.simulate.traffic import DEVICE_HEIGHT_M, DEVICE_MAC, Traffic, Transmitter, send, still

ANCHOR_MAC = 0x02_00_00_00_A0_01
STRANGER_MAC = 0x02_00_00_00_FF_01
BODY_LOSS_DB = 6.0
BODY_HALF_ANGLE_RAD = 0.5
SECOND_ANTENNA_M = np.array([0.06, 0.05, 0, 0, 0])  # added to a pose
CYCLIC_SHIFT_S, GRIP_DB = -200e-9, 3.0
DOWNLOAD_HZ, STEERING_S = 3.0, 5.0
TRUTH_STEP_S = 0.1
POSES_AT_ONCE = 64  # keeps the tracer's arrays in the cache
RECORDING_SLICE_S = 5.0  # bounds the memory of a long recording


class Simulation:
    """Receivers that listen to a scene while its clock runs. The same seed and script give the same bytes.

    Args:
        radio: "router", "pi", or "mixed" for the two in turn.
        antenna_spacing_m: between a router's neighbouring antennas.

    Attributes that a script may change between calls:
        layout: which of the scene's furniture layouts stands; at first the last.
        silent: the receivers that report nothing.
        background: the transmitters that are always there: the anchor, a neighbour's device, and downloads.
        epoch_s, elapsed_s: the clock reads their sum.
    """

    def __init__(
        self,
        scene: Scene,
        *,
        radio: str = "router",
        channel: str = "157/80",
        seed: int = 0,
        antenna_spacing_m: float = 0.04,
    ) -> None:
        self.scene, self.channel = scene, Channel.parse(channel)
        self.layout = len(scene.layouts) - 1
        self.silent: set[str] = set()
        self.epoch_s, self.elapsed_s = 1_767_225_600.0, 0.0
        x, y, z = scene.anchor_m
        self.background = [
            Transmitter(still((x, y)), ANCHOR_MAC, 15, rate_hz=10, narrow_share=1, height_m=z, held=False),
            Transmitter(still((-2, 1.5)), STRANGER_MAC, 15, rate_hz=2, held=False),
            Transmitter(
                still((x, y)), ANCHOR_MAC, 15, DOWNLOAD_HZ, narrow_share=0, height_m=z, held=False, antennas="steered"
            ),
        ]
        self._rng = np.random.default_rng([seed, 1])
        kinds = ("router", "pi") if radio == "mixed" else (radio,)
        self._kinds = {name: kinds[number % len(kinds)] for number, name in enumerate(scene.mounts)}
        self._antenna_spacing_m = antenna_spacing_m
        self._tracers: dict[tuple[str, int], Tracer] = {}
        self.radios: dict[str, Radio] = {}
        for name in scene.mounts:
            self.replace(name)

    def site(self, devices: dict[str, int] | None = None) -> Site:
        """The settings of this site, with the devices given by name and address, or else one phone."""
        receivers: dict[str, dict[str, Any]] = {
            name: {"position_m": mount.position_m, "kind": self._kinds[name]}
            for name, mount in self.scene.mounts.items()
        }
        zones: dict[str, dict[str, Any]] = {name: {"polygon_m": polygon} for name, polygon in self.scene.zones.items()}
        floors = {}
        for floor, storey in self.scene.floors.items():
            floors[floor] = {"elevation_m": storey.elevation_m, "outline_m": self.scene.outline_m}
            for name in storey.zones:
                zones[name]["floor"] = floor
            for name, mount in self.scene.mounts.items():
                x, y, z = mount.position_m
                if z > storey.elevation_m:
                    receivers[name] |= {"floor": floor, "position_m": (x, y, round(z - storey.elevation_m, 2))}
        return Site.model_validate(
            {
                "name": self.scene.name,
                "channel": self.channel,
                "simulated": True,
                "device_height_m": DEVICE_HEIGHT_M,
                "materials": list(MATERIALS),
                **({"floors": floors} if floors else {"outline_m": self.scene.outline_m}),
                "receivers": receivers,
                "devices": {name: {"mac": mac} for name, mac in (devices or {"phone": DEVICE_MAC}).items()},
                "anchors": {"access-point": {"mac": ANCHOR_MAC}},
                "zones": zones,
            }
        )

    def restart(self, *receivers: str) -> None:
        """Cut the power of these receivers, or of all: their antenna chains come up with new phases."""
        for name in receivers or self.radios:
            self.radios[name].restart()

    def replace(self, receiver: str) -> None:
        """Put another unit in a receiver's place, with other gains, filters and phases."""
        antennas = len(self._antennas_m(receiver))
        self.radios[receiver] = Radio(self._kinds[receiver], antennas, self.channel, self._rng.spawn(1)[0])

    def remount(self, receiver: str, *, shift_m: Xy = (0, 0), turn_rad: float = 0.0) -> None:
        """Move a receiver, or turn it anticlockwise, while it stays switched on."""
        mount = self.scene.mounts[receiver]
        x, y, z = mount.position_m
        mount = Mount((x + shift_m[0], y + shift_m[1], z), mount.heading_rad + turn_rad)
        self.scene = dataclasses.replace(self.scene, mounts=self.scene.mounts | {receiver: mount})
        self._tracers.clear()

    def transmit(self, devices: Sequence[Transmitter], duration_s: float) -> dict[str, Packets]:
        """What each receiver that is not silent reports in the next `duration_s`. Paths start now."""
        return dict(self._listen(devices, duration_s, self.elapsed_s))

    def record(self, folder: Path, devices: Sequence[Transmitter], duration_s: float, *, truth: bool = True) -> None:
        """Add the next `duration_s` to a recording, with the first device's path as its truth. Paths start now."""
        folder.mkdir(parents=True, exist_ok=True)
        start_s = self.elapsed_s
        for done_s in np.arange(0, duration_s, RECORDING_SLICE_S).tolist():
            for name, packets in self._listen(devices, min(RECORDING_SLICE_S, duration_s - done_s), start_s):
                _append(folder / f"{name}.pcap", PCAP_HEADER, pcap_records(packets))
        if truth and devices:
            time_s = np.append(np.arange(0, duration_s - TRUTH_STEP_S / 2, TRUTH_STEP_S), duration_s - 0.001)
            places = devices[0].xy_m(time_s), devices[0].elevation_m(time_s)
            self.write_places(folder / "truth.csv", np.column_stack([start_s + time_s, *places]))

    def write_places(self, path: Path, rows: Floats) -> None:
        """Add rows of elapsed time, x, y and elevation to a truth.csv or a route.csv. NaN leaves a place empty."""
        columns = 4 if self.scene.floors else 3
        lines = []
        for time_s, x, y, elevation_m in rows.tolist():
            place = ["", "", ""] if np.isnan(x) else [f"{x:.3f}", f"{y:.3f}", self.scene.floor_at(elevation_m) or ""]
            lines.append(",".join([f"{self.epoch_s + time_s:.4f}", *place][:columns]) + "\n")
        _append(path, ",".join(["time", "x", "y", "floor"][:columns]).encode() + b"\n", "".join(lines).encode())

    def _listen(
        self, devices: Sequence[Transmitter], duration_s: float, path_start_s: float
    ) -> Iterator[tuple[str, Packets]]:
        start_s, self.elapsed_s = self.elapsed_s, self.elapsed_s + duration_s
        traffic = send([*devices, *self.background], start_s, self.elapsed_s, path_start_s, self._rng)
        for name, radio in self.radios.items():
            if name not in self.silent:
                yield name, radio.report(traffic, self._sent_through(name, traffic), self.epoch_s)

    def _sent_through(self, receiver: str, traffic: Traffic) -> Complexes:
        """Each frame's clean channel (frames, antennas, tones), from one of its transmitter's antennas or from two."""
        two, steered = traffic.antennas != "one", traffic.antennas == "steered"
        poses, rows = np.unique(
            np.vstack([traffic.pose, traffic.pose[two] + SECOND_ANTENNA_M]), axis=0, return_inverse=True
        )
        first, second = np.split(self._response(receiver, poses)[rows.ravel()], [len(two)])
        # The grip decides how well the second antenna radiates towards a receiver.
        shift = np.exp(-2j * np.pi * CYCLIC_SHIFT_S * tone_offsets_hz(self.channel)) * 10 ** (
            self._rng.normal(0, GRIP_DB) / 20
        )
        steering = np.exp(2j * np.floor(traffic.time_s / STEERING_S))
        first[two] = (
            first[two] + second * np.where(steered[two, None], steering[two, None], shift)[:, None]
        ) / np.sqrt(2)
        return first

    def _antennas_m(self, receiver: str) -> Floats:
        return antenna_offsets_m(
            self._kinds[receiver], self.scene.mounts[receiver].heading_rad, self._antenna_spacing_m
        )

    def _response(self, receiver: str, poses: Floats) -> Complexes:
        """The clean channels (poses, antennas, tones) to a receiver."""
        key = receiver, self.layout
        if key not in self._tracers:
            position_m = self.scene.mounts[receiver].position_m
            self._tracers[key] = Tracer(self.scene.boxes(self.layout), position_m, self.channel.wavelength_m)
        antennas_m, offsets_hz = self._antennas_m(receiver), tone_offsets_hz(self.channel)
        response = np.empty((len(poses), len(antennas_m), len(offsets_hz)), np.complex64)
        for start in range(0, len(poses), POSES_AT_ONCE):
            rows = slice(start, start + POSES_AT_ONCE)
            paths = self._tracers[key].trace(poses[rows, :3])
            towards_body = (paths.departure[..., :2] * poses[rows, None, 3:]).sum(axis=-1)
            shadow = np.exp((towards_body - 1) / BODY_HALF_ANGLE_RAD**2) * (towards_body > 0)
            paths = paths._replace(gain=paths.gain * 10 ** (-BODY_LOSS_DB * shadow / 20))
            response[rows] = frequency_response(paths, antennas_m, self.channel.centre_hz, offsets_hz)
        return response


def _append(path: Path, header: bytes, content: bytes) -> None:
    with path.open("ab") as file:
        if file.tell() == 0:
            file.write(header)
        file.write(content)
