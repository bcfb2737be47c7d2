"""Each refusal of the analyses is provoked, and then its advice is followed."""

import copy
import inspect
import random
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch

import bertviz_core as bv
from bertviz_core.analysis import layer_activations
from bertviz_core.analysis.heads import syntax
from bertviz_core.analysis.layer_activations import LayerSwitches
from bertviz_core.api import Model
from bertviz_core.text import nsp_pairs
from bertviz_core.text.files.treebank import ParsedSentence
from bertviz_core.text.masking import MaskingConfig
from bertviz_core.text.wordpiece import SPECIAL_TOKENS, train_wordpiece, wordpiece_tokenizer
from pages.copy_task import decoding
from pages.finetune import classification
from pages.next_sentence import documents, joint_loss
from pages.tokens import tokenization
from tests import oracle
from tests.sentence_folders import save_embedder
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXT, OTHER, LONG = "owls hunt the [MASK] .", "it hunt the [MASK] .", "the crow was it . " * 8
LIMIT = 32
KINDS = {
    "bert": ("BertForPreTraining", {}),
    "label": ("BertForSequenceClassification", {}),
    "score": ("BertForSequenceClassification", {"num_labels": 1, "problem_type": "regression"}),
    "nli": ("BertForSequenceClassification", {"id2label": {0: "contradiction", 1: "entailment"}}),
    "tag": ("BertForTokenClassification", {}),
    "answer": ("BertForQuestionAnswering", {}),
    "headless": ("BertModel", {}),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in (*KINDS, "gpt")}
    for name, (kind, settings) in KINDS.items():
        oracle.save_random_bert(folders[name], kind, max_position_embeddings=LIMIT, **settings)
    save_tiny(folders["gpt"], "LlamaForCausalLM", max_position_embeddings=LIMIT)
    return SimpleNamespace(**{name: bv.load(folder, "cpu") for name, folder in folders.items()})


# Every method that takes a text: the model, the arguments after the text, and whether a long one needs truncate=True.
ON_A_LONG_TEXT = {
    "trace": ("bert", (), True),
    "fill_mask": ("bert", (), True),
    "next_sentence": ("bert", ("owls",), True),
    "question": ("bert", (), True),
    "head_importance": ("bert", (), True),
    "switch_off": ("bert", ([(0, 0)],), True),
    "word_importance": ("bert", (), True),
    "flow": ("bert", (), True),
    "cut": ("bert", ([(1, 0, 1)],), True),
    "compare": ("bert", (LONG,), True),
    "mask": ("bert", (), True),
    "classify": ("label", (), True),
    "answer": ("answer", ("owls hunt",), True),
    "patch": ("bert", (TEXT, "it", "was"), False),
    "generate": ("gpt", (), False),
    "attribute": ("gpt", ("owls",), False),
    "neuron_importance": ("bert", (), True),
    "switch_off_neurons": ("bert", ([(1, 0)],), True),
}
CUT_WITH_A_WARNING = ("zero_shot", "zero_shot_words")
NEVER_TOO_LONG = {"entities": "tag", "profile": "bert", "similarity": "headless", "relevance": "score"}


def test_no_method_is_left_out():
    public = {name for name, one in vars(Model).items() if inspect.isfunction(one) and not name.startswith("_")}
    on_many_texts = {"evaluate", "influence", "syntax_heads", "contexts", "top_activations"}
    assert public - {*ON_A_LONG_TEXT, *NEVER_TOO_LONG, *CUT_WITH_A_WARNING} == {"induction_scores", *on_many_texts}


@pytest.mark.parametrize("name", CUT_WITH_A_WARNING)
def test_a_text_that_is_cut_as_the_pipeline_cuts_it_gets_a_warning(models, name):
    with pytest.warns(UserWarning, match="were cut"):
        getattr(models.nli, name)(LONG, "owls, crow", "{}")


