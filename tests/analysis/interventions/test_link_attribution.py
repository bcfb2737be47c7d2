"""Links' effects and cuts, against transformers with a gate on every attention weight."""

from contextlib import ExitStack

import pytest
import torch
import transformers
from transformers.masking_utils import AttentionMaskInterface, eager_mask

import bertviz_core as bv
from pages.model import overview
from pages.model.checkpointed_flow import checkpointed_flow
from tests import oracle
from tests.checkpoints.families.test_families import save_random
from tests.tiny_families import save_tiny

LISBON = "She moved to Lisbon, so she learned to speak [MASK]."
GATES = []  # one for each layer, taken in turn


def gated(module, query, key, value, attention_mask, scaling=None, **options):
    scores = query @ key.mT * (scaling or query.shape[-1] ** -0.5)
    weights = (scores if attention_mask is None else scores + attention_mask).softmax(dim=-1) * GATES.pop(0)
    return (weights @ value).transpose(1, 2).contiguous(), weights


transformers.AttentionInterface.register("gated", gated)
AttentionMaskInterface.register("gated", eager_mask)


def their_logits(theirs, model, question, gates):
    GATES[:] = gates.unbind()
    ids, segments, _ = model.collate([question.encode(model)])
    result = theirs(ids, **({"token_type_ids": segments} if model.uses_segment_ids else {}))
    assert not GATES
    return result.logits[0] if question.task in ("label", "next-sentence") else result.logits[0, question.position]


@pytest.mark.parametrize(
    ("family", "kind", "text", "pair"),
    [
        ("Bert", "BertForMaskedLM", "the owls [MASK] it.", None),
        ("Bert", "BertForNextSentencePrediction", "owls hunt.", "it was"),
        ("Bert", "BertForTokenClassification", "owls hunt.", None),
        ("DistilBert", "DistilBertForSequenceClassification", "the crow was.", None),
        ("Roberta", "RobertaForMaskedLM", "The crow<mask>.", "Why?"),
        ("GPT2", "GPT2LMHeadModel", "The crow flew", None),
    ],
)
def test_effects_and_cuts_are_those_of_gated_attention(tmp_path, family, kind, text, pair):
    save_random(tmp_path, family, kind, half=False, bare=False)
    model = bv.load(tmp_path, "cpu")
    theirs = getattr(transformers, kind).from_pretrained(tmp_path, attn_implementation="gated").eval()
    question = model.question(text, pair)
    count = len(question.encode(model))
    gates = torch.ones(2, count, count, requires_grad=True)
    probability = their_logits(theirs, model, question, gates).double().softmax(dim=-1)[question.target]
    (expected,) = torch.autograd.grad(probability.logit(), gates)

    links = model.flow(text, pair)
    assert list(links.columns) == ["layer", "source", "target", "effect"]
    assert len(links) == (count * (count + 1) if family == "GPT2" else 2 * count * count)
    assert links.effect.abs().is_monotonic_decreasing
    found = expected[links.layer.to_numpy() - 1, links.target.to_numpy().copy(), links.source.to_numpy().copy()]
    assert links.effect.tolist() == pytest.approx(found.tolist(), abs=1e-5)

    cuts, gates = [tuple(link) for link in links[["layer", "source", "target"]].to_numpy()[:3]], gates.detach()
    for layer, source, target in cuts:
        gates[layer - 1, target, source] = 0
    after = their_logits(theirs, model, question, gates).detach().softmax(dim=-1)
    table = model.cut(question, cuts)
    assert (table.intact[0], table.ablated[0]) == pytest.approx(
        (probability.item(), after[question.target].item()), abs=1e-5
    )
    assert table.ablated.max() == pytest.approx(float(after.max()), abs=1e-5)
    shown = overview.outcome_with_cuts(
        model, overview.query_flow(model, text, pair or "", question.task, None, None), cuts
    )
    assert shown.followed.value == pytest.approx(table.ablated[0], abs=1e-5)


def test_a_feed_forward_steps_effect_is_the_gradient_of_a_gate_on_its_output(tiny):
    theirs, tokenizer = oracle.reference(oracle.TINY)
    found, gates = overview.query_flow(tiny, LISBON, "", "word", None, None), torch.ones(2, 14, 1, requires_grad=True)
    with ExitStack() as hooks:
        for layer, gate in zip(theirs.bert.encoder.layer, gates, strict=True):
            hooks.enter_context(layer.output.dense.register_forward_hook(lambda *call, gate=gate: call[2] * gate))
        logits = theirs(**tokenizer(LISBON, return_tensors="pt")).prediction_logits[0, 11]
    (expected,) = torch.autograd.grad(logits.double().softmax(dim=-1).max().logit(), gates)
    torch.testing.assert_close(found.mlp_effects, expected[..., 0], atol=1e-4, rtol=1e-3)


