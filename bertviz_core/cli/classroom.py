"""What `--classroom` does before the server starts: fix the class's models, and find the link to join by."""

import os
from collections.abc import Sequence
from ipaddress import ip_address

import ifaddr

from bertviz_core.checkpoints import hub
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, short_name
from bertviz_core.checkpoints.home import TOY
from bertviz_core.cli.common import load_with_progress, tell
from bertviz_core.errors import OfflineError

EVERYWHERE = "0.0.0.0"
VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "vethernet", "utun", "tun", "tailscale", "wg")


def network_addresses() -> list[str]:
    """This computer's, the likeliest to reach the room first. They are read from its adapters; nothing is sent."""
    found = [
        (adapter.nice_name.lower().startswith(VIRTUAL), ip_address(ip.ip).is_link_local, ip.ip)
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and not ip_address(ip.ip).is_loopback
    ]
    return [address for *_, address in sorted(found, key=lambda entry: entry[:2])]


def join_links(address: str, port: int) -> list[str]:
    hosts = network_addresses() if address in (EVERYWHERE, "::") else [address]
    if not hosts:
        tell("This computer is on no network, so nobody else can join. Connect it, and start again.")
    return [f"http://{f'[{host}]' if ':' in host else host}:{port}" for host in hosts or ["localhost"]]


def prepare(model: str, offered: Sequence[str] | None, links: Sequence[str]) -> str:
    """The model to start on. Anything that must be downloaded is, now: the server itself will not."""
    try:
        load_with_progress(model, "cpu")
    except OfflineError:
        if short_name(model) != DEFAULT_MODEL:
            raise
        tell(f"{DEFAULT_MODEL} is not downloaded and the hub cannot be reached, so the class gets the built-in toy.")
        model = TOY
    for name in offered or []:
        load_with_progress(name, "cpu")
    others = [name for name, entry in CATALOGUE.items() if hub.cached(entry.repo)] if offered is None else offered
    names = dict.fromkeys(map(short_name, [model, *others, TOY]))
    os.environ.update(BERT_EXPLORER_CLASS_MODELS="\n".join(names), BERT_EXPLORER_CLASS_LINKS="\n".join(links))
    return model
