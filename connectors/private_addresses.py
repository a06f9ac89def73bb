"""Which IP addresses are public, and which of the others a download may connect to.

An address is private here if it is not on the public internet: loopback, link-local, a private network's, and the like.
"""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

Address = IPv4Address | IPv6Address

# The ranges are listed because `ipaddress.is_global` gives different answers in different releases of Python 3.11.
_PRIVATE_IPV4 = (
    IPv4Network("0.0.0.0/8"),  # This network
    IPv4Network("10.0.0.0/8"),
    IPv4Network("100.64.0.0/10"),  # Behind a carrier's NAT
    IPv4Network("127.0.0.0/8"),  # Loopback
    IPv4Network("168.63.129.16/32"),  # In Azure, the host of the virtual machine
    IPv4Network("169.254.0.0/16"),  # Link-local
    IPv4Network("172.16.0.0/12"),
    IPv4Network("192.0.0.0/24"),  # Protocol assignments
    IPv4Network("192.0.2.0/24"),  # Documentation
    IPv4Network("192.88.99.0/24"),  # Relays for 6to4
    IPv4Network("192.168.0.0/16"),
    IPv4Network("198.18.0.0/15"),  # Benchmarks
    IPv4Network("198.51.100.0/24"),  # Documentation
    IPv4Network("203.0.113.0/24"),  # Documentation
    IPv4Network("224.0.0.0/3"),  # Multicast, reserved and broadcast
)
_GLOBAL_IPV6 = IPv6Network("2000::/3")
_PRIVATE_WITHIN_GLOBAL_IPV6 = (
    IPv6Network("2001::/23"),  # Protocol assignments, with Teredo's tunnels
    IPv6Network("2001:db8::/32"),  # Documentation
    IPv6Network("3fff::/20"),  # Documentation
)
_NAT64 = IPv6Network("64:ff9b::/96")
#: What stands before the IPv4 address at the end of an address in an ISATAP tunnel.
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*\.?")


def is_public(address: Address) -> bool:
    """Whether the address is on the public internet. One of IPv6 that leads to one of IPv4 is only if that is."""
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _PRIVATE_IPV4)
    last_four_bytes = IPv4Address(address.packed[12:])
    if address.ipv4_mapped is not None or address in _NAT64:
        return is_public(last_four_bytes)
    if address.sixtofour is not None and not is_public(address.sixtofour):
        return False
    if address.packed[8:12] in _ISATAP_MARKS and not is_public(last_four_bytes):
        return False
    return address in _GLOBAL_IPV6 and not any(address in network for network in _PRIVATE_WITHIN_GLOBAL_IPV6)


@dataclass(frozen=True)
class Permission:
    """The private addresses that a download may connect to. It may always connect to a public one."""

    #: The sentence that tells the user what to do about an address that is refused.
    remedy: str
    everywhere: bool = False
    hosts: frozenset[str] = frozenset()
    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    #: Whether the user wrote the URL. It may then lead anywhere, until a public server has had a say in where.
    trusts_url: bool = False

    def allows_anywhere(self, host: str) -> bool:
        """Whether the host may be connected to, whatever its address is."""
        return self.everywhere or self.trusts_url or _plain_host(host) in self.hosts

    def allows(self, host: str, address: Address) -> bool:
        """Whether the address, which the host's name was resolved to, may be connected to."""
        if self.allows_anywhere(host) or is_public(address):
            return True
        if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
            address = address.ipv4_mapped
        return any(address in network for network in self.networks)


def read_permission(text: str, remedy: str) -> Permission:
    """The permission that `none`, `all` or a list such as `photos.internal, 10.0.0.0/8` gives."""
    entries = text.lower().replace(",", " ").split()
    if entries == ["all"]:
        return Permission(remedy, everywhere=True)
    if entries == ["none"]:
        return Permission(remedy)
    hosts = set()
    networks = []
    for entry in entries:
        try:
            networks.append(ip_network(entry.strip("[]"), strict=False))
        except ValueError:
            if not _HOST_NAME.fullmatch(entry):
                raise ValueError(f"{entry!r} is not a host name, address or network. {remedy}") from None
            hosts.add(_plain_host(entry))
    return Permission(remedy, hosts=frozenset(hosts), networks=tuple(networks))


def _plain_host(host: str) -> str:
    return host.lower().rstrip(".")
