"""The rules of state, on a tab without a browser."""

import io

import pandas as pd
import pytest

from bertviz_core.server.identity import OWNER, Caller, visitor
from bertviz_core.ui import exports, registry
from bertviz_core.ui.session import Session, parse
from tests import views


def at(url, examples=()):
    session = Session(Caller(OWNER), examples=set(examples))
    session.arrive(*parse(url))
    return session


def test_what_was_typed_follows_through_a_page_without_a_box_and_a_pages_own_settings_do_not():
    session = at("/tokens?model=toy&text=Owls+hunt&view=vectors&token=2")
    for path in ("copy-task", "masking"):
        session.obey({"follow": f"./{path}", "sentence": ""})
        assert session.url == f"./{path}?model=toy&text=Owls+hunt"
    assert session.step == 2


def test_what_an_example_brought_stays_behind():
    session = at("/next-sentence?text=Owls+hunt.&pair=She+made+the+tea.", ["She made the tea.", "The kettle boiled."])
    assert session.href("") == "./?text=Owls+hunt."
    session.typed = session.own_sentence()
    session.settings.change(text="The kettle boiled.")
    assert session.href("") == "./?text=Owls+hunt."
    session.settings.change(text=" ")
    assert session.href("") == "./"


def test_a_link_that_was_drawn_for_the_last_sentence_takes_the_new_one():
    session = at("/?text=Owls+hunt")
    link, drawn_for = session.href("layer", {"text": "Owls hunt", "token": 2, "layer": 2}), session.sentence_id
    session.settings.change(text="Mice")
    session.obey({"follow": link, "sentence": drawn_for})
    assert (session.settings.values, session.url_left) == ({"text": "Mice", "layer": "2"}, "./?text=Mice")


def test_a_link_to_another_model_opens_on_that_models_example():
    assert at("/?text=Owls&layer=9&present=true").href("", {"model": "toy"}) == "./?present=true&model=toy"


@pytest.mark.parametrize("order", [{}, {"press": "unknown"}, {"turn": 5}, {"went": 3}, {"follow": None}])
def test_an_order_that_makes_no_sense_does_nothing(order):
    session = at("/tokens?text=a")
    session.obey(order)
    assert (session.url, session.step) == ("./tokens?text=a", 0)


def test_a_text_too_long_for_a_link_comes_back_to_its_owner_alone():
    view = views.enter(views.run("tokens", model="toy"), "Sentence", long := "今天 " * 3000)
    link = view.settings.values
    assert len(link["text"]) < 40
    assert views.controls(views.run("tokens", **link))["Sentence"].value == long
    assert "kept only for the browser that gave them" in views.run("tokens", visitor(), **link).notices


def test_the_registry_gives_a_links_view_and_its_tables_name_the_model_and_the_text(tiny):
    view = registry.view("tokens", {"model": "bert-tiny", "text": "=Owls hunt"})
    table = pd.read_csv(io.BytesIO(exports.files(view)["Tokens"].write()))
    assert table.id.tolist() == tiny.tokenizer.encode("=Owls hunt").ids
    assert (set(table.model), set(table.text)) == ({"bert-tiny"}, {"'=Owls hunt"})
    assert view.figures
    assert view.reading
