"""Patching against transformers with hooks, one pass for each patch."""

from itertools import combinations

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.interventions import cached_forward
from bertviz_core.analysis.interventions.activation_patching import ActivationPatcher, activation_patching
from bertviz_core.analysis.interventions.patching_pair import make_patching_pair
from bertviz_core.errors import ExplorerError, MissingHeadError
from pages.what_matters.patching_examples import patching_examples
from tests.made import GPT, made
from tests.tiny_families import save_tiny

PROJECTIONS = ("attention.output.dense", "out_lin", "attn.c_proj", "o_proj", "attn.Wo", "SelfAttention.o")
BLOCKS = ("Layer", "Block")
MILK = "After John and Mary went to the store, {} gave a bottle of milk to"


@torch.no_grad()
def with_hooks(theirs, clean, corrupt, difference, by):
    """`difference(ids)` runs `theirs`. Gives the share for each layer and head, or each layer and token."""
    stack = theirs.encoder if theirs.config.is_encoder_decoder else theirs
    if by == "head":
        modules = [module for name, module in stack.named_modules() if name.endswith(PROJECTIONS)]
    else:
        modules = [one for name, one in stack.named_modules() if name[-1:].isdigit()]
        modules = [module for module in modules if type(module).__name__.endswith(BLOCKS)]
    assert len(modules) == theirs.config.num_hidden_layers
    kept, count = [], theirs.config.num_attention_heads if by == "head" else len(clean)
    hooks = [module.register_forward_pre_hook(lambda _, given: kept.append(given[0])) for module in modules]
    high = difference(clean)
    for hook in hooks:
        hook.remove()
    low, shares = difference(corrupt), torch.zeros(len(modules), count)
    for layer, module in enumerate(modules):
        for index in range(count):

            def swap(_, given, layer=layer, index=index):
                x, width = given[0].clone(), given[0].shape[-1] // count
                place = (..., slice(index * width, (index + 1) * width)) if by == "head" else (0, index)
                x[place] = kept[layer][place]
                return x, *given[1:]

            with module.register_forward_pre_hook(swap):
                shares[layer, index] = (difference(corrupt) - low) / (high - low)
    return shares


def two_texts(model, ending):
    """Of one length in this small vocabulary, and the same at the start."""
    texts = [f"the owls hunt {word} and it was{ending}" for word in ("the", "it", "a", "owls", "jug", "was")]
    return next(pair for pair in combinations(texts, 2) if len({len(model.tokenizer.encode(one)) for one in pair}) == 1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("GPT2LMHeadModel", {}),
        ("BertForMaskedLM", {}),
        ("MistralForCausalLM", {"sliding_window": 4}),
        ("T5ForConditionalGeneration", {}),
        ("DistilBertForSequenceClassification", {"num_labels": 3}),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                *((kind, {}) for kind in ("LlamaForCausalLM", "Qwen2ForCausalLM", "Qwen3ForCausalLM")),
                *((f"{family}ForMaskedLM", {}) for family in ("Roberta", "XLMRoberta", "Camembert", "Electra")),
                ("ModernBertForMaskedLM", {}),
                ("ModernBertForSequenceClassification", {"classifier_pooling": "mean"}),
                ("GPT2ForSequenceClassification", {}),
            ]
        ),
    ],
)
def test_it_matches_one_hooked_pass_for_each_patch(tmp_path, monkeypatch, kind, settings):
    monkeypatch.setattr(cached_forward, "CPU_BATCH_TOKENS", 60)  # so that batches start and end inside a layer
    theirs = save_tiny(tmp_path, kind, num_hidden_layers=3, **settings)
    model, is_masked, has_labels = bv.load(tmp_path, "cpu"), "Masked" in kind, "Classification" in kind
    texts = two_texts(model, f"{model.tokenizer.special.mask}." * is_masked)
    words = ("LABEL_1", "label_0") if has_labels else ("the", "it")
    clean, corrupt = (model.tokenizer.encode(text).ids for text in texts)
    pipeline = model.tokenizer.pipeline
    start, *ids = (
        pipeline.encode(text, add_special_tokens=False).ids for text in ("owls", *map("owls {}".format, words))
    )
    answer, rival = (1, 0) if has_labels else (one[len(start)] for one in ids)

    def difference(ids):
        start = {"decoder_input_ids": torch.tensor([[model.config.decoder_start_id]])} if "T5" in kind else {}
        logits = theirs(torch.tensor([ids]), **start).logits[0]
        logits = logits if has_labels else logits[ids.index(model.tokenizer.mask_id) if is_masked else -1]
        return logits[answer] - logits[rival]

    for by in ("head", "residual"):
        expected = with_hooks(theirs, clean, corrupt, difference, by)
        assert expected.abs().max() > 0.05
        torch.testing.assert_close(model.patch(*texts, *words, by=by), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (
            ("the owls hunt [MASK]", "the cat hunt [MASK]", "it", "was"),
            r"has 6 tokens and the corrupt text 8.* position 2.*“owls \| hunt.*“c \| ##a \| ##t",
        ),
        (("owls [MASK]", "Owls [MASK]", "it", "was"), "same tokens in both texts, so there is no difference"),
        (("owls [MASK]", "[MASK] owls", "it", "was"), "position 2 of the clean text and 1 of the corrupt"),
        (("owls [MASK]", "owls hunt", "it", "was"), "The corrupt text has no mask"),
        ((" ", "jug [MASK]", "it", "was"), "The clean text is empty"),
        (("owls [MASK]", "jug [MASK]", "it", " "), "The rival is empty"),
        (("owls [MASK]", "jug [MASK]", "it", " It"), "are the same, “it”"),
        (("owls [MASK]", "jug [MASK]", "cat", "cot"), "start with the same token, “c”"),
        (("owls [MASK]", "jug [MASK]", "猫", "it"), "cannot spell the answer"),
        (("owls " * 40 + "[MASK]", "jug " * 40 + "[MASK]", "it", "was"), "reads 32 at most"),
        (("owls [MASK]", "jug [MASK]", "it", "was", "neuron"), "not by “neuron”"),
    ],
)
def test_what_cannot_be_patched_says_why(asked, message):
    with pytest.raises(ExplorerError, match=message):
        made().patch(*asked)


