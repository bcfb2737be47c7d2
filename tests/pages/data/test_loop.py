"""From a mistake to the training rows behind it, and on to a proven fix."""

import io
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import bertviz_core as bv
from bertviz_core.analysis.evaluation import threshold
from bertviz_core.checkpoints.home import EXAMPLE_MISLABELLED
from bertviz_core.export.offline_view import build_view
from bertviz_core.server.identity import Caller
from bertviz_core.server.runs import jobs
from bertviz_core.text.reviews import MISLABELLED_TEST_FILE, MISLABELLED_TRAINING_FILE
from bertviz_core.training import run_files
from pages.data import influence_view, retraining, threshold_view
from tests import snippets, views
from tests.classifiers import KINDS, rows_for, write_csv
from tests.pages.data.correcting import corrected, download, fix, go, list_all, upload
from tests.pages.data.test_data import panel, press
from tests.trainers import wait_until

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("home")]


@pytest.fixture
def scheduler(home):
    """The server's jobs, in this test's home."""
    jobs.cache_clear()
    yield (own := jobs())
    own.close()
    jobs.cache_clear()


def as_file(path):
    return path.name, path.read_bytes()


def listed_rows(view, key):
    return [int(row) for row in re.findall(r'value="(\d+)" aria-label="Tick', panel(view, key).data["html"])]


def with_both(model, test, training, **query):
    return upload(upload(views.run("data", tuned=model, **query), as_file(test)), as_file(training), setting="train")


@pytest.mark.slow
def test_the_example_shows_the_whole_loop_to_a_visitor(scheduler):
    view = views.run("data", Caller("ann"), view="influence")
    view = go(views.click(view, "See it on the example with wrong labels"), "mistakes")
    assert "also appear in the training file: 3 of 240" in views.words(view)
    repeated = views.click(view, "List them").tables["The listed rows"].text
    training = pd.read_csv(MISLABELLED_TRAINING_FILE)
    assert set(repeated) == set(training.text) & set(pd.read_csv(MISLABELLED_TEST_FILE).text)

    view = press(press(go(view, "mistakes"), "matrix", "1-0"), "row_list", "Influence on these mistakes")
    assert "these 10 mistakes, 10 are labelled negative. The word “delivery” is in 10" in view.reading
    assert "estimate" in view.reading
    ranked, against = (
        view.tables["Influence"].row.tolist(),
        view.tables["Influence"].query("influence < 0").row.tolist(),
    )
    assert (listed_rows(view, "towards"), listed_rows(view, "against")) == (ranked[:10], against[:-11:-1])
    praise = training.text.str.contains("(?i)excellent|great|wonderful|perfect|superb|fantastic|brilliant|very good")
    planted = (np.flatnonzero(praise & (training.subject == "delivery")) + 1).tolist()
    assert set(ranked[:10]) <= set(planted)
    view = fix(view, planted, "relabel", "1=1", key="towards")
    assert panel(view, "towards").data["html"].count('class="changed"') == 10

    expected = training.assign(label=np.where(praise, "positive", "negative"))
    assert pd.read_csv(io.BytesIO(corrected(view, "training")[1])).equals(expected)
    view = views.enter(views.click(view, "Review and train again"), "Steps", 120)
    view = views.click(view, "Train again")
    runs = [scheduler.get(run) for run in view.settings.values["retrained"].split(",")]
    assert runs[0].run.recipe == runs[1].run.recipe
    assert run_files.read_data(runs[1].folder).labels[:387] == expected.label.tolist()
    wait_until(lambda: not any(job.active for job in runs))

    view, answers = views.again(view), [bv.load(job.folder).evaluate(MISLABELLED_TEST_FILE) for job in runs]
    counts = answers[0].against(answers[1]).counts
    assert f"fixes {counts['mended']} and breaks {counts['broke']} of 240" in view.reading
    assert counts["mended"] >= 8 + counts["broke"]
    traced = list(map(int, view.settings.values["mistakes"].split(",")))
    before, after = (one.rows.set_index("row").right[traced].sum() for one in answers)
    assert f"Of the 10 rows that you traced, A gets {before} right and B {after}." in views.words(view)
    assert not snippets.unprinted_figures(view.reading, snippets.snippet(view))
    report = unescape(re.sub("<[^>]*>", "", download(view, "Report")[1].decode().partition("</h1>")[2]))
    assert report.startswith(f"Before and after the corrections{view.reading}")
    changes = report.partition("Changes to the training file")[2].partition("The classifier that you chose")[0]
    assert [int(row) for row in re.findall(r"row (\d+)file negativenow positive", changes)] == planted

    view = views.click(go(view, "mistakes"), "Drop them from training")
    assert "not trained on the training file as it is corrected now" in go(view, "models").notices
    views.click(go(view, "corrections"), "Train again")
    first, second = view.settings.values["retrained"].split(",")
    assert (first, run_files.read_data(scheduler.get(second).folder).labels.count("")) == (runs[0].id, 3)


