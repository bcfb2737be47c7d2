"""Where the server listens, and the links that lead to it."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import quote, urlencode

import ifaddr
import segno
import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse

from bertviz_core.server import class_code, host, identity

WILDCARD_ADDRESSES = ("0.0.0.0", "::")
VIRTUAL_PREFIXES = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "utun", "tun", "tap", "tailscale", "wg", "zt")
# Windows describes an adapter in words, such as "Hyper-V Virtual Ethernet Adapter".
VIRTUAL_WORDS = ("virtual", "vmware", "vpn", "tunnel", "wireguard", "wintun", "zerotier", "bluetooth", "loopback")


def _is_virtual(*names: str) -> bool:
    lowered = [name.lower() for name in names]
    return any(name.startswith(VIRTUAL_PREFIXES) or any(word in name for word in VIRTUAL_WORDS) for name in lowered)


def network_addresses() -> list[str]:
    """This computer's IPv4 addresses, read from its adapters. The likeliest to reach the classroom comes first."""
    found = [
        (ip_address(ip.ip).is_link_local, _is_virtual(adapter.nice_name, ip.nice_name), ip.ip)
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and not ip_address(ip.ip).is_loopback
    ]
    return [address for *_, address in sorted(found, key=lambda entry: entry[:2])]


def _bind_address() -> str:
    return st.get_option("server.address") or WILDCARD_ADDRESSES[0]


def is_shared() -> bool:
    """Whether the owner means other computers to reach the app."""
    return _bind_address() not in identity.LOCAL_NAMES or bool(host.public_url())


def base_path() -> str:
    """The path under which the app is served, such as "/bert", or "" at the root."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def redirect(request: HTTPConnection, keep_parameter: Callable[[str, str], bool]) -> RedirectResponse:
    """Redirect to the same page without some parameters. The URL is relative, so a proxy's prefix stays."""
    page = quote(request.scope["path"].rpartition("/")[2])
    query = urlencode([item for item in request.query_params.multi_items() if keep_parameter(*item)])
    return RedirectResponse(f"./{page}?{query}".removesuffix("?"), 303, {"Cache-Control": "no-store"})


def app_urls() -> list[str]:
    """The URLs at which the app can be reached, the best one first."""
    if host.public_url():
        return [host.public_url()]
    hosts = (network_addresses() or ["localhost"]) if _bind_address() in WILDCARD_ADDRESSES else [_bind_address()]
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    port = st.get_option("server.port")
    return [f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}{base_path()}" for name in hosts]


def join_link(home: str) -> str:
    """Where phones answer. It carries the class code, so whoever follows it is not asked."""
    return f"{home}/join?{class_code.PARAMETER}={class_code.current()}" if host.has_class_code() else f"{home}/join"


def _announce_class(first: str, others: list[str]) -> None:
    if _bind_address() in WILDCARD_ADDRESSES and not (network_addresses() or host.public_url()):
        print("This computer is on no network, so nobody else can join. Connect it, and start again.")
    print(f"\nThe teacher's private link. Keep it off the projector:\n  {_with_token(first + '/deck')}")
    print(f"\nThe class can join at {join_link(first)}", *(f"or at {join_link(link)}" for link in others), sep="\n")
    with suppress(UnicodeError):  # a terminal without block characters
        segno.make(join_link(first), micro=False).terminal(compact=True)
    if host.has_class_code():
        print(f"Class code: {class_code.current()}")
    else:
        print("There is no class code, so whoever reaches the app can join. --class-code adds one.")
    print(f"Models: {', '.join(host.class_models())}. Ctrl-C ends the class.", flush=True)


def announce() -> None:
    """Print how the class joins, or the owner's private link."""
    first, *others = app_urls()
    if host.is_class():
        _announce_class(first, others)
        return
    print(
        f"\nYour private link, which can open folders, download models and see all runs:\n  {_with_token(first + '/')}"
    )
    for link in others:
        print(f"  or {_with_token(link + '/')}")
    print(f"Keep it to yourself. Others can visit at {first}", flush=True)


def _with_token(link: str) -> str:
    return f"{link}?token={identity.token()}"
