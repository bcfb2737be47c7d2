"""Patching on What matters, repeats in the atlas, and the sentences that read them."""

import pytest
import torch

from bertviz_core.analysis.induction import repeat_scores
from bertviz_core.analysis.interventions.activation_patching import PatchingResult
from bertviz_core.analysis.interventions.patching_pair import make_patching_pair
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Chart, Link, Picture
from pages.atlas.readings import repeat_score_reading
from pages.what_matters import patching_readings
from tests import oracle, views
from tests.made import made

CAPITALS = ("The capital of France is [MASK].", "The capital of Italy is [MASK].", "Paris", "Rome")


def patching(**settings):
    return views.run("what-matters", **{"model": "bert-tiny", "view": "patching"} | settings)


def test_it_opens_on_an_example_and_a_click_opens_a_head(tiny):
    view, shares = patching(), tiny.patch(*CAPITALS)
    assert not view.notices
    assert view.tables["Patching"].restored.tolist() == pytest.approx(sorted(shares.flatten().tolist(), reverse=True))
    view.all(Picture)[0].on["click"]([1, 2])
    view = views.again(view)
    assert view.all(Chart)[0].figure.data[0]["z"] == pytest.approx(tiny.trace(CAPITALS[0]).attention[0, 1].numpy())
    assert view.all(Link)[0].settings == {"layer": 1, "head": 2, "text": CAPITALS[0], "pair": "", "token": 6}
    cells = views.click(view, "By layer and token").all(Chart)[0].figure.data[0]
    assert cells["z"] == pytest.approx(tiny.patch(*CAPITALS, by="residual").numpy())
    assert cells["x"][4].startswith("france / italy")


def test_an_edit_keeps_the_other_boxes_and_a_refusal_leaves_them_in_place(tiny):
    view = views.enter(patching(), "Corrupt text", "The capital of New Zealand is [MASK].")
    assert "has 9 tokens and the corrupt text 10" in view.notices
    assert (view.settings.values["clean"], view.settings.values["rival"], view.figures) == (CAPITALS[0], "Rome", [])
    view = views.enter(views.enter(view, "Clean text", "The capital of South Africa is [MASK]."), "Rival", "")
    assert "The rival is empty" in view.notices
    assert "has 4: “un | ##fl" in views.enter(view, "Rival", "unflappable").notices
    assert views.click(view, "Who gets the milk?").figures


def test_my_sentence_fills_both_boxes_and_a_long_one_is_patched_by_head_alone(tiny):
    view = views.click(patching(text="Owls [MASK] at night."), "My sentence")
    assert views.controls(view)["Corrupt text"].value == "Owls [MASK] at night."
    assert "change a word" in view.notices
    long = {"clean": "so " * 70 + CAPITALS[0], "corrupt": "so " * 70 + CAPITALS[1]}
    assert "64 tokens at most" in patching(by="residual", **long).notices
    assert "[MASK]" in patching(**long).all(Chart)[0].figure.data[0]["y"][-3]


def test_the_toy_has_an_example_in_its_own_words():
    view = patching(model="toy")
    assert ("“cricketer” minus that of “violinist”" in view.reading, view.notices) == (True, "")


def test_a_classifier_sets_the_label_that_gains_against_the_one_that_loses(tmp_path):
    kind, texts = "BertForSequenceClassification", {"clean": "the owls hunt", "corrupt": "the crow hunt"}
    oracle.save_random_bert(tmp_path, kind, num_labels=3)
    MODEL_STORE.open(str(tmp_path)).done.wait()
    logits = oracle.outputs(tmp_path, list(texts.values()), kind=kind)[1].logits
    answer, rival = (logits[0] - logits[1]).argsort()[[-1, 0]].tolist()
    view = patching(model=tmp_path, **texts)
    assert [views.controls(view)[role].value for role in ("Answer", "Rival")] == [f"LABEL_{answer}", f"LABEL_{rival}"]
    ends = view.tables["Without a patch"].logit_difference.tolist()
    assert ends == pytest.approx((logits[:, answer] - logits[:, rival]).tolist(), abs=1e-5)
    view = views.enter(view, "Rival", other := f"LABEL_{3 - answer - rival}")
    assert f"“LABEL_{answer}” minus that of “{other}”" in view.reading


@pytest.mark.parametrize(("score", "shift"), [("Induction", 1), ("Previous token", -1), ("Duplicate token", 0)])
def test_the_close_up_frames_the_links_that_a_score_counts(tiny, score, shift):
    view = views.click(views.run("atlas", model="bert-tiny", view="repeats", layer=1, head=1), score)
    table, close_up = view.tables["Repeat scores"], view.all(Chart)[1].figure
    best, links = table.loc[table[view.settings.values["score"]].idxmax()], view.tables["The links that are scored"]
    assert view.reading.startswith(f"Head {best.layer:.0f}-{best['head']:.0f}: ")
    assert links.weight.mean() == pytest.approx(best[view.settings.values["score"]])
    assert close_up.data[0]["x"] == close_up.data[0]["y"]
    corners = [map(float, shape["path"][1:].split("L")[0].split(",")) for shape in close_up.layout["shapes"]]
    framed = [(int(y + 0.5), int(x + 0.5)) for x, y in corners]
    assert {column - row for row, column in framed} == {shift}
    assert {close_up.data[0]["z"][cell] for cell in framed} <= set(links.weight.astype("float32"))


def test_a_repeat_score_is_shaded_as_a_share_of_all_attention(tiny):
    view = views.run("atlas", model="bert-tiny", view="repeats")
    (shown,) = view.all(Picture)[0].data["maps"]
    assert shown["shades"] == pytest.approx(view.tables["Repeat scores"].induction.tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("shares", "said"),
    [
        ([[0, 0]], "No single head's output moves it."),
        ([[-0.5, 0]], "No single head restores any of that gap. Head 1-1 works most against it, with −50%."),
        ([[1.2, 1.2]], "heads 1-1 and 1-2 each restore the largest share of that gap, 120%."),
        ([[0.001, 0.4]], "head 1-2 restores the largest share of that gap, 40%. The chosen head, 1-1, has 0.10%."),
    ],
)
def test_the_reading_of_heads_holds_for_any_result(shares, said):
    assert str(patching_readings.head_patching_reading(torch.tensor(shares).double(), 1, 1)).endswith(said)


def test_the_other_readings_hold_for_reversed_tied_and_zero_results():
    found = PatchingResult(1.0, 1.001, torch.tensor([[1.0, 1.0], [1.5, 1.5]]), "residual", ["{a}", "b"])
    gap = str(
        patching_readings.logit_difference_reading(
            make_patching_pair(made(), "owls [MASK]", "jug [MASK]", "it", "was"), found
        )
    )
    assert "is 1.000 on the clean text and 1.001 on the corrupt one, which favours the answer more. That gap is" in gap
    tokens = str(patching_readings.residual_patching_reading(found))
    assert "the vectors of “{a}” (position 0) and “b” (position 1) each restore" in tokens
    assert "Entering layer 2, no single token's vector restores any" in tokens
    assert "All heads score the same." in str(repeat_score_reading(repeat_scores(made("query")), "induction", 2, 1))
