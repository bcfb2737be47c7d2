"""The sentences of Your data, each against a count by another route. The answers are made up, so no model runs."""

import math
import re
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bertviz_core.analysis.evaluation import metrics, readings, shortcuts, slices
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.errors import NotFiniteError
from bertviz_core.figures.evaluation.report import report

nan = math.nan
WORDS = [f"w{at}" for at in range(150)]
PULLS = dict(zip(WORDS[:12], [3, -3] * 6, strict=True))  # on the second label's logit


def marked_as(logits, truth, texts=None, output=OutputKind.SOFTMAX, **others):
    """For a softmax, `truth` has each row's label, or None."""
    logits = np.array(logits, dtype=np.float32)
    count, width = logits.shape
    if output is OutputKind.SOFTMAX:
        truth = [[nan] * width if label is None else np.arange(width) == label for label in truth]
    texts = texts or ["owls"] * count
    tokens = [len(text.split()) for text in texts]
    inputs = pd.DataFrame({"row": range(1, count + 1), "text": texts, "tokens": tokens, "text_tokens": tokens})
    inputs, labels = inputs.assign(cut=False, unknown_tokens=0), tuple(f"L{at}" for at in range(width))
    others = pd.DataFrame(others, index=range(count))
    return Predictions("m", labels, output, inputs, others, logits, np.array(truth, dtype=float), {}, "", ())


def saying(answers, width=2):
    return 2.0 * np.eye(width)[answers]


def random_texts(draw, count):
    common = 1 / np.arange(10, len(WORDS) + 10)
    return [" ".join(draw.choice(WORDS, draw.integers(4, 14), p=common / common.sum())) for _ in range(count)]


def word_counter(texts, pulls=PULLS):
    """The logits of a model that adds up its words."""
    return np.array([[0, 0.1 + sum(pulls.get(word, 0) for word in text.split())] for text in texts], dtype=np.float32)


def noisy_file(seed, texts, kind="flipped"):
    """The labels are the model's own answers, with noise that knows nothing of the texts."""
    draw, logits = np.random.default_rng(seed), word_counter(texts)
    others = {"shop": draw.choice(list("ABCDEFGH"), len(texts)), "day": draw.integers(0, 99, len(texts)).astype(str)}
    if kind == "score":
        noise = draw.standard_t(2, (len(texts), 1))
        return marked_as(logits[:, 1:], logits[:, 1:] + 3 * noise, texts, OutputKind.REGRESSION, **others)
    flipped = draw.random(len(texts)) < {"flipped": 0.28, "rarely": 0.04}[kind]
    return marked_as(logits, logits.argmax(axis=1) ^ flipped, texts, **others)


@pytest.fixture(scope="module")
def texts():
    return random_texts(np.random.default_rng(0), 400)


def use_model(monkeypatch, pulls, columns=slice(None)):
    def score(reader, inputs, progress):
        return SimpleNamespace(logits=word_counter([text for text, _ in inputs], pulls)[:, columns])

    monkeypatch.setattr(shortcuts, "score_texts", score)


def slice_sentence(marked, by, word=""):
    return str(readings.slices(marked, slices.analyse_slices(marked, by, word)))


def test_fishers_test_is_a_count_of_draws():
    flagged, known = np.arange(14) < 5, np.arange(14) != 13
    groups = [np.array(rows, dtype=int) for rows in ([0, 1, 2, 9], [6, 7], [0, 13], [], range(14))]
    draws = sum(math.comb(5, k) * math.comb(8, 4 - k) for k in (3, 4)) / math.comb(13, 4)
    assert np.exp(metrics.fisher_log_p(flagged, known, groups)) == pytest.approx([draws, 1, 5 / 13, 1, 1])


def findings(marked):
    """Whether each way to slice has one, and whether Shortcuts has."""
    said = [slice_sentence(marked, by) for by in slices.slice_options(marked)]
    found = str(readings.all_shortcuts(shortcuts.try_suspects(None, marked)))
    return [*("unlikely to be chance" in one for one in said), found.startswith("Found")]


