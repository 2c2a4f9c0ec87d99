"""Numpy archives as captures: arrays by frame, from any radio, or the datagrams that `edge inspect --npz` saves."""

import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from edge.arrays import Array, Floats, Ints
from edge.errors import UserError
from edge.nexmon.arrays import CsiArrays, width_of
from edge.nexmon.headers import MAX_CORES
from edge.nexmon.packets import Packets
from edge.nexmon.samples import CHIPS
from edge.nexmon.writing import encode_packets
from edge.radio import Channel, parse_mac
from edge.radio.regrid import usable_tones

MAX_ROWS = 10_000_000
_MAX_WHOLE_BYTES = 512 << 20  # of an array that cannot be read in pieces
_BATCH_BYTES = 1 << 20
_TONE_COUNTS = (64, 128, 256)
_LEAST_TONES = 8
_MAX_TIME_S = 2**32
_FIX = "Save it as numpy.savez(FILE, csi=..., time_s=...), with the arrays that docs/captures.md lists."
_DAMAGE = (
    *(ValueError, EOFError, OSError, RuntimeError, SyntaxError, TypeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, tokenize.TokenError),
)


def is_npz(head: bytes) -> bool:
    """By a file's first bytes."""
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def read_npz(path: Path | str, channel: Channel | None, owner: int) -> Iterator[Packets]:
    """The archive's datagrams, in batches. `channel` and `owner` stand in for what it does not say."""
    with _opened(path) as archive:
        if archive.by_datagram:
            yield from _datagrams(archive)
        else:
            for arrays in _frames(archive):
                yield from arrays.packets(path, channel, owner)


def first_frames(path: Path | str) -> CsiArrays | None:
    """The start of an archive by frame, which shows what it leaves unsaid. None for one by datagram, or empty."""
    with _opened(path) as archive:
        return None if archive.by_datagram else next(_frames(archive), None)


@contextmanager
def _opened(path: Path | str) -> Iterator[_Archive]:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as zipped:
                yield _Archive(zipped)
        except _DAMAGE as error:
            raise UserError(path, f"the archive cannot be read: {error}", _FIX) from error


