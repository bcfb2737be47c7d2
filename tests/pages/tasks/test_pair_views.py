"""Similarity and Reranking: which model they take, and sentences that hold for any result."""

from dataclasses import replace

import pandas as pd
import pytest
import torch

from bertviz_core.analysis.tasks.relevance import Relevance
from bertviz_core.analysis.tasks.similarity import similarity
from bertviz_core.checkpoints.catalogue import EMBEDDING_MODEL, RERANKER_MODEL
from bertviz_core.server.model_store import MODEL_STORE
from pages.tasks import readings
from tests import oracle, views
from tests.made import made
from tests.sentence_folders import save_embedder, vector

TEXTS = {"text": "owls hunt", "pair": "it was the crow"}


def opened(folder):
    MODEL_STORE.open(str(folder)).done.wait()
    return folder


def test_the_sidebars_embedder_is_used_and_its_pooling_follows_the_folder(tmp_path):
    def expected(**settings):
        return float(torch.cosine_similarity(*(vector(tmp_path, one, **settings) for one in TEXTS.values()), dim=0))

    save_embedder(tmp_path, ["cls"], similarity_fn_name="dot")
    view = views.run("tasks", model=opened(tmp_path), task="similar", **TEXTS)
    assert view.tables["Similarity"].cosine[0] == pytest.approx(expected(modes=["cls"]), abs=1e-4)
    assert "One pair of tokens holds it all: “[CLS]” with “[CLS]”" in view.reading
    assert "dot product" in view.reading
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    assert views.again(view).tables["Similarity"].cosine[0] == pytest.approx(expected(modes=["max"]), abs=1e-4)
    assert "Fill in both" in views.enter(view, "Second sentence", "").notices


def test_a_plain_encoder_gets_a_warning_and_is_no_cross_encoder(tmp_path):
    oracle.save_random_bert(tmp_path, "BertForMaskedLM")
    view = views.run("tasks", model="toy", tuned=opened(tmp_path), task="similar", **TEXTS)
    assert view.figures
    assert "states no pooling, so this takes the mean" in view.notices
    assert "has no head for reranking" in views.run("tasks", model="toy", tuned=tmp_path, task="rank").notices


@pytest.mark.slow
def test_both_are_one_click_from_the_first_view_and_keep_a_users_pair():
    for name in (EMBEDDING_MODEL, RERANKER_MODEL):
        opened(name)
    view = views.click(views.run("tasks", text="One text alone."), "Similarity")
    assert "above all 6" in view.reading
    assert "“child” with “kid”" in view.reading
    view = views.click(view, "Reranking")
    assert (view.about["model"], "its logit, which has no bounds" in view.reading) == (RERANKER_MODEL, True)
    view = views.click(views.enter(view, "Sentence", "Do owls hear well?"), "Similarity")
    assert view.about["text"] == "Do owls hear well?"


@pytest.mark.parametrize(
    ("score", "unrelated", "said"),
    [
        (0.5, [0.1, 0.2], "above all 2 unrelated sentences, which get 0.10 to 0.20"),
        (-0.1, [-0.2, 0.3], "is −0.100. That is above 1 of 2"),
        (0.0, [0.0, 0.0], "above none of 2 unrelated sentences, which get 0.00."),
    ],
)
def test_a_cosine_stands_beside_its_baseline(score, unrelated, said):
    found = replace(similarity(made(), "owls", "hunt"), score=score)
    assert said in str(readings.cosine(found, pd.Series(unrelated)))


@pytest.mark.parametrize(
    ("middle", "said"),
    [
        ([0, 0, 0], "Every pair of tokens adds 0."),
        ([0.1, -0.4, 0], "The largest, “owls” with “hunt”, adds −0.400."),
        ([0, 0.2, 0.2], "adds 0.200, and others are as large."),
    ],
)
def test_the_largest_pair(middle, said):
    found = replace(similarity(made(), "owls", "hunt"), pairs=torch.tensor([[0.0] * 3, middle, [0.0] * 3]))
    assert str(readings.largest_pair(found)).endswith(said)


@pytest.mark.parametrize(
    ("falls", "said"),
    [
        ([0.0, 1e-6], "Leaving out any one word does not move the logit."),
        ([-1.0, -2.0], "The logit rises most, by 2.00, without “b” in the passage."),
        ([1.0, 1.0], "The logit falls most, by 1.00, without “{a}” in the query, or without 1 other word."),
    ],
)
def test_the_words_behind_a_score(falls, said):
    words = pd.DataFrame({"text": ["query", "passage"], "word": ["{a}", "b"], "fall": falls})
    assert str(readings.occlusion(words)) == said


def test_a_saturated_sigmoid_is_not_called_1():
    found = Relevance(None, 12.0, "Sigmoid", 0.999994, None)
    assert "0.99999, the sigmoid of its logit, 12.000" in str(readings.relevance(found, pd.Series([0.1, 0.2])))
