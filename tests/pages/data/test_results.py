"""What an evaluation says about its model and its rows: on the page, in the report, in the terminal and in Python."""

import json
import re
from html import unescape
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
import transformers

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import SENTIMENT_MODEL
from bertviz_core.checkpoints.home import EXAMPLE
from bertviz_core.cli import main
from bertviz_core.figures.evaluation.report import report
from bertviz_core.server.identity import Caller
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui import export_menu
from pages.data.page import VIEWS
from tests import views
from tests.checkpoints.conftest import own_hub  # noqa: F401
from tests.classifiers import rows_for, save_classifier, write_csv
from tests.fake_hub import COMMIT
from tests.pages.data.test_data import panel, press, with_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def evaluated(capsys, *arguments):
    assert not main(["evaluate", *map(str, arguments)])
    return capsys.readouterr().out


def report_of(view):
    return export_menu.downloads(view)["Report"].write().decode()


def test_every_result_names_the_step_and_has_the_models_notes(tmp_path, capsys):
    for step in (20, 150):
        save_classifier(tmp_path / "out" / f"checkpoint-{step}", "two", step)
    path, folder = write_csv(tmp_path / "rows.csv", rows_for("two", 20)), tmp_path / "out"
    (note,) = bv.load(folder).notes
    options = [path, "--model", folder, "--against", folder / "checkpoint-20", "--no-shortcuts"]
    told = json.loads(evaluated(capsys, *options, "--json", "--out", tmp_path / "out.csv"))
    assert (told["step"], told["commit"], told["against"]["step"], note in told["notes"]) == (150, None, 20, True)
    assert set(pd.read_csv(tmp_path / "out.csv").step) == {150}
    summary = evaluated(capsys, *options, "--out", tmp_path / "r.html")
    for name in (folder, folder / "checkpoint-20"):
        MODEL_STORE.open(str(name)).done.wait()
    view = with_file(path, model=folder, against=folder / "checkpoint-20", view="models")
    for text in (summary, (tmp_path / "r.html").read_text(), report_of(view)):
        assert f"step 150. {note}" in unescape(text)
        assert "Model B: These are the weights of training step 20." in text


def test_a_result_names_a_hub_models_commit(own_hub, folder, tmp_path, capsys):  # noqa: F811
    save_classifier(folder, "two")
    path = write_csv(tmp_path / "rows.csv", rows_for("two", 20))
    options = [path, "--model", "test/small", "--no-shortcuts", "--json", "--out", tmp_path / "r.html"]
    assert json.loads(evaluated(capsys, *options))["commit"] == COMMIT
    assert COMMIT in (tmp_path / "r.html").read_text()


def test_every_result_says_how_much_the_model_could_not_read(classifier, tmp_path, capsys):
    rows = [("owls 😍", "Good"), ("汤很好喝", "Bad"), ("the owls hunt", "Bad")]
    path, name = write_csv(tmp_path / "rows.csv", [("text", "label"), *rows]), classifier("two")
    tokens = [transformers.AutoTokenizer.from_pretrained(name).tokenize(text) for text, _ in rows]
    counts = [one.count("[UNK]") for one in tokens]
    share = sum(counts) / sum(map(len, tokens))
    words = f"cannot spell {share:.0%} of the tokens, in 2 of 3 rows"
    result = bv.load(name).evaluate(path)
    assert (result.unknown_share, result.rows.unknown_tokens.tolist()) == (share, counts)
    assert words in result.notes[0]
    told = json.loads(evaluated(capsys, path, "--model", name, "--json"))
    assert (told["unknown_share"], words in told["notes"][0]) == (share, True)
    assert words in evaluated(capsys, path, "--model", name).partition("came out right")[0]
    assert words in report(result, "rows.csv").decode().partition("came out right")[0]
    for which in VIEWS:
        assert words in with_file(path, model=name, view=which).notices
    assert not [note for note in bv.load(name).evaluate(["the owls hunt"]).notes if "spell" in note]


def listed(view):
    """Each listed row's number, the label beside it, and the answers that its two links follow."""
    for item in panel(view, "row_list").data["html"].split("<li>")[1:]:
        links = [dict(parse_qsl(urlsplit(unescape(href)).query)) for href in re.findall('href="([^"]*)"', item)]
        shown = re.search(r"\(<bdi>(.*?)</bdi>", item)[1]
        yield int(re.search(r"row (\d+)", item)[1]), shown, *(link["answer"] for link in links)


