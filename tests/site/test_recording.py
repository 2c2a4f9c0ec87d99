import numpy as np
import pytest

from edge.errors import UserError
from edge.importing.clocks import import_recording
from edge.nexmon import Packets, write_pcap
from tests.site.captures import PHONE, SITE, START_S, STRANGER, sent, write_capture

TIMES_S = np.arange(400) * 0.05
YEAR_S = 365 * 86400


def played(folder, tick_s=0.1):
    """The ticks' ends, and each receiver's frame times, from the start."""
    ends_s, times_s = [], {}
    for end_s, batch in import_recording(folder, SITE).ticks(tick_s, SITE.macs):
        ends_s.append(end_s - START_S)
        for name, frames in batch.items():
            assert end_s - tick_s - 1e-5 <= frames.time_s.min() <= frames.time_s.max() <= end_s
            times_s.setdefault(name, []).extend(frames.time_s - START_S)
    assert (np.diff(ends_s) > 0).all()
    return np.array(ends_s), times_s


def test_every_frame_of_the_site_comes_once_in_its_tick(tmp_path):
    times_s = np.arange(8000) * 0.003  # several chunks
    write_capture(tmp_path / "ap1.pcap", sent(PHONE, times_s), sent(STRANGER, TIMES_S))
    (tmp_path / "ap2.pcap").touch()
    (tmp_path / "Truth.csv").write_text("time,x,y\n1,2,3\n")
    _, heard = played(tmp_path)
    assert list(heard) == ["ap1"]
    np.testing.assert_allclose(heard["ap1"], times_s, atol=1e-5)
    assert import_recording(tmp_path, SITE).truth.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("error_s", [0, 0.6, 7, -3600, -8 * YEAR_S])
@pytest.mark.parametrize("late", [0, 30, 200])
def test_another_clock_is_aligned_even_if_its_capture_started_later(tmp_path, error_s, late):
    write_capture(tmp_path / "ap1.pcap", sent(PHONE, TIMES_S))
    write_capture(tmp_path / "ap2.pcap", sent(PHONE, TIMES_S[late:] + error_s, first_sequence=late))
    np.testing.assert_allclose(played(tmp_path)[1]["ap2"], TIMES_S[late:], atol=1e-4)


def test_without_common_frames_the_starts_are_aligned(tmp_path):
    write_capture(tmp_path / "ap1.pcap", sent(PHONE, TIMES_S))
    write_capture(tmp_path / "ap2.pcap", sent(PHONE, TIMES_S[:300] - YEAR_S, first_sequence=1000))
    np.testing.assert_allclose(played(tmp_path)[1]["ap2"], TIMES_S[:300], atol=1e-4)


def test_a_receiver_that_joins_after_the_sequence_wrapped_keeps_the_shared_clock(tmp_path):
    times_s = np.arange(5000) * 0.01
    write_capture(tmp_path / "ap1.pcap", sent(PHONE, times_s))
    write_capture(tmp_path / "ap2.pcap", sent(PHONE, times_s[4200:], first_sequence=4200))
    np.testing.assert_allclose(played(tmp_path)[1]["ap2"], times_s[4200:], atol=1e-4)


def test_a_long_silence_is_noticed_in_few_ticks(tmp_path):
    write_capture(tmp_path / "ap1.pcap", sent(PHONE, [0, YEAR_S]))
    ends_s, heard = played(tmp_path, tick_s=0.01)
    assert len(heard["ap1"]) == 2
    assert len(ends_s) < 500
    assert ((ends_s > 300) & (ends_s < 315)).any()


def test_a_clock_that_is_set_back_loses_no_frames(tmp_path):
    (tmp_path / "ap1.pcap").write_bytes(write_pcap(Packets.join([sent(PHONE, TIMES_S), sent(PHONE, TIMES_S - 3600)])))
    np.testing.assert_allclose(played(tmp_path)[1]["ap1"], [*TIMES_S, *(TIMES_S + TIMES_S[-1])], atol=1e-4)


def test_a_folder_without_captures_is_refused(tmp_path):
    with pytest.raises(UserError, match="no capture of any receiver"):
        import_recording(tmp_path, SITE)
