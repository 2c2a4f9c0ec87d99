"""The names and addresses by which this machine is reached."""

import contextlib
import fcntl
import ipaddress
import re
import socket

_SIOCGIFADDR = 0x8915


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def is_host(text: str) -> bool:
    """An IP address or a name, with no port or scheme."""
    return bool(re.fullmatch(r"[0-9a-f:.]+" if is_address(text) else r"[a-z0-9-]+(\.[a-z0-9-]+)*", text, re.I | re.A))


def is_loopback(host: str) -> bool:
    """No name but localhost counts: another may resolve to anything."""
    return host == "localhost" or (is_address(host) and ipaddress.ip_address(host).is_loopback)


def own_addresses() -> list[str]:
    """The IPv4 address of each interface but loopback, the built-in ones before Docker's and a VPN's."""
    found = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):  # it has none
                found.append(socket.inet_ntoa(fcntl.ioctl(asker, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))[20:24]))
    return [each for each in found if not is_loopback(each)]


def own_hosts() -> list[str]:
    """All that a client may ask for without being told, with the name that mDNS announces."""
    announced = f"{socket.gethostname().partition('.')[0]}.local"
    return [*filter(is_host, [announced]), "localhost", "127.0.0.1", *own_addresses()]
