"""Neuron attribution, ablation and top activations, against hooks in transformers."""

import math
import tracemalloc
from functools import cache

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.neurons import activations
from bertviz_core.analysis.neurons.gates import random_neurons
from bertviz_core.analysis.neurons.index import index_neurons
from bertviz_core.analysis.question import available_tasks
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.errors import EmptyTextError, ExplorerError, NoInternalsError
from tests.analysis.neurons.hooks import hooked, run, their_neurons
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LISBON = "She moved to Lisbon, so she learned to speak [MASK]."
TEXTS = [
    "the owls hunt",
    "it was the crow",
    "a jug",
    "owls hunt the crow because it was thirsty and the jug was full",
    "was it a jug",
    "crow",
]
KINDS = [
    ("BertForPreTraining", {}),
    ("BertForSequenceClassification", {"num_labels": 1, "problem_type": "regression"}),
    ("DistilBertForSequenceClassification", {"num_labels": 3}),
    ("RobertaForTokenClassification", {"num_labels": 3}),
    ("XLMRobertaForQuestionAnswering", {}),
    ("CamembertForMaskedLM", {}),
    ("ElectraForMaskedLM", {}),
    ("ModernBertForMaskedLM", {"local_attention": 4}),
    ("ModernBertForSequenceClassification", {"classifier_pooling": "mean"}),
    ("GPT2LMHeadModel", {}),
    ("LlamaForCausalLM", {"mlp_bias": True}),
    ("MistralForCausalLM", {"sliding_window": 3}),
    ("Qwen2ForSequenceClassification", {"problem_type": "multi_label_classification"}),
    ("Qwen3ForCausalLM", {}),
    ("T5ForConditionalGeneration", {}),
    ("T5ForConditionalGeneration", {"feed_forward_proj": "gated-gelu"}),
]


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: kind[0])
def both(request, tmp_path_factory):
    """Our model, and transformers' own."""
    theirs = save_tiny(folder := tmp_path_factory.mktemp("model"), request.param[0], **request.param[1])
    return bv.load(folder, "cpu"), theirs


def test_every_native_family_is_among_the_kinds():
    assert set(FAMILIES) <= {getattr(transformers, name).config_class.model_type for name, _ in KINDS}


def their_answers(model, theirs, question, gates):
    """The logits among which the question's task chooses."""
    encoded = question.encode(model)
    with hooked(theirs, lambda layer, neurons: neurons * gates[layer]):
        output = run(model, theirs, encoded)
    if question.task == "answer":
        allowed = torch.tensor(encoded.segments).bool() & ~torch.tensor(encoded.special)
        allowed[0] = True  # the first token stands for "no answer"
        return output.start_logits[0].masked_fill(~allowed, -math.inf)
    if question.task == "next-sentence":
        return output.seq_relationship_logits[0]
    logits = output.get("prediction_logits", output.get("logits"))[0]
    return logits if question.task == "label" else logits[0 if question.task == "first-word" else question.position]


def test_effects_and_ablations_are_those_of_a_gate_in_transformers(both):
    model, theirs = both
    problem = theirs.config.problem_type if "label" in available_tasks(model) else None
    shown = {"regression": lambda x: x, "multi_label_classification": torch.sigmoid}.get(
        problem, lambda x: x.softmax(0)
    )
    for task in available_tasks(model):
        pair = TEXTS[1] if task in ("answer", "next-sentence") else None
        question = model.question("the owls hunt" + " [MASK]" * (task == "word"), pair, task=task)
        gates = torch.ones(model.config.layers, model.config.ffn_width, requires_grad=True)
        intact = shown(their_answers(model, theirs, question, gates).double())[question.target]
        (expected,) = torch.autograd.grad(intact if problem == "regression" else intact.logit(), gates)

        table = model.neuron_importance(question)
        assert list(table.columns) == ["layer", "neuron", "effect"]
        assert (len(table), table.effect.is_monotonic_decreasing) == (gates.numel(), True)
        found = torch.tensor(table.sort_values(["layer", "neuron"]).effect.to_numpy()).view_as(expected)
        torch.testing.assert_close(found, expected, atol=1e-3 * expected.abs().max().item(), rtol=0)
        if task == available_tasks(model)[0]:
            assert model.neuron_importance(question.text, pair).equals(table)

        off, gates = table.head(7)[["layer", "neuron"]].to_numpy(), gates.detach().clone()
        gates[off[:, 0] - 1, off[:, 1]] = 0
        ablated = shown(their_answers(model, theirs, question, gates))[question.target]
        answers = model.switch_off_neurons(question, off)
        assert list(answers.columns) == ["answer", "intact", "ablated"]
        assert [answers.intact[0], answers.ablated[0]] == pytest.approx([intact.item(), ablated.item()], abs=2e-5)
        assert abs(intact - ablated) > 2e-4


