"""A receiver's hardware: what it makes of a clean channel before Nexmon reports it."""

import numpy as np

from edge.arrays import Complexes, Floats
from edge.nexmon import Packets, encode_packets
from edge.radio import Channel, safe_tones
from edge.radio.channel import BLOCK_TONES, TONE_SPACING_HZ
from trainer.simulate.propagation import phasor
from trainer.simulate.traffic import Traffic

NOISE_PER_TONE_DBM = -112.0  # thermal noise in 312.5 kHz, and a noise figure of 7 dB
DISTORTION_DB = -32.0  # below the signal, however strong that is
SENSITIVITY_DBM = -88.0
TIMING_SPREAD_S = 30e-9
DELAY_JUMP_S = 3.125e-9
# Shares of the frames (for losses, of the datagrams) that each fault befalls.
DELAY_JUMPS, NOISE_BURSTS, LOSSES, UNKNOWN_RSSI = 0.05, 0.03, 0.01, 0.01
SAMPLE_RMS = 400.0  # what the gain control aims at

CHIPS = {"router": "4366c0", "pi": "43455c0"}


def tone_offsets_hz(channel: Channel) -> Floats:
    return (np.arange(channel.tone_count) - channel.tone_count // 2) * TONE_SPACING_HZ


def antenna_offsets_m(kind: str, heading_rad: float, spacing_m: float) -> Floats:
    """(antennas, 3) from the receiver's position: a Pi's one, or a router's three in a row and a fourth inside."""
    if kind == "pi":
        return np.zeros((1, 3))
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    forward_left_up = np.array([(0, -1, 0), (0, 0, 0), (0.5, 0.4, -0.6), (0, 1, 0)]) * spacing_m
    offsets: Floats = forward_left_up @ np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)])
    return offsets


class Radio:
    """One unit. Its chains' gains and filters last for life, their phases until the next restart."""

    def __init__(self, kind: str, antennas: int, channel: Channel, rng: np.random.Generator) -> None:
        self.kind, self.reports_rssi = kind, True
        self._chip, self._channel, self._rng = CHIPS[kind], channel, rng
        self._radians_per_s = (-2 * np.pi * tone_offsets_hz(channel)).astype(np.float32)
        across = np.linspace(-1, 1, channel.tone_count)
        ripple_db = 0.4 * np.cos(rng.uniform(3, 9, (antennas, 1)) * across + rng.uniform(0, 7, (antennas, 1)))
        gain_db = rng.normal(0, 1.5) + rng.normal(0, 1, (antennas, 1)) + ripple_db - 4 * across**8
        self._filters = 10 ** (gain_db / 20) * phasor(rng.normal(0, 0.3e-9, (antennas, 1)) * self._radians_per_s)
        if kind == "router" and channel.width_mhz > 20:  # whether a Pi leaves the tone rotation in is not known
            self._filters[:, :BLOCK_TONES] *= -1 if channel.width_mhz == 80 else -1j
        self._wide = safe_tones(channel.width_mhz)
        self._narrow = np.zeros_like(self._wide)
        self._narrow.reshape(-1, BLOCK_TONES)[channel.primary_block] = safe_tones(20)
        self.restart()

    def restart(self) -> None:
        phases = phasor(self._rng.uniform(0, 2 * np.pi, (len(self._filters), 1)))
        self._chains = (self._filters * phases).astype(np.complex64)

    def amplify(self, gain_db: float) -> None:
        """As when an antenna cable is replaced, or works loose."""
        self._filters *= 10 ** (gain_db / 20)
        self._chains *= 10 ** (gain_db / 20)

    def report(self, traffic: Traffic, response: Complexes, epoch_s: float) -> Packets:
        """The datagrams for frames that came through the channels `response` (frames, antennas, tones)."""
        rng, (frames, antennas, _) = self._rng, response.shape
        filled = np.where(traffic.narrow[:, None], self._narrow, self._wide)
        tones = filled.sum(axis=1)
        sent = filled * np.sqrt(10 ** (traffic.power_dbm / 10) / tones)[:, None]
        csi = response * self._chains * sent[:, None].astype(np.float32)  # [sqrt(mW)] per tone
        power_mw = (csi.real**2 + csi.imag**2).sum(axis=2).mean(axis=1, dtype=float) + 1e-30
        level_dbm = 10 * np.log10(power_mw)

        delay_s = np.tile(rng.normal(0, TIMING_SPREAD_S, (frames, 1)), antennas)
        jumps = np.flatnonzero(rng.random(frames) < DELAY_JUMPS)
        delay_s[jumps, rng.integers(antennas, size=len(jumps))] += DELAY_JUMP_S
        phase = rng.uniform(0, 2 * np.pi, (frames, 1, 1)).astype(np.float32)
        csi *= phasor(phase + delay_s[..., None].astype(np.float32) * self._radians_per_s)

        burst = (rng.random(frames) < NOISE_BURSTS) * 10 ** rng.uniform(-1, 0.3, frames)
        noise_mw = 10 ** (NOISE_PER_TONE_DBM / 10) + power_mw / tones * (10 ** (DISTORTION_DB / 10) + burst)
        noise = rng.standard_normal((*csi.shape, 2), np.float32).view(np.complex64)[..., 0]
        csi += noise * np.sqrt(noise_mw / 2).astype(np.float32)[:, None, None]

        # The gain control works in steps of 3 dB, and leaves next to no trace of the level.
        gain = SAMPLE_RMS * 2 ** (np.round(-np.log2(power_mw / tones + noise_mw)) / 2)
        csi *= gain.astype(np.float32)[:, None, None]
        csi[..., ~self._wide] = noise[..., ~self._wide] * (4 * SAMPLE_RMS)  # junk, far stronger than the signal

        known = (rng.random(frames) >= UNKNOWN_RSSI) & self.reports_rssi
        rssi_dbm = np.where(known, np.minimum(level_dbm + rng.normal(0, 0.6, frames), -1), np.nan)
        heard = level_dbm + rng.normal(0, 1.5, frames) > SENSITIVITY_DBM
        frame, core = np.nonzero(heard[:, None] & (rng.random((frames, antennas)) >= LOSSES))
        return encode_packets(
            csi[frame, core],
            time_s=epoch_s + np.maximum.accumulate(traffic.time_s[frame] + 30e-6 * core),
            mac=traffic.mac[frame],
            sequence=traffic.sequence[frame],
            core=core,
            rssi_dbm=rssi_dbm[frame],
            channel=self._channel,
            chip=self._chip,
        )
