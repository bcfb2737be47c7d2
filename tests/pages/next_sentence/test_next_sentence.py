import csv
import io

import pandas as pd
import pytest
import torch

from bertviz_core.analysis.tasks.next_sentence import next_sentence_probability
from bertviz_core.errors import EmptyTextError, MissingHeadError, TextError
from bertviz_core.server.identity import OWNER, Caller, visitor
from bertviz_core.ui import export_menu
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.session import Session, parse_url
from bertviz_core.ui.view import View
from pages.next_sentence import checks, readings
from pages.next_sentence import documents as sets
from pages.next_sentence.examples import CROW, FRIEND, HANDSOME, PENGUINS, SUN, SUN_STOPS
from pages.next_sentence.joint_loss import joint_loss
from pages.next_sentence.prediction import (
    DEFAULT_SENTENCE_B,
    complete_pair,
    cross_segment_attention,
    predict_nsp,
    variations,
)
from tests import oracle
from tests.views import answer, click, controls, enter, run

A, B = "Maya bought a violin.", "She plays it every day."
CATS = "Cats purr. Cats nap."
SHARES = [(0.37, "37%"), (0.0, "0%"), (-0.0, "0%"), (0.0031, "0.31%"), (0.997, "99.7%"), (1.0000001, "100%")]


def expected(first, second):
    return oracle.outputs(oracle.TINY, first, second)[1].seq_relationship_logits.softmax(-1)[:, 0]


def test_base_says_what_transformers_was_measured_to_say(base):
    for example, value in ((HANDSOME, 0.99997), (SUN, 0.0066), (SUN_STOPS, 0.996), (PENGUINS, 0.00003)):
        assert next_sentence_probability(base, example.text, example.pair) == pytest.approx(
            value, abs=0.1 * min(value, 1 - value)
        )
    assert predict_nsp(base, PENGUINS.text, PENGUINS.pair, segments=False).probability == pytest.approx(
        0.9999, abs=5e-5
    )


@pytest.mark.parametrize("segments", [True, False])
def test_each_step_matches_transformers(tiny, segments):
    model, tokenizer = oracle.reference(oracle.TINY, "BertForPreTraining")
    inputs = tokenizer(A, B, return_tensors="pt", return_token_type_ids=segments)
    with torch.no_grad():
        core, logits = model.bert(**inputs), model(**inputs).seq_relationship_logits
    found = predict_nsp(tiny, A, B, segments)
    steps = (core.last_hidden_state[0, 0], core.pooler_output[0], logits[0])
    torch.testing.assert_close((found.cls_vector, found.pooled, found.logits), steps, atol=1e-4, rtol=0)


def test_a_pasted_frame_is_the_pair(tiny):
    assert next_sentence_probability(tiny, f"[CLS] {A} [SEP] {B} [SEP]", "") == pytest.approx(
        float(expected(A, B)), abs=1e-5
    )


def test_refusals(tiny, headless):
    for first, second in ((A, ""), ("\u200b", B), (" ", "")):
        with pytest.raises(EmptyTextError):
            next_sentence_probability(tiny, first, second)
    with pytest.raises(TextError, match="512"):
        next_sentence_probability(tiny, "river " * 600, B)
    with pytest.raises(MissingHeadError):
        next_sentence_probability(headless, A, B)
    with pytest.raises(TextError, match="only special"):
        joint_loss(tiny, "[MASK]", "[MASK]", True, 0)


def test_a_lone_text_becomes_a_pair(tiny):
    for typed, texts in (
        ((A, ""), (A, DEFAULT_SENTENCE_B)),
        (("", B), (B, DEFAULT_SENTENCE_B)),
        ((f"{A} {B} {A}", ""), (A, f"{B} {A}")),
    ):
        encoded, remark = complete_pair(tiny, *typed)
        assert encoded.texts == texts
        assert remark
    assert complete_pair(tiny, A, B)[1] == ""


def test_variations_change_one_thing():
    assert variations(SUN.text, SUN.pair, True)["With full stops"] == (SUN_STOPS.text, SUN_STOPS.pair, True)
    assert list(variations("a.", "b?", False).values()) == [
        *[("a.", "b?", False), ("b?", "a.", False), ("a", "b?", False), ("a.", "b?", True)]
    ]


def test_crossing_counts_words_of_the_other_sentence(tiny):
    tokens, attention = oracle.attention(oracle.TINY, A, B)
    a, b = slice(1, tokens.index("[SEP]")), slice(tokens.index("[SEP]") + 1, -1)
    share = (attention[..., a, b].sum((2, 3)) + attention[..., b, a].sum((2, 3))) / (len(tokens) - 3)
    found = cross_segment_attention(tiny, A, B)
    torch.testing.assert_close(found.share, share, atol=1e-5, rtol=0)
    assert share[found.strongest[0] - 1, found.strongest[1] - 1] == share.max()


