"""A LAN that reaches nothing: both ends of one cable, in a network namespace of the test's own."""

import contextlib
import ctypes
import subprocess
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@contextlib.contextmanager
def private_lan():
    """This thread, and all that it starts, see only a loopback and the interfaces `box` and `air`, with no address."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("a network namespace needs root")
        try:
            ip("link add name box type veth peer name air")
            for name in ("lo", "box", "air"):
                ip(f"link set dev {name} up")
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0
