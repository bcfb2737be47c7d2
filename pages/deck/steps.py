"""The list of a deck's steps, and the links that present it."""

from functools import partial
from pathlib import Path
from typing import Any

from bertviz_core.decks import deck_store, edits
from bertviz_core.decks.deck import Deck, DeckStep
from bertviz_core.errors import ExplorerError
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.needed_models import MODEL_SETTINGS
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck import links

SCRIPT = Path(__file__).with_name("steps.js")


def title_of(step: DeckStep) -> str:
    return step.title.strip() or links.page_name(step.path)


def _subtitle(step: DeckStep) -> str:
    """The step's page, and the settings that tell it from other steps on that page."""
    query = presenting.query_of(step)
    told = [query.get(name, "").strip()[:100] for name in ("view", "task", *MODEL_SETTINGS, *presenting.TEXT_SETTINGS)]
    return " · ".join(filter(None, [links.page_name(step.path), *told]))


def _exact_link(view: View, href: str) -> dict[str, str]:
    """The attributes of a link that is followed as it is, without the tab's own text and model added."""
    return view.screen.link("", text="") | {"href": href}


def _handle_events(view: View, deck_id: str, events: Any) -> None:
    """steps.js sends each event again until its id is listed as done."""
    done = view.memory.setdefault("handled events", [])
    for event in events if isinstance(events, list) else []:
        if not isinstance(event, dict) or event.get("id") in done:
            continue
        done[:] = [*done[-50:], event.get("id")]
        match event:
            case {"choose": str(step_id)}:
                view.settings.notices.clear()
                view.settings.put(step=step_id)
            case {"move": str(step_id), "onto": str(other_id)}:
                try:
                    deck_store.update(deck_id, partial(edits.move_step_onto, step_id=step_id, other_id=other_id))
                except ExplorerError as error:
                    view.settings.notify(str(error))


def _picture(view: View, key: str, deck_id: str, data: dict[str, Any]) -> None:
    data |= {"done": list(view.memory.get("handled events", [])), "refused": bool(view.memory.get("refused"))}
    view.add(Picture(key, "", SCRIPT, data, {}, {"events": partial(_handle_events, view, deck_id)}))


def present_links(view: View, deck_id: str, deck: Deck) -> None:
    first = next((step for step in deck.steps if links.is_view(step.path)), None)
    start = first and _exact_link(view, presenting.step_url(deck_id, first))
    _picture(view, "present", deck_id, {"start": start, "download": view.memory.pop("handout", "")})


def step_list(view: View, deck_id: str, deck: Deck, chosen: DeckStep, problems: dict[str, str]) -> None:
    def row(step: DeckStep) -> dict[str, Any]:
        leads = links.is_view(step.path)
        alone = presenting.view_link(step.path, presenting.query_of(step))
        return {
            "id": step.id,
            "title": title_of(step),
            "subtitle": _subtitle(step),
            "hasQuestion": bool(step.question),
            "problem": problems[step.id],
            "open": _exact_link(view, f".{alone}") if leads else None,
            "present": _exact_link(view, presenting.step_url(deck_id, step)) if leads else None,
        }

    _picture(view, "steps", deck_id, {"rows": list(map(row, deck.steps)), "chosen": chosen.id})


def removed_steps(view: View, deck_id: str, deck: Deck) -> None:
    def restore(step: DeckStep) -> None:
        deck_store.update(deck_id, lambda deck: edits.restore_step(deck, step.id))
        view.settings.put(step=step.id)

    if deck.removed:
        view.heading(counted(len(deck.removed), "removed step"))
        with view.row("removed"):
            for step in reversed(deck.removed):
                view.action(f"Bring back “{title_of(step)[:60]}”", partial(restore, step), key=f"back {step.id}")
