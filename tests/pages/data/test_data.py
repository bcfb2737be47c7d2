"""Your data, with every kind of classifier."""

import json
import re
from html import unescape
from urllib.parse import parse_qsl, urlsplit

import pytest

import bertviz_core as bv
from bertviz_core.checkpoints.home import EXAMPLE
from bertviz_core.server.identity import Caller
from bertviz_core.ui import export_menu
from bertviz_core.ui.parts import Picture
from pages.data.page import VIEWS
from tests import snippets, views
from tests.classifiers import KINDS, rows_for, texts, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def with_file(path, caller=None, **query):
    view = views.run("data", caller, **query)
    next(box for box in views.controls(view).values() if box.kind == "upload").on_change(
        [(path.name, path.read_bytes())]
    )
    return views.again(view)


def panel(view, key):
    return next(picture for picture in view.all(Picture) if picture.key == key)


def press(view, key, name):
    found = re.search(rf'data-set="([^"]*)" data-name="{name}"', panel(view, key).data["html"])
    panel(view, key).on["set"](json.loads(unescape(found[1])))
    return views.again(view)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_every_view_and_the_report_work_for_every_kind(classifier, kind, labelled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_csv(tmp_path / "rows.csv", [row if labelled else row[:1] for row in rows_for(kind, 40)])
    without = {"influence", "corrections", *([] if labelled and "score" not in kind else ["threshold"])}
    for which in without:
        view = with_file(path, model=classifier(kind), view=which)
        assert (bool(view.notices), view.figures, views.errors(view)) == (True, [], [])
    for which in (one for one in VIEWS if one not in without and (one, kind) != ("threshold", "many")):
        view = with_file(path, model=classifier(kind), against=classifier(kind, 1), view=which, word="owls")
        assert view.figures, (which, view.notices)
        assert not views.errors(view)
        shown = view.reading + "".join(picture.data["html"] for picture in view.all(Picture))
        assert not re.search(r"\b(nan|None|inf)\b", shown), which
        snippets.check(snippets.printed(snippets.snippet(view)), view.tables, view.reading)
    view.memory["download"] = "Report"
    report = export_menu.downloads(views.again(view))["Report"].write().decode()
    assert ("<h2>Shortcuts" in report, "Two models" in report, "not looked for" in report) == (labelled, True, False)


def test_a_cell_lists_its_rows_and_a_row_leads_to_the_same_answer():
    view = press(views.run("data"), "matrix", "1-0")
    every, listed = view.tables["All rows"], view.tables["The listed rows"]
    wanted = every[(every.label == "positive") & (every.predicted == "negative")]
    assert listed.row.tolist() == wanted.sort_values("probability", ascending=False).row.tolist()
    for href in re.findall('href="([^"]*)"', panel(view, "row_list").data["html"])[:2]:
        link = urlsplit(unescape(href))
        there = views.run(link.path.removeprefix("./"), **dict(parse_qsl(link.query)))
        assert (there.about["model"], there.about["text"], there.notices) == (EXAMPLE, listed.text[0], "")
    found = views.enter(view, "Search the rows", "HONESTLY").tables["The listed rows"]
    assert 0 < len(found) == listed.text.str.contains("Honestly").sum() < len(listed)


def test_an_edited_row_is_answered_again():
    view = views.run("data")
    view = press(view, "row_list", f"edit {view.tables['The listed rows'].row[0]}")
    panel(view, "row_list").on["set"]({"edited": (text := "a fine </textarea> day")})
    html, answer = panel(views.again(view), "row_list").data["html"], bv.load(EXAMPLE).classify(text).iloc[0]
    assert re.search(rf"Now .*?{answer.label}\S* {answer.probability:.3f}", html)
    assert "a fine &lt;/textarea&gt; day</textarea>" in html


def test_unclear_labels_and_columns_are_asked_about(classifier, tmp_path):
    rows = [("text", "a", "b"), *((text, at % 2, 1 + at % 3) for at, text in enumerate(texts(30)))]
    view = with_file(write_csv(tmp_path / "rows.csv", rows), model=classifier("three"))
    assert ("label is unclear" in view.notices, view.figures) == (True, [])
    view = views.enter(view, "Label", "3")
    assert ("not clear what the file's labels “1”, “2” and “3” mean" in view.notices, view.figures) == (True, [])
    view = views.click(view, "1 is Bad, 2 is So_so…")
    assert view.tables["All rows"].label.tolist() == ["Bad", "So_so", "Good"] * 10
    view = views.enter(views.enter(view, "Label", "2"), "Meaning 1", "Good")
    view = views.click(view, "Do not score the rows whose labels are still unclear")
    assert view.tables["All rows"].label.fillna("").tolist() == ["Good", ""] * 15


def test_a_second_upload_replaces_the_first(tmp_path):
    view = with_file(write_csv(tmp_path / "old.csv", [["text"], ["owls"]]))
    next(box for box in views.controls(view).values() if box.kind == "upload").on_change([("new.txt", b"a\nb\n")])
    assert views.again(view).tables["All rows"].text.tolist() == ["a", "b"]


def test_a_visitor_has_the_example_and_a_limit(tmp_path):
    visitor = Caller("someone")
    assert "194 rows" in views.run("data", visitor).reading
    view = with_file(write_csv(tmp_path / "rows.csv", [["text"], *[["owls"]] * 1001]), visitor)
    assert "1,001 rows, and the limit here is 1,000" in views.errors(view)[0]
