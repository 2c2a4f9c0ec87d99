"""Paths from a transmitter to one receiver: the direct one, up to two reflections, and diffuse scattering.

Reflections are found with images of the receiver, which stands still, so they are built once for any transmitter.
"""

import zlib
from typing import NamedTuple

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints
from edge.radio.channel import LIGHT_M_PER_S
from trainer.simulate.scene import MATERIALS, Box, Faces, Xyz

SPECULAR_SHARE = 0.85  # of a reflected amplitude; rough faces scatter the rest
SCATTERERS_PER_M2 = 0.5
SCATTERERS_KEPT = 64
SCATTER_LENGTH_M = 0.28  # the square root of a scatterer's cross-section over 4 pi
DETOUR_M = 5.0  # mean extra way of a scattered wave: it stands for the later bounces too
SOFT_EDGE_M = 0.3  # a ray that only clips a corner loses less, so that shadows have no hard edge
LARGE_FACE_M2 = 3.0  # only such faces take part in double reflections

_PERMITTIVITY = np.array([material.permittivity for material in MATERIALS.values()])


class Paths(NamedTuple):
    """The paths from n transmitter positions, P each. A path that does not exist has no gain."""

    gain: Complexes  # (n, P) amplitude ratio, without the phase that the length adds
    length_m: Floats  # (n, P)
    departure: Floats  # (n, P, 3) unit vectors, away from the transmitter
    arrival: Floats  # (n, P, 3) unit vectors, from the receiver to where the wave comes from


def reflection(permittivity: Complexes, cosine: Floats, horizontal_face: Bools) -> Complexes:
    """Fresnel's coefficient for a vertically polarized wave; `cosine` is that of the angle from the normal."""
    root = np.sqrt(permittivity - 1 + cosine**2)
    incident = np.where(horizontal_face, permittivity, 1) * cosine
    coefficient: Complexes = (incident - root) / (incident + root)
    return coefficient


