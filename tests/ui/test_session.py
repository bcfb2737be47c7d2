"""The rules of state, on a tab without a browser."""

import io

import pandas as pd
import pytest

from bertviz_core.server.identity import OWNER, Caller, visitor
from bertviz_core.ui import export_menu, registry
from bertviz_core.ui.session import Session, parse_url
from bertviz_core.ui.view import Screen, View
from pages.next_sentence.examples import PAIR_EXAMPLES
from tests import views


def at(url, examples=()):
    session = Session(Caller(OWNER), examples=set(examples))
    session.load_page(*parse_url(url))
    return session


def test_what_was_typed_follows_through_a_page_without_a_box_and_a_pages_own_settings_do_not():
    session = at("/tokens?model=toy&text=Owls+hunt&view=vectors&token=2")
    for path in ("copy-task", "positions"):
        session.handle_event({"follow": f"./{path}", "sentence": ""})
        assert session.url == f"./{path}?model=toy&text=Owls+hunt"
    assert session.history_index == 2


def test_what_an_example_brought_stays_behind():
    session = at("/next-sentence?text=Owls+hunt.&pair=She+made+the+tea.", ["She made the tea.", "The kettle boiled."])
    assert session.href("") == "./?text=Owls+hunt."
    session.typed = session.user_sentence()
    session.settings.change(text="The kettle boiled.")
    assert session.href("") == "./?text=Owls+hunt."
    session.settings.change(text=" ")
    assert session.href("") == "./"


def test_a_link_that_was_drawn_for_the_last_sentence_takes_the_new_one():
    session = at("/?text=Owls+hunt")
    link, drawn_for = session.href("layer", {"text": "Owls hunt", "token": 2, "layer": 2}), session.sentence_id
    session.settings.change(text="Mice")
    session.handle_event({"follow": link, "sentence": drawn_for})
    assert (session.settings.values, session.previous_url) == ({"text": "Mice", "layer": "2"}, "./?text=Mice")


def test_a_link_to_another_model_opens_on_that_models_example():
    assert at("/?text=Owls&layer=9&present=true").href("", {"model": "toy"}) == "./?present=true&model=toy"


@pytest.mark.parametrize("order", [{}, {"press": "unknown"}, {"turn": 5}, {"went": 3}, {"follow": None}])
def test_an_order_that_makes_no_sense_does_nothing(order):
    session = at("/tokens?text=a")
    session.handle_event(order)
    assert (session.url, session.history_index) == ("./tokens?text=a", 0)


def test_a_text_too_long_for_a_link_comes_back_to_its_owner_alone():
    view = views.enter(views.run("tokens", model="toy"), "Sentence", long := "今天 " * 3000)
    link = view.settings.values
    assert len(link["text"]) < 40
    assert views.controls(views.run("tokens", **link))["Sentence"].value == long
    assert "kept only for the browser that gave them" in views.run("tokens", visitor(), **link).notices


def test_the_registry_gives_a_links_view_and_its_tables_name_the_model_and_the_text(tiny):
    view = registry.view("tokens", {"model": "bert-tiny", "text": "=Owls hunt"})
    table = pd.read_csv(io.BytesIO(export_menu.downloads(view)["Tokens"].write()))
    assert table.id.tolist() == tiny.tokenizer.encode("=Owls hunt").ids
    assert (set(table.model), set(table.text)) == ({"bert-tiny"}, {"'=Owls hunt"})
    assert view.figures
    assert view.reading


