"""A LAN that reaches nothing: both ends of one cable, in a network namespace of the test's own."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@contextlib.contextmanager
def private_lan():
    """This thread, and all that it starts, see only a loopback and the interfaces `box` and `air`, with no address."""
    with Path("/proc/thread-self/ns/net").open() as outside:
        try:
            os.unshare(os.CLONE_NEWNET)
        except OSError:
            pytest.skip("a network namespace needs root")
        try:
            ip("link add name box type veth peer name air")
            for name in ("lo", "box", "air"):
                ip(f"link set dev {name} up")
            yield
        finally:
            os.setns(outside, os.CLONE_NEWNET)
