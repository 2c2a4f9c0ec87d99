"""A few seconds of listening, as counts. No stranger is listened to."""

import time
from collections import Counter, defaultdict

import numpy as np

from edge.arrays import Floats
from edge.capture.reader import CaptureReader
from edge.capture.status import link_faults
from edge.health.monitor import HealthMonitor
from edge.nexmon import FrameAssembler, Packets
from edge.problems import Problem
from edge.radio import ByReceiver, Frames
from edge.site import Site

ENOUGH_FRAMES = 10
_CONNECT_S = 10.0
_SPECTRA, _ANCHOR_FRAMES = 50, 300


class Hearing:
    """
    Attributes:
        frames, wide, sequences: by receiver and address: all frames, the full-width ones, and the sequence numbers.
        levels_dbm, spectra, anchor_frames: by receiver; of the last two, only the first few.
        problems: those that each receiver's link had on the way.
    """

    def __init__(self, reader: CaptureReader, site: Site, seconds: float) -> None:
        self.seconds, self._anchors = seconds, [anchor.mac for anchor in site.anchors.values()]
        self.frames, self.wide = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
        self.sequences = defaultdict[tuple[str, int], list[int]](list)
        self.levels_dbm: dict[str, set[float]] = {name: set() for name in site.receivers}
        self.spectra: dict[str, list[Floats]] = {name: [] for name in site.receivers}
        self.anchor_frames = {name: Frames.empty(site.channel.tone_count, 0) for name in site.receivers}
        self.problems: dict[str, Problem] = {}
        monitor = HealthMonitor()
        monitor.configure(site, None)
        assemblers = {name: FrameAssembler(site.channel) for name in site.receivers}
        deadline_s = time.monotonic() + _CONNECT_S
        while any(reader.link(name).state == "connecting" for name in assemblers) and time.monotonic() < deadline_s:
            reader.poll(0.05)
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            batch = reader.poll(0.05)
            heard = {name: assembler.push(batch[name]) for name, assembler in assemblers.items() if name in batch}
            for name, frames in heard.items():
                self._count(name, frames)
                self._note_sequences(name, batch[name])
            monitor.hear(ByReceiver.of(heard, Frames), time.monotonic())
            monitor.link_faults = link_faults({name: reader.link(name) for name in site.receivers})
            self.problems |= monitor.link_faults
            time.sleep(0.02)
        self.health = monitor.report(time.monotonic())

    def _count(self, receiver: str, frames: Frames) -> None:
        self.frames.update((receiver, mac) for mac in frames.mac.tolist())
        self.wide.update((receiver, mac) for mac in frames.mac[frames.full_width].tolist())
        self.levels_dbm[receiver].update(frames.rssi_dbm[~np.isnan(frames.rssi_dbm)].tolist())
        self.spectra[receiver] += list(
            np.abs(frames.csi[: _SPECTRA - len(self.spectra[receiver])]).max(axis=1, initial=0)
        )
        if len(so_far := self.anchor_frames[receiver]) < _ANCHOR_FRAMES:
            self.anchor_frames[receiver] = Frames.join([so_far, frames[np.isin(frames.mac, self._anchors)]])

    def _note_sequences(self, receiver: str, packets: Packets) -> None:
        for mac, number in dict.fromkeys(zip(packets.mac.tolist(), packets.sequence.tolist(), strict=True)):
            self.sequences[receiver, mac].append(number)