def test_top_activations_and_the_index_are_those_of_a_hook_in_transformers(both):
    model, theirs = both
    special = set(transformers.AutoTokenizer.from_pretrained(model.name).all_special_ids)
    encode, index = cache(model.tokenizer.encode), index_neurons(model, [*TEXTS, " ", TEXTS[0]])
    neurons = {text: their_neurons(model, theirs, text) for text in TEXTS}
    for layer, neuron, sign in [(1, 0, 1), (2, 7, 1), (2, 39, -1)]:
        expected = {}
        for text in TEXTS:
            values = zip(
                neurons[text][layer - 1, :, neuron].tolist(), encode(text).tokens, encode(text).ids, strict=True
            )
            ordinary = [(value, token) for value, token, token_id in values if token_id not in special]
            expected[text] = max(ordinary, key=lambda one: sign * one[0])
        peaks = sorted((peak for peak, _ in expected.values()), reverse=sign > 0)

        table = model.top_activations(layer, neuron, iter([*TEXTS, "", *TEXTS]), 4, lowest=sign < 0)
        assert (list(table.columns), table.text.is_unique) == (["text", "token", "activation"], True)
        assert table.activation.tolist() == pytest.approx(peaks[:4], abs=1e-4)
        assert table.activation.tolist() == pytest.approx([expected[text][0] for text in table.text], abs=1e-4)
        assert table.token.tolist() == [expected[text][1] for text in table.text]
        if sign > 0 or model.config.gated:
            listed = index.top_texts((layer, neuron), sign < 0)
            assert [expected[text][0] for text in listed] == pytest.approx(peaks, abs=1e-4)
            assert index.mean_peak((layer, neuron), sign < 0) == pytest.approx(sum(peaks) / len(peaks), abs=1e-4)


def test_the_portugal_neuron(base):
    table = base.neuron_importance(LISBON)
    top = list(zip(table.layer[:5], table.neuron[:5], strict=True))
    assert top[:4] == [(8, 842), (11, 2506), (10, 2731), (10, 703)]
    assert table.effect[0] == pytest.approx(1.118, abs=1e-3)
    variants = [top[:1], top, random_neurons(base, 5), [(8, neuron) for neuron in range(3072)]]
    left = [base.switch_off_neurons(LISBON, off).ablated[0] for off in variants]
    assert left == pytest.approx([0.666, 0.181, 0.932, 0.270], abs=2e-3)


def test_a_string_and_a_file_are_read_sentence_by_sentence(tiny, tmp_path):
    sentences = ["Owls hunt at night.", "The jug was full.", "Who won?"]
    (file := tmp_path / "texts.txt").write_text("\n".join(sentences))
    expected = tiny.top_activations(2, 5, sentences)
    assert sorted(expected.text) == sorted(sentences)
    assert tiny.top_activations(2, 5, " ".join(sentences)).equals(expected)
    assert tiny.top_activations(2, 5, file).equals(expected)


def test_what_the_model_cannot_read_is_reported_and_never_ranked(tiny):
    with pytest.warns(UserWarning, match="part of 1 text|cannot spell 1 of") as notes:
        table = tiny.top_activations(1, 0, ["owls " * 600, "🦉", "[MASK]", "[MASK] hunt"])
    assert (len(notes), sorted(table.token)) == (2, ["hunt", "owls"])


def test_memory_does_not_grow_with_the_corpus(tiny, monkeypatch):
    def peak_bytes(count):
        tracemalloc.start()
        tiny.top_activations(1, 0, (f"owl number {number}" for number in range(count)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    monkeypatch.setattr(activations, "SORT_BUFFER", 16)
    peak_bytes(20)
    assert peak_bytes(640) < 1.5 * peak_bytes(64)


def test_random_neurons_follow_their_seed_and_avoid_those_named(tiny):
    first_layer = [(1, neuron) for neuron in range(512)]
    assert random_neurons(tiny, 5, 1) == random_neurons(tiny, 5, 1) != random_neurons(tiny, 5, 2)
    assert sorted(random_neurons(tiny, 512, avoid=first_layer)) == [(2, neuron) for neuron in range(512)]
    assert len(set(random_neurons(tiny, 600, avoid=first_layer))) == 600


@pytest.mark.parametrize("neuron", [(0, 1), (3, 1), (1, -1), (1, 512), (1.0, 2), ("1", "2"), (1, 2, 3), 7])
def test_a_neuron_that_does_not_exist_is_refused_with_the_range(tiny, neuron):
    with pytest.raises(ExplorerError, match="layer from 1 to 2, and a neuron from 0 to 511"):
        tiny.switch_off_neurons(LISBON, [neuron])


def test_other_bad_input_is_refused(tiny, tmp_path):
    with pytest.raises(ExplorerError, match="is no neuron"):
        tiny.top_activations(0, 0, TEXTS)
    with pytest.raises(ExplorerError, match="top_k"):
        tiny.top_activations(1, 0, TEXTS, top_k=0)
    with pytest.raises(EmptyTextError):
        tiny.top_activations(1, 0, [" "])
    save_tiny(tmp_path, "AlbertForMaskedLM")
    with pytest.raises(NoInternalsError):
        bv.load(tmp_path, "cpu").top_activations(1, 0, TEXTS)
