import pytest

from edge.fingerprint.arrival import ArrivalExtractor
from edge.fingerprint.extractor import FeatureSettings
from edge.fingerprint.survey import read_points_as_heard
from edge.site import Site, load_survey
from tests.site.captures import PHONE, write_capture
from tests.standins.traffic import CHANNEL, of_widths


@pytest.mark.parametrize("wide_frames", [0, 1])
def test_a_survey_of_only_narrow_frames_says_so(tmp_path, caplog, wide_frames):
    site = Site(name="lab", channel=CHANNEL, receivers={"ap1": {}}, devices={"phone": {"mac": PHONE}})
    (tmp_path / "points.csv").write_text("point,x,y\na,1,1\n")
    write_capture(tmp_path / "captures/a/ap1.pcap", of_widths(PHONE, [False] * 10 + [True] * wide_frames))
    read_points_as_heard(
        load_survey(tmp_path, site), ["ap1"], ArrivalExtractor(CHANNEL, [(0, 1, 2, 3)], FeatureSettings())
    )
    assert ("only narrow frames" in caplog.text and "802.11ax" in caplog.text) == (not wide_frames)
