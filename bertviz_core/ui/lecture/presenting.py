"""A tab that presents a deck: which step its link names, and how it keeps up with the teacher's second screen."""

import threading
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import MAX_TITLE, Deck, DeckStep, PollQuestion
from bertviz_core.decks.lecture import StepState
from bertviz_core.errors import DeckError, ExplorerError
from bertviz_core.server import upload_store
from bertviz_core.server.identity import Caller
from bertviz_core.ui import registry
from bertviz_core.ui.needed_models import MODEL_SETTINGS
from bertviz_core.ui.parts import Control
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.training.user_data import without_upload
from bertviz_core.ui.view import Screen, View

PROJECTOR_SETTINGS = ("deck", "present", "guess", "checked")  # left out of the link that a student opens
TEXT_SETTINGS = ("text", "pair", "clean", "corrupt")  # the keys of `view.about` that hold texts
MAX_PHONE_CHARACTERS = 1_000  # of each text, since every phone gets them again with every update

_prefetch_slot = threading.Semaphore(1)


def query_of(step: DeckStep) -> dict[str, str]:
    return dict(parse_qsl(step.query, keep_blank_values=True))


def step_url(deck_id: str, step: DeckStep) -> str:
    """The address at which a step is presented. One with a question has no need of Guess first's curtain."""
    query = {name: value for name, value in query_of(step).items() if name != "guess" or not step.question}
    return f"./{step.path}?{urlencode(query | {'present': 'true', 'deck': f'{deck_id}-{step.id}'}, errors='replace')}"


def view_link(path: str, values: dict[str, str], keep: tuple[str, ...] = ()) -> str:
    query = {name: value for name, value in values.items() if name not in PROJECTOR_SETTINGS or name in keep}
    return f"/{path}?{urlencode(query, errors='replace')}" if query else f"/{path}"


def presented_step(settings: Settings) -> StepState | None:
    """The step that these settings present. For anyone but the teacher, a link to one is just a link to its view."""
    if "deck" not in settings:
        return None
    is_presenter = settings.caller.can_teach and settings.flag("present")
    if is_presenter and (found := lecture.step_state(*settings.text("deck").partition("-")[::2])):
        return found
    if is_presenter:
        settings.notify("This link's step is no longer in its deck, so this is only its view.")
    settings.put(deck=None)
    return None


def view_of(step: DeckStep, caller: Caller, on_projector: bool = False) -> View | None:
    """As the step's link makes it, with nothing held back for a guess."""
    if step.path not in registry.ROUTES:
        return None
    query = {name: value for name, value in query_of(step).items() if name not in PROJECTOR_SETTINGS}
    screen = Screen()
    screen.on_projector = on_projector
    return registry.view(step.path, query, caller, screen)


def hides_view(current: StepState, view: View | None) -> bool:
    """Whether the view would give the answer away, so that the question stands alone until it is revealed."""
    if not (question := current.step.question) or current.state not in ("waiting", "open", "closed"):
        return False
    may_predict = bool(view and (view.prediction or not view.figures))  # one that failed may predict on a retry
    return (question.kind != "sentence" and may_predict) or guesses_first(current.step)


def guesses_first(step: DeckStep) -> bool:
    return query_of(step).get("guess", "").lower() in ("true", "1")


def texts_of(view: View | None) -> list[str]:
    """What the room reads beside a question."""
    if view and view.prediction and view.prediction.texts:
        return [text for text in view.prediction.texts if text]
    return [text for name in TEXT_SETTINGS if view and (text := view.about.get(name))]


def sentence_setting(view: View | None) -> str:
    """The setting that a student's sentence would go into. Empty if the view has no box for one."""
    names = {control.name for control in view.all(Control)} if view else set()
    return next((name for name in ("text", "sequence") if name in names), "")


def settings_for_sentence(sentence: str, step: DeckStep, caller: Caller) -> dict[str, str | None]:
    """The changes that run a student's sentence: choices within the old text are cleared, models and task stay."""
    if not (view := view_of(step, caller, on_projector=True)):
        return {}
    chosen = set(registry.ROUTES[step.path].page.model_settings.split()) - {*MODEL_SETTINGS, "task", "chat"}
    pair = view.about.get("pair") if step.path == "tasks" else None
    cleared: dict[str, str | None] = dict.fromkeys(["token", "target", "written", *chosen])
    return cleared | {"pair": pair or None, sentence_setting(view) or "text": sentence}


def prefetch_next_step(current: StepState, caller: Caller) -> None:
    """The next step's results go into the cache while this one is talked about."""

    def work(step: DeckStep) -> None:
        with _prefetch_slot, suppress(ExplorerError):
            if (now := lecture.current_step()) and now.next_step == step:  # the teacher may have clicked on
                view_of(step, caller)

    if current.next_step:
        threading.Thread(target=work, args=(current.next_step,), daemon=True).start()


def publish_step(current: StepState, link: str, view: View | None) -> None:
    """Store what the phones and /remote need: the view's link, its texts, and whether it has a sentence box."""
    texts = [text[:MAX_PHONE_CHARACTERS] + "…" if len(text) > MAX_PHONE_CHARACTERS else text for text in texts_of(view)]
    with (store := answer_store()).write_transaction():
        if (position := store.position())[:2] == (current.deck_id, current.step.id):
            store.set_position(position._replace(link=link))
            store.set_texts(current.deck_id, current.step.id, texts)
            if current.step.question and current.step.question.kind == "sentence":
                store.set_has_text_box(current.deck_id, current.step.id, bool(sentence_setting(view)))


def pop_requested_sentence() -> str:
    with (store := answer_store()).write_transaction():
        store.set_position((position := store.position())._replace(queued_sentence=""))
    return position.queued_sentence


def open_question(current: StepState, question: PollQuestion) -> None:
    def with_question(deck: Deck) -> Deck:
        steps = (replace(step, question=question) if step.id == current.step.id else step for step in deck.steps)
        return replace(deck, steps=tuple(steps))

    deck_store.update(current.deck_id, with_question)
    lecture.run_command("open")


def add_to_deck(settings: Settings, path: str, title: str, deck_id: str | None) -> None:
    """Append the view, as it is now, as a deck's last step."""
    values = without_upload(settings.values)
    if any(map(upload_store.is_key, values.values())):
        raise DeckError(
            "This view uses an upload or a long text, which is kept for some hours only, so no deck can hold it. "
            "Use a shorter text, or train on the file and add the run's view."
        )
    step = DeckStep(title[:MAX_TITLE], view_link(path, values, keep=("guess",)))
    deck = deck_store.append(step, deck_id if deck_id and deck_id in deck_store.ids() else "")[1]
    settings.notify(f"Added as step {len(deck.steps)} of “{deck.title}”. Decks, under Teach, has them all.")
