"""What Tasks and What matters say about negative, tied, zero and saturated results."""

import math
import random
import re
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
import torch

from bertviz_core.analysis.interventions import word_attribution
from bertviz_core.analysis.interventions.ablation import PRUNING_ORDERS, HeadImportance
from bertviz_core.analysis.interventions.path_integral import PathIntegral
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.tasks.relevance import Relevance
from bertviz_core.analysis.tasks.similarity import similarity
from bertviz_core.errors import NotFiniteError
from bertviz_core.figures.base import padded_range
from bertviz_core.ui.widgets.question_controls import subject_of
from pages.tasks import readings as tasks
from pages.what_matters import readings as matters
from tests import oracle, views
from tests.analysis.tasks.test_problem_types import run_with
from tests.checkpoints.families.test_families import save_random
from tests.made import made
from tests.paper import gives, numbers, shows

CUP = subject_of("word", "cup")


@pytest.mark.parametrize(
    ("without", "measure", "expected"),
    [
        ([1, 4], "log-odds", "Head 1-1 is needed most: without it alone, the log-odds falls by 1."),
        ([1, 1], "log-odds", "Heads 1-1 and 1-2 tie as needed most: without any one alone, the log-odds falls by 1."),
        ([2, 2], "probability", "No single head is needed: without any one, the probability stays the same."),
        ([3, 5], "log-odds", "any one head helps this answer. The log-odds rises most without head 1-2, by 3."),
        ([2, 3], "log-odds", "helps this answer, or changes nothing."),
        ([3, 3], "score", "raises the score. The score rises most without any of heads 1-1 and 1-2, by 1."),
        ([2, -1], "score", "Head 1-2 adds most: without it alone, the score falls by 3."),
    ],
)
def test_the_strongest_head(without, measure, expected):
    output = OutputKind.REGRESSION if measure == "score" else OutputKind.SOFTMAX
    ranking = HeadImportance(torch.tensor(2.0), torch.tensor([without]).float(), output).table(measure)
    assert expected in str(matters.strongest_head(ranking, measure))


def test_a_saturated_answer_keeps_its_digits():
    ranking = HeadImportance(torch.tensor(20.0), torch.tensor([[19.0, 20.0]])).table()
    assert f"falls by {math.exp(-19) - math.exp(-20):.3g}." in str(matters.strongest_head(ranking, "probability"))
    said = str(matters.ablation_result(CUP, 0.99997, 0.00003, 1, "log-odds"))
    assert said == "“cup” has probability 0.99997, and 0.00003 with 1 head off."
    assert (
        str(matters.ablation_result(CUP, -3.5, 0, 2, "score")) == "“cup” has score −3.500, and 0.000 with 2 heads off."
    )
    assert [str(matters.saturation(p, "probability"))[:12] for p in (1e-5, 0.5, 1)] == [
        "So near to 0",
        "",
        "So near to 1",
    ]
    assert not str(matters.saturation(0, "score"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-1, 0, 2], "it has −1.000 if those with the largest fall go first, 0.000 at random, and 2.000 if"),
        ([2, 2, 2], "With 1 head off it has 2.000, in all three orders."),
    ],
)
def test_pruning(values, expected):
    rows = [
        row for order, value in zip(PRUNING_ORDERS, values, strict=True) for row in ((order, 0, 2), (order, 1, value))
    ]
    assert expected in str(
        matters.pruning_result(CUP, pd.DataFrame(rows, columns=["order", "heads_off", "score"]), "score")
    )


@pytest.mark.parametrize(
    ("scores", "measure", "expected"),
    [
        ([0.1, -0.23], "probability", "“b” works against it most (−0.230)"),
        ([2e-5, -1e-5], "probability", "“a” supports it most (0.00002)"),
        ([0, 0], "probability", "no word moves it"),
        ([1, 1], "log-odds", "each of “a” and “b” supports it most (1.000)"),
        ([1, -1], "score", "“a” raises the score most (1.000), and “b” lowers the score most (−1.000)"),
    ],
)
def test_the_strongest_words(scores, measure, expected):
    columns = {"word": ["a", "b"], "compared": True, "attention": [0.5, 0.5]}
    table = pd.DataFrame(columns | {"occlusion": scores, "integrated_gradients": scores})
    assert str(matters.strongest_words(CUP, table, measure)) == (
        "For “cup”, raw attention points to “a” and “b” alike. "
        f"By occlusion, {expected}. By integrated gradients, {expected}."
    )
    assert "points to no word" in str(matters.strongest_words(CUP, table.assign(attention=0.0), measure))


