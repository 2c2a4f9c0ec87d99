"""One receiver's messages between two polls: bounded, newest kept, and parsed all at once."""

from collections import deque

import numpy as np

from edge.capture.wire import Envelope
from edge.nexmon import NO_PACKETS, PCAP_HEADER, CaptureFormatError, Packets, PcapParser

# More than any datagram's record takes, so that a message cannot understate its size.
_ROW_BYTES = 1300


class Backlog:
    """Holds about `max_rows` datagrams, and counts those that it gives up."""

    def __init__(self, max_rows: int) -> None:
        self.dropped = 0
        self._max_rows, self._rows = max_rows, 0
        self._messages: deque[tuple[int, bytes, float]] = deque()

    def add(self, envelope: Envelope, arrival_s: float) -> None:
        """Queue a message, and drop the old ones that it makes needless."""
        rows = max(envelope.rows, len(envelope.body) // _ROW_BYTES)
        self._messages.append((rows, envelope.body, arrival_s))
        self._rows += rows
        while self._rows - self._messages[0][0] >= self._max_rows:
            oldest = self._messages.popleft()[0]
            self._rows -= oldest
            self.dropped += oldest

    def packets(self, clock_offset_s: float) -> Packets:
        """The newest datagrams, each stamped with its message's arrival plus the offset."""
        _, bodies, arrivals_s = zip(*self._messages, strict=True)
        try:
            packets = PcapParser().push(b"".join([PCAP_HEADER, *bodies]))
        except CaptureFormatError:
            packets = NO_PACKETS
        if len(packets) > self._max_rows:
            packets = packets[-self._max_rows :]
        self.dropped += max(self._rows - len(packets), 0)
        ends = np.array([len(body) for body in bodies]).cumsum() + len(PCAP_HEADER)
        return packets.stamped(np.take(arrivals_s, ends.searchsorted(packets.start)) + clock_offset_s)