class _Archive:
    """Reads an array only once its header has shown a fitting shape and type. A fault is a ValueError."""

    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped
        self.names = [name.removesuffix(".npy") for name in zipped.namelist()]
        with self._open("csi", "cfiu") as (_, self.shape, _, _):
            self.by_datagram = len(self.shape) == 2 and "chanspec" in self.names
        if len(self.shape) not in (2, 3) or min(self.shape) < 0:
            raise ValueError(f"`csi` has the shape {self.shape}, and not (frames, antennas, tones)")
        if self.shape[0] > MAX_ROWS:
            raise ValueError(f"`csi` is past the limit of {MAX_ROWS} rows")

    @contextmanager
    def _open(self, name: str, kinds: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype[Any]]]:
        if f"{name}.npy" not in self._zipped.namelist():
            raise ValueError(f"it has no array `{name}`, only: {', '.join(self.names[:20])}")
        with self._zipped.open(f"{name}.npy") as member:
            old = np.lib.format.read_magic(member) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, by_column, dtype = read_header(member)
            if dtype.kind not in kinds or not 0 < dtype.itemsize <= 256:
                raise ValueError(f"`{name}` cannot be of the type {dtype}")
            yield member, shape, by_column, dtype

    def column(self, name: str, kinds: str, count: int | None = None) -> Array:
        """(count,), by default a value for each row of `csi`. It may be saved as a row, a column, or one for all."""
        count = self.shape[0] if count is None else count
        with self._open(name, kinds) as (member, shape, _, dtype):
            size = math.prod(shape)
            if size not in (1, count) or size not in (1, *shape) or (size != count and name in ("time_s", "tones")):
                raise ValueError(f"`{name}` has the shape {shape}, where `csi` of shape {self.shape} needs ({count},)")
            return np.broadcast_to(_read(member, name, dtype, size), count)

    def csi(self) -> Iterator[tuple[slice, Array]]:
        """Batches of rows, and which rows they are."""
        with self._open("csi", "cfiu") as (member, shape, by_column, dtype):
            size = math.prod(shape[1:])
            whole = _read(member, "csi", dtype, shape[0] * size).reshape(shape, order="F") if by_column else None
            for first in range(0, shape[0], count := max(_BATCH_BYTES // (size * dtype.itemsize), 1)):
                rows = slice(first, min(first + count, shape[0]))
                if whole is None:
                    yield rows, _read(member, "csi", dtype, (rows.stop - first) * size).reshape(-1, *shape[1:])
                else:
                    yield rows, whole[rows]


def _read(member: IO[bytes], name: str, dtype: np.dtype[Any], count: int) -> Array:
    if count * dtype.itemsize > _MAX_WHOLE_BYTES:
        raise ValueError(
            f"`{name}` is past the limit of {_MAX_WHOLE_BYTES >> 20} MB, which only `csi` in C order may be"
        )
    if len(content := member.read(count * dtype.itemsize)) < count * dtype.itemsize:
        raise ValueError(f"`{name}` is cut off")
    return np.frombuffer(content, dtype)


def _frames(archive: _Archive) -> Iterator[CsiArrays]:
    antennas, count = archive.shape[1] if len(archive.shape) == 3 else 1, archive.shape[-1]
    if not 1 <= antennas <= MAX_CORES or not _LEAST_TONES <= count <= _TONE_COUNTS[-1]:
        limits = f"1 to {MAX_CORES} antennas and {_LEAST_TONES} to {_TONE_COUNTS[-1]} tones"
        raise ValueError(f"`csi` has the shape {archive.shape}, and not (frames, antennas, tones) with {limits}")
    time_s, rssi_dbm, tones = _times(archive), _levels(archive), _tones(archive, count)
    mac = _addresses(archive) if "mac" in archive.names else None
    channel = Channel.parse(_text(archive.column("channel", "USiu", 1)[0])) if "channel" in archive.names else None
    for rows, csi in archive.csi():
        sender = None if mac is None else mac[rows]
        yield CsiArrays(csi.reshape(-1, antennas, count), time_s[rows], tones, rssi_dbm[rows], sender, channel)


def _times(archive: _Archive) -> Floats:
    time_s = archive.column("time_s", "fiu").astype(np.float64)
    if len(odd := time_s[~((time_s >= 0) & (time_s < _MAX_TIME_S))]):
        raise ValueError(f"`time_s` holds {odd[0]:g}, and not seconds since 1970 or since the start")
    return time_s


def _levels(archive: _Archive) -> Floats:
    if "rssi_dbm" not in archive.names:
        return np.full(archive.shape[0], np.nan)
    rssi_dbm = archive.column("rssi_dbm", "fiu").astype(np.float64)
    if (rssi_dbm > 0).any():
        raise ValueError(f"`rssi_dbm` holds {np.nanmax(rssi_dbm):g}, but a level in dBm is below zero")
    return np.where(np.isfinite(rssi_dbm), rssi_dbm, np.nan)


def _tones(archive: _Archive, count: int) -> Ints:
    if "tones" not in archive.names:
        if count not in _TONE_COUNTS:
            raise ValueError(f"`csi` has {count} tones, and not 64, 128 or 256, so `tones` must give their numbers")
        return np.arange(count) - count // 2
    given = archive.column("tones", "fiu", count).astype(np.float64)
    if not (np.isin(given, np.arange(-128, 128)).all() and (np.diff(given) > 0).all()):
        raise ValueError("`tones` must be rising whole numbers from -128 to 127, with 0 at the channel's centre")
    tones = given.astype(np.int64)
    if len(usable_tones(tones, width_of(tones))) < _LEAST_TONES:
        raise ValueError(f"fewer than {_LEAST_TONES} of the `tones` are ones that WiFi uses")
    return tones


def _addresses(archive: _Archive) -> Ints:
    """They may be 48-bit numbers or text."""
    mac = archive.column("mac", "iufUS")
    if mac.dtype.kind in "US":
        written, which = np.unique(mac, return_inverse=True)
        return np.array([parse_mac(_text(each)) for each in written], np.uint64)[which]
    if not ((mac >= 0) & (mac < 2.0**48)).all():
        raise ValueError("`mac` must hold 48-bit numbers, or text such as 02:00:00:00:00:01")
    return mac.astype(np.uint64)


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _datagrams(archive: _Archive) -> Iterator[Packets]:
    if not archive.shape[0]:
        return
    if (slots := archive.shape[1]) not in _TONE_COUNTS:
        raise ValueError(f"`csi` has {slots} tones, and not 64, 128 or 256")
    time_s, rssi_dbm, mac, chip = _times(archive), _levels(archive), _addresses(archive), archive.column("chip", "U")
    sequence, core, stream, chanspec = (
        archive.column(name, "iu") for name in ("sequence", "core", "stream", "chanspec")
    )
    # The firmware that has no RSSI also swaps the parts of its int16 samples, and the archive keeps them as sent.
    old_firmware = np.isnan(rssi_dbm).all()
    for batch, csi in archive.csi():
        kinds = np.flatnonzero((chanspec[batch][1:] != chanspec[batch][:-1]) | (chip[batch][1:] != chip[batch][:-1]))
        for run in np.split(np.arange(len(csi)), kinds + 1):
            rows = run + batch.start
            channel, name = Channel.from_chanspec(int(chanspec[rows[0]])), str(chip[rows[0]])
            if name not in CHIPS or channel.tone_count > slots:
                raise ValueError(f"no chip {name!r} sends {slots} tones on channel {channel}")
            margin = (slots - channel.tone_count) // 2
            samples = np.nan_to_num(csi[run, margin : slots - margin].astype(np.complex64))
            yield encode_packets(
                1j * samples.conj() if old_firmware and not CHIPS[name].exponent_bits else samples,
                time_s=time_s[rows],
                mac=mac[rows],
                sequence=sequence[rows],
                core=(stream[rows] & 7) << 3 | core[rows] & 7,
                rssi_dbm=rssi_dbm[rows],
                channel=channel,
                chip=name,
            )
