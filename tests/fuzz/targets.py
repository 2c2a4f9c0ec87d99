"""Each target takes any bytes through one of the project's parsers, and on to a position. It raises only for a fault.

The seeded tests and the fuzzer both call these. `SEEDS` has sound inputs for each.
"""

import contextlib
import gzip
import hashlib
import io
import json
import struct
import tarfile
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from edge import api
from edge.capture.backlog import Backlog
from edge.capture.enrolment import best_heard
from edge.capture.status import CaptureStatus, LinkStatus, Request, Transmitter
from edge.capture.wire import DATAGRAMS, STATUS, Envelope
from edge.errors import UserError
from edge.importing.sources import Source
from edge.importing.summary import summarize
from edge.model.state import State
from edge.mqtt.messages import position_json
from edge.nexmon import CaptureFormatError, FrameAssembler, Packets, PcapParser, pcap_records, write_pcap
from edge.nexmon.pcap import MAX_RECORD_BYTES
from edge.radio import Channel
from edge.site import Anchor
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from tests.standins.traffic import frames_from, pcapng

_FOLDER = tempfile.TemporaryDirectory(prefix="envcoloc-fuzz-")
SCRATCH = Path(_FOLDER.name)
_BETWEEN_MESSAGES = b"\n--\n"
_ANCHOR_MAC = 0xA0
_ODD_VALUES = [0, -1, 1, 2, 33, 2**31, 2**64, 1e-30, 1e-3, 0.5, 1e30, "", "amplitude", "../x", None, True, [], {}, [[]]]
_ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0, -1, 1e-38, 1e38, -1e9, 1e9, 1e4]


@cache
def _stored():
    """The small model that is kept as a fixture, its site with an anchor, and the members of its bundle."""
    with tarfile.open(Path(__file__).parents[1] / "packaging/format-1.tar.xz") as archive:
        archive.extractall(SCRATCH, filter="data")
    model = (state := State(SCRATCH / "state")).model()
    site = state.site(model).model_copy(update={"anchors": {"ap": Anchor(mac=_ANCHOR_MAC)}})
    with zipfile.ZipFile(next((SCRATCH / "state/bundles").iterdir())) as bundle:
        return model, site, {name: bundle.read(name) for name in bundle.namelist()}


def _check_positions(locator, ticks):
    now_s = 0.0
    for now_s, frames in ticks:
        _check_events(locator.step(now_s, frames))
    _check_events(locator.step(now_s + 1, {}))


def _check_events(events):
    for event in events:
        if isinstance(event, Position):
            assert np.isfinite([event.x, event.y, event.accuracy_m]).all()
            assert json.loads(position_json(event))["device"] == event.device


def capture(data):
    """A pcap or pcapng, as a receiver's stream and as a file."""
    model, site, _ = _stored()
    parser, assembler, ticks = PcapParser(), FrameAssembler(site.channel), []
    with contextlib.suppress(CaptureFormatError):
        for start in range(0, len(data), step := 97 + len(data) % 7 * 500):
            packets = parser.push(data[start : start + step])
            assert (packets.start + packets.length <= len(packets.buffer)).all()
            assert len(parser.pending) <= MAX_RECORD_BYTES + 16
            assert len(PcapParser().push(write_pcap(packets))) == len(packets)
            frames = assembler.push(packets.stamped(now_s := len(ticks) / 10))
            assert np.isfinite(frames.csi).all()
            assert frames.cores.any(axis=1).all()
            ticks.append((now_s, dict.fromkeys(model.receivers, frames)))
    _check_positions(Locator(model, site), ticks)
    (path := SCRATCH / "capture.pcap").write_bytes(data)
    with contextlib.suppress(UserError):
        summary = summarize(Source.open(path))
        assert json.dumps(summary, allow_nan=False)
        assert len(api.read_capture(path)) == summary["datagrams"]


def message(data):
    """ZeroMQ messages from a capture, two to a tick, or from a reader."""
    model, site, _ = _stored()
    assembler, ticks, messages = FrameAssembler(site.channel), [], data.split(_BETWEEN_MESSAGES)
    for first in range(0, len(messages), 2):
        backlog = Backlog(max_rows=12)
        for each in messages[first : first + 2]:
            with contextlib.suppress(ValueError):
                Request.model_validate_json(each[1:])
            try:
                envelope = Envelope.parse(each)
                status = CaptureStatus.model_validate_json(envelope.body) if envelope.kind == STATUS else None
            except ValueError:
                continue
            if status:
                assert len(best_heard(status.heard)) <= len(status.heard)
            else:
                backlog.add(envelope, first / 10)
        batch = backlog.packets()
        assert all(0 < len(packets) <= 12 for packets in batch.values())
        assert sum(map(len, batch.values())) == len(batch.table)
        ticks.append((first / 10, assembler.push_each(batch)))
    _check_positions(Locator(model, site), ticks)