@pytest.mark.parametrize("text", [f"[MASK] {LONG}", f"{LONG} [MASK]", f"{LONG} [MASK] {LONG}"])
@pytest.mark.parametrize("name", ON_A_LONG_TEXT)
def test_truncate_is_advised_where_it_works(models, name, text):
    model, rest, advised = ON_A_LONG_TEXT[name]
    method = getattr(getattr(models, model), name)
    with pytest.raises(bv.ExplorerError, match=r"Shorten (it|them)") as refusal:
        method(text, *rest)
    assert ("pass truncate=True" in str(refusal.value)) == advised
    if advised:
        assert method(text, *rest, truncate=True) is not None


@pytest.mark.parametrize("name", NEVER_TOO_LONG)
def test_the_other_methods_take_a_long_text(models, name):
    rest = ["owls"] if name in ("similarity", "relevance") else []
    assert getattr(getattr(models, NEVER_TOO_LONG[name]), name)(LONG, *rest) is not None


@pytest.mark.parametrize(("before", "after", "side"), [(0, 9, "end"), (9, 0, "start"), (9, 9, "start and the end")])
def test_a_cut_keeps_the_mask_and_the_words_around_it(models, before, after, side):
    text = "the crow was it . " * before + "owls [MASK] hunt" + " the jug was it ." * after
    encoded = models.bert.question(text, truncate=True).encode(models.bert)
    assert len(encoded) == LIMIT
    assert "owls [MASK] hunt" in " ".join(encoded.tokens)
    assert " ".join(encoded.tokens[1:-1]) in text
    assert encoded.truncation_notice.endswith(f"{5 * (before + after) + 5 - LIMIT} were cut from the {side}.")


def parse(words):
    return ParsedSentence(tuple(words.split()), ((0, 1, "det"),))


def balanced(corpus):
    return nsp_pairs.build_nsp_pairs(corpus, random.Random(0))