@pytest.mark.parametrize(
    ("parts", "end", "settled", "expected"),
    [
        ([0.3, 0.21], 0.5, True, "sum to 0.510, and the score really moves by 0.500: they are off by 2.0%."),
        ([0.1633], 0.163, True, "sum to 0.1633, and the score really moves by 0.1630: they are off by 0.2%."),
        ([1, -0.5], 0.5, True, "sum to 0.500, and the score really moves by 0.500: they are off by less than 0.1%."),
        ([0, 0], 0, True, "sum to 0.000, and the score really moves by 0.000."),
        ([-2e-5], -4.5e-5, False, "off by 55.6%. 129 steps could not follow the path closely, so trust them less."),
    ],
)
def test_the_sum_of_the_gradients(parts, end, settled, expected):
    path = PathIntegral(torch.tensor(parts, dtype=torch.float64), 0, end, 129, settled)
    assert str(matters.completeness(path, "score")).endswith(expected)


def test_the_gap_of_the_gradients_follows_from_the_printed_sums():
    draw = random.Random(0)
    for _ in range(200):
        end = draw.choice([-1, 1]) * 10 ** draw.uniform(-7, 4)
        parts = torch.tensor([end * (1 + draw.choice([-1, 1]) * 10 ** draw.uniform(-2.9, -0.3))], dtype=torch.float64)
        said = str(matters.completeness(PathIntegral(parts, 0, end, 129, True), "score"))
        total, moved, gap = (float(one) for one in re.findall(r"-?\d[\d.]*\d(?:e-?\d+)?", said.replace("−", "-")))
        assert round(100 * abs(total / moved - 1), 1) == gap, said


def test_a_lone_space_is_called_one():
    scores = dict.fromkeys(["attention", "occlusion", "integrated_gradients"], (0.9, 0.1))
    table = pd.DataFrame({"word": ["␣", "了"], "compared": True} | scores)
    assert "By occlusion, the space “␣” supports it most" in str(matters.strongest_words(CUP, table, "probability"))


def sentences_with(bad):
    """Every sentence of both pages, each on a result that holds this number."""
    words = pd.DataFrame({"word": ["a", "b"], "text": "query", "compared": True, "fall": [bad, 0]})
    scores = dict.fromkeys(["attention", "occlusion", "integrated_gradients"], 0.0)
    pruning = pd.DataFrame([(order, 1, bad) for order in PRUNING_ORDERS], columns=["order", "heads_off", "score"])
    rows = pd.DataFrame({"text": ["a", "b"], "label": "X", "logit": [1, bad], "probability": [bad, 0.1]})
    alike = similarity(made(), "owls", "hunt")
    for method in scores:
        yield partial(matters.strongest_words, CUP, words.assign(**scores | {method: [bad, 0]}), "score")
    for output in OutputKind:
        yield partial(tasks.classification, rows, output)
    yield partial(matters.strongest_head, pd.DataFrame({"layer": 1, "head": [1, 2], "fall": [0, bad]}), "score")
    yield partial(matters.ablation_result, CUP, 0.5, bad, 1, "probability")
    yield partial(matters.saturation, bad, "probability")
    yield partial(matters.pruning_result, CUP, pruning, "score")
    yield partial(matters.completeness, PathIntegral(torch.tensor([bad]), 0, 0, 17, True), "score")
    yield partial(tasks.entities_found, rows, True)
    yield partial(tasks.best_answer, rows, 0.5, 0.5, None)
    yield partial(tasks.best_answer, rows.assign(probability=0.25), 0.5, 0.5, bad)
    yield partial(tasks.cosine, alike, pd.Series([0.1, bad]))
    yield partial(tasks.largest_pair, replace(alike, pairs=torch.tensor([[0, bad]])))
    yield partial(tasks.relevance, Relevance(None, bad, "Identity", bad, None), pd.Series([0.1]))
    yield partial(tasks.occlusion, words)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_no_sentence_reads_what_is_not_finite(bad):
    for sentence in sentences_with(bad):
        with pytest.raises(NotFiniteError):
            sentence()


@pytest.mark.parametrize("seed", range(5))
def test_the_strongest_word_and_head_are_those_that_sorting_finds(seed):
    draw = random.Random(seed)
    scores = {f"w{at}": draw.gauss(0, 1) for at in range(40)}
    word, score = max(scores.items(), key=lambda item: abs(item[1]))
    columns = dict.fromkeys(["attention", "occlusion", "integrated_gradients", "fall"], tuple(scores.values()))
    table = pd.DataFrame({"word": list(scores), "text": "query", "compared": True} | columns)
    said = matters.strongest_words(CUP, table, "log-odds")
    assert f"By occlusion, “{word}” {'supports' if score > 0 else 'works against'} it most" in str(said)
    assert shows(said.values[f"occlusion_{int(score < 0)}_score"], score)
    lowest, *_, highest = sorted(scores, key=scores.get)
    assert [tasks.occlusion(table).values[verb] for verb in ("falls", "rises")] == [highest, lowest]
    without = torch.tensor(list(scores.values())).view(4, 10)
    layer, head = divmod(list(scores).index(lowest), 10)
    ranking = HeadImportance(torch.tensor(0.0), without).table("log-odds")
    assert f"Head {layer + 1}-{head + 1} is needed most" in str(matters.strongest_head(ranking, "log-odds"))


