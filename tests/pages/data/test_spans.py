"""Your data with a tagger and with a QA model."""

import html
import re
from urllib.parse import parse_qsl

import pytest

import bertviz_core as bv
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.text.example_files import ENTITIES_FILE, QUESTIONS_FILE
from bertviz_core.ui.parts import Download, Picture
from tests import snippets, span_models, views
from tests.tiny_families import save_tiny

TAGS = (*span_models.TAGS, "B-ORG", "I-ORG", "B-MISC", "I-MISC")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    new = tmp_path_factory.mktemp
    found = {
        "tagger": [span_models.save_tagger(new("tagger"), TAGS, seed) for seed in (1, 2)],
        "finder": [span_models.save_finder(new("finder"), seed) for seed in (1, 2)],
    }
    for name in (*found["tagger"], *found["finder"]):
        MODEL_STORE.open(name).done.wait()
    return found


def listed(view):
    return next(picture.data["html"] for picture in view.all(Picture) if picture.key == "row_list")


@pytest.mark.parametrize("which", ["mistakes", "slices", "models"])
@pytest.mark.parametrize("kind", ["tagger", "finder"])
def test_each_view_has_its_python_and_a_report(models, kind, which):
    view = views.run("data", tuned=models[kind][0], against=models[kind][1], view=which)
    assert not views.errors(view)
    assert "Shortcuts" not in views.buttons(view)
    values = snippets.printed(snippets.snippet(view))
    snippets.check(values, snippets.exported(view), view.reading)
    assert not snippets.missing_from(values, view.reading)
    report = next(file for file in view.all(Download) if file.title == "Report").write().decode()
    assert ("Two models" in report) == (which == "models")
    assert 'class="stack"' in report


@pytest.mark.parametrize("kind", ["tagger", "finder"])
def test_a_row_leads_to_what_matters(models, kind):
    view = views.run("data", model=models[kind][0], search="Oslo" if kind == "tagger" else "queens")
    assert re.search(r"All rows, with “\w+”</b>: 1 row", listed(view))
    query = dict(parse_qsl(html.unescape(re.search(r'href="\./what-matters\?([^"]+)"', listed(view))[1])))
    explained = views.run("what-matters", **query)
    assert explained.reading
    assert not views.errors(explained)
    assert not explained.settings.notices


@pytest.mark.slow
@pytest.mark.parametrize("head", ["SequenceClassification", "TokenClassification", "QuestionAnswering"])
def test_a_bridged_models_row_leads_to_occlusion(head, tmp_path):
    labels = {"SequenceClassification": ("negative", "positive"), "TokenClassification": TAGS}.get(head)
    save_tiny(tmp_path, f"AlbertFor{head}", **{"id2label": dict(enumerate(labels))} if labels else {})
    MODEL_STORE.open(str(tmp_path)).done.wait()
    view = views.run("data", tuned=str(tmp_path))
    assert "Whole model" not in listed(view)
    query = dict(parse_qsl(html.unescape(re.search(r'href="\./what-matters\?([^"]+)"', listed(view))[1])))
    explained = views.run("what-matters", **query)
    assert ("occlusion" in explained.reading, views.errors(explained)) == (True, [])
    assert "Training file" not in views.run("data", tuned=str(tmp_path), view="influence").notices


def test_an_outcome_lists_its_rows(models):
    result = bv.load(models["tagger"][0]).evaluate(ENTITIES_FILE)
    view = views.run("data", tuned=models["tagger"][0], chosen="wrong boundary")
    assert set(view.tables["The listed rows"].row) == set(result.entities.query("outcome == 'wrong boundary'").row)


def test_the_page_asks_what_types_mean_and_which_column_holds_them(models):
    view = views.run("data", tuned=models["tagger"][0], view="shortcuts")
    assert "Shortcuts is for sentence classifiers" in view.notices
    view = views.enter(view, "Or paste them", "<i>Ada B-NP B-Person\nleft B-VP O\n")
    assert "the model has none of them" in view.notices
    view = views.enter(view, "Meaning 1", "PER")
    assert "of 1 entity right" in view.reading
    assert "<i>Ada" not in listed(view)
    assert "labels={'Person': 'PER'}" in snippets.snippet(view)
    assert "“NP”" in views.enter(view, "Column of tags", "2").notices


def test_a_model_for_another_job_is_no_model_b(models):
    assert (
        "do different jobs"
        in views.run("data", tuned=models["tagger"][0], against=models["finder"][0], view="models").notices
    )


@pytest.mark.parametrize(("kind", "path"), [("tagger", ENTITIES_FILE), ("finder", QUESTIONS_FILE)])
def test_a_notebook_draws_the_results(models, kind, path):
    first, second = (bv.load(name).evaluate(path) for name in models[kind])
    assert f"{first.f1:.1%}" in bv.show(first)._repr_html_()
    assert "Model B fixes" in bv.show(first.against(second))._repr_html_()
    assert f"{first.f1:.1%}" in bv.show("data", tuned=models[kind][0])._repr_html_()
