"""The course as a whole: its terms, its maps and its questions."""

from collections import Counter

import pytest

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui import glossary
from bertviz_core.ui.registry import ROUTES
from tests import views
from tests.checkpoints.families.test_families import save_random

LESSONS = [path for path, route in ROUTES.items() if route.lesson and route.page.checks]


def test_each_term_is_defined_once():
    spellings = Counter(spelling.lower() for term in glossary.terms() for spelling in term.spellings)
    assert [spelling for spelling, count in spellings.items() if count > 1] == []


@pytest.mark.parametrize("path", [path for path, route in ROUTES.items() if route.lesson])
def test_no_introduction_uses_a_term_of_a_later_page(path):
    so_far = list(ROUTES)[: list(ROUTES).index(path) + 1]
    used = map(glossary._term, filter(None, glossary._pattern().findall(ROUTES[path].page.prose["Intro"])))
    assert [term.name for term in used if term.path not in so_far] == []


@pytest.mark.parametrize(
    "link", dict.fromkeys((term.path, *term.settings.items()) for term in glossary.terms()), ids=str
)
def test_a_terms_link_opens(link, tiny):
    view = views.run(link[0], model="bert-tiny", **dict(link[1:]))
    assert not views.errors(view)
    assert "link" not in " ".join(view.settings.notices)


def test_a_term_is_marked_once_and_never_in_code_formulas_quotations_or_values():
    text = "A token, tokens, {token}, `token`, $token$, “token”, <b class='token'>, a Query."
    assert glossary.mark_terms(text).count("<dfn") == 2
    assert glossary.mark_terms(text).split("</dfn>")[1].startswith(text[7 : text.index("Query")])


@pytest.mark.parametrize("model", ["bert-tiny", "toy", "GPT2"])
@pytest.mark.parametrize("path", LESSONS)
def test_every_choice_gets_its_reason_and_the_right_ones_finish_the_lesson(path, model, tiny, tmp_path):
    page = ROUTES[path].page
    assert 2 <= len(page.checks) <= 3
    assert page.minimap or path in ("", "model")  # there, the tour and the picture itself take its place
    if model == "GPT2":
        save_random(model := tmp_path, "GPT2", "GPT2LMHeadModel", half=False, bare=False)
        MODEL_STORE.open(str(model)).done.wait()
    view = views.run(path, model=model)
    assert not view.checks_passed
    for number, check in enumerate(page.checks, start=1):
        reasons = {}
        for label in check.choices:
            view, reasons[label] = views.answer(view, number, label)
        assert all(reasons.values()) or (model == tmp_path and view.notices)
        right = [label for label, reason in reasons.items() if reason and reason.right]
        view = views.answer(view, number, [*right, check.choices[0]][0])[0]
    assert view.checks_passed or model == tmp_path
