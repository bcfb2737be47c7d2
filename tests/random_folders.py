"""Tiny random checkpoints as transformers saves them, and as people then leave them, drawn from a seed."""

import json
import random
from dataclasses import dataclass, field

import safetensors.torch
import tokenizers
import torch
import transformers

from tests import oracle

HEADS = ["Model", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"]
KINDS = [
    *(f"{family}{head}" for family in ("Bert", "DistilBert", "Roberta", "GPT2") for head in HEADS),
    "BertForPreTraining",
    "BertForNextSentencePrediction",
]
KINDS[KINDS.index("GPT2ForMaskedLM")] = "GPT2LMHeadModel"
WORD_PIECES = [*oracle.VOCABULARY, "Owls", "café", "cafe", "東", "京", "東京", "co", "##vid", "<m>", "<b>"]
OUTPUT_MATRICES = {
    "BertForMaskedLM": "cls.predictions.decoder.weight",
    "BertForPreTraining": "cls.predictions.decoder.weight",
    "DistilBertForMaskedLM": "vocab_projector.weight",
    "RobertaForMaskedLM": "lm_head.decoder.weight",
    "GPT2LMHeadModel": "lm_head.weight",
}
# Settings that we do not follow, each with the families that read it. To the others it means nothing.
UNFOLLOWED = [
    ("config.json", "scale_attn_weights", False, ["GPT2"]),
    ("config.json", "scale_attn_by_inverse_layer_idx", True, ["GPT2"]),
    ("config.json", "position_embedding_type", "relative_key", ["Bert", "Roberta"]),
    ("config.json", "hidden_act", "mish", ["Bert", "Roberta"]),
    ("config.json", "activation_function", "quick_gelu", ["GPT2"]),
    ("config.json", "activation", "relu6", ["DistilBert"]),
    ("tokenizer_config.json", "split_special_tokens", True, ["Bert", "DistilBert", "Roberta", "GPT2"]),
    ("tokenizer_config.json", "tokenizer_class", "MyOwnTokenizer", ["Bert", "DistilBert", "Roberta", "GPT2"]),
]
BRIDGED = ("scale_attn_weights", "scale_attn_by_inverse_layer_idx", "hidden_act", "activation_function", "activation")
HARMLESS = {"sliding_window": 4, "chunk_size_feed_forward": 1, "is_encoder_decoder": False, "my_own_key": [1]}


@dataclass
class Drawn:
    kind: str
    family: str
    refused: dict = field(default_factory=dict)  # the settings for which it may be refused
    bridged: bool = False


def edit(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def some(draw, **choices):
    """For each key one of its values, or half of the time nothing."""
    return {key: draw.choice(values) for key, values in choices.items() if draw.random() < 0.5}


def save_tokenizer(folder, family, draw):
    if family in ("Roberta", "GPT2"):
        special = draw.sample(["<s>", "<pad>", "</s>", "<unk>", "<mask>"], 5) if family == "Roberta" else []
        pairs = tokenizers.ByteLevelBPETokenizer()
        texts = ["The owls hunt The Owls. It was the crow."]
        pairs.train_from_iterator(texts, 285, 1, False, [*special, "<|endoftext|>", "<m>"])
        pairs.save_model(str(folder))
        options = {"add_prefix_space": [True, False], "trim_offsets": [True, False]}
        options |= {"add_bos_token": [True], "add_eos_token": [True]} if family == "GPT2" else {}
    else:
        (folder / "vocab.txt").write_text("\n".join(WORD_PIECES), encoding="utf-8")
        edit(folder / "tokenizer_config.json", do_lower_case=draw.random() < 0.5)
        options = {key: [True, False] for key in ("do_lower_case", "strip_accents", "tokenize_chinese_chars")}
        options |= {"cls_token": ["<b>"], "model_input_names": [["input_ids", "attention_mask"]]}
    options |= {"truncation_side": ["left", "right"], "model_max_length": [21, 10**30], "padding_side": ["left"]}
    options |= {} if family == "GPT2" else {"mask_token": ["<m>"]}
    edit(folder / "tokenizer_config.json", **some(draw, **options))

    tokenizer = getattr(transformers, f"{family}Tokenizer").from_pretrained(folder)
    form = draw.choice(["bare", "added_tokens.json", "added_tokens_decoder", "saved", "saved", "edited", "generic"])
    flags = some(draw, **{flag: [True, False] for flag in ("single_word", "lstrip", "rstrip", "normalized")})
    if form == "added_tokens.json":
        edit(folder / form, covid=len(tokenizer))
        edit(folder / "special_tokens_map.json", additional_special_tokens=["<e1>"], **some(draw, unk_token=["<m>"]))
    elif form == "added_tokens_decoder":
        edit(folder / "tokenizer_config.json", **{form: {len(tokenizer): {"content": "covid", **flags}}})
    elif form != "bare":
        tokenizer.add_tokens([tokenizers.AddedToken("covid", **flags)])
        tokenizer.add_special_tokens({"extra_special_tokens": ["<e1>"]})
        for path in list(folder.iterdir()):
            path.unlink()
        tokenizer.save_pretrained(folder)
        if form == "edited":  # so that tokenizer.json and its options disagree
            edit(folder / "tokenizer_config.json", **some(draw, **options))
        if form == "generic":
            edit(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    return tokenizer


def model_settings(kind, family, tokenizer, draw):
    activations = ["gelu", "gelu_new", "relu", "silu", "swish", "gelu_pytorch_tanh", "gelu_fast", "gelu_python"]
    settings = {"vocab_size": len(tokenizer) + 4, "pad_token_id": tokenizer.pad_token_id}
    settings |= {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": draw.choice([1, 2, 4])}
    settings |= {"max_position_embeddings": 90} | some(draw, tie_word_embeddings=[False])
    if family == "GPT2":
        settings |= some(draw, activation_function=activations, n_inner=[24], layer_norm_epsilon=[0.01])
        settings |= some(draw, reorder_and_upcast_attn=[True], pad_token_id=[tokenizer.eos_token_id])
    elif family == "DistilBert":
        settings |= {"hidden_dim": 24} | some(draw, activation=activations, sinusoidal_pos_embds=[True])
    else:
        settings |= {"intermediate_size": 24, "type_vocab_size": draw.choice([2, 3] if family == "Bert" else [1, 2])}
        settings |= some(draw, hidden_act=activations, layer_norm_eps=[0.01], is_decoder=[True, False])
    if "Classification" in kind:
        settings["num_labels"] = draw.choice([1, 2, 3] if "Sequence" in kind else [2, 3])
        if "Sequence" in kind and draw.random() < 0.7:
            settings["problem_type"] = draw.choice(["regression", "multi_label_classification"])
    return settings


def save_drawn(folder, seed, ordinary=False):
    """The seeds go through every family and head in turn."""
    draw, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    family = next(name for name in ("Bert", "DistilBert", "Roberta", "GPT2") if kind.startswith(name))
    settings = model_settings(kind, family, save_tokenizer(folder, family, draw), draw)
    model = getattr(transformers, kind)(getattr(transformers, f"{family}Config")(**settings))
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.parameters():
        parameter.data.normal_(std=0.3, generator=generator)
    model.save_pretrained(folder)

    if kind in OUTPUT_MATRICES and draw.random() < 0.5:
        tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
        tensors[OUTPUT_MATRICES[kind]] = torch.randn(settings["vocab_size"], 16, generator=generator) * 0.3
        safetensors.torch.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    edit(folder / "config.json", **some(draw, **{key: [value] for key, value in HARMLESS.items()}))
    drawn = Drawn(kind, family)
    if draw.random() < 0.25 and not ordinary:
        file, key, value, readers = draw.choice(UNFOLLOWED)
        edit(folder / file, **{key: value})
        drawn.bridged = family in readers and key in BRIDGED
        drawn.refused = {key: value} if family in readers and key not in BRIDGED else {}
    return drawn
