"""Each family's config keys and tensor names, mapped to ours."""

from dataclasses import replace

from bertviz_core.checkpoints.families import derived
from bertviz_core.checkpoints.families.family import GENERIC_TOKENIZER, Family
from bertviz_core.text.tokenizer import SpecialTokens

EMBEDDINGS = {
    "embeddings.word_embeddings": "embeddings.tokens",
    "embeddings.position_embeddings": "embeddings.positions",
    "embeddings.LayerNorm": "embeddings.norm",
}
TASK_HEADS = {"classifier": "sequence_head.dense", "qa_outputs": "qa_head.dense"}  # or token_head: see weights.py
TWO_LAYER_CLASSIFIER = {"pooler.dense": "classifier.dense", "sequence_head.dense": "classifier.out_proj"}

# transformers reads these in any family, and lets them win over the family's own names.
COMMON_CONFIG_FIELDS = {"hidden_size": "width", "num_hidden_layers": "layers", "num_attention_heads": "heads"}
SHAPE_CONFIG_FIELDS = {
    "vocab_size": "vocab_size",
    **COMMON_CONFIG_FIELDS,
    "intermediate_size": "ffn_width",
    "max_position_embeddings": "max_tokens",
}
BERT_CONFIG_FIELDS = {
    **SHAPE_CONFIG_FIELDS,
    "type_vocab_size": "segments",
    "hidden_act": "activation",
    "layer_norm_eps": "norm_eps",
    "is_decoder": "causal",
}
BERT_BACKBONE = {
    **EMBEDDINGS,
    "embeddings.token_type_embeddings": "embeddings.segments",
    "encoder.layer.{}.attention.self.query": "layers.{}.attention.query",
    "encoder.layer.{}.attention.self.key": "layers.{}.attention.key",
    "encoder.layer.{}.attention.self.value": "layers.{}.attention.value",
    "encoder.layer.{}.attention.output.dense": "layers.{}.attention.output",
    "encoder.layer.{}.attention.output.LayerNorm": "layers.{}.attention_norm",
    "encoder.layer.{}.intermediate.dense": "layers.{}.mlp.up_proj",
    "encoder.layer.{}.output.dense": "layers.{}.mlp.down_proj",
    "encoder.layer.{}.output.LayerNorm": "layers.{}.mlp_norm",
    "pooler.dense": "pooler.dense",
}

BERT = Family(
    prefix="bert.",
    config_fields=BERT_CONFIG_FIELDS,
    modules={
        **BERT_BACKBONE,
        **TASK_HEADS,
        "cls.predictions": "lm_head",
        "cls.predictions.decoder": "lm_head",  # the same bias again, or alone
        "cls.predictions.transform.dense": "lm_head.dense",
        "cls.predictions.transform.LayerNorm": "lm_head.norm",
        "cls.seq_relationship": "nsp_head.dense",
    },
    ignored=r"embeddings\.(position|token_type)_ids",
    lm_head_weight="cls.predictions.decoder.weight",
    classifier="BertForSequenceClassification",
)

ROBERTA = Family(
    prefix="roberta.",
    config_fields=BERT_CONFIG_FIELDS,
    modules={
        **BERT_BACKBONE,
        **TASK_HEADS,
        "lm_head": "lm_head",
        "lm_head.decoder": "lm_head",
        "lm_head.dense": "lm_head.dense",
        "lm_head.layer_norm": "lm_head.norm",
        "classifier.dense": "pooler.dense",
        "classifier.out_proj": "sequence_head.dense",
    },
    ignored=r"embeddings\.(position|token_type)_ids",
    lm_head_weight="lm_head.decoder.weight",
    tokenizer="RobertaTokenizer",
    special=SpecialTokens("<s>", "</s>", "<pad>", "<mask>", "<unk>"),
    defaults={"vocab_size": 50_265, "lm_head_activation": "gelu"},
    position_offset=2,
    classifier="RobertaForSequenceClassification",
    classifier_modules=TWO_LAYER_CLASSIFIER,
)

