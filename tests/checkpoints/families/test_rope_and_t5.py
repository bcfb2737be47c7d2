"""The differential test for the later families: seeded random folders agree with transformers in our own model."""

import random

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.interventions.ablation import ablated_logits
from bertviz_core.analysis.question import output_kind
from tests.checkpoints import agreement
from tests.random_folders import edit, some
from tests.tiny_families import save_tiny

TASKS = ["Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"]
KINDS = [
    *(
        family + head
        for family in ("XLMRoberta", "Camembert", "Electra", "ModernBert")
        for head in ["ForMaskedLM", *TASKS]
    ),
    *(family + head for family in ("Llama", "Mistral", "Qwen2", "Qwen3") for head in ["ForCausalLM", *TASKS]),
    *["T5ForConditionalGeneration"] * 3,
    "T5EncoderModel",
    "ElectraForPreTraining",
]
STRETCHED = {"factor": 4.0, "original_max_position_embeddings": 32}
ROTARY = [
    {"rope_type": "default", "rope_theta": 500.0},
    {"rope_type": "linear", "factor": 3.0},
    {"rope_type": "dynamic", "factor": 2.0},
    {"rope_type": "llama3", "low_freq_factor": 0.2, "high_freq_factor": 4.0, "rope_theta": 200.0, **STRETCHED},
    {"rope_type": "yarn", "rope_theta": 50.0, **STRETCHED},
    {"rope_type": "yarn", "beta_fast": 2.0, "beta_slow": 0.1, "mscale": 2.0, "mscale_all_dim": 0.5, **STRETCHED},
]
BOTH = [True, False]


def drawn_settings(kind, draw):
    settings = some(draw, tie_word_embeddings=BOTH)
    if kind.startswith(("XLM", "Camembert", "Electra")):
        settings |= some(draw, hidden_act=["relu", "gelu_new"], layer_norm_eps=[0.01], embedding_size=[24, 8])
    elif kind.startswith("ModernBert"):
        settings |= some(draw, **dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], BOTH))
        settings |= some(draw, hidden_activation=["silu"], classifier_activation=["relu"], classifier_pooling=["mean"])
        settings |= some(draw, local_attention=[4, 7], global_attn_every_n_layers=[1, 2], local_rope_theta=[30.0])
        settings |= {"num_hidden_layers": 3} | some(draw, rope_scaling=[ROTARY[1]], norm_eps=[0.01])
    elif kind.startswith("T5"):
        settings |= some(
            draw, feed_forward_proj=["gated-gelu", "gated-silu", "gelu"], d_kv=[5], layer_norm_epsilon=[0.1]
        )
        settings |= some(draw, relative_attention_num_buckets=[8], relative_attention_max_distance=[20])
    else:
        settings |= {"rope_parameters": dict(draw.choice(ROTARY))} | some(draw, hidden_act=["gelu"], rms_norm_eps=[0.1])
        settings |= {"num_key_value_heads": draw.choice([1, 2, 4]), "head_dim": draw.choice([6, 10])}
        if kind.startswith(("Llama", "Qwen3")):
            settings |= some(draw, attention_bias=BOTH) | (some(draw, mlp_bias=BOTH) if "Llama" in kind else {})
        if not kind.startswith("Llama"):
            settings |= some(draw, sliding_window=[3, 6])
        if kind.startswith("Qwen"):
            settings |= some(draw, use_sliding_window=[True]) | {"max_window_layers": draw.choice([0, 1])}
    return settings | ({"num_labels": draw.choice([2, 3])} if "Classification" in kind else {})


