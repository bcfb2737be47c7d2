"""A classifier over a file, against transformers' pipeline and against counts."""

import json
import math
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.evaluation import scoring
from bertviz_core.analysis.evaluation.targets import LabelMapping, LabelsError, match_labels
from bertviz_core.checkpoints.catalogue import SENTIMENT_MODEL
from bertviz_core.cli import main
from bertviz_core.text.files.column_roles import ColumnsError
from tests import oracle
from tests.classifiers import pipeline_scores, rows_for, save_classifier, texts, write_csv
from tests.tiny_families import CORPUS, save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    @cache
    def made(kind, seed=0):
        save_classifier(folder := tmp_path_factory.mktemp(kind), kind, seed)
        return bv.load(folder, "cpu")

    return made


@pytest.mark.parametrize("kind", ["three", "several", "score", "scores", "one"])
def test_it_gives_the_pipelines_answers_in_the_files_order(classifier, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "CHUNK_SIZE", 16)
    rows = rows_for(kind)
    rows += [rows[3], ("owls hunt " * 400, *rows[1][1:])]
    result = (model := classifier(kind)).evaluate(write_csv(tmp_path / "rows.csv", rows))
    inputs, limit = [row[0].strip() for row in rows[1:]], model.tokenizer.truncate_at
    assert result.rows.text.tolist() == inputs
    assert np.allclose(result.values, pipeline_scores(model.name, inputs, truncation=True, max_length=limit), atol=1e-3)
    assert result.rows.cut.tolist() == [False] * 61 + [True]
    assert result.rows.shop.tolist() == [row[2] for row in rows[1:]]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GPT2", {}),
        ("ModernBert", {"classifier_pooling": "mean"}),
        ("DebertaV2", {}),
        *(pytest.param(name, {}, marks=pytest.mark.slow) for name in ("Llama", "Roberta", "Electra", "Bart", "Qwen3")),
    ],
)
def test_pairs_of_any_length_in_every_family(name, settings, tmp_path):
    theirs = save_tiny(tmp_path, f"{name}ForSequenceClassification", num_labels=3, **settings)
    tokenizer, every = transformers.AutoTokenizer.from_pretrained(tmp_path), " ".join(CORPUS[:2]).split()
    pairs = [(" ".join(every[at : 2 * at + 1]), " ".join(every[: 9 - at])) for at in range(8)]
    result = bv.load(tmp_path, "cpu").evaluate(write_csv(tmp_path / "p.csv", [("premise", "hypothesis"), *pairs]))
    with torch.no_grad():
        expected = torch.cat([theirs(**tokenizer(*pair, return_tensors="pt")).logits for pair in pairs])
    assert np.allclose(result.logits, expected, atol=1e-4)
    assert math.isnan(result.accuracy)


def test_the_figures_are_counts(classifier, tmp_path):
    rows = [*rows_for("three", 90), ("owls", "", "A")]
    result = classifier("three").evaluate(write_csv(tmp_path / "rows.csv", rows))
    marked = result.rows[:-1]
    pairs, truths, answers = Counter(zip(marked.label, marked.predicted, strict=True)), marked.label, marked.predicted
    assert truths.tolist() == [row[1] for row in rows[1:-1]]
    assert len(pairs) > 6
    assert result.accuracy == pytest.approx((truths == answers).mean())
    assert result.baseline == pytest.approx(truths.value_counts().max() / 90)
    assert all(result.confusion().loc[pair] == count for pair, count in pairs.items())
    assert result.confusion().loc["no label"].sum() == 1
    for label, _, _, precision, recall, _ in result.by_label().itertuples(index=False):
        assert precision == pytest.approx(pairs[label, label] / (answers == label).sum())
        assert recall == pytest.approx(pairs[label, label] / (truths == label).sum())
    bins = marked.assign(right=truths == answers).groupby((marked.probability * 10).astype(int))
    assert np.allclose(result.calibration()[["claimed", "found"]], bins[["probability", "right"]].mean())
    assert np.allclose(result.slices("shop").accuracy, (truths == answers).groupby(marked.shop).mean())
    has_owls = marked.text.str.contains("owls")
    assert result.slices("word", "OWLS").accuracy[0] == pytest.approx((truths == answers)[has_owls].mean())
    assert result.slices().rows.sum() == 91
    wrong = result.rows.iloc[result.worst_first][: (truths != answers).sum()]
    assert not wrong.right.any()
    assert wrong.probability.is_monotonic_decreasing


def test_a_regression_has_errors_and_no_accuracy(classifier, tmp_path):
    result = classifier("score").evaluate(write_csv(tmp_path / "rows.csv", rows_for("score")))
    truth, score = result.rows.label, result.rows.predicted
    assert math.isnan(result.accuracy)
    assert result.rows.probability.isna().all()
    assert result.mean_error == pytest.approx((truth - score).abs().mean())
    assert result.baseline == pytest.approx((truth - truth.median()).abs().mean())
    assert result.by_label().pearson[0] == pytest.approx(np.corrcoef(truth, score)[0, 1])


