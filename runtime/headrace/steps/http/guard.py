"""Keeps requests away from link-local addresses, where clouds hand out a machine's credentials."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

_NAT64 = ip_network("64:ff9b::/96")
_METADATA = ip_address("fd00:ec2::254")  # AWS serves the same over IPv6 here


class LinkLocal(PermissionError):
    """An OSError, so that a host's other addresses are still tried."""


def is_link_local(host: str) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    return address.is_link_local or address == _METADATA


def open_socket(target: tuple[Any, ...]) -> socket.socket:
    """Makes the socket of every connection. It checks the resolved address, so no name can get past it."""
    family, kind, protocol, _, (host, *_) = target
    if is_link_local(host):
        raise LinkLocal("a link-local address")
    return socket.socket(family, kind, protocol)
