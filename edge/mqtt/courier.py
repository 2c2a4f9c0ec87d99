"""Takes the events that wait to the broker, in order, and again after each connection that ends."""

from collections import deque

from edge.history.outbox import Outbox
from edge.mqtt.connection import Connection, Receipt
from edge.mqtt.messages import Topics, event_json


class Courier:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._under_way: deque[tuple[int, Receipt]] = deque()

    def collect_receipts(self) -> None:
        while self._under_way and self._under_way[0][1].taken:
            self._outbox.acknowledge(self._under_way.popleft()[0])
        if self._under_way and self._under_way[0][1].lost:
            self._under_way.clear()

    def send(self, connection: Connection, topics: Topics) -> None:
        """As many as the connection has room for. It never waits."""
        self.collect_receipts()
        if not self._outbox:
            return
        for number, crossing in self._outbox.after(self._under_way[-1][0] if self._under_way else 0, connection.room):
            after = self._under_way[-1][1] if self._under_way else None
            topic, payload = topics.device(crossing.device, "event"), event_json(crossing)
            if not (receipt := connection.send_in_order(topic, payload, after)):
                return
            self._under_way.append((number, receipt))