def test_what_a_second_model_mends_and_breaks(classifier, tmp_path):
    path = write_csv(tmp_path / "rows.csv", rows_for("two"))
    first, second = (classifier("two", seed).evaluate(path) for seed in (0, 1))
    both, (a, b) = first.against(second), (first.rows.right, second.rows.right)
    mended, broke = (~a & b).sum(), (a & ~b).sum()
    assert (both.counts["mended"], both.counts["broke"]) == (mended, broke) != (0, 0)
    tail = sum(math.comb(mended + broke, k) for k in range(min(mended, broke) + 1)) / 2 ** int(mended + broke)
    assert both.p_value == pytest.approx(min(1, 2 * tail))


THREE, STARS = ("Bad", "So_so", "Good"), ("1", "2", "3")


@pytest.mark.parametrize(
    ("found", "labels", "said", "expected"),
    [
        (["good", "so so"], THREE, {}, [2, 1]),
        (["0", "2", "good"], THREE, {}, [0, 2, 2]),
        (["0", "1"], ("LABEL_0", "LABEL_1", "LABEL_2"), {}, [0, 1]),
        (["label 1", "label 0"], ("Bad", "Good"), {}, [1, 0]),
        (["1", "2", "3"], STARS, {}, [0, 1, 2]),
        (["0", "1"], THREE, {}, None),  # 1 may be the middle label, or the last
        (["1", "2"], THREE, {}, None),
        (["1", "2"], STARS, {}, None),  # by name or by number
        (["0", "1"], ("1", "0"), {}, None),
        (["1", "2", "3"], THREE, {}, None),
        (["1", "2", "3"], THREE, {"first": 1}, [0, 1, 2]),
        (["-1", "1"], ("Bad", "Good"), {}, None),
        (["pos", "neg"], ("negative", "positive"), {}, None),
        (["a"], ("a", "A"), {}, None),
        (["a", "x"], ("a", "A"), {"pairs": (("a", "A"), ("X", ""))}, [1, None]),
        (["0", "1"], ("Bad", "Good"), {"pairs": (("0", "good"), ("1", "bad"))}, [1, 0]),
    ],
)
def test_labels_are_matched_or_asked_about(found, labels, said, expected):
    if expected is None:
        with pytest.raises(LabelsError, match="not clear"):
            match_labels(found, labels, LabelMapping(**said))
    else:
        assert list(match_labels(found, labels, LabelMapping(**said)).values()) == expected


