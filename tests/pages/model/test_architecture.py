"""The architecture's shapes against a real pass, and its parameters against transformers."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

import bertviz_core as bv
from bertviz_core.model.tap import Recorder
from bertviz_core.ui.registry import ROUTES
from pages.model.architecture import describe
from tests import snippets, views
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SLOW_KINDS = [
    "GPT2LMHeadModel",
    "ElectraForMaskedLM",
    "ModernBertForMaskedLM",
    "Qwen3ForTokenClassification",
    "RobertaForQuestionAnswering",
    "T5ForConditionalGeneration",
]


@pytest.mark.parametrize(
    "kind", ["BertForPreTraining", "LlamaForCausalLM", *(pytest.param(k, marks=pytest.mark.slow) for k in SLOW_KINDS)]
)
def test_the_shapes_are_those_of_a_pass_and_a_layers_parameters_those_of_transformers(tmp_path, kind):
    reference, model = save_tiny(tmp_path, kind), bv.load(str(tmp_path), "cpu")
    encoded, seen = model.tokenizer.encode("the owls hunt"), Recorder("*")
    hidden = model.run([encoded], seen)
    found = describe(model, len(encoded))
    steps = {part.kind: list(part.steps.values()) for part in found.block}
    shapes = {name.removeprefix("layers.1."): tuple(tensor.shape[1:]) for name, tensor in seen.items()}
    assert [steps["attention"][at] for at in (0, -2, -1)] == [
        shapes[n] for n in ("queries", "weights", "attention_output")
    ]
    assert steps["feed-forward"] == [shapes["neurons"], shapes["feed_forward_output"]]
    assert [*found.inputs[1].steps.values()] == [shapes["embeddings.tokens"]]
    assert [*found.outputs[-1].steps.values()] == [tuple(hidden.shape[1:])]
    if model.network.lm_head:
        assert [*found.heads[0].steps.values()] == [tuple(model.network.lm_logits(hidden).shape[1:])]
    assert ("Position" in str(found.inputs)) == ("embeddings.positions" in seen)
    second_layer = re.compile(r"(?!decoder)\D*\.1\.")
    theirs = sum(weight.numel() for name, weight in reference.named_parameters() if second_layer.match(name))
    assert sum(part.parameters for part in found.block) == theirs


def test_check_yourself_counts_a_layers_parameters(tiny):
    attention, mlp = 4 * (128 * 128 + 128), 2 * 128 * 512 + 512 + 128
    _, reason = views.answer(views.run("model", model="bert-tiny"), 3, "The feed-forward step")
    assert reason.right
    assert f"attention has {attention:,} parameters and the feed-forward step {mlp:,}." in str(reason.reading)


def test_it_follows_the_sentence_and_each_part_leads_to_a_view_that_opens(tiny):
    view = views.run("model", view="architecture", model="bert-tiny", text="Owls hunt.", pair="Mice hide.")
    assert view.reading.startswith("Each of the 2 layers takes 9 × 128 numbers")
    assert snippets.unprinted_figures(view.reading, snippets.snippet(view)) == []
    data = view.figures[0].data
    links = {part["link"]["href"] for stage in ("inputs", "block", "outputs", "heads") for part in data[stage]}
    for link in map(urlsplit, links):
        assert (path := link.path.removeprefix("./")) in ROUTES
        assert "link" not in views.run(path, model="bert-tiny", **dict(parse_qsl(link.query))).notices
