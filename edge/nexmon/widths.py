"""How much of the listening width a frame fills. Its other tones hold noise."""

from functools import cache

import numpy as np

from edge.arrays import Bools, Complexes, Ints
from edge.nexmon.packets import Packets
from edge.radio.channel import BLOCK_TONES, Channel
from edge.radio.tones import WIDTHS_MHZ, safe_tones

WIDE_FRAMES_FIX = (
    "Switch off 802.11ax (WiFi 6) on the access point, since its frames give no CSI, and check its width. "
    "An idle device sends narrow frames: set `ping_rate_hz`."
)

# The span of a 64-tone block that a frame of any width occupies.
_BLOCK_SPAN = slice(6, 59)
# A block is empty when this far below the primary one. Real full-width frames fade by at most 15 dB.
_EMPTY = 10 ** (-20 / 10)
# Beside a weak frame the noise is not that far down, but it gives itself away: a channel changes little from tone to
# tone (a correlation of about 0.9 in real captures), and noise does not (about 0.15).
_EMPTY_IF_NOISY = 10 ** (-6 / 10)
_NOISY_CORRELATION = 0.4
# Control frames are copies of a 20 MHz frame, with a gap between the blocks where a 40 MHz frame has its tones 3 to 5.
# A fade centred there is 5 dB below tones 6 to 8.
_GAP_AND_RIM = np.array([[-5, -4, -3, 3, 4, 5], [-8, -7, -6, 6, 7, 8]])
_GAP = 10 ** (-10 / 10)


class WidthDetector:
    """Tells how much of the listening width each frame fills; the datagram does not say."""

    @staticmethod
    @cache
    def of(channel: Channel) -> WidthDetector:
        """The detector for a channel, built once."""
        return WidthDetector(channel)

    def __init__(self, channel: Channel) -> None:
        self._primary = channel.primary_block
        widths_mhz = [width for width in WIDTHS_MHZ if width <= channel.width_mhz]
        self.masks = np.stack([_around_primary(channel, width) for width in widths_mhz])
        """(widths, N): the safe tones of a 20, 40 and 80 MHz frame, up to the listening width."""
        self.weights = self.masks.repeat(2, axis=1)[:, None].astype(np.float32)
        """(widths, 1, 2N): the masks as factors for interleaved real and imaginary parts."""
        # Each test on power asks whether a weighted sum over the tones is positive, so one product makes them all.
        span = np.zeros(BLOCK_TONES)
        span[_BLOCK_SPAN] = 1
        spans = np.kron(np.eye(channel.width_mhz // 20), span)
        gap = np.zeros((1, channel.tone_count))
        if len(spans) > 1:
            gap[0, _GAP_AND_RIM + (self._primary | 1) * BLOCK_TONES] = np.array([[1], [-_GAP]])
        tests = [spans - _EMPTY_IF_NOISY * spans[self._primary], spans - _EMPTY * spans[self._primary], gap]
        self._tests = np.vstack(tests).repeat(2, axis=1).T.astype(np.float32, order="C")
        # The width for every outcome of the tests, or -1 where it depends on which blocks are noise.
        self._bits = 1 << np.arange(self._tests.shape[1])
        outcomes = np.arange(1 << len(self._bits))[:, None] & self._bits > 0
        least, most = (self._width(outcomes, np.array(noisy)) for noisy in (True, False))
        self._widths = np.where(least == most, least, -1)

    def __call__(self, csi: Complexes) -> Ints:
        """(n,) rows of `masks` for unmasked (n, C, N) complex64 frames."""
        if len(self.masks) == 1:
            return np.zeros(len(csi), np.intp)
        parts = csi.view(np.float32)
        outcomes = np.add.reduce(parts * parts, axis=1).dot(self._tests) > 0
        width: Ints = self._widths.take(outcomes.dot(self._bits))
        if len(unsure := (width < 0).nonzero()[0]):
            blocks = csi[unsure].reshape(len(unsure), csi.shape[1], -1, BLOCK_TONES)[..., _BLOCK_SPAN]
            power, likeness = np.vecdot(blocks, blocks).real, np.vecdot(blocks[..., 1:], blocks[..., :-1])
            noisy = abs(likeness.sum(axis=1)) < _NOISY_CORRELATION * power.sum(axis=1)
            width[unsure] = self._width(outcomes[unsure], noisy)
        return width

    def _width(self, outcomes: Bools, noisy: Bools) -> Ints:
        blocks = outcomes.shape[1] // 2
        filled = np.where(noisy, outcomes[:, :blocks], outcomes[:, blocks:-1])
        # How far each block is from the primary one: 1 in the same 40 MHz, 2 in the other half. A narrow frame leaves
        # both blocks of the other half empty, which a fade hardly ever does.
        reach = np.minimum(np.arange(blocks) ^ self._primary, 2)
        width: Ints = (filled * reach).max(axis=1) * outcomes[:, -1]
        return width


def is_full_width(packets: Packets, channel: Channel) -> Bools:
    """(n,) whether each datagram of the channel fills its width, judged by that one core."""
    width_of = WidthDetector.of(channel)
    full: Bools = width_of(packets.decode(channel.tone_count)[:, None]) == len(width_of.masks) - 1
    return full


def _around_primary(channel: Channel, width_mhz: int) -> Bools:
    safe = safe_tones(width_mhz)
    first = channel.primary_block * BLOCK_TONES // len(safe) * len(safe)
    mask = np.zeros(channel.tone_count, np.bool_)
    mask[first : first + len(safe)] = safe
    return mask
