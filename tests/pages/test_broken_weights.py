"""Every view and every verdict, with weights that hold a NaN and with weights that are all zero."""

import json
import math
import re
from functools import cache
from urllib.parse import urlencode

import pytest

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Feedback, Picture
from bertviz_core.ui.registry import ROUTES
from bertviz_core.wording import Reading
from tests import oracle, views
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LESSONS = sorted(ROUTES.keys() - {"copy-task", "pretrain", "finetune", "deck", "glossary", "tasks", "data"})
PATHS = {
    "BertForPreTraining": LESSONS,
    "LlamaForCausalLM": LESSONS,
    "BertForSequenceClassification": ["model", "what-matters", "tasks", "data"],
    "BertForTokenClassification": ["model", "what-matters", "tasks"],
    "BertForQuestionAnswering": ["model", "what-matters", "tasks"],
    "T5ForConditionalGeneration": LESSONS,
}
MODEL_CHECKED = "checked=" + "1" * len(ROUTES["model"].page.checks)
NOT_A_NUMBER = re.compile(r"\b(nan|inf|infinity)\b", re.IGNORECASE)


def every_view(folder, kind, damage=lambda name, weight: None):
    """Each picture that needs no second model. A page's first also has a pick for each question of Check yourself."""
    model = save_tiny(folder, kind)
    for name, weight in model.named_parameters():
        damage(name, weight.data)
    model.save_pretrained(folder)
    MODEL_STORE.open(str(folder)).done.wait()
    found = {}
    for path in PATHS[kind]:
        first, *others = views.samples(path)
        picks = "1" * len(ROUTES[path].page.checks)
        for settings in (first | ({"checked": picks} if picks else {}), *others):
            if not {"task", "against", "tuned"} & settings.keys() and settings.get("view") != "gpt":
                found[path, urlencode(settings)] = views.run(path, model=folder, **settings)
    return found


def findings(view):
    return {str(part.reading if isinstance(part, Feedback) else part) for part in view.all(Reading | Feedback)}


def printed_nans(view):
    said = " ".join([views.words(view), *findings(view)]).replace("hold NaN", "")
    sent = json.dumps([picture.data for picture in view.all(Picture)], default=lambda _: None)
    return NOT_A_NUMBER.findall(said + sent)


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    @cache
    def findings_of(kind):
        return {link: findings(view) for link, view in every_view(tmp_path_factory.mktemp("whole"), kind).items()}

    return findings_of


def slow(*cases):
    return [pytest.param(*case, marks=pytest.mark.slow) for case in cases]


@pytest.mark.parametrize(
    ("kind", "tensor"),
    [
        ("BertForPreTraining", "layer.1.attention.self.query.weight"),
        *slow(
            ("BertForPreTraining", "embeddings.LayerNorm.bias"),
            ("BertForPreTraining", "layer.1.output.dense.weight"),
            ("BertForPreTraining", "predictions.bias"),
            ("BertForPreTraining", "pooler.dense.weight"),
            ("LlamaForCausalLM", "layers.1.mlp.up_proj"),
            ("LlamaForCausalLM", "lm_head"),
            ("T5ForConditionalGeneration", "relative_attention_bias"),
            ("T5ForConditionalGeneration", "decoder.block.1.layer.1.EncDecAttention.q"),
            ("BertForSequenceClassification", "classifier.weight"),
            ("BertForTokenClassification", "classifier.weight"),
            ("BertForQuestionAnswering", "qa_outputs.weight"),
        ),
    ],
)
def test_with_a_nan_a_page_says_what_it_would_without_or_refuses(tmp_path, healthy, kind, tensor):
    def damage(name, weight):
        if tensor in name:
            weight[0] = math.nan

    refusals = 0
    for link, view in every_view(tmp_path, kind, damage).items():
        assert not printed_nans(view), link
        assert findings(view) <= healthy(kind)[link], link
        if findings(view) != healthy(kind)[link]:
            assert "not finite" in " ".join(views.errors(view)), link
            refusals += 1
    assert refusals


ALL_TIED = {
    ("model", MODEL_CHECKED): "It cannot choose between .+ and more .+ No link between two tokens moves this answer",
    ("atlas", "view=alike"): "All 8 heads attend alike",
    ("atlas", "view=repeats"): "All heads score the same",
    ("compare", "view=path"): "a cosine of 0 after every layer",
    ("fill-mask", "checked=111"): "no favourite",
    ("fill-mask", "view=layers"): "No prediction leads",
    ("layer", "step=softmax"): "spreads its attention evenly",
    ("layer", "step=mix"): "Every weighted value is zero",
    ("neurons", "checked=111"): "With every neuron on.+none stands out",
    ("neurons", "view=layers"): "No single layer is needed",
    ("next-sentence", "checked=111"): "undecided",
    ("positions", "checked=111"): "No output changed",
    ("tokens", "view=neighbours"): "No row is nearest",
}


@pytest.mark.parametrize("kind", ["BertForPreTraining", *slow(*((kind,) for kind in list(PATHS)[1:]))])
def test_with_zeros_no_page_fails_and_none_finds_a_winner(tmp_path, kind):
    found = every_view(tmp_path, kind, lambda name, weight: weight.zero_())
    for link, view in found.items():
        assert not printed_nans(view), link
        assert "not finite" not in view.notices, link
    stages = found["model", MODEL_CHECKED].figures[0].data["stages"]
    assert stages[2].caption.startswith("No link between two tokens moves this answer.")
    if kind == "BertForPreTraining":
        assert [link for link, said in ALL_TIED.items() if not re.search(said, found[link].reading)] == []


@pytest.mark.parametrize(
    ("path", "question", "right"),
    [
        ("positions", 1, {"Yes, the same"}),
        ("positions", 3, {"Position 6", "Position 15"}),
        ("masking", 2, {"Masked", "Random", "Kept"}),
        ("fill-mask", 1, {"It stays"}),
        ("fill-mask", 2, {"A word", "A punctuation mark"}),
        ("next-sentence", 1, {"For both orders"}),
    ],
)
def test_a_verdict_allows_all_that_tie_and_is_withheld_for_a_nan(filled, path, question, right):
    choices = ROUTES[path].page.checks[question - 1].choices
    tied, broken = (views.run(path, model=filled[value]) for value in ("0", "nan"))
    assert {choice for choice in choices if views.answer(tied, question, choice)[1].right} == right
    before = len(views.errors(broken))
    broken, feedback = views.answer(broken, question, choices[0])
    assert feedback is None
    assert ["not finite" in error for error in views.errors(broken)[before:]] == [True]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """By the one value of all its weights: a model that knows the words of the questions."""
    folders = {value: tmp_path_factory.mktemp("filled") for value in ("0", "nan")}
    for value, folder in folders.items():
        model = oracle.save_random_bert(folder)
        for weight in model.parameters():
            weight.data.fill_(float(value))
        model.save_pretrained(folder)
        (folder / "vocab.txt").write_text("\n".join([*oracle.VOCABULARY[:-2], "piano", "pianist"]))
        MODEL_STORE.open(str(folder)).done.wait()
    return folders