class Tab(Screen):
    """A session with its pages, driven as shell.py drives it."""

    def __init__(self, url):
        self.session = at(url)
        self.show()

    def user_sentence(self):
        return self.session.user_sentence()

    def link(self, path, **settings):
        drawn_for = self.session.sentence_id if "text" in settings else ""
        return {"href": self.session.href(path, settings), "data-sentence": drawn_for}

    def show(self):
        session, page = self.session, registry.ROUTES[self.session.path].page
        self.memory, self.pressed = session.memory, session.pressed
        self.view = page.fill(View(session.settings, page.prose, self))
        session.examples |= self.view.examples
        session.typed = session.user_sentence()
        session.click_handlers = {label: button.on_click for label, button in views.buttons(self.view).items()}
        return self

    def type(self, text, box="Sentence"):
        views.controls(self.view)[box].on_change(text)
        return self

    def do(self, **order):
        self.session.handle_event(order)
        return self.show()

    def go(self, path):
        return self.do(follow=f"./{path}", sentence="")

    def box(self, label="Sentence"):
        return views.controls(self.view)[label].value


DOCTOR, MINE = "The doctor ate my hat.", "↶ Mine"


@pytest.mark.parametrize("reloads", [False, True])
def test_the_typed_sentence_goes_on_and_not_its_masked_version(tiny, reloads):
    tab = Tab("/model?model=bert-tiny").type(DOCTOR).show()
    heads = tab.view.figures[0].data["heads"]
    assert tab.do(follow=heads["href"], sentence=heads["data-sentence"]).box() == (masked := "The [MASK] ate my hat.")
    if reloads:
        tab = Tab(tab.session.url).do(typed=tab.user_sentence())
    assert MINE in views.buttons(tab.view)
    assert tab.go("fill-mask").box() == DOCTOR
    assert tab.type(masked).go("tokens").box() == masked


@pytest.mark.parametrize(
    ("path", "example"),
    [
        ("", "“it” was full"),
        ("tokens", "Back to the example"),
        ("compare", "Back to the example"),
        ("write", "A fact"),
    ],
)
def test_mine_brings_back_a_sentence_that_was_typed_on_another_page(tiny, path, example):
    tab = Tab("/model?model=bert-tiny").type(DOCTOR).go(path)
    assert MINE not in views.buttons(tab.view)
    assert tab.do(press=example).box() != DOCTOR
    assert tab.do(press=MINE).box() == DOCTOR
    assert MINE not in views.buttons(tab.view)


def test_a_sentence_that_was_never_entered_survives_the_click_on_an_example(tiny):
    assert Tab("/?model=bert-tiny").type(DOCTOR).do(press="“it” was full").do(press=MINE).box() == DOCTOR


def test_the_sentence_survives_an_edit_of_an_examples_second_sentence(tiny):
    tab = Tab("/tokens?model=bert-tiny").type(DOCTOR).go("next-sentence").do(press=PAIR_EXAMPLES[0].label)
    assert MINE in views.buttons(tab.type("Nobody came.", "Second sentence").show().view)
    assert (tab.go("tokens").box(), tab.box("Second sentence")) == (DOCTOR, "Nobody came.")


def test_the_sidebar_leads_back_to_the_texts_of_patching_and_of_compare(tiny):
    typed = {"Clean text": "Owls like [MASK].", "Corrupt text": "Cats like [MASK].", "Answer": "mice", "Rival": "milk"}
    tab = Tab("/what-matters?model=bert-tiny&view=patching")
    for label, text in typed.items():
        tab.type(text, label)
    tab.go("compare").type("Mice hide.", "Sentence B").go("what-matters")
    assert {label: tab.box(label) for label in typed} == typed
    assert tab.go("compare").box("Sentence B") == "Mice hide."
    assert tab.do(press="Thirsty or full: which head notices?").go("tokens").go("compare").box("Sentence B") == (
        "The bank flooded."
    )


def test_an_experiment_keeps_the_hidden_word_unless_it_brings_a_text(tiny):
    view = views.enter(views.run("model", model="bert-tiny", text=DOCTOR), "The word to hide", 5)
    view = views.click(view, "Look inside the first layer")
    assert view.figures[0].data["tokens"][1:-1] == ["the", "doctor", "ate", "my", "[MASK]", "."]
    assert view.figures[0].data["opened"]["layer"] == 1
    assert "hide" not in views.click(view, "Back to the example").settings