def test_what_bert_base_says_about_lisbon(base):
    links = base.flow(LISBON)
    assert links.iloc[:2].to_numpy().round(2).tolist() == [[12, 4, 11, 3.47], [10, 10, 11, 0.54]]
    table = base.cut(LISBON, [(12, 4, 11)]).set_index("answer").round(3)
    assert (table.intact["portuguese"], table.ablated["portuguese"], table.ablated["french"]) == (0.932, 0.201, 0.25)


def test_the_guess_under_each_layer_is_the_head_on_that_layers_output(tiny):
    found = overview.make_overview(tiny, overview.query_flow(tiny, LISBON, "", "word", None, None))
    hidden, theirs = oracle.outputs(oracle.TINY, LISBON)[1].hidden_states, oracle.reference(oracle.TINY)[0]
    expected = [theirs.cls.predictions(vectors[0, 11]).detach().softmax(dim=-1).max(dim=-1) for vectors in hidden[1:]]
    assert [guess.number for guess in found.outcome.guesses] == [int(top.indices) for top in expected]
    assert [guess.value for guess in found.outcome.guesses] == pytest.approx(
        [top.values.item() for top in expected], abs=1e-4
    )


def test_a_long_text_keeps_the_mask_and_its_strongest_link_in_few_rows(tiny):
    found = overview.make_overview(
        tiny, overview.query_flow(tiny, "It rained all day. " * 30 + LISBON, "", "word", None, None)
    )
    folds = sum(at not in found.rows and (at == 0 or at - 1 in found.rows) for at in range(len(found.tokens)))
    assert 8 <= len(found.rows) + folds <= overview.MAX_ROWS
    assert {found.position, *found.featured[1:]} <= set(found.rows)
    assert {at for link in found.links for at in link[1:3]} <= set(found.rows)


@pytest.mark.parametrize(
    "links", [[(0, 1, 1)], [(3, 1, 1)], [(1, 1, 99)], [(1, -1, 1)], [(1, 1)], (1, 1, 1), [(1.5, 1, 1)]]
)
def test_a_wrong_link_is_refused_with_what_would_be_right(tiny, links):
    with pytest.raises(bv.ExplorerError, match="a layer from 1 to 2, and positions from 0 to 13"):
        tiny.cut(LISBON, links)


@pytest.mark.parametrize(
    ("family", "kind", "tasks"),
    [
        ("Bert", "BertForPreTraining", ["word"] * 3),
        ("Bert", "BertForPreTraining", ["word", "next-sentence", "word"]),
        ("Bert", "BertForQuestionAnswering", ["answer"] * 3),
        ("GPT2", "GPT2LMHeadModel", ["next-word"] * 3),
        ("GPT2", "GPT2ForSequenceClassification", ["label"] * 3),
        ("", "ModernBertForMaskedLM", ["word"] * 3),
        ("", "MistralForCausalLM", ["next-word"] * 3),
        ("", "T5ForConditionalGeneration", ["first-word"] * 3),
    ],
)
def test_questions_asked_together_or_layer_by_layer_get_the_same_numbers(tmp_path, family, kind, tasks):
    save_random(tmp_path, family, kind, half=False, bare=False) if family else save_tiny(tmp_path, kind)
    model = bv.load(tmp_path, "cpu")
    texts = [
        ("the [MASK] hunt", "it was"),
        ("the crow was [MASK] it, the owls", "owls hunt it"),
        ("owls [MASK]", "a b"),
    ]
    asked = [(*both, task, None, target) for both, task, target in zip(texts, tasks, (None, None, 1), strict=True)]
    together = overview.query_flows(model, asked)
    for one, found, whole in zip(asked, together, overview.make_overviews(model, together), strict=True):
        alone = overview.query_flow(model, *one)
        assert found.question == alone.question
        torch.testing.assert_close(found[1:], alone[1:], atol=1e-4, rtol=1e-3)
        in_layers = checkpointed_flow(model, alone.question, follow_top=one[2] != "answer" and one[4] is None)
        assert in_layers.question == alone.question
        torch.testing.assert_close(in_layers[1:], alone[1:], atol=1e-4, rtol=1e-3)
        cut = overview.outcome_with_cuts(model, alone, [link := whole.featured], by_layer=False)
        for ours, expected in (
            (whole.outcome, overview.outcome_with_cuts(model, alone)),
            (whole.without_featured, cut),
        ):
            for answers, others in ((ours.top, expected.top), (ours.guesses, expected.guesses)):
                assert [answer.name for answer in answers] == [answer.name for answer in others]
                assert [answer.value for answer in answers] == pytest.approx([a.value for a in others], abs=1e-5)
        assert cut.followed.value != whole.outcome.followed.value
        opened = overview.layer_detail(model, alone, link[0], link[2], link[1])
        assert overview.best_head(model, found, link) == opened.best_head
