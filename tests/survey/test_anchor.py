"""`edge init` on a router, which tells neither a frame's type nor its RSSI, while a video plays."""

import numpy as np
import pytest

from edge.site import load_site
from tests.commands import run
from tests.standins.capture import write_capture_settings
from tests.standins.ssh import SshKeys, SshReceiver
from tests.standins.traffic import frames_from, mixed

OURS, NEIGHBOURS = 0x0200000000A0, 0x0200000000B0
BEACONS_S = np.arange(0, 60, 0.1024)


def sent(mac, time_s):
    return frames_from(mac, len(time_s), chip="43455c0", rssi_dbm=0).stamped(np.sort(time_s))


@pytest.mark.parametrize("neighbour", [False, True])
def test_a_busy_access_point_is_found_and_taken_only_if_it_is_alone(tmp_path, neighbour):
    air = [sent(OURS, [*BEACONS_S, *np.random.default_rng(0).uniform(0, 60, 80 * 60)])]
    air += [sent(NEIGHBOURS, BEACONS_S + 0.05)] * neighbour
    keys, state = SshKeys(tmp_path / "ssh"), tmp_path / "state"
    write_capture_settings(state, **keys.settings)
    with SshReceiver(tmp_path / "ap1", keys) as router:
        router.play(mixed(*air))
        site = "--channel", "157/80", "--receiver", f"ap1={router.host}"
        told = run("edge", "init", "--state", state, *site, "--seconds", 5)
    assert told.count("  an access point") == 1 + neighbour
    assert load_site(state).macs == (set() if neighbour else {OURS})
    assert ("edge enrol access-point ADDRESS --anchor" in told) == neighbour