def test_a_multi_label_row_explains_the_label_that_is_wrong(classifier, tmp_path):
    labels, rows = ["rude", "spam", "off topic"], rows_for("several", 60)
    view = with_file(write_csv(tmp_path / "rows.csv", rows), model=classifier("several"))
    chances = view.tables["All rows"][[f"p({label})" for label in labels]].to_numpy()
    truth = np.array([[label in row[1] for label in labels] for row in rows[1:]])
    explained = set()
    for row, shown, by_name, by_number in listed(view):
        at = abs(chances - truth)[row - 1].argmax()
        assert (chances[row - 1, at] > 0.5) != truth[row - 1, at]
        assert (shown, by_name, by_number) == (labels[at], labels[at], str(at))
        explained.add(shown)
    assert explained - {"rude"}

    view = press(views.enter(view, "Label to look at", "spam"), "matrix", "0-1")
    wrongly_spam = np.flatnonzero((chances[:, 1] > 0.5) & ~truth[:, 1])
    surest_first = (wrongly_spam[np.argsort(-chances[wrongly_spam, 1], kind="stable")] + 1).tolist()
    assert view.tables["The listed rows"].row.tolist() == surest_first
    assert {found[1:] for found in listed(view)} == {("spam", "spam", "1")}
    cell = report_of(view).partition('id="cell-1-0-1"')[2].partition("</ol>")[0]
    assert list(map(int, re.findall(r">row (\d+)<", cell))) == surest_first


def refusal(call, *arguments):
    with pytest.raises(bv.ExplorerError) as raised:
        call(*arguments)
    return str(raised.value)


def test_the_ways_and_labels_that_a_refusal_lists_all_work(classifier, tmp_path):
    header, *rows = rows_for("several", 20)
    result = bv.load(classifier("several")).evaluate(write_csv(tmp_path / "r.csv", [(*header[:2], "length"), *rows]))
    ways = re.findall("“(.*?)”", refusal(result.slices, "colour"))[1:]
    assert [len(result.slices(way)) > 1 for way in ways] == [True] * 3
    labels = refusal(result.confusion, "nice").partition("It has ")[2].rstrip(".").split(", ")
    assert [result.confusion(label).to_numpy().sum() for label in labels] == [20] * 3


def test_the_advice_on_words_to_test_works(classifier):
    model = bv.load(classifier("two"))
    result = model.evaluate(["owls", "owls"])
    assert "Type one" in refusal(result.try_word, " ")
    assert "Try another word" in refusal(result.try_word, "owls")
    assert result.try_word("crow").word.tolist() == ["crow"]
    assert "this file has no labels" in refusal(result.shortcuts)


def test_models_with_other_names_can_be_compared_as_the_refusal_says(classifier):
    two, three = (bv.load(classifier(kind)) for kind in ("two", "three"))
    table = pd.DataFrame({"text": ["owls", "a jug"], "label": ["no", "yes"]})
    said = refusal(two.evaluate(table[["text"]]).against, three.evaluate(table[["text"]]))
    assert "use a file with labels, and say what those mean for each model" in said
    first, second = (model.evaluate(table, labels={"no": "Bad", "yes": "Good"}) for model in (two, three))
    assert sum(first.against(second).counts.values()) == 2


def test_the_pages_advice_works(tmp_path, capsys):
    view = views.run("data", tuned="toy")
    assert "toy has no sentence classifier" in view.notices
    assert f"Use {SENTIMENT_MODEL}" in " ".join(views.buttons(view))
    assert "194 rows" in views.enter(view, "Classifier", EXAMPLE).reading
    view = views.run("data", view="models", against=EXAMPLE)
    assert "Choose another model as B" in view.notices
    assert "fixes" in views.enter(view, "Model B", f"{EXAMPLE}-mended").reading

    rows = [["text"], *[["owls"]] * 1001]
    (said,) = views.errors(with_file(path := write_csv(tmp_path / "rows.csv", rows), Caller("someone")))
    assert "Use a part of it, or run “bert-explorer evaluate”" in said
    assert "1,001 of 1,001 rows" in evaluated(capsys, path, "--model", EXAMPLE)
    assert "1,000 rows" in with_file(write_csv(path, rows[:-1]), Caller("someone")).reading


def test_slices_find_the_word_that_the_example_was_taught_to_fear():
    view = views.run("data", view="slices")
    rows = view.tables["All rows"]
    having = rows[rows.text.str.contains("Honestly")]
    assert f"does worse on the rows that contain “honestly”: the accuracy is {having.right.mean():.1%}" in view.reading
    assert "does worse" not in views.run("data", view="slices", tuned=f"{EXAMPLE}-mended").reading
