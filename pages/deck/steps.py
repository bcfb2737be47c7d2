"""The list of a deck's steps, and the links that present it."""

from functools import partial
from pathlib import Path
from typing import Any

from bertviz_core.decks import edits, shelf
from bertviz_core.decks.deck import Deck, Step
from bertviz_core.decks.needs import MODEL_SETTINGS
from bertviz_core.errors import ExplorerError
from bertviz_core.ui import presenting
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck import links

SCRIPT = Path(__file__).with_name("steps.js")


def title_of(step: Step) -> str:
    return step.title.strip() or links.page_name(step.path)


def _about(step: Step) -> str:
    """Its page, and what tells it from other steps on that page."""
    query = presenting.query_of(step)
    told = [query.get(name, "").strip()[:100] for name in ("view", "task", *MODEL_SETTINGS, *presenting.TEXTS)]
    return " · ".join(filter(None, [links.page_name(step.path), *told]))


def _exactly(view: View, href: str) -> dict[str, str]:
    """A link that was drawn for the tab's present sentence is followed as it is, with nothing of the tab's added."""
    return view.screen.link("", text="") | {"href": href}


def _obey(view: View, deck_id: str, orders: Any) -> None:
    """The script sends each order until it hears that it is done."""
    done = view.memory.setdefault("orders done", [])
    for order in orders if isinstance(orders, list) else []:
        if not isinstance(order, dict) or order.get("id") in done:
            continue
        done[:] = [*done[-50:], order.get("id")]
        match order:
            case {"choose": str(step_id)}:
                view.settings.notices.clear()
                view.settings.put(step=step_id)
            case {"move": str(step_id), "onto": str(other_id)}:
                try:
                    shelf.change(deck_id, partial(edits.moved_onto, step_id=step_id, other_id=other_id))
                except ExplorerError as error:
                    view.settings.tell(str(error))


def _picture(view: View, key: str, deck_id: str, data: dict[str, Any]) -> None:
    data |= {"done": list(view.memory.get("orders done", [])), "refused": bool(view.memory.get("refused"))}
    view.add(Picture(key, "", SCRIPT, data, {}, {"orders": partial(_obey, view, deck_id)}))


def present_links(view: View, deck_id: str, deck: Deck) -> None:
    first = next((step for step in deck.steps if links.is_view(step.path)), None)
    start = first and _exactly(view, presenting.link_to(deck_id, first))
    _picture(view, "present", deck_id, {"start": start, "download": view.memory.pop("handout", "")})


def step_list(view: View, deck_id: str, deck: Deck, chosen: Step, lacks: dict[str, str]) -> None:
    def row(step: Step) -> dict[str, Any]:
        leads = links.is_view(step.path)
        alone = presenting.plain_link(step.path, presenting.query_of(step))
        return {
            "id": step.id,
            "title": title_of(step),
            "about": _about(step),
            "asks": bool(step.question),
            "lack": lacks[step.id],
            "open": _exactly(view, f".{alone}") if leads else None,
            "present": _exactly(view, presenting.link_to(deck_id, step)) if leads else None,
        }

    _picture(view, "steps", deck_id, {"rows": list(map(row, deck.steps)), "chosen": chosen.id})


def removed_steps(view: View, deck_id: str, deck: Deck) -> None:
    def bring_back(step: Step) -> None:
        shelf.change(deck_id, lambda deck: edits.brought_back(deck, step.id))
        view.settings.put(step=step.id)

    if deck.removed:
        view.heading(counted(len(deck.removed), "removed step"))
        with view.row("removed"):
            for step in reversed(deck.removed):
                view.action(f"Bring back “{title_of(step)[:60]}”", partial(bring_back, step), key=f"back {step.id}")