def as_older_versions_saved_it(folder, settings):
    """Before version 5, the rotary settings had other names."""
    rotary = dict(settings["rope_parameters"])
    base, kind = rotary.pop("rope_theta", 10_000), rotary.pop("rope_type")
    scaling = None if kind == "default" else rotary | {"type": kind}
    edit(folder / "config.json", rope_parameters=None, layer_types=None, rope_theta=base, rope_scaling=scaling)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= len(KINDS))) for seed in range(8 * len(KINDS))]
)
def test_a_random_folder_agrees_in_our_own_model(tmp_path, seed):
    draw, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    theirs = save_tiny(tmp_path, kind, seed, **(settings := drawn_settings(kind, draw)))
    if "rope_parameters" in settings and draw.random() < 0.5:
        as_older_versions_saved_it(tmp_path, settings)
    if draw.random() < 0.2 and any(tmp_path.glob("*.model")):  # SentencePiece's file alone
        (tmp_path / "tokenizer.json").unlink()
    if theirs.can_generate():
        rules = {
            "repetition_penalty": [1.5],
            "no_repeat_ngram_size": [2],
            "forced_eos_token_id": [5],
            "min_length": [9],
        }
        edit(tmp_path / "generation_config.json", **some(draw, **rules, bad_words_ids=[[[7], [9, 9]]]))
    theirs = type(theirs).from_pretrained(tmp_path, attn_implementation="eager").eval()
    model = bv.load(tmp_path, "cpu")
    assert (model.is_native, model.notes) == (True, ())
    agreement.check(model, theirs, tmp_path)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("MistralForCausalLM", {"sliding_window": 3}),
        ("ModernBertForMaskedLM", {"local_attention": 4}),
        ("ModernBertForSequenceClassification", {"classifier_pooling": "mean"}),
        ("T5ForConditionalGeneration", {}),
        ("ElectraForMaskedLM", {}),
    ],
)
def test_padding_and_the_quick_routes_change_no_number(tmp_path, kind, settings):
    save_tiny(tmp_path, kind, **settings)
    model = bv.load(tmp_path, "cpu")
    short, long = (
        model.tokenizer.encode(text) for text in ("Owls hunt.", "The crow flew to the jug because it was full.")
    )
    agreement.close(model.run([short, long])[0, : len(short)], model.run([short])[0])

    question = model.question("The crow flew to the [MASK] because it was" + " thirsty" * (not model.is_causal_lm))
    output, falls = output_kind(model, question), model.head_importance(question, measure="log-odds")
    intact, heads = ablated_logits(model, question, []), torch.cartesian_prod(*map(torch.arange, falls.shape)).tolist()
    one_by_one = torch.stack([ablated_logits(model, question, [tuple(head)]) for head in heads])
    expected = output.target_score(intact, question.target) - output.target_score(one_by_one, question.target)
    assert expected.abs().max() > 0.01
    agreement.close(falls.flatten(), expected, 1e-3)


def test_an_encoders_answer_is_the_first_token_that_its_decoder_writes(tmp_path):
    theirs, model = save_tiny(tmp_path, "T5ForConditionalGeneration"), bv.load(tmp_path, "cpu")
    ids = torch.tensor([model.tokenizer.encode("Owls hunt.").ids])
    expected = theirs(ids, decoder_input_ids=ids[:, :1] * 0).logits[0, 0].softmax(dim=-1)
    assert model.cut("Owls hunt.", []).intact[0] == pytest.approx(expected.max().item(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("ModernBERT-base", "ModernBertForMaskedLM"),
        ("xlm-roberta-base", "XLMRobertaForMaskedLM"),
        ("SmolLM2-135M-Instruct", "LlamaForCausalLM"),
        ("t5-small", "T5ForConditionalGeneration"),
        ("flan-t5-small", "T5ForConditionalGeneration"),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "BertModel"),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "BertForSequenceClassification"),
        ("albert/albert-base-v2", "AlbertForMaskedLM"),
        ("sentence-transformers/all-mpnet-base-v2", "MPNetModel"),
    ],
)
def test_public_checkpoints(name, kind):
    model, folder = bv.load(name, "cpu"), bv.checkpoints.loading.locate(name)
    assert (model.is_native, model.notes) == (not kind.startswith(("Albert", "MPNet")), ())
    theirs = getattr(transformers, kind).from_pretrained(folder, attn_implementation="eager", dtype=torch.float32)
    agreement.check(model, theirs.eval(), folder)