DISTILBERT = Family(
    prefix="distilbert.",
    config_fields={
        "vocab_size": "vocab_size",
        "dim": "width",
        "n_layers": "layers",
        "n_heads": "heads",
        "hidden_dim": "ffn_width",
        "max_position_embeddings": "max_tokens",
        "activation": "activation",
        **COMMON_CONFIG_FIELDS,
    },
    modules={
        **EMBEDDINGS,
        **TASK_HEADS,
        "transformer.layer.{}.attention.q_lin": "layers.{}.attention.query",
        "transformer.layer.{}.attention.k_lin": "layers.{}.attention.key",
        "transformer.layer.{}.attention.v_lin": "layers.{}.attention.value",
        "transformer.layer.{}.attention.out_lin": "layers.{}.attention.output",
        "transformer.layer.{}.sa_layer_norm": "layers.{}.attention_norm",
        "transformer.layer.{}.ffn.lin1": "layers.{}.mlp.up_proj",
        "transformer.layer.{}.ffn.lin2": "layers.{}.mlp.down_proj",
        "transformer.layer.{}.output_layer_norm": "layers.{}.mlp_norm",
        "vocab_transform": "lm_head.dense",
        "vocab_layer_norm": "lm_head.norm",
        "vocab_projector": "lm_head",
        "pre_classifier": "pooler.dense",
    },
    ignored=r"embeddings\.position_ids",
    lm_head_weight="vocab_projector.weight",
    defaults={"layers": 6, "segments": 1, "pooler_activation": "relu"},
    zero_tensors=("embeddings.segments.weight",),
    classifier="DistilBertForSequenceClassification",
    classifier_modules={"pooler.dense": "pre_classifier"},
)

GPT2 = Family(
    prefix="transformer.",
    config_fields={
        "vocab_size": "vocab_size",
        "n_embd": "width",
        "n_layer": "layers",
        "n_head": "heads",
        "n_inner": "ffn_width",
        "n_positions": "max_tokens",
        "activation_function": "activation",
        "layer_norm_epsilon": "norm_eps",
        "pad_token_id": "summary_pad_id",
        "max_position_embeddings": "max_tokens",
        **COMMON_CONFIG_FIELDS,
    },
    modules={
        **TASK_HEADS,
        "wte": "embeddings.tokens",
        "wpe": "embeddings.positions",
        "h.{}.ln_1": "layers.{}.attention_norm",
        "h.{}.attn.c_attn": "layers.{}.attention.query+layers.{}.attention.key+layers.{}.attention.value",
        "h.{}.attn.c_proj": "layers.{}.attention.output",
        "h.{}.ln_2": "layers.{}.mlp_norm",
        "h.{}.mlp.c_fc": "layers.{}.mlp.up_proj",
        "h.{}.mlp.c_proj": "layers.{}.mlp.down_proj",
        "ln_f": "final_norm",
        "score": "sequence_head.dense",
    },
    ignored=r"h\.\d+\.attn\.(masked_)?bias",
    lm_head_weight="lm_head.weight",
    tokenizer="GPT2Tokenizer",
    mlp_ratio=4,
    special=SpecialTokens(start="", separator="", pad="<|endoftext|>", mask="", unknown=""),
    defaults={
        **{"vocab_size": 50_257, "max_tokens": 1024, "activation": "gelu_tanh", "norm_eps": 1e-5},
        **{"segments": 1, "causal": True, "pre_norm": True, "embedding_norm": False, "is_causal_lm": True},
    },
    zero_tensors=("embeddings.segments.weight", "sequence_head.dense.bias"),
    transposed=r"h\.\d+\.(attn|mlp)\.c_\w+\.weight",
)

XLM_ROBERTA = replace(
    ROBERTA,
    tokenizer="XLMRobertaTokenizer",
    defaults={"lm_head_activation": "gelu"},
    classifier="XLMRobertaForSequenceClassification",
)

ELECTRA = Family(
    prefix="electra.",
    config_fields={**BERT_CONFIG_FIELDS, "embedding_size": "embedding_size"},
    modules={
        **BERT_BACKBONE,
        **TASK_HEADS,
        "embeddings_project": "embeddings.projection",
        "generator_predictions.dense": "lm_head.dense",
        "generator_predictions.LayerNorm": "lm_head.norm",
        "generator_lm_head": "lm_head",
        "classifier.dense": "pooler.dense",
        "classifier.out_proj": "sequence_head.dense",
    },
    # The discriminator's head serves pre-training alone.
    ignored=r"embeddings\.(position|token_type)_ids|discriminator_predictions\..*",
    lm_head_weight="generator_lm_head.weight",
    defaults={
        **{"width": 256, "heads": 4, "ffn_width": 1024, "embedding_size": 128},
        **{"lm_head_activation": "gelu", "pooler_activation": "gelu"},
    },
    classifier="ElectraForSequenceClassification",
    classifier_modules=TWO_LAYER_CLASSIFIER,
)


