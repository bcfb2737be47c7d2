"""The teacher's decks: views in order, with notes and questions."""

from dataclasses import replace
from functools import partial

from bertviz_core.decks import deck_store
from bertviz_core.decks.deck import MAX_TITLE, Deck, write_deck
from bertviz_core.errors import DeckError, quoted
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck import deck_actions, delete_dialog, editor, links, steps
from pages.deck.class_answers import class_answers
from pages.deck.ongoing import ongoing_lecture


def _first_visit(view: View) -> None:
    with view.row():
        deck_actions.new_deck_buttons(view, first=True)
    _instructions(view)
    for column, name in zip([*view.columns(1, 2), *view.columns(1, 1, 1)], deck_store.SHIPPED_NAMES, strict=True):
        with column, view.group(f"card_{name}"):
            deck = deck_store.load_shipped(name)
            asking = sum(bool(step.question) for step in deck.steps)
            view.heading(deck.title)
            view.caption(f"{counted(len(deck.steps), 'step')}, {asking} with a question for the class")
            view.plain(" · ".join(step.title for step in deck.steps))
            if name in deck_store.LECTURE_NAMES:
                deck_actions.copy_lecture_button(view, name)


def _instructions(view: View) -> None:
    for column, heading in zip(view.columns(1, 1, 1), ("1. Prepare", "2. Present", "3. Hand out"), strict=True):
        with column, view.group():
            view.heading(heading)
            view.explain(view.prose[heading])


def _chosen_deck(view: View, titles: dict[str, str]) -> str:
    """The open deck's id. It is always written into the settings, where “Add to deck” finds it."""
    settings = view.settings
    if (deck_id := settings.text("open")) not in titles:
        if deck_id:
            settings.notify(deck_store.NOT_FOUND)
        deck_id = next((one for one in deck_store.ids() if one in titles), "")
        settings.put(open=deck_id or None)
    return deck_id


def _toolbar(view: View, deck_id: str, deck: Deck) -> None:
    def rename(title: str) -> None:
        deck_store.update(deck_id, lambda deck: replace(deck, title=editor.check_length(title, MAX_TITLE, "A title")))

    with view.row("toolbar"):
        with view.group("deck_title"):
            options = {"label_visibility": "collapsed", "placeholder": "The deck's title", "icon": ":material/edit:"}
            editor.autosave_box(view, "line", "The deck's title", f"name_{deck_id}", deck.title, rename, **options)
        steps.present_links(view, deck_id, deck)
        view.spacer()
        look = "" if deck.steps else "disabled"
        hint = "One HTML file that needs no server. Your notes are not in it."
        view.action("Page to hand out", partial(deck_actions.export_handout, view, deck), look, hint)
        name = f"{deck_actions.file_stem(deck)}.json"
        view.file("Download JSON", name, "application/json", partial(write_deck, deck), button=True)
        view.action("Copy", partial(deck_actions.add, view.settings, replace(deck, removed=())), key=f"copy {deck_id}")
        delete_dialog.delete_button(view, "Delete", deck_id)


def _steps(view: View, deck_id: str, deck: Deck) -> None:
    if not deck.steps:
        view.notice("This deck has no steps yet. Go to any view, set it up, and press “Add to deck” at its top right.")
        _instructions(view)
        return
    index, problems = deck.index_of(view.settings.text("step")) or 0, links.step_problems(deck.steps)
    view.settings.put(step=(step := deck.steps[index]).id)
    left, right = view.columns(1, 1)
    with left, view.group():
        steps.step_list(view, deck_id, deck, step, problems)
    with right, view.group("editor"):
        editor.edit_step(view, deck_id, deck, index, problems[step.id])


def _deck(view: View, deck_id: str, titles: dict[str, str]) -> None:
    settings = view.settings
    with view.row():
        options = {"choices": titles, "width": 300, "label_visibility": "collapsed"}
        view.control("menu", "Deck", "open", deck_id, lambda new: settings.change(open=new, step=None), **options)
        deck_actions.new_deck_buttons(view, first=False)
    question = f"Delete {quoted(titles[deck_id], 80)} and its class's answers for good?"
    confirmation = partial(delete_dialog.confirm_delete, view, "Delete", deck_id, question)
    try:
        deck = deck_store.load(deck_id)
    except DeckError as error:
        view.notice(f"{error} Download its file to fix it, and load it again.", "error")
        with view.row():
            view.file(
                "Download JSON",
                f"{deck_id}.json",
                "application/json",
                partial(deck_store.read_bytes, deck_id),
                button=True,
            )
            delete_dialog.delete_button(view, "Delete", deck_id)
        confirmation(partial(deck_actions.delete, settings, deck_id))
        return
    _toolbar(view, deck_id, deck)
    confirmation(partial(deck_actions.delete, settings, deck_id))
    with view.group():
        _steps(view, deck_id, deck)
    with view.group():
        steps.removed_steps(view, deck_id, deck)
    with view.group():
        class_answers(view, deck_id, deck)
    view.notes("How a lecture goes")


def show(view: View) -> None:
    if not view.caller.can_teach:
        view.notice(view.prose["For others"].replace("\n", " "))
        return
    with view.group():
        ongoing_lecture(view)
    if deck_id := _chosen_deck(view, titles := deck_actions.titles()):
        _deck(view, deck_id, titles)
    else:
        _first_visit(view)
    editor.report_unsaved(view)


PAGE = Page("What will you show your class?", show, settings="open step", resumed_settings="open")