def test_no_search_is_fooled_by_flipped_labels(texts, monkeypatch):
    use_model(monkeypatch, PULLS)
    assert np.sum([findings(noisy_file(seed, texts)) for seed in range(20)], axis=0).max() <= 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["flipped", "rarely", "score"])
def test_at_most_one_file_of_noise_in_twenty_has_any_finding(texts, kind, monkeypatch):
    use_model(monkeypatch, PULLS, slice(1 if kind == "score" else 0, None))
    assert sum(any(findings(noisy_file(seed, texts, kind))) for seed in range(100)) <= 5


@pytest.mark.parametrize("kind", ["flipped", "score"])
@pytest.mark.parametrize("by", ["word", "shop", "length"])
def test_a_slice_that_really_goes_badly_is_found(texts, by, kind):
    marked = noisy_file(0, texts, kind)
    name, chosen = {
        "word": ("the rows that contain “w20”", np.array(["w20" in text.split() for text in texts])),
        "shop": ("the rows whose “shop” is C", marked.other_columns.shop.to_numpy() == "C"),
        "length": ("the slice 4 to ", marked.inputs.tokens.to_numpy() <= 5),
    }[by]
    wrong = marked.predicted + 20 if kind == "score" else 1 - marked.predicted
    marked = replace(marked, targets=np.where(chosen[:, None], wrong, marked.targets))
    said = slice_sentence(marked, by)
    assert said.startswith(f"The model does worse on {name}")
    assert f"does worse on {name[:9]}" in report(marked, "rows.csv").decode()
    if (by, kind) == ("word", "flipped"):
        whole = (marked.rows.label == marked.rows.predicted).mean()
        tried = sum(sum(word in text.split() for text in texts) >= 5 for word in WORDS)
        assert f"is 0.0% on {chosen.sum()} rows, and {whole:.1%} on all" in said
        assert f"with {tried} words tried (p < 0.001)" in said


def test_a_real_shortcut_is_found_among_wrong_labels(texts, monkeypatch):
    use_model(monkeypatch, pulls := PULLS | {"w13": -9})
    marked = replace(noisy_file(0, texts, "rarely"), logits=word_counter(texts, pulls))
    tested = shortcuts.try_suspects(None, marked)
    assert str(readings.all_shortcuts(tested)) == "Found 1 shortcut: “w13”."
    having = np.array(["w13" in text.split() for text in texts])
    lean, said = tested[0].association, str(readings.word(marked, tested[0]))
    for found, values in ((lean.in_predictions, marked.values[:, 0]), (lean.in_labels, marked.targets[:, 0])):
        assert found == pytest.approx(values[having].mean() - values[~having].mean())
    assert said.startswith(f"“w13” raises the probability of L0 by {100 * tested[0].effect:.1f} points")
    assert said.endswith(f"The labels of its {having.sum()} rows do not bear that out.")
    for word, words in {
        "w0": "lean the same way",
        "w30": "“w30” does not move the probability of L0, and flips 0% of the predictions",
    }.items():
        assert words in str(readings.word(marked, shortcuts.try_word(None, marked, word)))


def test_a_real_shortcut_of_a_regression_is_found(texts, monkeypatch):
    use_model(monkeypatch, pulls := PULLS | {"w13": -9}, slice(1, None))
    fair = word_counter(texts)[:, 1:] + np.random.default_rng(0).normal(size=(len(texts), 1))
    marked = marked_as(word_counter(texts, pulls)[:, 1:], fair, texts, OutputKind.REGRESSION)
    first, *_ = tested = shortcuts.try_suspects(None, marked)
    assert str(readings.all_shortcuts(tested)) == "Found 1 shortcut: “w13”."
    assert re.match(r"“w13” lowers the score by 9\.\d\d\.", str(readings.word(marked, first)))