MODERNBERT = Family(
    prefix="model.",
    config_fields={
        **SHAPE_CONFIG_FIELDS,
        "hidden_activation": "activation",
        "classifier_activation": "lm_head_activation",
        "norm_eps": "norm_eps",
    },
    modules={
        "embeddings.tok_embeddings": "embeddings.tokens",
        "embeddings.norm": "embeddings.norm",
        "layers.{}.attn_norm": "layers.{}.attention_norm",
        "layers.{}.attn.Wqkv": "layers.{}.attention.query+layers.{}.attention.key+layers.{}.attention.value",
        "layers.{}.attn.Wo": "layers.{}.attention.output",
        "layers.{}.mlp_norm": "layers.{}.mlp_norm",
        "layers.{}.mlp.Wi": "layers.{}.mlp.gate_proj+layers.{}.mlp.up_proj",
        "layers.{}.mlp.Wo": "layers.{}.mlp.down_proj",
        "final_norm": "final_norm",
        "head.dense": "lm_head.dense",  # or the pooler: see weights.py
        "head.norm": "lm_head.norm",
        "decoder": "lm_head",
        "classifier": "sequence_head.dense",
    },
    ignored="",
    lm_head_weight="decoder.weight",
    tokenizer=GENERIC_TOKENIZER,
    defaults={
        **{"positions": "rotary", "pre_norm": True, "first_norm": False, "gated": True, "shared_head": True},
        **{"embedding_norm": True, "is_causal_lm": False, "segments": 1, "norm_eps": 1e-5},
        **{"vocab_size": 50_368, "ffn_width": 1152, "lm_head_activation": "gelu"},
    },
    hf_defaults={
        **{"num_hidden_layers": 22, "max_position_embeddings": 8192, "local_attention": 128},
        **{"global_attn_every_n_layers": 3, "global_rope_theta": 160_000, "local_rope_theta": 10_000},
    },
    derived=derived.modernbert,
    zero_tensors=("embeddings.segments.weight",),
    bridged_heads=("MultipleChoice",),
    classifier="ModernBertForSequenceClassification",
    classifier_modules={"pooler.dense": "head.dense", "pooler.norm": "head.norm"},
)

LLAMA = Family(
    prefix="model.",
    alt_prefix="transformer.",
    config_fields={
        **SHAPE_CONFIG_FIELDS,
        "hidden_act": "activation",
        "rms_norm_eps": "norm_eps",
        "num_key_value_heads": "n_kv_heads",
        "head_dim": "head_dim",
        "pad_token_id": "summary_pad_id",
    },
    modules={
        "embed_tokens": "embeddings.tokens",
        "layers.{}.input_layernorm": "layers.{}.attention_norm",
        "layers.{}.self_attn.q_proj": "layers.{}.attention.query",
        "layers.{}.self_attn.k_proj": "layers.{}.attention.key",
        "layers.{}.self_attn.v_proj": "layers.{}.attention.value",
        "layers.{}.self_attn.o_proj": "layers.{}.attention.output",
        "layers.{}.self_attn.q_norm": "layers.{}.attention.query_norm",
        "layers.{}.self_attn.k_norm": "layers.{}.attention.key_norm",
        "layers.{}.post_attention_layernorm": "layers.{}.mlp_norm",
        "layers.{}.mlp.gate_proj": "layers.{}.mlp.gate_proj",
        "layers.{}.mlp.up_proj": "layers.{}.mlp.up_proj",
        "layers.{}.mlp.down_proj": "layers.{}.mlp.down_proj",
        "norm": "final_norm",
        "score": "sequence_head.dense",
        "qa_outputs": "qa_head.dense",
    },
    ignored=r".*rotary_emb\.inv_freq",
    lm_head_weight="lm_head.weight",
    tokenizer=GENERIC_TOKENIZER,
    special=SpecialTokens(start="", separator="", pad="</s>", mask="", unknown=""),
    defaults={
        **{"positions": "rotary", "norm": "rms", "pre_norm": True, "gated": True, "causal": True},
        **{"embedding_norm": False, "is_causal_lm": True, "segments": 1, "norm_eps": 1e-6, "activation": "silu"},
        **{"vocab_size": 32_000, "width": 4096, "heads": 32, "ffn_width": 11_008},
    },
    hf_defaults={"tie_word_embeddings": False, "num_hidden_layers": 32, "max_position_embeddings": 2048},
    derived=derived.llama,
    zero_tensors=("embeddings.segments.weight", "sequence_head.dense.bias"),
)

MISTRAL = replace(
    LLAMA,
    defaults=LLAMA.defaults | {"ffn_width": 14_336, "no_bias": ("qkv", "output", "mlp")},
    hf_defaults=LLAMA.hf_defaults
    | {"num_key_value_heads": 8, "sliding_window": 4096, "max_position_embeddings": 131_072},
    derived=derived.mistral,
    forces_tokenizer=True,
)

