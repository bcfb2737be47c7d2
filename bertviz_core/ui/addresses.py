"""Where the server listens, and the links that lead to it."""

from ipaddress import ip_address
from urllib.parse import urlsplit

import ifaddr
from streamlit import config

from bertviz_core.ui import identity
from bertviz_core.ui.routes import ROUTES

EVERYWHERE = ("0.0.0.0", "::")
VIRTUAL_STARTS = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "utun", "tun", "tap", "tailscale", "wg", "zt")
# Windows describes an adapter in words, such as "Hyper-V Virtual Ethernet Adapter".
VIRTUAL_WORDS = ("virtual", "vmware", "vpn", "tunnel", "wireguard", "wintun", "zerotier", "bluetooth", "loopback")


def _is_virtual(*names: str) -> bool:
    lowered = [name.lower() for name in names]
    return any(name.startswith(VIRTUAL_STARTS) or any(word in name for word in VIRTUAL_WORDS) for name in lowered)


def network_addresses() -> list[str]:
    """This computer's, the likeliest to reach the room first. They are read from its adapters; nothing is sent."""
    found = [
        (ip_address(ip.ip).is_link_local, _is_virtual(adapter.nice_name, ip.nice_name), ip.ip)
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and not ip_address(ip.ip).is_loopback
    ]
    return [address for *_, address in sorted(found, key=lambda entry: entry[:2])]


def _address() -> str:
    return config.get_option("server.address") or EVERYWHERE[0]


def is_shared() -> bool:
    """Whether the owner means other computers to reach the app."""
    return _address() not in identity.LOCAL_NAMES or bool(identity.public_url())


def links() -> list[str]:
    """To the first page, the best one first."""
    if identity.public_url():
        return [identity.public_url()]
    hosts = (network_addresses() or ["localhost"]) if _address() in EVERYWHERE else [_address()]
    scheme = "https" if config.get_option("server.sslCertFile") else "http"
    port, prefix = config.get_option("server.port"), config.get_option("server.baseUrlPath").strip("/")
    return [f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/{prefix}".rstrip("/") for host in hosts]


def home_of(page_url: str) -> str:
    """The first page's link, from any page's. What stands before the page's own name is a proxy's prefix."""
    url = urlsplit(page_url)
    prefix, _, last = (path := url.path.rstrip("/")).rpartition("/")
    return f"{url.scheme}://{url.netloc}{prefix if last in {route.path for route in ROUTES} else path}"


def announce() -> None:
    """In the owner's terminal."""
    first, *others = links()
    print(f"\nYour private link, which can open folders, download models and see all runs:\n  {_private(first)}")
    for link in others:
        print(f"  or {_private(link)}")
    print(f"Keep it to yourself. Others can visit at {first}", flush=True)


def _private(link: str) -> str:
    return f"{link}/?token={identity.TOKEN}"
