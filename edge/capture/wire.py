"""The ZeroMQ messages. A capture publishes datagrams and its status; a reader may send a `Request` back.

A published message is one frame: kind, the capture's run, its monotonic clock, the number of datagrams, the receiver's
name, then the body, which is pcap records or a `CaptureStatus` in JSON. Kinds double as subscription topics.
"""

import struct
from dataclasses import dataclass

import zmq

DATAGRAMS, STATUS, REQUEST = b"D", b"S", b"R"
MAX_MESSAGE_BYTES = 2 << 20
_HEAD = struct.Struct("<cQQHH")


@dataclass(frozen=True)
class Envelope:
    """`run` changes when a capture restarts, after which its `sent_ns` may be of another clock."""

    kind: bytes
    run: int
    sent_ns: int
    rows: int
    receiver: str
    body: bytes

    def __bytes__(self) -> bytes:
        name = self.receiver.encode()
        return b"".join([_HEAD.pack(self.kind, self.run, self.sent_ns, self.rows, len(name)), name, self.body])

    @staticmethod
    def parse(message: bytes) -> Envelope:
        """Raises ValueError for anything else."""
        if len(message) < _HEAD.size or message[:1] not in (DATAGRAMS, STATUS):
            raise ValueError("not a message of `edge capture`")
        kind, run, sent_ns, rows, name_size = _HEAD.unpack_from(message)
        body_start = _HEAD.size + name_size
        return Envelope(kind, run, sent_ns, rows, message[_HEAD.size : body_start].decode(), message[body_start:])


def new_socket(context: zmq.Context[zmq.Socket[bytes]], kind: int, endpoint: str) -> zmq.Socket[bytes]:
    """A socket that is bounded in memory, notices a peer that lost power, and never holds up a shutdown."""
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = MAX_MESSAGE_BYTES
    socket.sndhwm, socket.rcvhwm = 500, 200
    socket.heartbeat_ivl, socket.heartbeat_timeout = 1000, 3000
    socket.connect_timeout, socket.handshake_ivl = 2000, 3000
    socket.ipv6 = "[" in endpoint
    return socket