def test_the_memory_for_suspects_does_not_grow_with_the_labels(texts):
    def peak(width):
        draw = np.random.default_rng(0)
        marked = marked_as(draw.normal(size=(len(texts), width)), draw.integers(0, width, len(texts)), texts)
        assert len(marked.values) == marked.labelled.sum()
        tracemalloc.start()
        found, _ = shortcuts.find_suspects(marked)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows = np.array([found[0].word in text.split() for text in texts])
        gaps = (marked.values - marked.targets)[:, found[0].label]
        z = (gaps[rows].mean() - gaps[~rows].mean()) / gaps.std() / math.sqrt(1 / rows.sum() + 1 / (~rows).sum())
        assert found[0].z == pytest.approx(z)
        return most

    assert peak(1000) < 2 * peak(32)


@pytest.mark.parametrize(
    ("answers", "truth", "shop", "words"),
    [
        ([0] * 4, [0] * 4, "AABB", "The accuracy is 100.0% in every slice."),
        ([0] * 4, [1, 0, 1, 0], "AABB", "The accuracy is 50.0% in every slice."),
        ([0] * 4, [1, 0, None, None], "AABB", "fall in one slice"),
        (
            [0] * 5,
            [1, 1, None, 0, 0],
            "AAABB",
            "none stands out clearly from chance. For the rows whose “shop” is A, the ",
        ),
        ([0] * 5, [1, 1, None, 0, 0], "AAABB", "accuracy is 0.0% on 2 labelled rows, and 50.0% on all."),
    ],
)
def test_slices_that_tie_or_are_too_small(answers, truth, shop, words):
    assert words in slice_sentence(marked_as(saying(answers), truth, shop=list(shop)), "shop")


def test_slices_without_labels_name_every_lowest():
    marked = marked_as([[0, 0], [0, 0], [0, 9]], [None] * 3, shop=list("ABC"))
    assert (
        slice_sentence(marked, "shop")
        == "Of these, the probability is lowest for the rows whose “shop” is A and 1 other slice: 50.0%."
    )


def test_ten_words_that_all_fail_are_a_finding_and_no_tie():
    texts = [" ".join(WORDS[:12])] * 20 + ["owls"] * 20
    assert "does worse on" in slice_sentence(marked_as(saying([0] * 40), [1] * 20 + [0] * 20, texts), "word")


@pytest.mark.parametrize(
    ("logits", "truth", "output", "words"),
    [
        (
            saying([0, 1, 1, 1]),
            [0, 1, 0, 0],
            OutputKind.SOFTMAX,
            "2 of 4 rows came out right: 50.0%. Always predicting L0 gets 75",
        ),
        (saying([0, 1, 1]), [1, None, 0], OutputKind.SOFTMAX, "0 of 2 labelled rows came out right: 0.0%."),
        (saying([0, 1, 1]), [None] * 3, OutputKind.SOFTMAX, "The model predicts L1 for 2 of 3 rows."),
        ([[0, 0], [0, 1]], [0, 1], OutputKind.SOFTMAX, "In 1 row it cannot choose"),
        ([[1, -1], [1, 1]], [[1, 0], [1, 0]], OutputKind.SIGMOID, "1 of 2 rows came out right in every label: 50.0%."),
        ([[1, -1], [1, 1]], [[1, nan], [1, nan]], OutputKind.SIGMOID, "right in the 1 of the model's 2 labels that"),
        (
            [[1], [2], [6]],
            [[1], [3], [8]],
            OutputKind.REGRESSION,
            "off by 1.00 on average. Always predicting 3.00 is off by 2.33",
        ),
        ([[1], [2]], [[1], [2]], OutputKind.REGRESSION, "off by 0.00 on average"),
        ([[-1], [2]], [[nan], [nan]], OutputKind.REGRESSION, "the scores run from −1.00 to 2.00"),
    ],
)
def test_the_overall_sentence(logits, truth, output, words):
    assert words in str(readings.overall(marked_as(logits, truth, output=output)))


