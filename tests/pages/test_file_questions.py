"""What Your data and Fine-tune ask about a file, and what the answers do."""

from functools import cache

import numpy as np
import pytest

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.training import run_files
from tests import oracle, snippets, views
from tests.classifiers import save_classifier, texts
from tests.pages.test_training_views import jobs, shared, trained  # noqa: F401 (fixtures)
from tests.text.files.test_columns_and_labels import with_labels
from tests.text.files.test_files import delimited
from tests.training.test_finetune_pairs import DATA, TABLE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PASTE = "Or paste them"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    @cache
    def made(kind):
        folder = tmp_path_factory.mktemp(kind)
        if kind == "nameless":
            oracle.save_random_bert(folder, "BertForSequenceClassification")
        else:
            save_classifier(folder, kind)
        MODEL_STORE.open(str(folder)).done.wait()
        return str(folder)

    return made


def with_rows(content, path="data", **query):
    return views.enter(views.run(path, **query), PASTE, content)


def labels_of(view):
    return view.tables["All rows"].label.fillna("").tolist()


def test_minus_one_can_be_the_first_label(classifier):
    view = with_rows(with_labels([-1, 0, 1]), model=classifier("three"))
    assert not any(label.startswith(("0 is", "1 is")) for label in views.buttons(view))
    assert labels_of(views.click(view, "-1 is Bad, 0 is So_so…")) == ["Bad", "So_so", "Good"]


def test_a_model_with_one_output_offers_a_no_and_a_yes(classifier):
    view = views.enter(with_rows(with_labels([2, 1]), model=classifier("one")), "Meaning 1", "no")
    assert labels_of(view) == ["no", "yes"]


@pytest.mark.parametrize("names", [("insult", "ad", "stray"), ("rude", "spma", "off_topic")])
def test_each_label_is_given_its_column(classifier, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, rows, kinds = classifier("several"), texts(8), ("rude", "spam", "off topic")
    flags = MODEL_STORE.open(model).model.evaluate(rows).predicted.astype(int)
    flags[:3, 1] ^= 1  # five rows of eight are right, and the mistakes are all in one column
    view = with_rows(
        delimited([("text", *names), *((text, *row) for text, row in zip(rows, flags, strict=True))]), model=model
    )
    assert (view.figures, "column" in view.notices) == ([], True)
    for number, name in enumerate(sorted({*names} - {"rude", "off_topic"}, key=len), 1):
        view = views.enter(view, f"Meaning {number}", kinds[names.index(name)])
    assert np.mean(view.tables["All rows"].right) == 0.625
    snippets.check(snippets.printed(snippets.snippet(view)), view.tables, view.reading)

    view = views.enter(view, "Label", "2")  # and there is a way back from one column to all
    assert views.controls(view)["Label"].options["choices"]["2,3,4"] == "one for each label"


def test_model_b_reads_the_columns_that_a_reads(classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(text, ("Bad", "Good")[at % 2], "AB"[at > 5]) for at, text in enumerate(texts(12))]
    query = {"model": classifier("two"), "against": classifier("nameless"), "view": "models"}
    view = with_rows(delimited([("text", "mood", "shop"), *rows]), **query)
    names = [control.name for control in view.all(views.Control)]
    assert (len(set(names)), "For model B: It is not clear what the file's labels" in view.notices) == (
        len(names),
        True,
    )
    for number, label in enumerate(("LABEL_0", "LABEL_1"), 1):
        next(one for one in view.all(views.Control) if one.name == f"against_meaning_{number - 1}").on_change(label)
        view = views.again(view)
    assert (bool(view.figures), views.errors(view)) == (True, [])
    snippets.check(snippets.printed(snippets.snippet(view)), view.tables, view.reading)


def test_meanings_and_a_search_end_with_their_rows(classifier):
    view = with_rows(with_labels([0, 1]), model=classifier("two"))
    view = views.enter(views.enter(view, "Meaning 2", "Bad"), "Search the rows", "row")
    assert labels_of(view) == ["Bad", "Bad"]
    view = views.enter(view, PASTE, with_labels([1, 0, 1]))
    assert (labels_of(view), "search" in view.settings) == (["Good", "Bad", "Good"], False)

    view = views.enter(views.enter(view, "Meaning 2", "Bad"), "Search the rows", "row")
    next(box for box in views.controls(view).values() if box.kind == "upload").on_change(
        [("a.csv", b"owls,1\njug,0\n")]
    )
    view = views.again(view)
    assert (labels_of(view), "search" in view.settings) == (["Good", "Bad"], False)


def test_the_example_takes_no_meanings_from_a_file_that_is_gone():
    assert labels_of(views.run("data", meanings='{"positive": "negative"}')) == labels_of(views.run("data"))


def test_an_answer_about_first_words_can_be_taken_back(classifier):
    lines = ["1 star, awful film", "0 stars if I could"]
    view = with_rows("\n".join(lines), model=classifier("two"))
    assert (view.figures, "may be its label" in view.notices) == ([], True)
    view = views.enter(view, "Label", "none")
    assert (view.tables["All rows"].text.tolist(), labels_of(view)) == (lines, ["", ""])
    assert labels_of(views.enter(views.click(view, "Choose the columns again"), "Label", "1")) == ["Good", "Bad"]


def test_fine_tune_asks_what_minus_one_means_and_forgets_it_with_the_rows():
    view = with_rows(with_labels([0, 1, -1] * 10), "finetune", data="own", base="toy")
    assert "may be a class" in views.errors(view)[0]
    assert "run" not in views.click(view, "Train").settings
    for meant, read in (("", "20 rows with 2 labels"), ("-1", "30 rows with 3 labels")):
        view = views.enter(view, "Meaning 1", meant)
        assert (read in view.reading, views.errors(view)) == (True, [])
    assert "may be a class" in views.errors(views.enter(view, PASTE, with_labels([0, 1, -1] * 11)))[0]


def test_fine_tune_trains_on_pairs_and_is_tried_with_one():
    view = with_rows(TABLE, "finetune", data="own", base="toy", steps=2, view="sentence")
    assert "Read 24 pairs with 2 labels." in view.reading
    view, job = trained(view)
    assert run_files.read_data(job.folder) == DATA
    view = views.enter(views.enter(view, "Sentence", "The mill was painted."), "Second sentence", "It is good.")
    assert (view.about["text"], view.about["pair"]) == ("The mill was painted.", "It is good.")
    expected = MODEL_STORE.open(job.model_name).model.classify("The mill was painted.", "It is good.")
    assert f"It says {expected.label[0]}, with probability {expected.probability[0]:.3f}." in view.reading