# What the message says, a call with a blank for one argument, the value that is refused, and the advised one.
CASES = [
    ("Type a sentence", lambda m, x: m.bert.trace(x), " ", "owls"),
    ("must be a string", lambda m, x: m.bert.trace(x), 7, "7"),
    ("Try one paragraph", lambda m, x: m.tag.entities(x), "owls " * 5000, "owls " * 50),
    ("Shorten it.", lambda m, x: m.bert.patch(x, OTHER, "it", "was"), LONG + TEXT, TEXT),
    ("Shorten it.", lambda m, x: m.gpt.generate(x, 2), LONG, "Owls"),
    ("ask for fewer", lambda m, x: m.gpt.generate("Owls", x), LIMIT, 2),
    ("whole number from 1 to", lambda m, x: m.gpt.generate("Owls", x), 0, 1),
    ("Put [MASK] where", lambda m, x: m.bert.fill_mask(x), "owls", "owls [MASK]"),
    ("Put [MASK] where", lambda m, x: m.gpt.fill_mask(x), "Owls", "Owls [MASK]"),
    ("Put [MASK] where", lambda m, x: m.bert.question(x), "owls", "owls [MASK]"),
    ("whole number above 0", lambda m, x: m.bert.fill_mask(TEXT, top_k=x), 0, np.int64(1)),
    ("whole number above 0", lambda m, x: m.answer.answer("it", "owls hunt", x), 1.5, np.int64(1)),
    ("Give both", lambda m, x: m.bert.next_sentence("owls", x), "", "hunt"),
    ("Fill in both", lambda m, x: m.answer.answer("owls", x), "", "hunt"),
    ("Fill in both", lambda m, x: m.headless.similarity("owls", x), "", "hunt"),
    ("Fill in both", lambda m, x: m.score.relevance(x, "owls"), "", "hunt"),
    ("needs two texts", lambda m, x: m.answer.question("owls", x), "", "the crow"),
    ("Shorten it, or", lambda m, x: m.answer.answer(x, "owls hunt"), LONG, "it"),
    ("Put some words there", lambda m, x: m.gpt.question(x), "[MASK] hunt", "Owls [MASK] hunt"),
    ("It has: word, next-sentence", lambda m, x: m.bert.question(TEXT, "it", task=x), "label", "next-sentence"),
    ("takes no token", lambda m, x: m.label.question("owls", token=x), 1, None),
    ("position from 0 to 6", lambda m, x: m.bert.question(TEXT, token=x), 7, 6),
    ("LABEL_0, LABEL_1", lambda m, x: m.label.question("owls", target=x), "good", "LABEL_1"),
    ("Try a commoner word", lambda m, x: m.bert.question(TEXT, target=x), "🙂", "the"),
    ("Try a commoner word", lambda m, x: m.bert.question(TEXT, target=x), "", "the"),
    ("the last is (1, 2)", lambda m, x: m.bert.switch_off(TEXT, [x]), (2, 3), (1, 2)),
    ("must be mask or zero", lambda m, x: m.bert.word_importance(TEXT, blank=x), "pad", "zero"),
    ("must be zero", lambda m, x: m.gpt.word_importance("Owls", blank=x), "mask", "zero"),
    ("must be probability or log-odds", lambda m, x: m.bert.head_importance(TEXT, measure=x), "score", "log-odds"),
    ("must be score", lambda m, x: m.score.word_importance("owls", x), "probability", "score"),
    ("from 1 to 2, and positions from 0 to 6", lambda m, x: m.bert.cut(TEXT, [x]), (0, 7, 0), (2, 6, 0)),
    ("whole number from 0", lambda m, x: m.bert.induction_scores(x), -1, 0),
    ("whole number from 0 to", lambda m, x: m.bert.mask("owls", seed=x), -1, np.int64(0)),
    ("such as 0.15", lambda m, x: m.bert.mask("owls", x), 15, 0.15),
    ("sum to 1", lambda m, x: MaskingConfig(split=x), (80, 10, 10), (0.8, 0.1, 0.1)),
    ("Type a few sentences", lambda m, x: m.bert.profile(x), [" "], ["owls hunt .", "it was ."]),
    ("a layer from 1 to 2 and a head from 1 to 3", lambda m, x: m.bert.compare("it", "it").links(*x), (3, 0), (2, 3)),
    ("position from 0 to 2", lambda m, x: m.bert.compare("it", "it").path(x), 3, 2),
    ("a token that both have", lambda m, x: m.bert.compare("the owls hunt", "owls hunt").path(x), 1, 2),
    ("Type a sentence", lambda m, x: m.bert.patch(TEXT, x, "it", "was"), "", OTHER),
    ("Put [MASK] where", lambda m, x: m.bert.patch(TEXT, x, "it", "was"), "it hunt the jug .", OTHER),
    ("until the counts agree", lambda m, x: m.bert.patch(TEXT, x, "it", "was"), "it [MASK]", OTHER),
    ("the same place in both", lambda m, x: m.bert.patch(TEXT, x, "it", "was"), "[MASK] hunt the it .", OTHER),
    ("change a word", lambda m, x: m.bert.patch(TEXT, x, "it", "was"), TEXT, OTHER),
    ("Type a word", lambda m, x: m.bert.patch(TEXT, OTHER, x, "was"), " ", "it"),
    ("Try a commoner word", lambda m, x: m.bert.patch(TEXT, OTHER, x, "was"), "猫", "it"),
    ("Choose another rival", lambda m, x: m.bert.patch(TEXT, OTHER, "it", x), "it", "was"),
    ("“head” or by “residual”", lambda m, x: m.bert.patch(TEXT, OTHER, "it", "was", x), "layer", "residual"),
    ("LABEL_0 and LABEL_1", lambda m, x: m.label.patch("owls", "it", x, "LABEL_0"), "good", "LABEL_1"),
    (
        "Switch the slices off",
        lambda m, x: layer_activations.run_layer(m.gpt, m.gpt.trace("Owls").hidden, 1, LayerSwitches(slices=x)),
        True,
        False,
    ),
    ("Add a word", lambda m, x: joint_loss.joint_loss(m.bert, x, "[MASK]", True, 0), "[MASK]", "[MASK] owls"),
    ("Add a second one", lambda m, x: documents.pair_matrix(m.bert, x, 2), [["a", "b"]], [["a", "b"], ["c"]]),
    ("Add a second one", lambda m, x: balanced(x), [["a", "b"]], [["a", "b"], ["c"]]),
    ("Add a longer one", lambda m, x: balanced(x), [["a"], ["b"]], [["a"], ["b"], ["c", "d"]]),
    ("Type some numbers", lambda m, x: decoding.parse_symbols(x), "[]", "1 10"),
    (
        "Type at most",
        lambda m, x: decoding.parse_symbols("1 " * x),
        decoding.MAX_INPUT_SYMBOLS + 1,
        decoding.MAX_INPUT_SYMBOLS,
    ),
    ("Add longer words", lambda m, x: tokenization.grow_vocabulary(x), "a b c", "a b c owls owls"),
    ("Add some text", lambda m, x: train_wordpiece([x], 50), " ", "owls"),
    (f"at least {len(SPECIAL_TOKENS) + 2}", lambda m, x: train_wordpiece(["owls"], x), 3, len(SPECIAL_TOKENS) + 2),
    ("with train_wordpiece", lambda m, x: wordpiece_tokenizer(x, 8), ["a"], train_wordpiece(["a"], 50)),
    ("Choose another", lambda m, x: syntax.predict_sentence_parents(m.bert, parse(x)), LONG, "the crow"),
    ("shorter ones", lambda m, x: syntax.score_syntax(m.bert, [parse(x)] * 2), LONG, "the crow"),
]


