"""How frames become a sample, live and in a survey: they are pooled in short windows, and a stay averages those."""

import numpy as np

from edge.arrays import Floats
from edge.fingerprint.extractor import Extractor

WINDOW_FRAMES = 6  # of one receiver: enough to outvote a burst, and few enough not to lag behind a walk
WINDOW_S = 0.3  # a receiver's older frames are from somewhere else by now


def pool_stay(extractor: Extractor, described: Floats) -> tuple[Floats, Floats]:
    """A still device's frames (frames, size) of one view, as windows (windows, size) and as their mean (size,)."""
    heard = extractor.screened(described[np.isfinite(described).any(axis=1)])
    padded = np.full((max(-(-len(heard) // WINDOW_FRAMES), 1), WINDOW_FRAMES, extractor.size), np.nan, np.float32)
    padded.reshape(-1, extractor.size)[: len(heard)] = heard
    windows, counts = extractor.pool(padded), np.isfinite(padded).sum(axis=1)
    total = counts.sum(axis=0)
    return windows, np.nansum(windows * counts, axis=0) / np.where(total > 0, total, np.nan)
