"""The default recipe's features: from where, and how strongly, a frame first arrives and then echoes.

The amplitude of a tone changes within centimetres. These change smoothly from one survey point to the next.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints, batches
from edge.fingerprint.extractor import ANTENNAS, Extractor, FeatureSettings, middle_mean
from edge.fingerprint.products import PRODUCTS, rotate, total_power
from edge.fingerprint.rotation import unrotation
from edge.radio import Channel, Frames, safe_tones
from edge.radio.channel import BLOCK_TONES

# Windows of the delay profile, in half taps from the first arrival. The last gives its share of the power only.
WINDOW_EDGES = (0, 1, 3, 7, 14, 24)
WINDOWS = len(WINDOW_EDGES) - 2
SHARES = WINDOWS + 1
# The layout of a feature vector: each window's products, the windows' shares of the power [dB], and the RSSI [dBm].
DIRECTIONS = WINDOWS * PRODUCTS
LEVELS = SHARES + 1
FIRST_ARRIVAL = slice(0, PRODUCTS)

_COPY_SHARE = 0.1  # of the peak power: echoes that late are weaker, and a phone's second antenna is seldom so
_EDGE_SHARE = 0.1  # of the peak power: lower finds the window's side lobes, higher lets more echoes in
_FINE = 8  # steps in a half tap, to which the edge is found
_MARGIN = 6  # half taps on either side that the interpolation needs
_BATCH = 48  # frames whose work arrays stay in the processor's cache


class _Profiler:
    """Finds the first arrival in frames of one width, and reads the delay profile from there on."""

    def __init__(self, width_mhz: int, look_back_s: float, edges: Sequence[int], copy_delay_s: float = 0.0) -> None:
        safe = safe_tones(width_mhz)
        tones, self._half_taps = np.arange(len(safe)) - len(safe) // 2, 2 * len(safe)
        window = np.sqrt(0.54 + 0.46 * np.cos(np.pi * tones / tones[safe].max())) * safe
        self._window = window.repeat(2).astype(np.float32)
        lead = round(2 * look_back_s * width_mhz * 1e6)
        # Adds up each window's samples, and their real and imaginary parts, which packs them: see `products.pack`.
        self._window_sums = np.eye(SHARES, dtype=np.float32).repeat(2 * np.diff(edges), axis=0)
        self._copy_half_taps = round(2 * copy_delay_s * width_mhz * 1e6)
        around_peak, around_edge = (
            np.arange(-lead - _MARGIN, _MARGIN + 1),
            np.arange(-_MARGIN, edges[-1] + _MARGIN),
        )
        # By half tap: where to look for the edge of a peak there, and what to read for an edge `lead` before there.
        self._around_peak = (np.arange(self._half_taps)[:, None] + around_peak) % self._half_taps
        self._around_edge = (np.arange(self._half_taps)[:, None, None] - lead + around_edge) % self._half_taps
        # Sampled at half taps, power is band-limited, so a windowed sinc finds the values in between.
        apart = np.arange(-lead * _FINE, _FINE) / _FINE - around_peak[:, None]
        self._refine = (np.sinc(apart) * np.sinc(np.clip(apart / _MARGIN, -1, 1))).astype(np.float32)

        def waves(half_taps: Floats | Ints) -> Complexes:
            turned: Complexes = np.exp(2j * np.pi * np.outer(np.flatnonzero(safe), half_taps) / self._half_taps)
            return turned

        # So is the profile. These weights read it from each step within a half tap on, to about 1e-5 of its peak.
        wanted = [waves(np.arange(edges[-1]) + step / _FINE) for step in range(_FINE)]
        self._from_step = (np.linalg.pinv(waves(around_edge), 1e-5) @ wanted).astype(np.complex64)

    def __call__(self, csi: Complexes) -> Floats:
        """(n, 4, tones) to (n, DIRECTIONS + SHARES)."""
        count, _, tones = csi.shape
        # numpy transforms several rows at once only if it need not pad them.
        delayed = np.zeros((count, ANTENNAS, self._half_taps), np.complex64)
        parts, starts = delayed.view(np.float32), np.arange(0, delayed.size, self._half_taps)[:, None]
        np.multiply(csi.view(np.float32), self._window, out=parts[..., : 2 * tones])
        np.fft.ifft(delayed, out=delayed)
        squares = np.einsum("nat,nat->nt", parts, parts)
        power = squares[:, ::2] + squares[:, 1::2]
        has_copy = self._add_copies(power) if self._copy_half_taps else np.zeros(0)
        peak = power.argmax(axis=1)
        fine = power.take(self._around_peak.take(peak, 0) + starts[:count]).dot(self._refine)
        whole, step = np.divmod((fine > _EDGE_SHARE * fine.max(axis=1, keepdims=True)).argmax(axis=1), _FINE)

        def windows_from(edge: Ints) -> Floats:
            near_edge = self._around_edge.take(edge, 0, mode="wrap") + starts.reshape(count, ANTENNAS, 1)
            profile = delayed.take(near_edge) @ self._from_step.take(step, 0)
            pairs = (profile[:, :, None] * profile[:, None].conj()).view(np.float32).reshape(-1, len(self._window_sums))
            sums: Floats = pairs.dot(self._window_sums).reshape(count, PRODUCTS, SHARES).swapaxes(1, 2)
            return sums

        windows = windows_from(peak + whole)
        if np.count_nonzero(has_copy):
            windows += windows_from(peak + whole + self._copy_half_taps) * has_copy[:, None, None]
        strength = total_power(windows) + 1e-35
        directions = (windows[:, :WINDOWS] / strength[:, :WINDOWS, None]).reshape(count, DIRECTIONS)
        return np.concatenate([directions, 10 * np.log10(strength / strength.sum(axis=1, keepdims=True) + 1e-20)], 1)

    def _add_copies(self, power: Floats) -> Bools:
        """Which frames were sent twice, from two antennas. In `power` (n, half taps), the copies are added up."""
        later = np.roll(power, -self._copy_half_taps, axis=1)
        has_copy: Bools = np.minimum(power, later).max(axis=1) > _COPY_SHARE * power.max(axis=1)
        power += later * has_copy[:, None]
        return has_copy


_profiler = lru_cache(8)(_Profiler)  # every fold's model needs the same ones, and each takes a while to make


class ArrivalExtractor(Extractor):
    """On a wide channel it has a second view, of the primary 20 MHz: a resting phone sends little else."""

    size = DIRECTIONS + LEVELS

    def __init__(self, channel: Channel, cores: Sequence[Sequence[int]], settings: FeatureSettings) -> None:
        super().__init__(channel, cores, settings)
        widths_mhz = sorted({channel.width_mhz, 20}, reverse=True)
        self.views = tuple(f"{width} MHz" for width in widths_mhz)
        self._profilers = [_profiler(width, settings.look_back_s, WINDOW_EDGES) for width in widths_mhz[:-1]]
        self._profilers.append(_profiler(20, settings.look_back_s, settings.narrow_edges, settings.copy_delay_s))
        # (receivers, 4, tones): leaves out the cores that have no antenna, and undoes the tone rotation.
        unrotate = np.array([unrotation(channel.width_mhz, turns) for turns in settings.tone_turns or [0] * len(cores)])
        self._factors = (self.cores[..., None] * unrotate[:, None]).astype(np.complex64)

    def describe(self, frames: Frames, receiver: Ints, usable: Bools | None = None) -> Floats:
        frames, expected = frames.with_cores(ANTENNAS), self.cores.take(receiver, 0)
        heard = np.vecdot(frames.cores, expected)
        wide = heard & frames.full_width
        if usable is not None:
            wide &= usable[0].take(receiver)
        described = np.full((len(frames), len(self.views), self.size), np.nan, np.float32)
        narrow = heard if usable is None else heard ^ wide
        for view, (profiler, chosen) in enumerate(zip(self._profilers, (wide, narrow), strict=False)):
            for rows in batches(chosen, _BATCH):
                csi, level_dbm = frames.csi[rows] * self._factors.take(receiver[rows], 0), frames.rssi_dbm[rows]
                if view:
                    csi, share_db = primary_block(csi, self.channel)
                    level_dbm = level_dbm + share_db * frames.full_width[rows]
                described[rows, view, :-1], described[rows, view, -1] = profiler(csi), level_dbm
        if np.count_nonzero(lost := expected > frames.cores):
            described[lost.any(axis=1), :, :DIRECTIONS] = np.nan  # a lost core bends the direction
        return described

    def pool(self, described: Floats) -> Floats:
        pooled = middle_mean(described)
        windows = _windows(pooled)  # a view
        windows /= np.maximum(total_power(windows), 1e-3)[..., None]
        return pooled

    def rotated(self, features: Floats, phases_rad: Floats) -> Floats:
        if not np.count_nonzero(phases_rad):
            return features
        turned = rotate(_windows(features), phases_rad[..., None, :])
        return np.concatenate([turned.reshape(*turned.shape[:-2], DIRECTIONS), features[..., DIRECTIONS:]], axis=-1)


def primary_block(csi: Complexes, channel: Channel) -> tuple[Complexes, Floats]:
    """The primary 20 MHz (n, C, 64) of frames (n, C, N), and how much stronger [dB] a tone is there than overall."""
    block = csi[..., channel.primary_block * BLOCK_TONES :][..., :BLOCK_TONES] * safe_tones(20)

    def tone_power(tones: Complexes, width_mhz: int) -> Floats:
        power: Floats = np.vecdot(tones, tones).real.sum(axis=1) / safe_tones(width_mhz).sum()
        return np.clip(power, 1e-18, 1e18)

    return block, 10 * np.log10(tone_power(block, 20) / tone_power(csi, channel.width_mhz))


def _windows(features: Floats) -> Floats:
    return features[..., :DIRECTIONS].reshape(*features.shape[:-1], WINDOWS, PRODUCTS)
