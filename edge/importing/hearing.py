"""What a survey's captures show before there is a site: the channel, and who was heard where."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from edge.errors import UserError
from edge.importing.motion import MotionWatch
from edge.importing.sources import Source
from edge.importing.transmitters import Transmitter, list_transmitters
from edge.nexmon import FrameAssembler
from edge.nexmon.anchor_choice import choose_anchor
from edge.nexmon.arrays import NO_ADDRESS
from edge.nexmon.census import Census
from edge.nexmon.reading import on_channel
from edge.radio import Channel

log = logging.getLogger(__name__)

_MAX_TRANSMITTERS = 1000

Sources = dict[str, dict[str, Source]]  # by point, then by receiver


@dataclass(frozen=True)
class Hearing:
    """`frames` counts by point, then by address. Those whose file names no sender are under `NO_ADDRESS`."""

    channel: Channel
    transmitters: list[Transmitter]
    frames: dict[str, Counter[int]]

    def listed(self) -> str:
        return "The busiest transmitters are:" + "".join(f"\n  {each}" for each in self.transmitters[:10])

    def own_access_point(self, devices: Collection[int]) -> int | None:
        mac = choose_anchor(self.transmitters, devices)
        if mac is None and (access_points := [each for each in self.transmitters if each.access_point]):
            log.warning(
                "No anchor is taken, since it could be a neighbour's. If one of these is yours, "
                "draft the site again with --anchor ADDRESS:%s",
                "".join(f"\n  {each}" for each in access_points[:10]),
            )
        return mac


def listen(sources: Sources, channel: Channel | None) -> Hearing:
    """Without a `channel`, the commonest is taken. A file from another one is refused."""
    censuses, frames = [], defaultdict[str, Counter[int]](Counter)
    chanspecs = {named: Counter[int]() for named in (True, False)}
    for point, files in sources.items():
        for source in files.values():
            censuses.append(census := Census(_MAX_TRANSMITTERS))
            for packets in source.packets(channel):
                census.add(packets)
                chanspecs[source.names_channel].update(packets.chanspec.tolist())
            frames[point].update({mac: tally.frames for mac, tally in census.tallies.items()})
        if not frames[point]:
            cause = f"no receiver heard anything at point {point}"
            fix = "Record the point again, or take it out of the table."
            raise UserError(next(iter(files.values())).path, cause, fix)
    channel = channel or _commonest(chanspecs[True], chanspecs[False])
    motion = MotionWatch(channel)
    for files in sources.values():
        for receiver, source in files.items():
            if first := next(on_channel(source.packets(channel), source.path, channel, None), None):
                assembler = FrameAssembler(channel)
                motion.add(receiver, assembler.push(first) or assembler.flush())
    transmitters = list_transmitters([each for each in censuses if each.tallies], motion.still)
    return Hearing(channel, [each for each in transmitters if each.mac != NO_ADDRESS], frames)


def _commonest(named: Counter[int], assumed: Counter[int]) -> Channel:
    try:
        channel = Channel.from_chanspec((named or assumed).most_common(1)[0][0])
    except ValueError as error:
        raise UserError("the captures", str(error), "Check the receivers' channel, and record again.") from None
    if not named:
        log.warning("The captures do not name their channel, so %s is assumed. --channel sets another.", channel)
    return channel
