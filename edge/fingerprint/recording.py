"""A stroll's or a day's captures, read into the windows that the locator would have pooled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.errors import UserError
from edge.fingerprint.anchor import SIGNATURE, describe_anchors, may_be_beacons, pool_beacons
from edge.fingerprint.arrival import primary_block
from edge.fingerprint.extractor import Extractor, middle_mean
from edge.fingerprint.pooling import WINDOW_FRAMES, WINDOW_S
from edge.fingerprint.samples import Samples
from edge.progress import progress
from edge.radio import Channel, Frames
from edge.site import Recording

BEACON_BLOCK_S = 10.0
_BEACONS_A_BLOCK = 16
_OWN_NARROW_SHARE = 0.2  # of a device's frames. With fewer, the narrow view takes slices of the wide ones
_FADING_S = 0.035  # in which a walker goes half a wavelength
_BATCH = 2000  # windows pooled at a time


@dataclass(frozen=True)
class Windows:
    """
    Attributes:
        samples: without places, by device and then in order of time. `time_s` is a window's middle.
        change: (n,) how much the tones' amplitudes changed, which is little only while the device rests.
        block: (n,) the row of `beacons` (blocks, receivers, anchors, size) that was heard meanwhile.
    """

    samples: Samples
    change: Floats
    block: Ints
    beacons: Floats


@dataclass(frozen=True)
class _Link:
    """One device at one receiver, by window: its number, features (n, views, size), frames and change."""

    window: Ints
    features: Floats
    frames: Ints
    change: Floats


def read_windows(recording: Recording, receivers: Sequence[str], extractor: Extractor) -> Windows:
    """As they were heard. One receiver is read at a time, which bounds the memory."""
    anchors, links = tuple(recording.anchors.values()), dict[tuple[int, int], _Link]()
    beacons: dict[tuple[int, int], Floats] = {}
    recorded = [index for index, name in enumerate(receivers) if name in recording.captures]
    for receiver in progress(recorded, f"Reading {recording.folder.name}"):
        described, of_anchors = defaultdict(list), []
        for frames in recording.frames(receivers[receiver], [*recording.devices.values(), *anchors]):
            of_anchors.append(_thinned(may_be_beacons(frames[np.isin(frames.mac, anchors)], recording.channel)))
            for mac in recording.devices.values():
                if own := _first_of_each_window(frames[frames.mac == mac]):
                    features = extractor.describe(own, np.full(len(own), receiver))
                    described[mac].append((own.time_s, own.full_width, _fading(own, recording.channel), features))
        for mac, parts in described.items():
            links[mac, receiver] = _pooled(extractor, *map(np.concatenate, zip(*parts, strict=True)))
        heard, earlier = Frames.join(of_anchors), None
        for block in np.unique(blocks := (heard.time_s // BEACON_BLOCK_S).astype(int)).tolist():
            now = describe_anchors(heard[blocks == block], anchors, recording.channel, extractor.cores[receiver])
            beacons[block, receiver], earlier = pool_beacons(now, earlier or now), now
    if not links:
        devices = ", ".join(recording.devices) or "none is enrolled"
        fix = "`edge inspect` lists a capture's transmitters. Correct the device's `mac`: phones use private addresses."
        raise UserError(recording.folder, f"no receiver heard any of the site's devices ({devices})", fix)
    samples, change = _joined(links, (len(extractor.views), len(receivers), extractor.size))
    blocks, block = np.unique((samples.time_s // BEACON_BLOCK_S).astype(int), return_inverse=True)
    unheard = np.full((len(anchors), SIGNATURE), np.nan, np.float32)
    signatures = [[beacons.get((each, receiver), unheard) for receiver in range(len(receivers))] for each in blocks]
    return Windows(samples, change, block, np.array(signatures))


def _rank_in(bins: Ints) -> Ints:
    """(n,) how many rows before each are in its bin. The bins are in order."""
    return np.arange(len(bins)) - np.searchsorted(bins, bins)


def _thinned(beacons: Frames) -> Frames:
    return beacons[_rank_in((beacons.time_s // BEACON_BLOCK_S).astype(int)) < _BEACONS_A_BLOCK]


def _first_of_each_window(frames: Frames) -> Frames:
    """As many of each width as are pooled, so that a device that floods the channel costs no more."""
    kept = np.zeros(len(frames), np.bool_)
    for kind in frames.full_width, ~frames.full_width:
        kept[kind] = _rank_in((frames.time_s[kind] // WINDOW_S).astype(int)) < WINDOW_FRAMES
    return frames[kept]


def _fading(frames: Frames, channel: Channel) -> Floats:
    """(n,) how far the shape of each frame's amplitudes is from that of an earlier one of its width, or NaN."""
    amplitude, fading = abs(primary_block(frames.csi, channel)[0]), np.full(len(frames), np.nan)
    shape = amplitude / (np.linalg.norm(amplitude, axis=2, keepdims=True) + 1e-30)
    for rows in np.flatnonzero(frames.full_width), np.flatnonzero(~frames.full_width):
        earlier = np.searchsorted(frames.time_s[rows], frames.time_s[rows] - _FADING_S) - 1
        rows, earlier = rows[earlier >= 0], rows[earlier[earlier >= 0]]
        both = frames.cores[rows] & frames.cores[earlier]
        apart = np.linalg.norm(shape[rows] - shape[earlier], axis=2)
        fading[rows] = (apart * both).sum(axis=1) / np.where(both.any(axis=1), both.sum(axis=1), np.nan)
    return fading


