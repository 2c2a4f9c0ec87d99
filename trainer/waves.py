"""From a channel's frequency to lengths."""

from edge.radio import Channel

LIGHT_M_PER_S = 299_792_458.0


def wavelength_m(channel: Channel) -> float:
    return LIGHT_M_PER_S / channel.centre_hz