@pytest.mark.parametrize(("advice", "call", "refused", "advised"), CASES, ids=[case[0] for case in CASES])
def test_the_advice_works(models, advice, call, refused, advised):
    with pytest.raises(bv.ExplorerError, match=re.escape(advice)):
        call(models, refused)
    assert call(models, advised) is not None


def test_a_regression_is_sent_to_what_explains_a_score(models):
    with pytest.raises(bv.ExplorerError, match="Head ablation explains a score"):
        models.score.patch("owls", "it", "LABEL_0", "LABEL_0")
    assert models.score.head_importance("owls").any()
    with pytest.raises(bv.ExplorerError, match=r"Model\.classify` show it"):
        classification.classify(models.score, "owls")
    assert len(models.score.classify("owls")) == 1


def test_one_place_to_start_an_answer_asks_for_more(tmp_path):
    save_tiny(tmp_path, "GPT2ForQuestionAnswering")
    model = bv.load(tmp_path, "cpu")
    with pytest.raises(bv.ExplorerError, match="Type more"):
        model.question("Who?", "a")
    assert model.question("Who?", "a crow").task == "answer"


def test_a_cross_encoder_with_an_unknown_activation_still_gives_its_logit(tmp_path):
    stated = {"sbert_ce_default_activation_function": "mine.Sigmoid"}
    oracle.save_random_bert(tmp_path, "BertForSequenceClassification", num_labels=1, **stated)
    model = bv.load(tmp_path, "cpu")
    with pytest.raises(bv.ExplorerError, match="Read as a classifier"):
        model.relevance("owls", "hunt")
    theirs = oracle.outputs(tmp_path, "owls", "hunt", "BertForSequenceClassification")[1].logits.item()
    assert model.classify("owls", "hunt").logit[0] == pytest.approx(theirs, abs=1e-4)


def test_a_model_too_small_for_repeats_asks_for_a_larger_one(models):
    with pytest.raises(bv.ExplorerError, match="Try a larger model"):
        replace(models.bert, tokenizer=wordpiece_tokenizer(oracle.VOCABULARY, 4)).induction_scores()
    assert models.bert.induction_scores().any()


