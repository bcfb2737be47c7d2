"""Where the server listens, and the links that lead to it."""

from contextlib import suppress
from ipaddress import ip_address

import ifaddr
import segno
import streamlit as st

from bertviz_core.server import host, identity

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
    return st.get_option("server.address") or EVERYWHERE[0]


def is_shared() -> bool:
    """Whether the owner means other computers to reach the app."""
    return _address() not in identity.LOCAL_NAMES or bool(host.public_url())


def links() -> list[str]:
    """To the first page, the best one first."""
    if host.public_url():
        return [host.public_url()]
    hosts = (network_addresses() or ["localhost"]) if _address() in EVERYWHERE else [_address()]
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    port, prefix = st.get_option("server.port"), st.get_option("server.baseUrlPath").strip("/")
    return [f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}/{prefix}".rstrip("/") for name in hosts]


def announce() -> None:
    """In the terminal: how the class joins, or the owner's private link."""
    first, *others = links()
    if host.is_class():
        if first.startswith("http://localhost") and is_shared():
            print("This computer is on no network, so nobody else can join. Connect it, and start again.")
        print(f"\nThe teacher's private link. Keep it off the projector:\n  {_private(first + '/deck')}")
        print(f"\nThe class can join at {first}/join", *(f"or at {link}/join" for link in others), sep="\n")
        with suppress(UnicodeError):  # a terminal without block characters
            segno.make(f"{first}/join", micro=False).terminal(compact=True)
        print(f"Models: {', '.join(host.class_models())}. Ctrl-C ends the class.", flush=True)
        return
    print(f"\nYour private link, which can open folders, download models and see all runs:\n  {_private(first + '/')}")
    for link in others:
        print(f"  or {_private(link + '/')}")
    print(f"Keep it to yourself. Others can visit at {first}", flush=True)


def _private(link: str) -> str:
    return f"{link}?token={identity.token()}"
