"""The default recipe's features: from where, and how strongly, a frame first arrives and then echoes.

The amplitude of a tone changes within centimetres. These change smoothly from one survey point to the next.
"""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints, batches
from edge.fingerprint.extractor import ANTENNAS, Extractor, middle_mean
from edge.fingerprint.products import PRODUCTS, rotate, total_power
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

_EDGE_SHARE = 0.1  # of the peak power: lower finds the window's side lobes, higher lets more echoes in
_FINE = 8  # steps in a half tap, to which the edge is found
_LEAD_S = 200e-9  # how long before the strongest path the first is looked for
_MARGIN = 6  # half taps on either side that the interpolation needs
_BATCH = 48  # frames whose work arrays stay in the processor's cache
# Adds up each window's samples, and their real and imaginary parts, which packs them: see `products.pack`.
_WINDOW_SUMS = np.eye(SHARES, dtype=np.float32).repeat(2 * np.diff(WINDOW_EDGES), axis=0)


class _Profiler:
    """Finds the first arrival in frames of one width, and reads the delay profile from there on."""

    def __init__(self, width_mhz: int) -> None:
        safe = safe_tones(width_mhz)
        tones, self._half_taps = np.arange(len(safe)) - len(safe) // 2, 2 * len(safe)
        window = np.sqrt(0.54 + 0.46 * np.cos(np.pi * tones / tones[safe].max())) * safe
        self._window = window.repeat(2).astype(np.float32)
        lead = max(8, round(2 * _LEAD_S * width_mhz * 1e6))
        around_peak, around_edge = (
            np.arange(-lead - _MARGIN, _MARGIN + 1),
            np.arange(-_MARGIN, WINDOW_EDGES[-1] + _MARGIN),
        )
        # By half tap: where to look for the edge of a peak there, and what to read for an edge `lead` before there.
        self._around_peak = (np.arange(self._half_taps)[:, None] + around_peak) % self._half_taps
        self._around_edge = (np.arange(self._half_taps)[:, None, None] - lead + around_edge) % self._half_taps
        # Sampled at half taps, power is band-limited, so a windowed sinc finds the values in between.
        apart = np.arange(-lead * _FINE, _FINE) / _FINE - around_peak[:, None]
        self._refine = (np.sinc(apart) * np.sinc(np.clip(apart / _MARGIN, -1, 1))).astype(np.float32)

        def waves(half_taps: Floats | Ints) -> Complexes:
            return np.exp(2j * np.pi * np.outer(np.flatnonzero(safe), half_taps) / self._half_taps)

        # So is the profile. These weights read it from each step within a half tap on, to about 1e-5 of its peak.
        wanted = [waves(np.arange(WINDOW_EDGES[-1]) + step / _FINE) for step in range(_FINE)]
        self._from_step = (np.linalg.pinv(waves(around_edge), 1e-5) @ wanted).astype(np.complex64)

    def __call__(self, csi: Complexes) -> Floats:
        """(n, 4, tones) to (n, DIRECTIONS + SHARES)."""
        count, _, tones = csi.shape
        # numpy transforms several rows at once only if it need not pad them.
        delayed = np.zeros((count, ANTENNAS, self._half_taps), np.complex64)
        parts, starts = delayed.view(np.float32), np.arange(0, delayed.size, self._half_taps)[:, None]
        np.multiply(csi.view(np.float32), self._window, out=parts[..., : 2 * tones])
        np.fft.ifft(delayed, out=delayed)  # type: ignore[arg-type]
        squares = np.einsum("nat,nat->nt", parts, parts)
        power = squares[:, ::2] + squares[:, 1::2]
        peak = power.argmax(axis=1)
        fine = power.take(self._around_peak.take(peak, 0) + starts[:count]).dot(self._refine)
        whole, step = np.divmod((fine > _EDGE_SHARE * fine.max(axis=1, keepdims=True)).argmax(axis=1), _FINE)
        near_edge = self._around_edge.take(peak + whole, 0, mode="wrap") + starts.reshape(count, ANTENNAS, 1)
        profile = delayed.take(near_edge) @ self._from_step.take(step, 0)
        pairs = (profile[:, :, None] * profile[:, None].conj()).view(np.float32).reshape(-1, 2 * WINDOW_EDGES[-1])
        windows = pairs.dot(_WINDOW_SUMS).reshape(count, PRODUCTS, SHARES).swapaxes(1, 2)
        strength = total_power(windows) + 1e-35
        directions = (windows[:, :WINDOWS] / strength[:, :WINDOWS, None]).reshape(count, DIRECTIONS)
        return np.concatenate([directions, 10 * np.log10(strength / strength.sum(axis=1, keepdims=True) + 1e-20)], 1)


class ArrivalExtractor(Extractor):
    """On a wide channel it has a second view, of the primary 20 MHz: a resting phone sends little else."""

    size = DIRECTIONS + LEVELS

    def __init__(self, channel: Channel, cores: Sequence[Sequence[int]]) -> None:
        super().__init__(channel, cores)
        widths_mhz = sorted({channel.width_mhz, 20}, reverse=True)
        self.views = tuple(f"{width} MHz" for width in widths_mhz)
        self._profilers = [_Profiler(width) for width in widths_mhz]
        self._lacks_antennas = not self.cores.all()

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
                csi, level_dbm = frames.csi[rows], frames.rssi_dbm[rows]
                if self._lacks_antennas:
                    csi = csi * expected[rows, :, None]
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