@pytest.mark.parametrize("follows", [True, False])
def test_the_joint_loss_is_transformers_pretraining_loss(tiny, follows):
    model, tokenizer = oracle.reference(oracle.TINY, "BertForPreTraining")
    found, inputs = joint_loss(tiny, A, B, follows, 3), tokenizer(A, B, return_tensors="pt")
    labels = inputs["input_ids"].masked_fill(torch.tensor([found.fates]) == 0, -100)
    inputs["input_ids"] = torch.tensor([found.input_ids])
    loss = model(**inputs, labels=labels, next_sentence_label=torch.tensor([int(not follows)])).loss
    assert found.total == pytest.approx(loss.item(), abs=1e-4)


def test_the_training_set_is_scored_as_transformers_scores_it(tiny):
    documents = sets.split_documents(tiny, CROW, FRIEND)
    assert list(map(len, documents)) == [8, 8]
    found = sets.training_set(tiny, documents)
    scores = expected(list(found.pairs["first"]), list(found.pairs["second"]))
    assert list(found.pairs["p_is_next"]) == pytest.approx(scores.tolist(), abs=1e-4)
    yes = [int((scores[start::2] >= 0.5).sum()) for start in (0, 1)]
    assert found.confusion == [[count, 14 - count] for count in yes]


def test_the_map_holds_every_ordered_pair(tiny):
    found = sets.pair_matrix(tiny, sets.split_documents(tiny, CROW, FRIEND), 3)
    sentences = [*found.documents[0], *found.documents[1]]
    scores = expected([a for a in sentences for _ in sentences], sentences * 6).reshape(6, 6).fill_diagonal_(torch.nan)
    torch.testing.assert_close(found.probability.float(), scores, atol=1e-4, rtol=0, equal_nan=True)
    assert found.kinds["next"].nonzero().tolist() == [[0, 1], [1, 2], [3, 4], [4, 5]]
    assert found.accepted["other"] == (int((scores[:3, 3:] >= 0.5).sum() + (scores[3:, :3] >= 0.5).sum()), 18)
    assert found.accepted["same"][1] == 8


def test_work_is_bounded_and_says_so(tiny, monkeypatch):
    monkeypatch.setattr(sets, "MAX_TOKENS", 300)
    documents = sets.split_documents(tiny, "=1+1 is two. [SEP] \u200b [SEP] " + CROW, FRIEND)
    found = sets.training_set(tiny, documents)
    assert 0 < sum(found.confusion[0]) == sum(found.confusion[1]) < 15
    assert f"{len(found.scored)} of the 30" in found.notices[0]
    rows = list(csv.reader(io.StringIO(found.csv().decode("utf-8-sig"))))
    assert (len(rows), rows[1][0], rows[1][2]) == (31, "'=1+1 is two.", "IsNext")
    assert "stops after sentence 2" in sets.pair_matrix(tiny, documents, 8).notices[0]


@pytest.mark.parametrize(
    ("probability", "expected"),
    [
        (0.9, "says IsNext: P(IsNext) = 0.900."),
        (0.499, "says NotNext: P(IsNext) = 0.499."),
        (0.5, "is undecided: P(IsNext) = 0.500."),
        (0.4999, "is undecided: P(IsNext) = 0.500."),
        (0.99997, "says IsNext: P(IsNext) = 0.99997."),
        (0.00003, "says NotNext: P(IsNext) = 0.00003."),
    ],
)
def test_the_answer(probability, expected):
    assert expected in str(readings.answer(probability, "[CLS]"))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (0.9, 0.1, "The answer flips for: B before A."),
        (0.0, 1.0, "The answer flips for: B before A."),
        (1.0, 1.0, "None of these flips the answer, not even putting B before A."),
        (0.1, 0.5, "The model is undecided for: B before A."),
        (0.5, 0.9, "The model makes up its mind for: B before A."),
        (0.5, 0.49999, "The model stays undecided for all of these."),
    ],
)
def test_changes(before, after, expected):
    said = readings.variations(before, {"As it is": before, "B before A": after})
    assert str(said) == f"Change one thing at a time. {expected}"


@pytest.mark.parametrize(("value", "shown"), SHARES)
def test_attention_across(value, shown):
    said = str(readings.cross_sentence_attention(torch.full((2, 2), value), 2, 1))
    assert f"layer 2, head 1, words give {shown} of" in said
    assert said.endswith(f"all heads is {shown}.")


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ((2.0, 0.5), "2.000, plus the NSP loss, 0.500, makes 2.500:"),
        ((-0.0, -0.0), "0.000, plus the NSP loss, 0.000, makes 0.000:"),
        ((1.0004, 0.0004), "1.0004, plus the NSP loss, 0.0004, makes 1.001:"),
    ],
)
def test_the_summed_loss(losses, expected):
    assert f"MLM loss, {expected}" in str(readings.summed_loss(*losses))