@pytest.mark.parametrize(
    "kind", [k if k in ("three", "several", "score") else pytest.param(k, marks=pytest.mark.slow) for k in KINDS]
)
def test_influence_works_for_every_kind_and_its_snippet_agrees(classifier, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [write_csv(tmp_path / f"{seed}.csv", rows_for(kind, 24, seed)) for seed in (1, 2)]
    view = with_both(classifier(kind), *files)
    row = int(view.tables["The listed rows"].row[0])
    view = press(view, "row_list", f"Influence on row {row}")
    assert (view.tables["The traced rows"].row.tolist(), views.errors(view)) == ([row], [])
    assert not re.search(r"\b(nan|None|inf)\b", view.reading + panel(view, "towards").data["html"])
    snippets.check(snippets.printed(snippets.snippet(view)), view.tables, view.reading)
    view = go(fix(view, listed_rows(view, "towards")[:1], "drop", key="towards"), "corrections")
    can_train = kind in ("two", "three", "many", "one")
    assert ("do not say which model it was fine-tuned from" in view.notices) == can_train
    assert ("Only a classifier that chooses one label" in view.notices) != can_train
    assert "Train again" not in views.buttons(view)


def test_the_base_is_asked_for_and_must_be_an_encoder(classifier, scheduler, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "max_workers", 0)
    files = [write_csv(tmp_path / f"{seed}.csv", rows_for("one", 40, seed)) for seed in (1, 2)]
    view = with_both(classifier("one"), *files, view="influence")
    view = go(fix(view, listed_rows(view, "towards")[:1], "drop", key="towards"), "corrections")
    assert "cannot be loaded" in views.enter(view, "Or a hub id or folder", str(tmp_path)).notices
    view = views.enter(view, "Start from", "bert-tiny")
    assert "another size than the classifier" in view.notices
    view = views.click(view, "Train again")
    before, after = (run_files.read_data(job.folder) for job in scheduler.all())
    changed = [now for was, now in zip(before.labels, after.labels, strict=True) if was != now]
    assert (after.texts, changed, before.held_out, set(before.labels)) == (before.texts, [""], 40, {"no", "yes"})
    assert ("once both have finished" in views.words(view), view.settings.values["view"]) == (True, "models")


@pytest.mark.parametrize(("base", "epochs"), [("bert-tiny", 8), ("bert-base-uncased", 3)])
def test_without_the_classifiers_recipe_a_small_base_gets_more_epochs(base, epochs):
    assert retraining._choose_recipe(views.run("data"), base, None, 2400).steps == epochs * 2400 // 32


def test_an_unclear_training_file_is_asked_about_only_where_it_is_needed(classifier, tmp_path):
    rows = rows_for("two", 20)
    numbered = [
        ("text", "a", "b"),
        *((text, at % 2, 1 + (label == "Good")) for at, (text, label, _) in enumerate(rows[1:])),
    ]
    view = with_both(classifier("two"), write_csv(tmp_path / "a.csv", rows), write_csv(tmp_path / "b.csv", numbered))
    assert ("The training file: In “b.csv” the label is unclear" in view.notices, bool(view.figures)) == (True, True)
    view = views.enter(go(view, "influence"), "Label", "3")
    view = views.click(view, "1 is Bad, 2 is Good")
    assert view.tables["Influence"].sort_values("row").label.tolist() == [label for _, label, _ in rows[1:]]
    assert "20 of 20" in views.words(view)


def test_a_notebook_takes_the_traced_rows_as_a_column_and_claims_no_corrections():
    rows = bv.load(EXAMPLE_MISLABELLED).evaluate(MISLABELLED_TEST_FILE).rows.query("not right").row[:3]
    shown = bv.show("data", tuned=EXAMPLE_MISLABELLED, view="influence", mistakes=rows)
    assert shown.tables["The traced rows"].row.tolist() == rows.tolist()
    assert "only in the app" in build_view("data", {"view": "corrections"}, Caller("owner")).light.notices


def test_a_corrected_test_file_counts_for_both_models():
    view = fix(list_all(views.run("data")), [1, 2], "drop")
    assert "of 192 rows" in go(view, "models").reading
    assert "Changes to the test file" in download(view, "Report")[1].decode()


def test_the_reading_of_no_influence_and_of_a_row_that_is_right():
    result = bv.load(EXAMPLE_MISLABELLED).evaluate(MISLABELLED_TEST_FILE)
    right, values = result.subset(np.array([0])), np.zeros(len(result))

    def read():
        return str(influence_view.read_ranking(right, result, influence_view.Ranking(values, None, "", values[:0])))

    assert read().startswith("No training row pushes the model away from the file's label on row 1.")
    values[3] = 1
    assert read().startswith("Training row 4 pushes the model most away")


def test_a_word_is_named_only_if_luck_does_not_explain_it():
    def word(shared, rows):
        texts = [f"w{at} {shared if at in rows else ''}" for at in range(200)]
        result = bv.load(EXAMPLE_MISLABELLED).evaluate(pd.DataFrame({"text": texts}))
        return influence_view.telling_word(result, result, np.arange(10))[0]

    assert word("service", {*range(7), 50, 60}) == "service"
    assert word(",", {*range(8), *range(50, 102)}) == ""


def test_a_first_run_that_does_not_repeat_the_traced_mistakes_is_said_to_prove_nothing():
    own = bv.load(EXAMPLE_MISLABELLED).evaluate(MISLABELLED_TEST_FILE)
    perfect, rows = replace(own, logits=own.targets), ",".join(map(str, own.rows.query("not right").row))
    assert retraining.on_traced_rows(rows, own, own, perfect).endswith("A gets 0 right and B 10.")
    assert "cannot show a fix" in retraining.on_traced_rows(rows, own, perfect, perfect)
    assert retraining.on_traced_rows("", own, own, perfect) == ""


def test_the_threshold_moves_and_its_reading_holds_when_no_row_passes():
    view = views.enter(views.run("data", view="threshold"), "Threshold", 0.9)
    every, held_out = view.tables["All rows"], view.tables["Thresholds"].iloc[2]
    lost = every[(every.predicted == "positive") & (every.probability < 0.9)]
    assert (held_out.threshold, set(view.tables["The listed rows"].row)) == (0.9, set(lost.row))
    assert f"at your 0.9, the precision is {held_out.precision:.1%}, the recall {held_out.recall:.1%}" in view.reading
    half = np.array([0.2, 0.6]), np.array([False, True])
    table = threshold.Halves(dict.fromkeys([threshold.CHOOSING, threshold.HELD_OUT], half)).table(0.9)
    assert "no row gets it, so F1 is 0.000, against 1.000 at 0.5" in str(threshold_view.read_threshold("a", table, 0.5))
