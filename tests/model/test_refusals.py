"""Bad input gets one message with file, cause and fix, and changes nothing in the state."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.errors import UserError
from edge.model.arrays import ModelArrays
from edge.model.bundle import bundle_bytes, read_bundle
from edge.model.state import State
from edge.nexmon import PCAP_HEADER
from edge.radio import Channel
from edge.site import points_csv, read_points
from tests.commands import refusal
from tests.model.surveys import contents, copied, recorded
from trainer.simulate import Simulation, room


def refused(state, *arguments):
    before = contents(state)
    message = refusal("edge", *arguments, "--state", state)
    assert contents(state) == before
    assert message.count("error:") == 1 and len(message.strip().splitlines()) == 2, message
    return message


@pytest.fixture
def support(trained, tmp_path):
    return copied(trained.site / "support", tmp_path)


def test_a_point_that_no_receiver_heard(support, state):
    for capture in (support / "captures/p003").iterdir():
        capture.write_bytes(PCAP_HEADER)
    assert "p003: no receiver heard" in refused(state, "adapt", support)


def test_tcpdumps_text_output(support, state):
    (support / "captures/p002/ap1.pcap").write_text("12:00:00.1 IP 10.10.10.10.5500 > 255.255.255.255.5500: UDP\n")
    message = refused(state, "adapt", support)
    assert "p002/ap1.pcap" in message and "-w" in message


def test_the_wrong_channel(support, state, tmp_path):
    other = recorded(Simulation(room(0), channel="36/80"), read_points(support / "points.csv")[:2], tmp_path / "other")
    message = refused(state, "adapt", other)
    assert "ap1.pcap" in message and "36/80" in message and "157/80" in message


@pytest.mark.parametrize("command", ["adapt", "locate", "run"])
def test_a_device_never_heard(trained, state, command):
    (state / "site.toml").write_text((state / "site.toml").read_text().replace("00:00:01", "00:00:77"))
    source = ("--speed", 0, "--replay", trained.site / "walk") if command == "run" else (trained.site / "support",)
    message = refusal("edge", command, *source, "--state", state)
    assert "phone" in message and "edge inspect" in message


def test_an_unknown_key(support, state):
    (state / "site.toml").write_text("chanel = 1\n" + (state / "site.toml").read_text())
    message = refused(state, "adapt", support)
    assert "site.toml" in message and "Did you mean `channel`" in message


def test_labels_that_belong_to_other_points(support, state):
    points = read_points(support / "points.csv")
    shifted = [replace(point, xy_m=other.xy_m) for point, other in zip(points, np.roll(points, 1), strict=True)]
    (support / "points.csv").write_text(points_csv(shifted))
    assert "validates badly" in refused(state, "adapt", support)


def test_a_point_far_from_the_floor(support, state):
    first, *others = read_points(support / "points.csv")
    (support / "points.csv").write_text(points_csv([replace(first, xy_m=(25.0, 1.0)), *others]))
    assert f"point {first.name} lies" in refused(state, "adapt", support)


@pytest.mark.parametrize(
    ("change", "named"), [({"name": "attic"}, '"attic"'), ({"channel": Channel.parse("36/80")}, "36/80")]
)
def test_a_bundle_from_another_site(trained, state, tmp_path, change, named):
    bundle = read_bundle(trained.bundle)
    spec = bundle.spec.model_copy(update={"site": bundle.spec.site.model_copy(update=change)})
    (tmp_path / "other.bundle").write_bytes(bundle_bytes(replace(bundle, spec=spec)))
    assert named in refused(state, "install", tmp_path / "other.bundle")


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "graph", "shape"])
def test_a_damaged_bundle(trained, state, tmp_path, damage):
    whole, bundle = trained.bundle.read_bytes(), read_bundle(trained.bundle)
    middle = len(whole) // 2
    misshapen = ModelArrays.from_stored(bundle.arrays.stored() | {"1/level_mix": np.ones(3)}, 2)
    (tmp_path / "bad.bundle").write_bytes(
        {
            "cut": whole[:middle],
            "flipped": whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
            "empty": b"",
            "graph": bundle_bytes(replace(bundle, graphs=bundle.graphs | {"step": b"no graph"})),
            "shape": bundle_bytes(replace(bundle, arrays=misshapen)),
        }[damage]
    )
    assert "bad.bundle: this is not a bundle, or it is damaged" in refused(state, "install", tmp_path / "bad.bundle")


def test_newer_formats_are_refused_by_name(state, tmp_path):
    with zipfile.ZipFile(tmp_path / "new.bundle", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 98}))
    assert "has format 98" in refused(state, "install", tmp_path / "new.bundle")
    (state / "models.json").write_text(json.dumps({"format": 99}))
    assert "has format 99" in refused(state, "rollback")


def test_nothing_to_locate_with_or_return_to(trained, state, tmp_path):
    assert "no model is installed" in refusal("edge", "locate", trained.site / "check", "--state", tmp_path / "none")
    State(state).rollback()
    assert "no earlier model" in refused(state, "rollback")


def test_a_damaged_adaptation_can_be_rolled_back(trained, state):
    for path in (state / "adaptations").iterdir():
        shutil.copyfile(state / "site.toml", path)
    assert "edge rollback" in refused(state, "locate", trained.site / "check")
    assert State(state).rollback()[0].adaptation is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(st.tuples(st.integers(-3000, 6000), st.binary(min_size=1, max_size=8)), min_size=1, max_size=6))
def test_hostile_bytes_in_a_bundles_headers_are_refused_or_harmless(trained, tmp_path, edits):
    content = bytearray(trained.bundle.read_bytes())
    for offset, replacement in edits:
        start = offset % len(content)
        content[start : start + len(replacement)] = replacement
    (tmp_path / "fuzzed.bundle").write_bytes(content)
    try:
        name = read_bundle(tmp_path / "fuzzed.bundle").name
    except UserError:
        return
    assert name == read_bundle(trained.bundle).name
