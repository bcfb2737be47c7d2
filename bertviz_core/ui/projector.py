"""What the frame adds while a deck is presented: its bar, and its question."""

from collections.abc import Mapping
from functools import partial
from html import escape
from pathlib import PureWindowsPath

from bertviz_core.checkpoints.catalogue import short_name
from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answers
from bertviz_core.decks.lecture import Standing
from bertviz_core.decks.needs import WITH_OWN_MODEL, WITHOUT_MODEL
from bertviz_core.errors import quoted
from bertviz_core.server import host
from bertviz_core.ui import markup, poll, presenting
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.session import Session, parse

ANY_VIEW = ("model", "text", "pair", "layer", "head")  # a step that is reloaded with other values has been left


def _model_of(path: str, values: Mapping[str, str]) -> str:
    """The sidebar's model, on the pages that use it and do not name it themselves. A folder gives its last name."""
    if path in (*WITHOUT_MODEL, *WITH_OWN_MODEL):
        return ""
    name = short_name(values.get("model", "").strip() or host.start_model())
    return "A run's model" if name.startswith(RUN_PREFIX) else PureWindowsPath(split_tokenizer(name)[0]).name


class Projector:
    """For one run of a tab that is on a deck's step."""

    def __init__(self, session: Session, here: Standing) -> None:
        self.session, self.here, caller = session, here, session.caller
        session.has_presented = True
        if session.url_is_sure and "on the projector" not in session.memory:  # from then on, the room counts
            session.memory["on the projector"] = presenting.link_to(here.deck_id, here.step)
            lecture.go_to(here.deck_id, here.step.id)
            presenting.compute_ahead(here, caller)
        stamp, place = lecture.stamp(), answers().place()
        self.stamp = stamp if (place.deck, place.step, place.wish) == (here.deck_id, here.step.id, "") else "behind"
        self.stamp = self.stamp if session.url_is_sure else "unsure"
        self.here = lecture.standing(here.deck_id, here.step.id) or here  # no older than the stamp
        asks = here.step.question or session.settings.flag("guess")  # then the page itself does not get that far
        self.view = presenting.view_of(here.step, caller) if asks else None
        self.hides = presenting.hides_view(self.here, self.view)
        self.alone = self.hides or self.here.state == "revealed"  # the question stands in the view's place
        if here.step.path not in ROUTES or ROUTES[here.step.path].group == "Teach":
            session.settings.tell(f"This step's link, {quoted(here.step.link)}, leads to no view. Mend it on Decks.")
            self.alone = True

    def question(self, join_link: str) -> str:
        here, presses = self.here, self.session.buttons
        if self.hides:
            return poll.asking(here, self.view, join_link, presses)
        return poll.results(here, self.view, presses) if self.alone else poll.strip(here, presses)

    def bar(self, prediction: Prediction | None) -> str:
        session, here = self.session, self.here
        own = presenting.link_to(here.deck_id, here.step)
        path, query = parse(own)
        wandered = path != session.path or any(
            query.get(name) != session.settings.values.get(name) for name in ANY_VIEW
        )
        wandered = wandered or bool(session.settings.changes)
        can_ask = prediction and not (here.step.question or wandered)
        actions = {
            "Return to the step": partial(session.follow, own) if wandered else None,
            "Ask the room": self._ask if can_ask else None,
            "Back": partial(session.in_deck, lecture.skip, -1),
            "Next": partial(session.in_deck, lecture.skip, 1),
            "Leave": session.leave_deck,
        }
        session.buttons |= {f"deck {label}": action for label, action in actions.items() if action}
        buttons = [markup.plain_button(label, press=f"deck {label}") for label, action in actions.items() if action]
        buttons.insert(-3, markup.plain_button("Join", press="Join") * host.is_class())
        place = markup.tag("span", f"{here.index + 1} of {len(here.deck.steps)}")
        return markup.tag("div", [self._model(), place, *buttons], {"class": "buttons"})

    def _model(self) -> str:
        """The sidebar is shut, so a lecture that has several models says here whose numbers these are."""
        values = presenting.query_of(self.here.step) if self.alone else self.session.settings.values
        shown = _model_of(self.here.step.path if self.alone else self.session.path, values)
        others = {_model_of(step.path, presenting.query_of(step)) for step in self.here.deck.steps} - {"", shown}
        return markup.tag("b", escape(shown), {"class": "model"}) if shown and others else ""

    def _ask(self) -> None:
        """It is the step's own view that the answers will stand beside."""
        if (view := presenting.view_of(self.here.step, self.session.caller)) and view.prediction:
            presenting.ask_the_room(self.here, view.prediction.question)

    def drawn(self) -> None:
        link = presenting.plain_link(self.session.path, self.session.settings.values)
        presenting.tell_the_room(self.here, "" if self.hides else link, presenting.texts_of(self.view))