SEVERAL = [[1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("kind", "content", "truth"),
    [
        ("two", "owls, crow\t0\na jug\t1\n", [[1, 0], [0, 1]]),
        ("two", 'id;Review;Stars;Sentiment\n1;"owls, crow";4;BAD\n2;a jug;5; good \n', [[1, 0], [0, 1]]),
        ("two", "text,mood,shop\nowls, crow,Bad,A\na jug,Good,A\n" + ",Bad,B\n", [[1, 0], [0, 1]]),
        ("two", '{"text": "owls, crow", "label": 0}\n{"text": "a jug", "label": 1.0}', [[1, 0], [0, 1]]),
        ("two", "owls, crow\n\na jug\n", [[math.nan] * 2] * 2),
        ("two", "text\nowls, crow\na jug\n", [[math.nan] * 2] * 2),
        ("two", "```csv\nExported today\ntext\nowls, crow\na jug\n```", [[math.nan] * 2] * 2),
        ("two", "sentence2\tlabel\nowls, crow\t0\na jug\t1\n", ColumnsError),
        ("two", "text\ty_true\ty_pred\nowls, crow\t0\tgood\na jug\t1\tbad\n", [[1, 0], [0, 1]]),
        ("two", "text\tlabel\ttrue_label\nowls, crow\t0\t1\na jug\t1\t0\n", ColumnsError),
        ("one", "asked\ttext\tlabel\nan owl?\towls, crow\t1\na cup?\ta jug\t0\n", ColumnsError),
        ("two", '["owls, crow", "a jug"]', [[math.nan] * 2] * 2),
        ("two", 'id,text\n1,"owls, crow"\n2,a jug\n', [[math.nan] * 2] * 2),
        ("two", 'text,bad,good\n"owls, crow",1,0\na jug,0,1\n', ColumnsError),
        ("several", 'text,spam,Rude,off_topic\n"owls, crow",1,yes,0\na jug,0,FALSE,1\n', SEVERAL),
        ("several", "text,labels\n\"owls, crow\",\"['rude', 'spam']\"\na jug,off topic\n", SEVERAL),
        ("several", '{"text": "owls, crow", "labels": [0, 1]}\n{"text": "a jug", "labels": [2]}', SEVERAL),
        ("several", '{"text": "owls, crow", "labels": [1.0, 1, 0]}\n{"text": "a jug", "labels": [0, 0, 1]}', SEVERAL),
        ("several", "__label__rude __label__spam owls, crow\n__label__off_topic a jug\n", SEVERAL),
        ("score", "text;score\nowls, crow;3,5\na jug;-1\n", [[3.5], [-1]]),
        ("score", "text\tscore\nowls, crow\t3,500\na jug\t1\n", LabelsError),
        ("scores", 'text,fear,joy\n"owls, crow",0.5,2\na jug,,1\n', [[2, 0.5], [1, math.nan]]),
        ("one", "text\tlabel\nowls, crow\ttrue\na jug\t0\n", [[1], [0]]),
    ],
)
def test_files_as_people_save_them(classifier, tmp_path, kind, content, truth):
    (path := tmp_path / "rows.txt").write_text(content)
    if isinstance(truth, type):
        with pytest.raises(truth):
            classifier(kind).evaluate(path)
        return
    result = classifier(kind).evaluate(path)
    assert result.rows.text.tolist() == ["owls, crow", "a jug"]
    assert np.array_equal(result.targets, truth, equal_nan=True)


def test_a_table_in_memory_keeps_its_row_numbers_and_lends_its_names(tmp_path):
    oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
    model, table = bv.load(tmp_path, "cpu"), pd.DataFrame({"text": ["owls", "", "a jug"], "label": ["no", "no", "ok"]})
    result = model.evaluate(table, labels={"no": 0, "ok": 1})
    assert (result.rows.row.tolist(), result.rows.label.tolist()) == ([1, 3], ["no", "ok"])
    assert result.targets.tolist() == [[1, 0], [0, 1]]
    assert np.allclose(model.evaluate(["owls", "a jug"]).logits, result.logits)


def test_a_first_word_is_a_label_only_if_there_are_few(classifier, tmp_path):
    (path := tmp_path / "rows.txt").write_text("\n".join(lines := [f"{text} jug" for text in texts(200)]))
    assert classifier("two").evaluate(path).rows.text.tolist() == lines
    path.write_text("\n".join(f"{('bad', 'good')[at % 2]} {line}" for at, line in enumerate(lines)))
    rows = classifier("two").evaluate(path).rows
    assert (rows.text.tolist(), rows.label.tolist()) == (lines, ["Bad", "Good"] * 100)


def test_unclear_columns_are_asked_about_by_their_arguments(classifier, tmp_path):
    rows = [
        ("left", "right", "checked", "flagged"),
        *((f"{a} owls", f"{a} jug", at % 2, at % 2) for at, a in enumerate(texts(20))),
    ]
    path, model = write_csv(tmp_path / "rows.csv", rows), classifier("two")
    with pytest.raises(ColumnsError, match=r"text is unclear.*pair="):
        model.evaluate(path)
    with pytest.raises(ColumnsError, match="label is unclear"):
        model.evaluate(path, text="left", pair=2)
    assert model.evaluate(path, text="left", pair=2, label="flagged").rows.pair.tolist() == [row[1] for row in rows[1:]]
    assert not model.evaluate(path, text="left", label="none").labelled.any()


@pytest.mark.slow
def test_the_public_sentiment_model_on_yelp(shared_data):
    result = bv.load(SENTIMENT_MODEL, "cpu").evaluate(shared_data / "yelp_labelled.txt")
    assert (len(result), (~result.rows.right).sum()) == (1000, 76)


def test_the_command_writes_json_rows_and_a_report_in_which_text_stays_text(classifier, tmp_path, capsys):
    odd = '=1+1 <script>alert("x")</script>'
    path, name = (
        write_csv(tmp_path / "in.csv", [*rows_for("two"), (odd, "Bad", "@A"), (odd, "Good", "A")]),
        classifier("two").name,
    )
    assert not main(["evaluate", str(path), "--model", name, "--json", "--out", str(tmp_path / "rows.csv")])
    told, rows = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "rows.csv")
    assert told["accuracy"] == pytest.approx((rows.label == rows.predicted).mean())
    assert (told["rows"], told["answers"][-1]["text"], rows.text.iloc[-1]) == (62, odd, f"'{odd}")
    assert not main(["evaluate", str(path), "--model", name, "--against", name, "--out", str(tmp_path / "r.html")])
    report = (tmp_path / "r.html").read_text()
    assert ("<script" in report, "&lt;script&gt;" in report, "http:" in report) == (False, True, False)
    assert f"{told['accuracy']:.1%}" in report

    before = path.read_bytes()
    assert main(["evaluate", str(path), "--model", name, "--out", str(path)]) == 1
    assert main(["evaluate", str(path), "--model", classifier("many").name]) == 1
    assert (path.read_bytes(), "--map" in capsys.readouterr().err) == (before, True)
