"""Every term of the course, each with a link to the view that shows it."""

from pathlib import Path

import pandas as pd

from bertviz_core.ui import glossary
from bertviz_core.ui.page import Page
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, reading

ORDERS = {"alphabet": "A to Z", "course": "As the course meets them"}


def show(view: View) -> None:
    with view.row(align="bottom"):
        wanted = view.text_box("Find a term", "find", width=320).strip().lower()
        order = view.choices("Order", "order", ORDERS)
    terms = [term for term in glossary.terms() if wanted in f"{term.name} {term.meaning}".lower()]
    if order == "alphabet":
        terms.sort(key=lambda term: (wanted not in term.name.lower(), term.name.lower().lstrip("[")))
    rows = [
        {"term": term.name, "meaning": term.meaning, "page": ROUTES[term.path].title.lstrip("0123456789 ")}
        for term in terms
    ]
    links = [view.screen.link(term.path, **term.settings) for term in terms]
    view.picture(Path(__file__).with_name("entries.js"), {"rows": rows, "links": links}, "")
    view.data("Glossary", pd.DataFrame(rows, columns=["term", "meaning", "page"]))
    if wanted:
        view.read(reading("{count} with “{wanted}”.", count=counted(len(terms), "term"), wanted=wanted))


PAGE = Page(
    "What does that word mean?", show, settings="find order", sample_queries="order=course", uses_sidebar_model=False
)
