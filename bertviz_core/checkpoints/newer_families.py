"""The families without a table of positions: ModernBERT, Llama and its kin, and T5."""

from dataclasses import replace

from bertviz_core.checkpoints import derived
from bertviz_core.checkpoints.family import Family
from bertviz_core.checkpoints.pipelines import GENERIC_TOKENIZER
from bertviz_core.text.tokenizer import SpecialTokens

SHAPE_CONFIG_FIELDS = {
    "vocab_size": "vocab_size",
    "hidden_size": "width",
    "num_hidden_layers": "layers",
    "num_attention_heads": "heads",
    "intermediate_size": "ffn_width",
    "max_position_embeddings": "max_tokens",
}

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
    hf_defaults=LLAMA.hf_defaults | {"num_key_value_heads": 8, "sliding_window": 4096, "max_position_embeddings": 131_072},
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
    """T5 numbers the steps within a layer. `steps` has, in order, its name for each attention and ours."""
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
        **{"hidden_size": "width", "num_hidden_layers": "layers", "num_attention_heads": "heads"},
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

NEWER_FAMILIES = {
    "modernbert": MODERNBERT,
    "llama": LLAMA,
    "mistral": MISTRAL,
    "qwen2": QWEN2,
    "qwen3": QWEN3,
    "t5": T5,
}
