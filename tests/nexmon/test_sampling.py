"""A sample holds the very frames that reading everything would give, evenly spread."""

import numpy as np
import pytest

from edge.nexmon import read_frames, write_pcap
from edge.nexmon.sampling import sample_frames
from edge.radio import Frames
from tests.standins.traffic import CHANNEL, frames_from, mixed, of_widths


@pytest.mark.parametrize(("count", "stride"), [(1, 1), (50, 1), (51, 2), (1500, 32)])
def test_every_so_many_frames_are_taken_across_chunks(tmp_path, count, stride):
    traffic = mixed(frames_from(1, count), frames_from(2, 3, start_s=1.7e9 + 0.01), frames_from(9, 4, start_s=1.6e9))
    (path := tmp_path / "long.pcap").write_bytes(write_pcap(traffic[np.arange(len(traffic)) % 101 != 100]))
    every = Frames.join(list(read_frames(path, CHANNEL, [1])))
    sample = sample_frames(path, CHANNEL, {1: 50, 2: 8, 3: 8})
    assert {mac: len(frames) for mac, frames in sample.items()} == {1: -(-count // stride), 2: 3, 3: 0}
    assert np.array_equal(sample[1].csi, every.csi[::stride])
    assert np.array_equal(sample[1].time_s, every.time_s[::stride])


@pytest.mark.parametrize(("period", "kept"), [(2, (50, 50)), (4, (50, 38)), (40, (10, 49))])
def test_wide_and_narrow_frames_are_each_kept_whatever_their_pattern(tmp_path, period, kept):
    (path := tmp_path / "mixed.pcap").write_bytes(write_pcap(of_widths(1, np.arange(400) % period == 1)))
    wide = sample_frames(path, CHANNEL, {1: 50})[1].full_width
    assert (wide.sum(), (~wide).sum()) == kept