@pytest.mark.parametrize(
    ("logits", "truth", "output", "words"),
    [  # 90% sure and always right, 60% sure and never: gaps of 10 and 60 points
        (np.log([[0.9, 0.1], [0.4, 0.6]]), [0, 0], OutputKind.SOFTMAX, "is 75.0%, .* is 50.0%. .* 35.0 points apart"),
        (np.log([[0.9, 0.1], [0.4, 0.6]]), [0, None], OutputKind.SOFTMAX, "is 90.0%, .* is 100.0%. .* 10.0 points"),
        ([[0, 0], [0, 0]], [0, 1], OutputKind.SOFTMAX, "is 50.0%, .* is 50.0%. .* 0.0 points apart"),
        ([[0, 0]], [None], OutputKind.SOFTMAX, "is 50.0% on average. Without labels"),
        ([[0], [0]], [[1], [1]], OutputKind.SIGMOID, "L0 is 50.0% on average, and 100.0% of the rows have it"),
        ([[1], [3]], [[2], [2]], OutputKind.REGRESSION, "average 2.00, and the labels 2.00. .* 1.00 apart"),
    ],
)
def test_the_sentence_on_calibration(logits, truth, output, words):
    marked = marked_as(logits, truth, output=output)
    assert re.search(words, str(readings.calibration(marked, metrics.calibration(marked))))


def test_a_score_that_is_not_finite_is_not_put_into_words():
    marked = marked_as([[math.inf], [1]], [[nan], [nan]], output=OutputKind.REGRESSION)
    with pytest.raises(NotFiniteError):
        readings.overall(marked)


def compared(first, second):
    return str(readings.comparison(slices.compare_models(first, second)))


def test_two_models_are_compared_on_the_rows_that_both_are_marked_on():
    answers = [0, 0, 1, 1, 0, 1]
    three = marked_as(saying(answers, 3), [0, 1, 1, 1, 2, 2])
    two = marked_as(saying(answers), [0, 1, 1, 1, None, None])
    for first, second in ((three, two), (two, three)):
        assert compared(first, second) == (
            "Model B fixes 0 and breaks 0 of the 4 rows on which both are scored. "
            "The accuracy goes from 75.0% to 75.0%."
        )
    assert slices.compare_models(three, two).rows.label.tolist() == ["L0", "L1", "L1", "L1", "L2", "L2"]
    page = report(three, "rows.csv", comparison=slices.compare_models(three, two)).decode().partition("Two models")[2]
    assert re.findall(r"model [AB]</th><td>([\d.%]+)", page) == ["75.0%", "75.0%"]


def test_two_models_are_compared_on_the_labels_that_both_are_marked_on():
    first = marked_as([[1, 1], [1, 1]], [[1, 0], [1, 1]], output=OutputKind.SIGMOID)
    second = replace(first, targets=np.array([[1, nan], [1, nan]]), label_map={"a": "L0", "b": ""})
    said = compared(replace(first, label_map={"a": "L0", "b": "L1"}), second)
    assert said == "Model B fixes 0 and breaks 0 of 2 rows. The accuracy goes from 100.0% to 100.0%."


def test_two_equal_models_rarely_differ_beyond_chance_and_a_better_one_does():
    draw, truth = np.random.default_rng(0), [0] * 100

    def model(error):
        return marked_as(saying((draw.random(100) < error).astype(int)), truth)

    assert sum("unlikely" in compared(model(0.3), model(0.3)) for _ in range(40)) <= 2
    first, second = model(0.5), model(0.1)
    a, b = first.rows.right, second.rows.right
    assert compared(first, second) == (
        f"Model B fixes {(~a & b).sum()} and breaks {(a & ~b).sum()} of 100 rows. The accuracy goes from "
        f"{a.mean():.1%} to {b.mean():.1%}. That split is unlikely to be chance (p < 0.001)."
    )


@pytest.mark.parametrize(
    ("first", "second", "truth", "words"),
    [
        (
            [1, 2, 3],
            [1.5, 1, 3],
            [1, 1, 1],
            "closer on 1 and further off on 1 of 3 rows. The error goes from 1.00 to 0.83",
        ),
        ([1, 2, 3], [1.5, 1, 3], [1, 1, 1], "could be chance (p = 1.000)"),
        ([1, 2, 3], [2, 3, 3], [nan] * 3, "scores 2 of 3 rows higher and 0 lower"),
    ],
)
def test_two_regressions(first, second, truth, words):
    sides = (marked_as(np.c_[one], np.c_[truth], output=OutputKind.REGRESSION) for one in (first, second))
    assert words in compared(*sides)