def test_rounding_noise_names_no_word(monkeypatch):
    model, generator = made(), torch.Generator().manual_seed(0)
    noise = lambda self, presence: 3 + 2.4e-7 * torch.randint(3, [len(presence)], generator=generator)  # noqa: E731
    monkeypatch.setattr(word_attribution.InterpolatedInput, "log_odds", noise)
    assert not word_attribution.occlusion(model, model.question("owls hunt the [MASK] it was")).any()
    words = pd.DataFrame({"text": "query", "word": "a", "fall": 1e-6 * torch.randn(500, generator=generator)})
    assert str(tasks.occlusion(words)) == "Leaving out any one word does not move the logit."


@pytest.mark.parametrize(("start", "end"), [(0.8934, 0.9486), (0.99996, 0.99991), (0.0004, 0.31), (0.5, 0.0)])
def test_an_answers_probability_is_the_product_that_it_prints(start, end):
    table = pd.DataFrame({"text": ["it"], "probability": [start * end]})
    best, first, second = numbers(tasks.best_answer(table, start, end, None))
    assert gives(first * second, best)
    assert shows(first, start)


@pytest.mark.parametrize(
    ("logits", "output", "expected"),
    [
        ([10, 0], OutputKind.SOFTMAX, "The model says a, with probability 0.99995."),
        ([2, 2], OutputKind.SOFTMAX, "cannot choose: a and b tie, with probability 0.500 each."),
        ([2, 2], OutputKind.SIGMOID, "Above 0.5: a (0.881) and b (0.881)."),
        ([0, -2], OutputKind.SIGMOID, "None is above 0.5. Highest: a (0.500)."),
        ([-2], OutputKind.SIGMOID, "one logit, −2.000. Its sigmoid is 0.119."),
        ([3.5], OutputKind.REGRESSION, "The model gives the score 3.500."),
        ([0, -2], OutputKind.REGRESSION, "2 scores: a (0.000) and b (−2.000)."),
    ],
)
def test_the_verdict(logits, output, expected):
    chances = output.probabilities(torch.tensor(logits).double())
    table = pd.DataFrame({"label": list("ab")[: len(logits)], "logit": logits, "probability": chances})
    assert str(tasks.classification(table, output)).endswith(expected)


def test_entities_and_answers():
    table = pd.DataFrame({"text": ["big", "old"], "label": "ADJ", "probability": 0.25})
    assert str(tasks.entities_found(table, False)).endswith("on its own: big (ADJ, 0.250) and old (ADJ, 0.250).")
    assert str(tasks.entities_found(table[:0], True)) == "The model finds no entity."
    assert "“old” is just as likely" in str(tasks.best_answer(table, 0.5, 0.5, 0.1))
    assert str(tasks.best_answer(table[:1], 0.5, 0.5, 0.4)).endswith("no answer is higher still, 0.400.")
    assert "no answer" not in str(tasks.best_answer(table, 0.5, 0.5, None))


def test_an_axis_holds_bars_of_any_sign():
    found = [padded_range(values, 0.5) for values in ([2], [-2], [-1, 1], [0])]
    assert found == [[0, 3], [-3, 0], [-2, 2], [0, 1]]


def test_the_page_on_a_classifier_that_reads_nothing(tmp_path):
    theirs = oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
    theirs.classifier.weight.data.zero_()
    theirs.save_pretrained(tmp_path)
    for view, expected in {"heads": "No single head", "pruning": "all three orders", "words": "no word moves"}.items():
        assert expected in run_with(tmp_path, "what-matters", text="owls hunt it", view=view).reading


def test_the_page_on_answers_that_heads_and_words_speak_against(tiny):
    page = views.run("what-matters", model="bert-tiny", text="Owls [MASK].", answer="north")
    assert "removing any one head helps this answer" in page.reading
    assert not [label for label in views.buttons(page) if label.startswith("Switch off the top")]
    page = views.run("what-matters", model="bert-tiny", text="not [MASK]", view="words")
    assert page.reading.count("“not” works against it") == 2


@pytest.mark.parametrize("head", ["SequenceClassification", "TokenClassification", "QuestionAnswering"])
def test_both_pages_on_a_pre_norm_model_without_cls(tmp_path, head):
    save_random(tmp_path, "GPT2", f"GPT2For{head}", half=False, bare=False)
    query = {"text": "The crow flew.", "pair": "It was full."}
    for page in [
        run_with(tmp_path, "tasks", **query),
        *(run_with(tmp_path, "what-matters", **query, view=v) for v in ("heads", "words")),
    ]:
        assert not page.notices
        assert "probability" in page.reading or "labels each word" in page.reading
        assert not {"nan", "inf", "[CLS]"} & set(page.reading.replace(".", " ").split())