def archive(data):
    """The bytes of a bundle's file."""
    (path := SCRATCH / "fuzzed.bundle").write_bytes(data)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder, contextlib.suppress(UserError):
        api.install(path, folder)
        model = State(folder).model()
        site = State(folder).site(model)
        packets = Packets.join([frames_from(mac, 8, channel=site.channel, start_s=0) for mac in sorted(site.macs)])
        frames = FrameAssembler(site.channel).push(packets)
        _check_positions(Locator(model, site), [(0.2, dict.fromkeys(model.receivers, frames))])
        assert all(
            np.isfinite([each.x, each.y, each.accuracy_m]).all() for each in api.locate(SCRATCH / "survey", folder)
        )
        api.adapt(SCRATCH / "survey", folder)


def bundle(data):
    """Edits to a sound bundle, eight bytes each, after which its checksums are made right again."""
    members = dict(_stored()[2])
    manifest = json.loads(members.pop("manifest.json"))
    for kind, choice, which, where in struct.iter_unpack("<BBHI", data[: min(len(data), 32) // 8 * 8]):
        name = sorted(manifest["shapes"])[which % len(manifest["shapes"])]
        values = np.frombuffer(members[f"arrays/{name}"], "<f4").copy()
        if kind % 4 == 0 and (places := list(_places(manifest["spec"]))):
            parent, key = places[which % len(places)]
            parent[key] = [parent[key]] * 2 if choice > 240 else json.loads(json.dumps(_pick(_ODD_VALUES, choice)))
        elif kind % 4 == 1:
            values[slice(None) if where % 2 else slice(start := where % (len(values) + 1), start + 1)] = _pick(
                _ODD_NUMBERS, choice
            )
        elif kind % 4 == 2:
            manifest["shapes"][name] = _pick([manifest["shapes"][name][::-1], [len(values)], [len(values), 1]], choice)
        else:
            manifest["shapes"][name] = [where % 5, *manifest["shapes"][name][1:]]
            values = np.resize(values, min(np.prod(manifest["shapes"][name]), 100_000))
        members[f"arrays/{name}"] = values.tobytes()
    manifest["sha256"] = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    archive(zipped({"manifest.json": json.dumps(manifest)} | members))


def _pick(choices, number):
    return choices[number % len(choices)]


def _places(table):
    """The (parent, key) of everything in a JSON table, but for the later items of long lists."""
    for key in table if isinstance(table, dict) else range(min(len(table), 2)):
        yield table, key
        if isinstance(table[key], dict | list):
            yield from _places(table[key])


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as output:
        for name, content in members.items():
            output.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def _traffic():
    site = _stored()[1]
    return [
        frames_from(next(iter(site.devices.values())).mac, 1, channel=site.channel),
        frames_from(_ANCHOR_MAC, 2, channel=site.channel, chip="43455c0"),
        frames_from(2, 1, channel=Channel.parse("6/20"), chip="4358"),
    ]


def _captures():
    packets = Packets.join(_traffic())
    classic = [write_pcap(packets), write_pcap(packets[:4]), gzip.compress(write_pcap(packets), mtime=0)]
    return [*classic, pcapng(packets, "<"), pcapng(packets, ">")]


def _messages():
    heard = Transmitter(mac=1, rate_hz=1, rssi_dbm=-50, access_point=True)
    status = CaptureStatus(links={"ap1": LinkStatus(state="streaming")}, heard=(heard,)).model_dump_json().encode()
    datagrams = [
        bytes(Envelope(DATAGRAMS, 1, 0, len(packets), name, pcap_records(packets)))
        for packets in _traffic()
        for name in _stored()[0].receivers
    ]
    others = [bytes(Envelope(STATUS, 1, 0, 0, "", status)), b'R{"enrol_s": 5, "macs": [1, 2]}']
    return [_BETWEEN_MESSAGES.join(datagrams), datagrams[0], *others]


def _archives():
    """Only the manifest and the zip's own records, so that a change is likely to hit one."""
    return [zipped({name: content if name == "manifest.json" else b"" for name, content in _stored()[2].items()})]


SEEDS = {capture: _captures, message: _messages, archive: _archives, bundle: lambda: [bytes([1, 3, 0, 0, 0, 0, 0, 0])]}
