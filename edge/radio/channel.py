"""WiFi channels, as people write them ("157/80") and as Broadcom chips do (a chanspec)."""

import re
from dataclasses import dataclass

TONE_SPACING_HZ = 312_500.0
LIGHT_M_PER_S = 299_792_458.0
BLOCK_TONES = 64

_WIDTH_CODES = {20: 2, 40: 3, 80: 4}
_CENTRES_5GHZ = {
    20: (*range(36, 65, 4), *range(100, 145, 4), *range(149, 166, 4)),
    40: (38, 46, 54, 62, 102, 110, 118, 126, 134, 142, 151, 159),
    80: (42, 58, 106, 122, 138, 155),
}
_CENTRES_2GHZ = {20: tuple(range(1, 15)), 40: tuple(range(3, 12))}
_BAND_5GHZ = 0xC000


@dataclass(frozen=True)
class Channel:
    """A listening channel. Make one with `parse` or `from_chanspec`."""

    chanspec: int

    @staticmethod
    def parse(text: str) -> Channel:
        """Read "157/80", "6" (20 MHz), or "6l" and "6u" (40 MHz at 2.4 GHz)."""
        name = re.sub(r"\s", "", text).lower()
        if channel := _BY_NAME.get(name) or _BY_NAME.get(f"{name}/20"):
            return channel
        written = re.fullmatch(r"([0-9]{1,3})(?:/([0-9]{1,3}))?", name)
        if not written:
            raise ValueError(f"{text!r} is not a channel: write channel/width, such as '157/80'")
        primary, width_mhz = int(written[1]), int(written[2] or 20)
        if width_mhz not in _WIDTH_CODES:
            raise ValueError(f"there is no CSI at {width_mhz} MHz: the width is 20, 40 or 80")
        others = [str(other) for other in _BY_NAME.values() if other.primary == primary]
        if others:
            raise ValueError(f"there is no channel {name}: use {' or '.join(others)}")
        raise ValueError(f"there is no WiFi channel {primary}")

    @staticmethod
    def from_chanspec(chanspec: int) -> Channel:
        """The channel that a chip means by this 16-bit number."""
        if chanspec not in _BY_CHANSPEC:
            raise ValueError(f"chanspec {chanspec:#06x} is no 20, 40 or 80 MHz WiFi channel")
        return _BY_CHANSPEC[chanspec]

    @property
    def width_mhz(self) -> int:
        """The listening width; a frame may be narrower."""
        return 5 << (self.chanspec >> 11 & 7)

    @property
    def tone_count(self) -> int:
        """Sample slots in one datagram: 64, 128 or 256."""
        return self.width_mhz // 20 * BLOCK_TONES

    @property
    def primary_block(self) -> int:
        """Which 64-tone block is the primary channel; 0 is the lowest."""
        return self.chanspec >> 8 & 7

    @property
    def primary(self) -> int:
        """The channel number that an access point shows."""
        return (self.chanspec & 0xFF) - 2 * (self.width_mhz // 20 - 1) + 4 * self.primary_block

    @property
    def is_5ghz(self) -> bool:
        """False in the 2.4 GHz band."""
        return bool(self.chanspec & _BAND_5GHZ)

    @property
    def wavelength_m(self) -> float:
        return LIGHT_M_PER_S / self.centre_hz

    @property
    def centre_hz(self) -> float:
        """The frequency of tone 0."""
        centre = self.chanspec & 0xFF
        if self.is_5ghz:
            return (5000 + 5 * centre) * 1e6
        return (2484 if centre == 14 else 2407 + 5 * centre) * 1e6

    def __str__(self) -> str:
        if self.width_mhz == 40 and not self.is_5ghz:
            return f"{self.primary}{'lu'[self.primary_block]}"
        return f"{self.primary}/{self.width_mhz}"


_CHANNELS = [
    Channel(band | _WIDTH_CODES[width_mhz] << 11 | block << 8 | centre)
    for band, table in ((0, _CENTRES_2GHZ), (_BAND_5GHZ, _CENTRES_5GHZ))
    for width_mhz, centres in table.items()
    for centre in centres
    for block in range(width_mhz // 20)
]
_BY_NAME = {str(channel): channel for channel in _CHANNELS}
_BY_CHANSPEC = {channel.chanspec: channel for channel in _CHANNELS}


def describe_chanspec(chanspec: int) -> str:
    """The channel's name, or the bare number when it names no channel."""
    return str(_BY_CHANSPEC.get(chanspec, f"{chanspec:#06x}"))