QWEN2 = replace(
    LLAMA,
    defaults=LLAMA.defaults | {"vocab_size": 151_936, "ffn_width": 22_016, "no_bias": ("output", "mlp")},
    hf_defaults=LLAMA.hf_defaults
    | {"num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28, "max_position_embeddings": 32_768},
    derived=derived.qwen2,
    tokenizer="Qwen2Tokenizer",
    forces_tokenizer=True,
)

QWEN3 = replace(
    QWEN2,
    defaults=QWEN2.defaults | {"qk_norm": True, "head_dim": 128},
    derived=derived.qwen3,
    forces_tokenizer=False,
)


def _t5_stack(theirs: str, ours: str, attentions: dict[str, str]) -> dict[str, str]:
    """T5 numbers the sublayers of a block. `attentions` maps its name for each attention, in order, to ours."""
    block, layer = f"{theirs}.block.{{}}.layer", f"{ours}layers.{{}}"
    modules = {
        f"{theirs}.embed_tokens": f"{ours}embeddings.tokens",
        f"{theirs}.final_layer_norm": f"{ours}final_norm",
        f"{block}.0.SelfAttention.relative_attention_bias": f"{layer}.attention.position_bias",
        f"{block}.{len(attentions)}.layer_norm": f"{layer}.mlp_norm",
    }
    for index, (kind, attention) in enumerate(attentions.items()):
        modules[f"{block}.{index}.layer_norm"] = f"{layer}.{attention}_norm"
        for role in ("query", "key", "value", "output"):
            modules[f"{block}.{index}.{kind}.{role[0]}"] = f"{layer}.{attention}.{role}"
    for name, part in {"wi_0": "gate_proj", "wi": "up_proj", "wi_1": "up_proj", "wo": "down_proj"}.items():
        modules[f"{block}.{len(attentions)}.DenseReluDense.{name}"] = f"{layer}.mlp.{part}"
    return modules


T5 = Family(
    prefix="",
    config_fields={
        "vocab_size": "vocab_size",
        "d_model": "width",
        "d_kv": "head_dim",
        "d_ff": "ffn_width",
        "num_layers": "layers",
        "num_heads": "heads",
        "relative_attention_num_buckets": "num_buckets",
        "relative_attention_max_distance": "max_distance",
        "layer_norm_epsilon": "norm_eps",
        "decoder_start_token_id": "decoder_start_id",
        **COMMON_CONFIG_FIELDS,
        "head_dim": "head_dim",
    },
    modules={
        "shared": "embeddings.tokens",
        **_t5_stack("encoder", "", {"SelfAttention": "attention"}),
        **_t5_stack("decoder", "decoder.", {"SelfAttention": "attention", "EncDecAttention": "cross_attention"}),
    },
    ignored=r".*EncDecAttention\.relative_attention_bias\.weight",
    lm_head_weight="lm_head.weight",
    tokenizer="T5Tokenizer",
    special=SpecialTokens(start="", separator="</s>", pad="<pad>", mask="", unknown="<unk>"),
    defaults={
        **{"positions": "relative", "scaled_scores": False, "norm": "rms", "pre_norm": True, "norm_eps": 1e-6},
        **{"embedding_norm": False, "is_causal_lm": False, "segments": 1, "no_bias": ("qkv", "output", "mlp")},
        **{"vocab_size": 32_128, "heads": 8, "head_dim": 64, "ffn_width": 2048, "max_tokens": 2**20},
    },
    hf_defaults={"feed_forward_proj": "relu", "num_layers": 6, "d_model": 512},
    derived=derived.t5,
    shared_weights={r"\d+(?=\.attention\.position_bias)": "0", r"^decoder\.(?=embeddings\.tokens)": ""},
    zero_tensors=("embeddings.segments.weight", "decoder.embeddings.segments.weight"),
    bridged_heads=("Classification", "QuestionAnswering"),
)

FAMILIES = {
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "gpt2": GPT2,
    "xlm-roberta": XLM_ROBERTA,
    "camembert": replace(XLM_ROBERTA, tokenizer="CamembertTokenizer", classifier="CamembertForSequenceClassification"),
    "electra": ELECTRA,
    "modernbert": MODERNBERT,
    "llama": LLAMA,
    "mistral": MISTRAL,
    "qwen2": QWEN2,
    "qwen3": QWEN3,
    "t5": T5,
}
