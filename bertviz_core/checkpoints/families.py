"""How each family of checkpoints names what our modules hold: BERT's kin and GPT-2 here, and newer_families.py."""

from dataclasses import replace

from bertviz_core.checkpoints.family import Family as Family
from bertviz_core.checkpoints.newer_families import NEWER_FAMILIES
from bertviz_core.text.tokenizer import SpecialTokens

EMBEDDINGS = {
    "embeddings.word_embeddings": "embeddings.tokens",
    "embeddings.position_embeddings": "embeddings.positions",
    "embeddings.LayerNorm": "embeddings.norm",
}
TASK_HEADS = {"classifier": "sequence_head.dense", "qa_outputs": "qa_head.dense"}  # or token_head: see weights.py

# transformers reads these in any family, and lets them win over the family's own names.
COMMON_CONFIG_FIELDS = {"hidden_size": "width", "num_hidden_layers": "layers", "num_attention_heads": "heads"}
BERT_CONFIG_FIELDS = {
    "vocab_size": "vocab_size",
    **COMMON_CONFIG_FIELDS,
    "intermediate_size": "ffn_width",
    "max_position_embeddings": "max_tokens",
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

XLM_ROBERTA = replace(ROBERTA, tokenizer="XLMRobertaTokenizer", defaults={"lm_head_activation": "gelu"})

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
)

FAMILIES = {
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "gpt2": GPT2,
    "xlm-roberta": XLM_ROBERTA,
    "camembert": replace(XLM_ROBERTA, tokenizer="CamembertTokenizer"),
    "electra": ELECTRA,
    **NEWER_FAMILIES,
}
