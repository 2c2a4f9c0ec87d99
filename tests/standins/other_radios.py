"""Captures as other radios' programs and researchers' scripts save them."""

import io
import struct

import numpy as np

ESP32_HEADER = (
    "type,id,mac,rssi,rate,sig_mode,mcs,bandwidth,smoothing,not_sounding,aggregation,stbc,fec_coding,sgi,noise_floor,"
    "ampdu_cnt,channel,secondary_channel,local_timestamp,ant,sig_len,rx_state,len,first_word,data\n"
)


def echoes(tones, frames=6, antennas=3, seed=0):
    """(frames, antennas, tones): four paths within 250 ns, and a timing offset that differs from frame to frame."""
    rng = np.random.default_rng(seed)
    gains = np.exp(2j * np.pi * rng.random((antennas, 4))) * [1, 0.6, 0.4, 0.2]
    delays_s = np.array([0, 40e-9, 110e-9, 250e-9]) + rng.uniform(0, 300e-9, (frames, 1))
    return gains @ np.exp(-2j * np.pi * delays_s[..., None] * 312_500 * np.asarray(tones))


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def intel_record(csi, stamp_us, *, wide=False, order=(0, 1, 2)):
    """Of whole numbers (antennas, 30), heard at -44 dBm by the first antenna. `order` has each chain's antenna."""
    bits, chains = [], csi[list(order)]
    for tone in chains.T:
        parts = np.stack([tone.real, tone.imag], axis=1).astype(np.int8).view(np.uint8)
        bits += [np.zeros(3, np.uint8), np.unpackbits(parts.ravel(), bitorder="little")]
    payload = np.packbits(np.concatenate(bits), bitorder="little").tobytes()
    selection = sum(antenna << 2 * chain for chain, antenna in enumerate(order))
    fields = stamp_us % 2**32, len(order), 1, 40, 0, 0, -90, 40, selection, len(payload), 0x100 | 0x800 * wide
    record = b"\xbb" + struct.pack("<I4xBBBBBbBBHH", *fields) + payload
    return struct.pack(">H", len(record)) + record


def esp32_line(csi, stamp_us, *, secondary=0, mac="02:00:00:00:00:01", between=","):
    """Of whole numbers (64,), from the lowest tone."""
    slots = csi if secondary else np.fft.ifftshift(csi)
    numbers = [83, -80, 4, 0, *np.stack([slots.imag, slots.real], axis=1).astype(int).ravel()[4:]]
    head = f"CSI_DATA,0,{mac},-55,11,1,0,0,0,1,0,0,0,0,-95,0,6,{secondary},{stamp_us},0,83,0,128,1"
    return f'{head},"[{between.join(map(str, numbers))}]"\n'
