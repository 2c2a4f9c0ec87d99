"""As `targets`, for the files that users bring: other radios' captures, tables and backups."""

import contextlib
import hashlib
import io
import json
import tempfile
import time
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from edge.backup.contents import HISTORY, MANIFEST
from edge.backup.restoring import restore_backup
from edge.backup.writing import write_backup
from edge.errors import UserError
from edge.history.store import History
from edge.importing.sources import Source
from edge.importing.summary import save_npz, summarize
from edge.model.state import State
from edge.nexmon import FrameAssembler, write_pcap
from edge.radio import Channel
from edge.site import Site, Tap, load_site, read_route, route_csv, site_toml
from edge.site.device_table import read_devices
from edge.survey.enrol import enrol_from_table
from tests.fuzz.targets import SCRATCH, zipped
from tests.standins.other_radios import ESP32_HEADER, echoes, esp32_line, intel_record, npz
from tests.standins.traffic import frames_from

_BETWEEN_MEMBERS = b"\n--\n"
_SITE = Site.model_validate(
    {
        "name": "house",
        "channel": "6/20",
        "floors": {"ground": {"elevation_m": 0}, "upper": {"elevation_m": 3}},
        "receivers": {"ap1": {}},
        "devices": {"phone": {"mac": 1}},
    }
)


def _saved(data, name="input"):
    (path := SCRATCH / name).write_bytes(data)
    return path


def _joined(members):
    return _BETWEEN_MEMBERS.join(name.encode() + b"\n" + content for name, content in members.items())


def _members(data):
    """The reverse of `_joined`. A zip's checksums would stop nearly every change before it reached a reader."""
    parts = (part.partition(b"\n") for part in data.split(_BETWEEN_MEMBERS))
    return {name[:200].decode(errors="replace").replace("\0", "") or "-": content for name, _, content in parts}


def _unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def other_radio(data):
    """A numpy archive, an Intel 5300's log or an ESP32's table."""
    with contextlib.suppress(UserError):
        summary = summarize(source := Source.open(_saved(data)))
        assert json.dumps(summary, allow_nan=False)
        for packets in source.packets() if source.arrays else ():
            frames = FrameAssembler(Channel(int(packets.chanspec[0]))).push(packets)
            assert np.isfinite(frames.csi).all()
            assert np.isfinite(frames.time_s).all()
        if source.chip:
            save_npz(source, copy := SCRATCH / "copy.npz")
            assert summarize(Source.open(copy))["frames"] == summary["frames"]


def arrays(data):
    """The members of a numpy archive whose zip is sound."""
    other_radio(zipped(_members(data)))


def route(data):
    with contextlib.suppress(UserError):
        read = read_route(_saved(data), _SITE)
        assert (np.diff(read.time_s) >= 0).all()
        assert np.isfinite(read.xy_m[:-1][read.is_leg]).all()
        assert set(read.floor.tolist()) <= {0, 1}


def devices(data):
    """A table for `edge enrol`. The site stays readable, and is unchanged after a refusal."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        (state := State(folder)).site_file.write_text(site_toml(_SITE))
        try:
            enrol_from_table(state, path := _saved(data))
        except UserError:
            assert load_site(folder) == _SITE
        else:
            assert {each.mac for each in read_devices(path).values()} <= load_site(folder).macs


def backup(data):
    """The bytes of a backup's file. Nothing is written outside the state, nor into it after a refusal."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        state = State(Path(folder, "state"))
        try:
            restore_backup(state, _saved(data))
        except UserError:
            assert {path.name for path in state.folder.glob("*")} <= {"lock"}
        else:
            write_backup(state, io.BytesIO())
        assert {path.name for path in Path(folder).iterdir()} <= {"state"}


def backup_members(data):
    """The members of a backup whose checksums are right."""
    members = {name: content for name, content in _members(data).items() if name != MANIFEST}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = json.loads(_unzipped(_backups()[0])[MANIFEST]) | {"files": digests}
    backup(zipped(members | {MANIFEST: json.dumps(manifest)}))


@cache
def _archives():
    tones = np.r_[-28:-1:2, -1:28:2, 28]
    grouped = {"csi": echoes(tones, 2, 2), "tones": tones, "rssi_dbm": [-50, -51], "mac": ["020000000001"] * 2}
    whole = {"csi": np.asfortranarray(echoes(np.arange(-32, 32), 2, 1), np.complex64), "mac": 1, "channel": "6"}
    save_npz(Source.open(_saved(write_pcap(frames_from(1, 1, channel=_SITE.channel)))), copy := SCRATCH / "copy.npz")
    return [npz(time_s=[0, 0.1], **grouped), npz(time_s=[0, 1], **whole), copy.read_bytes()]


def _other_radios():
    intel = b"".join(intel_record(30 * each, 5) for each in echoes(np.arange(30), 2))
    lines = "".join(esp32_line(30 * each[0], 5) for each in echoes(np.arange(64), 2))
    return [_archives()[0], intel, (ESP32_HEADER + lines).encode(), lines.encode()]


def _routes():
    taps = [Tap(1, (0, 0), "ground"), Tap(5, (4, 0), "ground"), Tap(6, None), Tap(9, (4, 1), "upper")]
    return [route_csv(taps).encode(), b"Time (s);X;Y;Floor\n1,5;0;0;Upper\n4;2,5;0;upper\n"]


@cache
def _backups():
    (state := State(SCRATCH / "backed-up")).folder.mkdir()
    state.site_file.write_text(site_toml(_SITE))
    (state.folder / "edge.toml").write_text('[mqtt]\nbroker = "mqtt://me@127.0.0.1"\npassword_file = "password"\n')
    (state.folder / "rounds/round1").mkdir(parents=True)
    (state.folder / "rounds/round1/route.csv").write_bytes(_routes()[0])
    History(state.folder).switch_on(7)
    write_backup(state, file := io.BytesIO())
    return [file.getvalue()]


def _backup_members():
    members, now_s = _unzipped(_backups()[0]), round(time.time())
    rows = ["visits", [["phone", "hall", "ground", now_s - 9, now_s]]], ["squares", [["phone", 1, "ground", 2, 3, 500]]]
    members[HISTORY] += "".join(f"{json.dumps(each)}\n" for each in rows).encode()
    del members[MANIFEST]
    return [_joined(members)]


SEEDS = {
    other_radio: _other_radios,
    arrays: lambda: [_joined(_unzipped(each)) for each in _archives()],
    route: _routes,
    devices: lambda: [b"name,mac,ip\ntag,02:00:00:00:00:07,10.0.0.7\n", "Name;MAC\nZoë;0200.0000.0008\n".encode()],
    backup: _backups,
    backup_members: _backup_members,
}
