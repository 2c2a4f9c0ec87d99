"""Life as a service: readiness, the watchdog and a clean stop. Outside systemd only the stop does anything."""

import contextlib
import os
import signal
import socket
import threading
import time


def notify(message: str) -> None:
    """Send one sd_notify message, such as "READY=1". It never blocks or fails."""
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    """Call `feed` from the working loop itself, as often as you like: a thread would go on while the loop hangs."""

    def __init__(self) -> None:
        self._interval_s = int(os.environ.get("WATCHDOG_USEC", "0")) / 2e6
        self._due_s = 0.0

    def feed(self) -> None:
        """Tell systemd that the loop is alive, at most twice in the unit's WatchdogSec."""
        if self._interval_s and (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + self._interval_s
            notify("WATCHDOG=1")


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set, for a loop to poll with `is_set`. Call this in the main thread."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop
