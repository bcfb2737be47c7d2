"""Multi-label, regression and one-logit classifiers: shown and explained with the numbers of transformers."""

import math
import os
from unittest import mock

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.interventions import ablation
from bertviz_core.analysis.outputs import score_drop
from bertviz_core.ui.parts import Chart
from pages.finetune import classification
from tests import oracle, views
from tests.pages.what_matters.test_what_matters import their_logits

KIND, TEXT = "BertForSequenceClassification", "owls hunt the crow"
CASES = {  # settings, and what is shown of the logits
    "single label": ({"num_labels": 3}, lambda logits: logits.softmax(-1)),
    "multi-label": ({"num_labels": 3, "problem_type": "multi_label_classification"}, torch.sigmoid),
    "one logit": ({"num_labels": 1}, torch.sigmoid),
    "one score": ({"num_labels": 1, "problem_type": "regression"}, torch.clone),
    "three scores": ({"num_labels": 3, "problem_type": "regression"}, torch.clone),
}


class Case:
    def __init__(self, name, folder):
        settings, self.shown = CASES[name]
        oracle.save_random_bert(folder, KIND, **settings)
        self.folder, self.model, self.regression = folder, bv.load(folder, "cpu"), "score" in name
        self.ids = self.model.tokenizer.encode(TEXT).ids
        self.top = int(self.all_of_theirs().argmax())

    def theirs(self, off=(), ids=None):
        return float(self.all_of_theirs(off, ids)[self.top])

    def all_of_theirs(self, off=(), ids=None):
        return self.shown(their_logits(self.folder, KIND, ids or self.ids, off).logits[0].double())


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("classifier"))


def run_with(folder, path, **query):
    """A page of an app that was started with this model."""
    with mock.patch.dict(os.environ, BERT_EXPLORER_MODEL=str(folder)):
        return views.run(path, **query)


def test_classify_is_the_pipeline(case):
    theirs, tokenizer = oracle.reference(str(case.folder), KIND)
    found = transformers.pipeline("text-classification", theirs, tokenizer=tokenizer, device="cpu")(TEXT, top_k=None)
    ours, scores = case.model.classify(TEXT), pytest.approx([row["score"] for row in found], abs=1e-5)
    assert ours.label.tolist() == [row["label"] for row in found]
    assert ours["logit" if case.regression else "probability"].tolist() == scores
    assert ours.probability.isna().all() == case.regression
    if case.regression:
        with pytest.raises(bv.ExplorerError, match="gives a score"):
            classification.classify(case.model, TEXT)
    else:
        assert sorted(classification.classify(case.model, TEXT).probabilities.values(), reverse=True) == scores


def test_heads_are_judged_by_what_is_shown(case):
    intact = case.theirs()
    without = torch.tensor([[case.theirs([(layer, head)]) for head in range(3)] for layer in range(2)])
    assert (intact - without).abs().max() > 1e-3
    torch.testing.assert_close(case.model.head_importance(TEXT), (intact - without).float(), atol=1e-5, rtol=0)
    if case.regression:
        with pytest.raises(bv.ExplorerError, match="must be score"):
            case.model.head_importance(TEXT, measure="probability")
    else:
        odds = case.model.head_importance(TEXT, measure="log-odds")
        torch.testing.assert_close(odds, (torch.tensor(intact).logit() - without.logit()).float(), atol=1e-5, rtol=0)

    row = case.model.switch_off(TEXT, [(0, 1), (1, 2)]).iloc[0]
    assert [row.intact, row.ablated] == pytest.approx([intact, case.theirs([(0, 1), (1, 2)])], abs=1e-5)
    table = ablation.pruning_curves(case.model, case.model.question(TEXT), intact - without)
    assert list(table)[2:] == (["score"] if case.regression else ["probability", "log-odds"])
    none_left = case.theirs([(layer, head) for layer in range(2) for head in range(3)])
    assert table.iloc[[0, -1], 2].tolist() == pytest.approx([intact, none_left], abs=1e-5)


def test_words_are_judged_by_what_is_shown(case):
    table, (start, _, *rest), mask = case.model.word_importance(TEXT), case.ids, case.model.tokenizer.mask_id
    intact, no_owls, blank = (
        case.theirs(ids=ids) for ids in (case.ids, [start, mask, *rest], [start, *[mask] * 4, rest[-1]])
    )
    assert table.occlusion[1] == pytest.approx(intact - no_owls, abs=1e-5)
    assert table.integrated_gradients.sum() == pytest.approx(intact - blank, rel=0.02)


@pytest.mark.parametrize(
    ("path", "view"), [("tasks", None), *(("what-matters", v) for v in (None, "pruning", "words"))]
)
def test_the_pages_speak_of_probability_only_where_there_is_one(case, path, view):
    page = run_with(case.folder, path, text=TEXT, **{"view": view} if view else {})
    assert not page.notices
    if view != "words":
        assert f"{case.theirs():.3f}".replace("-", "−") in page.reading
    drawn = [str(oracle.checked(chart.figure).to_json()) for chart in page.all(Chart)]
    assert ("probability" in " ".join([views.words(page), *drawn])) != case.regression


def test_a_fall_keeps_its_digits_where_the_probability_is_all_but_one():
    found = score_drop(torch.tensor(50.0), torch.tensor(45.0), "probability")
    assert float(found) == pytest.approx(math.exp(-45) - math.exp(-50), rel=1e-6, abs=0)