@pytest.mark.parametrize(
    ("scores", "end"),
    [
        ([1, 0, 1, 0], "4 of 4 pairs right; chance is half."),
        ([0, 1, 0, 1], "0 of 4 pairs right; chance is half."),
        ([1, 1, 1, 1], "2 of 4 pairs right; chance is half. It says IsNext for every pair."),
        ([0, 0, 0, 0], "2 of 4 pairs right; chance is half. It says NotNext for every pair."),
        ([0.5] * 4, "2 of 4 pairs right; chance is half. A tie counts as IsNext: 4 pairs tied."),
    ],
)
def test_the_training_set(scores, end):
    answers = [sets.LABELS[score >= 0.5] for score in scores]
    table = pd.DataFrame({"label": ["IsNext", "NotNext"] * 2, "p_is_next": scores, "prediction": answers})
    assert str(readings.accuracy(sets.NspTrainingSet(table, []))).endswith(end)


@pytest.mark.parametrize(
    ("each", "lead", "expected"),
    [
        (2, 99, "for 2 of 2 true next sentences, for 2 of 2 others from the same document and for 8 of 8 from"),
        (2, -99, "for 0 of 2 true next sentences, for 0 of 2 others from the same document and for 0 of 8 from"),
        (2, 0, "Only the first kind truly follow. A tie counts as IsNext: 12 pairs tied."),
        (1, 1, "says IsNext for 2 of 2 from the other document. None of these pairs is a true one."),
    ],
)
def test_the_map(each, lead, expected):
    gap = torch.full((2 * each, 2 * each), float(lead)).fill_diagonal_(torch.nan)
    found = sets.PairMatrix((("a",) * each,) * 2, torch.stack([gap, torch.zeros_like(gap)], dim=-1), [])
    assert expected in str(readings.pairs_accepted(found))


def visit(session, path):
    """Follow the sidebar's link."""
    session.navigate(session.href(path))
    view = ROUTES[path].page.fill(View(session.settings, ROUTES[path].page.prose))
    session.examples |= view.examples
    view.path = path
    return view


@pytest.fixture
def session(tiny):
    (session := Session(Caller(OWNER))).load_page("next-sentence", {"model": "bert-tiny"})
    return session


def test_only_the_typed_sentence_follows_to_another_page(session):
    view = enter(visit(session, "next-sentence"), "Sentence", "Owls hunt.")
    assert controls(view)["Second sentence"].value == "She made the tea."
    assert parse_url(session.href("")) == ("", {"model": "bert-tiny", "text": "Owls hunt."})


def test_pasted_documents_stay_with_their_owner(session):
    enter(click(visit(session, "next-sentence"), "Training set"), "Document 1", CATS)
    assert "purr" not in session.url
    link = parse_url(session.url)[1]
    visit(session, "tokens")
    for view in (click(visit(session, "next-sentence"), "Training set"), run("next-sentence", **link)):
        assert controls(view)["Document 1"].value == CATS
        assert b"Cats purr.,Cats nap.,IsNext" in export_menu.downloads(view)["Download the pairs as CSV"].write()
    stranger = run("next-sentence", visitor(), **link)
    assert controls(stranger)["Document 1"].value == CROW
    assert "kept only for the browser that gave them" in stranger.notices


def test_a_link_may_hold_its_documents_as_text(tiny):
    view = run("next-sentence", model="bert-tiny", view="map", document1=CATS, document2=f"{A} {B}")
    table = view.tables["Every pair"]
    assert table[table.kind == "next"][["first", "second"]].to_numpy().tolist() == [["Cats purr.", "Cats nap."], [A, B]]
    assert len(table) == 12
    scores = expected(list(table["first"]), list(table["second"]))
    assert list(table.p_is_next) == pytest.approx(scores.tolist(), abs=1e-4)


def test_the_exports_of_a_pair_hold_transformers_numbers(tiny):
    view = run("next-sentence", model="bert-tiny", text=A, pair=B, layer=2, head=1)
    changes = view.tables["The answer after each change"].set_index("change")["P(IsNext)"]
    assert list(changes[["As it is", "B before A"]]) == pytest.approx(expected([A, B], [B, A]).tolist(), abs=1e-4)
    view = click(view, "Attention across")
    weights = torch.tensor(view.tables["This head's attention"].drop(columns="token").to_numpy())
    torch.testing.assert_close(weights, oracle.attention(oracle.TINY, A, B)[1][1, 0], atol=1e-5, rtol=0)
    shares = view.tables["The share that crosses in each head"].set_index(["layer", "head"]).share
    assert "In layer {}, head {},".format(*shares.idxmax()) in click(view, "Crosses most").reading


def test_the_question_on_order_is_judged_as_transformers_would(tiny):
    true, reverse = expected([checks.FIRST, checks.SECOND], [checks.SECOND, checks.FIRST]).tolist()
    labels = [["For neither", "Only for the reverse"], ["Only for the true order", "For both orders"]]
    view = run("next-sentence", model="bert-tiny")
    reasons = {label: answer(view, 1, label)[1] for row in labels for label in row}
    assert [label for label, reason in reasons.items() if reason.right] == [labels[true >= 0.5][reverse >= 0.5]]
    values = reasons["For neither"].reading.values
    assert [float(values["true"]), float(values["reverse"])] == pytest.approx([true, reverse], abs=1e-3)