def test_models_that_truncate_from_opposite_sides_ask_for_a_shorter_text(tmp_path):
    save_tiny(tmp_path, "GPT2LMHeadModel", n_positions=LIMIT)
    first = bv.load(tmp_path, "cpu")
    second = replace(first, tokenizer=copy.copy(first.tokenizer))
    second.tokenizer.truncates_left = True
    with pytest.raises(bv.ExplorerError, match="Try a shorter text"):
        first.compare("Owls hunt. " * 20 + "The crow was thirsty. " * 20, second, truncate=True)
    assert all(slot.paired for slot in first.compare("Owls hunt.", second, truncate=True).slots)


@pytest.mark.parametrize(("prompt", "limit"), [("the ", 3), ("the crow was ", 8)])
def test_a_prompt_that_fills_the_limit_asks_for_a_shorter_one_or_more_room(tmp_path, prompt, limit):
    def similarity(folder, prompt, limit):
        save_embedder(folder, prompt=prompt, include_prompt=False, text={"max_seq_length": limit})
        return bv.load(folder, "cpu").similarity("owls", "hunt")

    with pytest.raises(bv.ExplorerError, match="Shorten the prompt, or raise max_seq_length"):
        similarity(tmp_path / "refused", "the crow was ", 3)
    assert similarity(tmp_path / "advised", prompt, limit).pairs.any()


def test_a_text_that_merges_with_the_prompts_space_asks_for_a_longer_one(tmp_path):
    save_embedder(tmp_path / "pooling", prompt="the ", include_prompt=False)
    save_tiny(tmp_path / "gpt", "GPT2Model")
    model = replace(bv.load(tmp_path / "gpt", "cpu"), sentence_files=bv.load(tmp_path / "pooling").sentence_files)
    with pytest.raises(bv.ExplorerError, match="Type a longer one"):
        model.similarity("a", "a")
    assert model.similarity("a crow was thirsty", "a jug was full").pairs.any()


def test_weights_that_blew_up_ask_for_an_earlier_checkpoint(tmp_path):
    earlier, later = (tmp_path / f"checkpoint-{step}" for step in (1, 2))
    for folder in (earlier, later):
        oracle.save_random_bert(folder, "BertForSequenceClassification")
    weights = safetensors.torch.load_file(later / "model.safetensors")
    blown_up = {name: tensor * 1e30 for name, tensor in weights.items()}
    (later / "model.safetensors").unlink()
    safetensors.torch.save_file(blown_up, later / "model.safetensors")
    with pytest.raises(bv.ExplorerError, match="Try an earlier checkpoint"):
        bv.load(later, "cpu").classify("owls")
    assert bv.load(earlier, "cpu").classify("owls").probability.sum() == pytest.approx(1)


# The model that cannot, the call, and the models that the message names.
ELSEWHERE = [
    ("headless", lambda model: model.question(TEXT), ["bert-base-uncased"]),
    (
        "headless",
        lambda model: model.patch("He is [MASK].", "She is [MASK].", "big", "old"),
        ["gpt2", "bert-base-uncased"],
    ),
    ("gpt", lambda model: model.mask("Owls hunt"), ["bert-base-uncased"]),
    ("bert", lambda model: model.generate("Owls", 1), ["distilgpt2", "t5-small"]),
    ("gpt", lambda model: model.generate("Owls", 1, chat=True), ["SmolLM2-135M-Instruct"]),
]


@pytest.mark.slow
@pytest.mark.parametrize(("lacking", "call", "names"), ELSEWHERE)
def test_a_model_that_is_named_can_do_it(models, lacking, call, names):
    with pytest.raises(bv.ExplorerError, match=" and ".join(names)):
        call(getattr(models, lacking))
    for name in names:
        assert call(bv.load(name, "cpu")) is not None