def _pooled(extractor: Extractor, time_s: Floats, full_width: Bools, fading: Floats, described: Floats) -> _Link:
    windows, row = np.unique((time_s // WINDOW_S).astype(int), return_inverse=True)
    features = np.full((len(windows), *described.shape[1:]), np.nan, np.float32)
    frames = np.zeros(len(windows), int)
    for view in reversed(range(described.shape[1])):
        used = np.isfinite(described[:, view]).any(axis=1)
        if view and np.mean(~full_width) >= _OWN_NARROW_SHARE:
            used &= ~full_width  # a phone sends these otherwise than its wide frames, and louder
        own, rows = described[used, view], row[used]
        slots = np.full((len(windows), WINDOW_FRAMES), -1)
        slots[rows, _rank_in(rows) % WINDOW_FRAMES] = np.arange(len(own))
        padded = np.vstack([own, np.full((1, extractor.size), np.nan, np.float32)])
        for first in range(0, len(windows), _BATCH):
            features[first : first + _BATCH, view] = extractor.pool(padded[slots[first : first + _BATCH]])
        counts = (slots >= 0).sum(axis=1)
        frames = np.where(counts, counts, frames)
    slots = np.full((len(windows), 2 * WINDOW_FRAMES, 1), np.nan)
    slots[row, _rank_in(row) % (2 * WINDOW_FRAMES), 0] = fading
    return _Link(windows, features, frames, middle_mean(slots)[:, 0])


def _joined(links: dict[tuple[int, int], _Link], shape: tuple[int, int, int]) -> tuple[Samples, Floats]:
    parts, changes = [], []
    for mac in dict.fromkeys(mac for mac, _ in links):
        own = {receiver: link for (sender, receiver), link in links.items() if sender == mac}
        windows = np.unique(np.concatenate([link.window for link in own.values()]))
        features = np.full((len(windows), *shape), np.nan, np.float32)
        frames, change = np.zeros((len(windows), shape[1]), int), np.full((len(windows), shape[1]), np.nan)
        for receiver, link in own.items():
            rows = np.searchsorted(windows, link.window)
            features[rows, :, receiver], frames[rows, receiver] = link.features, link.frames
            change[rows, receiver] = link.change
        samples = Samples.of(
            features,
            np.full((len(windows), 2), np.nan),
            label_error_m=np.full(len(windows), np.inf),
            frames=frames.sum(axis=1) // np.count_nonzero(frames, axis=1).clip(1),
            time_s=(windows + 0.5) * WINDOW_S,
            mac=np.full(len(windows), mac),
        )
        parts.append(samples)
        changes.append(middle_mean(change[..., None])[:, 0])
    return Samples.join(parts), np.concatenate(changes)
