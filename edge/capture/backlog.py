"""The messages between two polls: bounded for each receiver, newest kept, and parsed all at once."""

from collections import deque
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from edge.capture.wire import Envelope
from edge.nexmon import NO_PACKETS, Packets
from edge.nexmon.pcap import find_csi, record_bounds
from edge.nexmon.writing import WRITTEN_IP_OFFSET
from edge.radio import ByReceiver

# More than any datagram's record takes, so that a message cannot understate its size.
_ROW_BYTES = 1300
_MAX_RECEIVERS = 64


@dataclass(slots=True)
class _Queue:
    rows: int = 0
    messages: deque[tuple[int, bytes, float]] = field(default_factory=deque)  # rows, body and arrival


class Backlog:
    """Holds about `max_rows` datagrams of each receiver. `offered` counts all that it was given."""

    def __init__(self, max_rows: int) -> None:
        self.offered = 0
        self._max_rows, self._queues = max_rows, dict[str, _Queue]()

    def add(self, envelope: Envelope, arrival_s: float) -> None:
        """Queue a message, and drop the old ones that it makes needless."""
        rows = max(envelope.rows, len(envelope.body) // _ROW_BYTES, 1)
        self.offered += rows
        if envelope.receiver not in self._queues:
            if len(self._queues) == _MAX_RECEIVERS:
                return
            self._queues[envelope.receiver] = _Queue()
        queue = self._queues[envelope.receiver]
        queue.messages.append((rows, envelope.body, arrival_s))
        queue.rows += rows
        while queue.rows - queue.messages[0][0] >= self._max_rows:
            queue.rows -= queue.messages.popleft()[0]

    def packets(self) -> ByReceiver[Packets]:
        """The newest datagrams, each stamped with its message's arrival."""
        if not self._queues:
            return ByReceiver(NO_PACKETS, (), ())
        _, bodies, arrivals_s = zip(*(each for queue in self._queues.values() for each in queue.messages), strict=True)
        buffer, message_ends = b"".join(bodies), list(accumulate(map(len, bodies)))
        ends = [message_ends[count - 1] for count in accumulate(len(each.messages) for each in self._queues.values())]
        # Each receiver's records are found on their own, so that one's garbage spoils no other's.
        bounds = [record_bounds(buffer, *span)[-self._max_rows - 1 :] for span in pairwise((0, *ends))]
        first, end = np.concatenate([each[:-1] for each in bounds]), np.concatenate([each[1:] for each in bounds])
        time_s = np.array(arrivals_s).take(np.array(message_ends).searchsorted(end))
        packets = find_csi(buffer, first + WRITTEN_IP_OFFSET, end, time_s)
        return ByReceiver(packets, self._queues, packets.start.searchsorted(ends).tolist())