class Tracer:
    """Traces to a receiver at `receiver_m`. The same boxes always give the same paths."""

    def __init__(self, boxes: tuple[Box, ...], receiver_m: Xyz, wavelength_m: float) -> None:
        self._receiver = np.array(receiver_m, float)
        self._wavelength_m = wavelength_m
        self._low = np.array([box.low_m for box in boxes], np.float32).reshape(-1, 3)
        self._high = np.array([box.high_m for box in boxes], np.float32).reshape(-1, 3)
        self._loss_db = np.array([MATERIALS[box.material].loss_db for box in boxes], np.float32)
        self._full_loss_m = np.minimum((self._high - self._low).min(axis=1), SOFT_EDGE_M)
        self._faces = Faces.of(boxes)
        self._bounces = self._possible_bounces()
        self._scatterers, self._scatter_gain, self._scatter_way_m = self._place_scatterers(boxes)

    def trace(self, transmitters_m: Floats) -> Paths:
        """The paths from (n, 3) positions. The first of each row is the direct one."""
        kinds = [self._specular(transmitters_m, faces) for faces in self._bounces] + [self._diffuse(transmitters_m)]
        gain, length_m, departure, arrival = (np.concatenate(part, axis=1) for part in zip(*kinds, strict=True))
        # Upright dipoles at both ends, a little tilted: weak, but not deaf, along their axis.
        gain *= np.sqrt((1 - 0.9 * departure[..., 2] ** 2) * (1 - 0.9 * arrival[..., 2] ** 2))
        gain *= self._wavelength_m / (4 * np.pi)
        exists = (gain != 0).any(axis=0)
        return Paths(gain[:, exists], length_m[:, exists], departure[:, exists], arrival[:, exists])

    def _transmission(self, start_m: Floats, end_m: Floats) -> Floats:
        """The amplitude ratio (n,) that boxes leave of straight legs between (n, 3) points."""
        start, leg = start_m.astype(np.float32), (end_m - start_m).astype(np.float32)
        inverse = 1 / np.where(leg == 0, np.float32(1e-12), leg)
        enter = np.zeros((len(start), len(self._low)), np.float32)
        leave = np.ones_like(enter)
        for axis in range(3):
            a, b = ((side[:, axis] - start[:, axis, None]) * inverse[:, axis, None] for side in (self._low, self._high))
            enter, leave = np.maximum(enter, np.minimum(a, b)), np.minimum(leave, np.maximum(a, b))
        inside_m = (leave - enter) * np.linalg.norm(leg, axis=1, keepdims=True)
        ratio: Floats = 10 ** (np.clip(inside_m / self._full_loss_m, 0, 1) @ self._loss_db / -20)
        return ratio

    def _ahead_m(self, points_m: Floats, face: Ints) -> Floats:
        """How far each point (..., 3) lies in front of its face (...)."""
        normal = np.eye(3)[self._faces.axis[face]] * self._faces.side[face, None]
        ahead: Floats = ((points_m - self._faces.low_m[face]) * normal).sum(axis=-1)
        return ahead

    def _mirror(self, points_m: Floats, face: Ints) -> Floats:
        step = 2 * self._ahead_m(points_m, face) * self._faces.side[face]
        mirrored: Floats = points_m - np.eye(3)[self._faces.axis[face]] * step[:, None]
        return mirrored

    def _possible_bounces(self) -> list[Ints]:
        """For 0, 1 and 2 reflections, the faces (paths, reflections), listed from the receiver's end."""
        every = np.arange(len(self._faces.axis))
        facing = every[self._ahead_m(self._receiver, every) > 0]
        large = every[self._faces.area_m2 > LARGE_FACE_M2]
        first, second = (pair.ravel() for pair in np.meshgrid(np.intersect1d(facing, large), large))
        seen = self._ahead_m(self._mirror(self._receiver, first), second) > 0
        return [np.zeros((1, 0), int), facing[:, None], np.column_stack([first, second])[seen]]

    def _specular(self, transmitters_m: Floats, bounces: Ints) -> Paths:
        images = [np.tile(self._receiver, (len(bounces), 1))]
        for face in bounces.T:
            images.append(self._mirror(images[-1], face))
        departure, length_m = _direction(images[-1] - transmitters_m[:, None])
        # Walk from the transmitter towards each image in turn, dropping the paths that miss a face.
        row, path = (index.ravel() for index in np.indices(length_m.shape))
        corners = [transmitters_m[row]]
        for faces, image in zip(bounces.T[::-1], images[:0:-1], strict=True):
            face, target = faces[path], image[path]
            ahead, behind = self._ahead_m(corners[-1], face), -self._ahead_m(target, face)
            hit = corners[-1] + (target - corners[-1]) * (ahead / (np.abs(ahead) + behind))[:, None]
            on_face = (hit > self._faces.low_m[face] - 1e-9) & (hit < self._faces.high_m[face] + 1e-9)
            keep = (ahead > 0) & on_face.all(axis=1)
            row, path, corners = row[keep], path[keep], [corner[keep] for corner in (*corners, hit)]
        corners.append(np.tile(self._receiver, (len(row), 1)))

        found: Complexes = 1 / length_m[row, path] + 0j
        for leg in range(len(corners) - 1):
            found *= self._transmission(corners[leg], corners[leg + 1])
        arrival = -departure
        for faces in bounces.T:
            axis = self._faces.axis[faces[path]]
            cosine = np.abs(departure[row, path, axis])
            found *= SPECULAR_SHARE * reflection(_PERMITTIVITY[self._faces.material[faces[path]]], cosine, axis == 2)
            arrival[row, path, axis] *= -1
        gain = np.zeros(length_m.shape, complex)
        gain[row, path] = found
        return Paths(gain, length_m, departure, arrival)

    def _place_scatterers(self, boxes: tuple[Box, ...]) -> tuple[Floats, Complexes, Floats]:
        """The scatterers (S, 3) that the receiver hears best, with the gain and the way (S,) from each to it."""
        points: list[Floats] = [np.zeros((0, 3))]
        gains, detours = [np.zeros(0, complex)], [np.zeros(0)]
        for box in boxes:
            # Seeded by the box, so that what did not move scatters alike in every layout and for every receiver.
            rng = np.random.default_rng(zlib.crc32(np.array([box.low_m, box.high_m], float).tobytes()))
            on_face, normals, _ = Faces.of((box,)).sample(SCATTERERS_PER_M2, rng)
            points.append(on_face + 0.02 * normals)
            gains.append(SCATTER_LENGTH_M * np.exp(2j * np.pi * rng.random(len(on_face))))
            detours.append(rng.exponential(DETOUR_M, len(on_face)))
        point, detour_m = np.concatenate(points), np.concatenate(detours)
        distance_m = np.linalg.norm(point - self._receiver, axis=1)
        gain = np.concatenate(gains) * self._transmission(point, self._receiver) / np.hypot(distance_m, 1)
        kept = np.argsort(-np.abs(gain))[:SCATTERERS_KEPT]
        return point[kept], gain[kept], (distance_m + detour_m)[kept]

    def _diffuse(self, transmitters_m: Floats) -> Paths:
        departure, distance_m = _direction(self._scatterers - transmitters_m[:, None])
        start, end = np.broadcast_arrays(transmitters_m[:, None], self._scatterers)
        passed = self._transmission(start.reshape(-1, 3), end.reshape(-1, 3)).reshape(distance_m.shape)
        arrival = np.broadcast_to(_direction(self._scatterers - self._receiver)[0], departure.shape)
        # A scatterer stands for a patch of wall, which a transmitter cannot come arbitrarily close to.
        gain = self._scatter_gain * passed / np.hypot(distance_m, 1)
        return Paths(gain, distance_m + self._scatter_way_m, departure, arrival)


def frequency_response(paths: Paths, antennas_m: Floats, centre_hz: float, offsets_hz: Floats) -> Complexes:
    """The channel (n, antennas, tones) for antennas at (antennas, 3) from the receiver's position."""
    at_antenna_m = paths.length_m[:, None] - antennas_m @ paths.arrival.swapaxes(1, 2)
    carrier = (paths.gain[:, None] * np.exp(-2j * np.pi * centre_hz / LIGHT_M_PER_S * at_antenna_m)).astype(
        np.complex64
    )
    delay_s = (paths.length_m / LIGHT_M_PER_S).astype(np.float32)
    response: Complexes = carrier @ phasor(delay_s[..., None] * (-2 * np.pi * offsets_hz).astype(np.float32))
    return response


def phasor(angle_rad: Floats) -> Complexes:
    """exp(j angle) as complex64. Single-precision sines are many times quicker than the complex exponential."""
    angle = angle_rad.astype(np.float32, copy=False)
    result = np.empty(angle.shape, np.complex64)
    result.real = np.cos(angle)
    result.imag = np.sin(angle)
    return result


def _direction(vectors_m: Floats) -> tuple[Floats, Floats]:
    length_m = np.maximum(np.linalg.norm(vectors_m, axis=-1), 0.05)  # no closer than the far field
    return vectors_m / length_m[..., None], length_m
