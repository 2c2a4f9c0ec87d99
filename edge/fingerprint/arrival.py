"""The default recipe's features: from where, and how strongly, a frame first arrives and then echoes.

The amplitude of a tone changes within centimetres. These change smoothly from one survey point to the next.
"""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints
from edge.fingerprint.extractor import ANTENNAS, Extractor, middle_mean
from edge.fingerprint.products import PRODUCTS, rotate, total_power
from edge.nexmon import Channel, Frames, safe_tones
from edge.nexmon.channel import BLOCK_TONES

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
        self._window = (np.sqrt(0.54 + 0.46 * np.cos(np.pi * tones / tones[safe].max())) * safe).astype(np.float32)
        self._lead = max(8, round(2 * _LEAD_S * width_mhz * 1e6))
        self._around_peak = np.arange(-self._lead - _MARGIN, _MARGIN + 1)
        # Sampled at half taps, power is band-limited, so a windowed sinc finds the values in between.
        apart = np.arange(-self._lead * _FINE, _FINE) / _FINE - self._around_peak[:, None]
        self._refine = (np.sinc(apart) * np.sinc(np.clip(apart / _MARGIN, -1, 1))).astype(np.float32)

        def advance(half_taps: Floats | Ints) -> Complexes:
            return np.exp(2j * np.pi * np.outer(half_taps, tones) / self._half_taps).astype(np.complex64)

        self._whole, self._part = advance(np.arange(self._half_taps)), advance(np.arange(_FINE) / _FINE)
        self._profile = self._whole[: WINDOW_EDGES[-1]].T.copy()

    def __call__(self, csi: Complexes) -> Floats:
        """(n, 4, tones) to (n, DIRECTIONS + SHARES)."""
        windowed = csi * self._window
        # Packed floats span more than the square root of float32's range.
        parts = windowed.view(np.float32).reshape(len(csi), -1)
        parts /= np.maximum(parts.max(axis=1), 1e-30 - parts.min(axis=1))[:, None]
        padded = np.zeros((len(csi), ANTENNAS, self._half_taps), np.complex64)
        padded[..., : csi.shape[2]] = windowed  # numpy transforms several rows at once only if it need not pad them
        delayed = np.fft.ifft(padded).view(np.float32)
        squares = np.einsum("nat,nat->nt", delayed, delayed)
        power = squares[:, ::2] + squares[:, 1::2]
        peak = power.argmax(axis=1)
        fine = power[np.arange(len(csi))[:, None], (peak[:, None] + self._around_peak) % self._half_taps] @ self._refine
        whole, part = np.divmod((fine > _EDGE_SHARE * fine.max(axis=1, keepdims=True)).argmax(axis=1), _FINE)
        windowed *= (self._whole[(peak - self._lead + whole) % self._half_taps] * self._part[part])[:, None]
        profile = (windowed.reshape(-1, csi.shape[2]) @ self._profile).reshape(len(csi), ANTENNAS, -1)
        pairs = (profile[:, :, None] * profile[:, None].conj()).view(np.float32).reshape(-1, 2 * WINDOW_EDGES[-1])
        windows = (pairs @ _WINDOW_SUMS).reshape(len(csi), PRODUCTS, SHARES).swapaxes(1, 2)
        strength = total_power(windows) + 1e-12
        directions = (windows[:, :WINDOWS] / strength[:, :WINDOWS, None]).reshape(len(csi), DIRECTIONS)
        return np.hstack([directions, 10 * np.log10(strength / strength.sum(axis=1, keepdims=True))])


class ArrivalExtractor(Extractor):
    """On a wide channel it has a second view, of the primary 20 MHz: a resting phone sends little else."""

    size = DIRECTIONS + LEVELS

    def __init__(self, channel: Channel, cores: Sequence[Sequence[int]]) -> None:
        super().__init__(channel, cores)
        widths_mhz = sorted({channel.width_mhz, 20}, reverse=True)
        self.views = tuple(f"{width} MHz" for width in widths_mhz)
        self._profilers = [_Profiler(width) for width in widths_mhz]

    def describe(self, frames: Frames, receiver: Ints, usable: Bools | None = None) -> Floats:
        frames, expected = frames.with_cores(ANTENNAS), self.cores[receiver]
        heard = (frames.cores & expected).any(axis=1)
        wide = heard & frames.full_width & (True if usable is None else usable[0, receiver])
        narrow = heard if usable is None else heard & ~wide
        described = np.full((len(frames), len(self.views), self.size), np.nan, np.float32)
        for view, (profiler, chosen) in enumerate(zip(self._profilers, (wide, narrow), strict=False)):
            indices = np.flatnonzero(chosen)
            for start in range(0, len(indices), _BATCH):
                rows = indices[start : start + _BATCH]
                csi, level_dbm = frames.csi[rows], frames.rssi_dbm[rows]
                if not self.cores.all():
                    csi[~expected[rows]] = 0
                if view:
                    csi, share_db = primary_block(csi, self.channel)
                    level_dbm += share_db * frames.full_width[rows]
                described[rows, view, :-1], described[rows, view, -1] = profiler(csi), level_dbm
        described[(expected & ~frames.cores).any(axis=1), :, :DIRECTIONS] = np.nan  # a lost core bends the direction
        return described

    def pool(self, described: Floats) -> Floats:
        pooled = middle_mean(described)
        windows = _windows(pooled)
        pooled[..., :DIRECTIONS] = _flat(windows / np.maximum(total_power(windows), 1e-3)[..., None])
        return pooled

    def rotated(self, features: Floats, phases_rad: Floats) -> Floats:
        if not phases_rad.any():
            return features
        turned = rotate(_windows(features), phases_rad[..., None, :])
        return np.concatenate([_flat(turned), features[..., DIRECTIONS:]], axis=-1)


def primary_block(csi: Complexes, channel: Channel) -> tuple[Complexes, Floats]:
    """The primary 20 MHz (n, C, 64) of frames (n, C, N), and how much stronger [dB] a tone is there than overall."""
    block = csi[..., channel.primary_block * BLOCK_TONES :][..., :BLOCK_TONES] * safe_tones(20)

    def tone_power(tones: Complexes, width_mhz: int) -> Floats:
        power: Floats = np.vecdot(tones, tones).real.sum(axis=1) / safe_tones(width_mhz).sum()
        return np.clip(power, 1e-18, 1e18)

    return block, 10 * np.log10(tone_power(block, 20) / tone_power(csi, channel.width_mhz))


def _windows(features: Floats) -> Floats:
    return features[..., :DIRECTIONS].reshape(*features.shape[:-1], WINDOWS, PRODUCTS)


def _flat(windows: Floats) -> Floats:
    return windows.reshape(*windows.shape[:-2], DIRECTIONS)
