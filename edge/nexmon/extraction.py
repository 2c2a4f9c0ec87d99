"""The 34 bytes that tell the firmware what to extract; the same as Nexmon's `makecsiparams` gives."""

import base64
import logging
import struct
from collections.abc import Collection

from edge.radio.channel import Channel

log = logging.getLogger(__name__)

MAX_FILTERED_ADDRESSES = 4


def warn_if_filter_goes_off(addresses_before: int, addresses: int) -> None:
    """Call it when the number of a site's devices and anchors changes."""
    if addresses_before <= MAX_FILTERED_ADDRESSES < addresses:
        log.warning(
            "The site has %d devices and anchors, and a radio can filter only %d addresses. The receivers now measure "
            "every frame on the channel and the box drops the strangers'. On a busy channel that loses some of your "
            "own: `edge doctor` shows how many.",
            addresses,
            MAX_FILTERED_ADDRESSES,
        )


def extraction_parameters(
    channel: Channel,
    *,
    core_mask: int = 1,
    stream_mask: int = 1,
    macs: Collection[int] = (),
    first_byte: int | None = None,
    delay_us: int | None = None,
    enable: bool = True,
) -> str:
    """The base64 text for `nexutil -s500`.

    The firmware filters on at most four addresses. With more, it is told none and the host has to filter.
    """
    if not (0 <= core_mask <= 0xF and 0 <= stream_mask <= 0xF):
        raise ValueError("the core and stream masks have four bits each")
    filtered = list(macs) if len(macs) <= MAX_FILTERED_ADDRESSES else []
    if delay_us is None:
        # The chip needs a rest between datagrams when a frame yields many.
        delay_us = 50 if core_mask.bit_count() * stream_mask.bit_count() >= 12 else 0
    chains, addresses = stream_mask << 4 | core_mask, b"".join(mac.to_bytes(6, "big") for mac in filtered)
    fields = channel.chanspec, enable, chains, first_byte is not None, first_byte or 0, len(filtered), addresses
    return base64.b64encode(struct.pack("<H4BH24sH", *fields, delay_us)).decode()


def stop_parameters(channel: Channel) -> str:
    """The text that ends extraction. It needs a real channel, since the firmware retunes whatever it is told."""
    return extraction_parameters(channel, core_mask=0, stream_mask=0, enable=False)