def test_a_change_that_the_answer_cannot_see_asks_for_one_that_it_depends_on():
    model = made(**GPT)
    embeddings = model.network.embeddings.tokens.weight
    owls, jug = (model.tokenizer.pipeline.token_to_id(word) for word in ("owls", "jug"))
    embeddings[jug] = embeddings[owls]
    with pytest.raises(ExplorerError, match=r"in both texts, .* change a word that the answer depends on"):
        model.patch("owls hunt", "jug hunt", "it", "was")
    assert model.patch("owls hunt", "crow hunt", "it", "was").any()


def test_a_model_that_cannot_tell_the_texts_apart_has_nothing_to_explain():
    with pytest.raises(ExplorerError, match="in both texts, so there is no difference to explain"):
        made(zero="attention.value").patch("owls [MASK]", "jug [MASK]", "it", "was")


def test_a_word_of_several_tokens_is_followed_by_its_first_with_a_warning():
    model, texts = made(), ("owls [MASK]", "jug [MASK]")
    with pytest.warns(UserWarning, match=r"the rival “cat” has 3: “c \| ##a \| ##t”"):
        assert model.patch(*texts, "it", "cat").equal(model.patch(*texts, "it", "c"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("BertForTokenClassification", {}, "no head that chooses either"),
        ("BertForSequenceClassification", {"num_labels": 1}, "gives a score"),
        ("AlbertForMaskedLM", {}, "transformers"),
    ],
)
def test_a_model_without_a_choice_or_an_inside_is_refused(tmp_path, kind, settings, message):
    save_tiny(tmp_path, kind, **settings)
    with pytest.raises(MissingHeadError, match=message):
        bv.load(tmp_path, "cpu").patch("owls [MASK]", "jug [MASK]", "it", "was")


@pytest.mark.parametrize("settings", [{}, GPT])
def test_patches_stay_on_their_device_and_read_nothing_back(settings):
    model = made(**settings)
    asked = make_patching_pair(model, "the owls hunt [MASK]", "the crow hunt [MASK]", "it", "was")
    model.network.to("meta")
    assert {ActivationPatcher(model, asked).logit_differences(by).device.type for by in ("head", "residual")} == {
        "meta"
    }


@pytest.mark.gpu
@pytest.mark.parametrize("by", ["head", "residual"])
def test_a_gpu_gives_the_same_shares(by):
    here, there = bv.load("toy", "cpu"), bv.load("toy")
    (case,) = patching_examples(here, "word").values()
    torch.testing.assert_close(there.patch(*case, by=by), here.patch(*case, by=by), atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def gpt2():
    return bv.load("gpt2", "cpu")


@pytest.mark.slow
def test_gpt2_has_the_known_circuit(gpt2):
    plain = activation_patching(
        gpt2, make_patching_pair(gpt2, MILK.format("Mary"), MILK.format("John"), "John", "Mary")
    )
    assert plain[:2] == pytest.approx((4.124, -2.272), abs=1e-3)
    found = activation_patching(
        gpt2, make_patching_pair(gpt2, *next(iter(patching_examples(gpt2, "next-word").values())))
    )
    assert found[:2] == pytest.approx((4.276, -2.738), abs=1e-3)
    table = found.table().iloc[[0, 1, 2, 3, -2, -1]]
    assert table[["layer", "head"]].to_numpy().tolist() == [[9, 11], [6, 6], [8, 10], [9, 7], [12, 11], [11, 8]]
    assert table.restored.tolist() == pytest.approx([0.366, 0.341, 0.304, 0.290, -0.207, -0.479], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "word", "token"),
    [
        ("to", "John", " John"),
        ("to ", " John", " John"),
        ('to "', "John", "John"),
        ("to\n", "John", "John"),
        ('to "Al"', "John", " John"),
        ("to", ",", ","),
        ("walk", "##ing", "ing"),
        ("to [MASK].", "John", " John"),
    ],
)
def test_an_answer_gets_the_space_that_its_place_needs(gpt2, ending, word, token):
    asked = make_patching_pair(gpt2, f"Mary gave it {ending}", f"John gave it {ending}", word, "Mary")
    assert (gpt2.tokenizer.pipeline.decode([asked.question.target]), asked.notes) == (token, ())
