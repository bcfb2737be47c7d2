"""Every key that transformers reads from a checkpoint's files, and what becomes of it here.

A key is supported, or known to change no result, or refused unless it has one of a few values. A key that is not listed
is one that transformers does not read. A test compares these lists with transformers' source. A model that is refused
here is then tried through the bridge, which has a few refusals of its own.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bertviz_core.errors import CheckpointError, NotNativeError, quoted

UNSET: tuple[Any, ...] = ({}, [], "")


@dataclass(frozen=True)
class KeyPolicy:
    supported: str = ""  # names, with spaces between them
    no_effect: str = ""
    allowed_values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # null is allowed too

    def __or__(self, other: "KeyPolicy") -> "KeyPolicy":
        return KeyPolicy(
            f"{self.supported} {other.supported}",
            f"{self.no_effect} {other.no_effect}",
            {**self.allowed_values, **other.allowed_values},
        )

    @property
    def names(self) -> set[str]:
        return {*self.supported.split(), *self.no_effect.split(), *self.allowed_values}

    def check(self, file: str, settings: Mapping[str, Any]) -> None:
        for key, allowed in self.allowed_values.items():
            if settings.get(key) is not None and settings[key] not in allowed:
                raise unsupported_value(file, key, settings[key])


def unsupported_value(file: str, key: str, value: Any, advice: str = "") -> CheckpointError:
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return NotNativeError(
        f"Its {file} sets {key} to {quoted(shown)}, which is not supported. "
        + (advice or "Ignoring it would give wrong numbers, so choose a model without that setting."),
        f"its {key}, {quoted(shown)}",
    )


ANY_CONFIG = KeyPolicy(
    supported="""model_type architectures vocab_size hidden_size num_hidden_layers num_attention_heads
        max_position_embeddings id2label num_labels problem_type tie_word_embeddings tokenizer_class is_causal""",
    # For training, generating, speed or bookkeeping. We compute in float32 whatever the dtype, and like transformers
    # we leave the code that auto_map names alone.
    no_effect="""transformers_version _name_or_path name_or_path label2id initializer_range use_cache return_dict
        output_attentions output_hidden_states dtype torch_dtype chunk_size_feed_forward is_encoder_decoder
        bos_token_id eos_token_id sep_token_id gradient_checkpointing attn_implementation _attn_implementation
        experts_implementation fusion_config compile_config distributed_config auto_map
        layer_types sliding_window attention_chunk_size""",
    allowed_values={
        "quantization_config": UNSET,
        "per_layer_config": UNSET,
        "configuration_files": UNSET,
        "transformers_weights": ("model.safetensors", "model.safetensors.index.json"),
    },
)
BERT_LIKE = ANY_CONFIG | KeyPolicy(
    supported="intermediate_size type_vocab_size hidden_act layer_norm_eps is_decoder",
    no_effect="hidden_dropout_prob attention_probs_dropout_prob classifier_dropout embedding_size",
    allowed_values={
        "add_cross_attention": (False,),
        "position_embedding_type": ("absolute",),
    },  # transformers 5 dropped position_embedding_type
)
ROBERTA_LIKE = BERT_LIKE | KeyPolicy(supported="pad_token_id")
ROTARY = ANY_CONFIG | KeyPolicy(
    supported="intermediate_size rope_parameters rope_scaling rope_theta original_max_position_embeddings",
    no_effect="attention_dropout classifier_dropout hidden_dropout",
    allowed_values={"partial_rotary_factor": (1,)},
)
LLAMA_LIKE = ROTARY | KeyPolicy(
    supported="hidden_act rms_norm_eps num_key_value_heads head_dim pad_token_id",
    allowed_values={"token_classification_bias": (True,), "attention_chunk_size": ()},
)
QWEN_LIKE = LLAMA_LIKE | KeyPolicy(supported="use_sliding_window sliding_window max_window_layers layer_types")
CONFIG_KEYS = {
    "bert": BERT_LIKE | KeyPolicy(no_effect="pad_token_id"),
    **dict.fromkeys(["roberta", "xlm-roberta", "camembert"], ROBERTA_LIKE),
    "electra": BERT_LIKE
    | KeyPolicy(
        supported="embedding_size",
        no_effect="""pad_token_id summary_type summary_use_proj summary_activation summary_last_dropout
            summary_first_dropout summary_proj_to_labels""",
    ),
    "modernbert": ROTARY
    | KeyPolicy(
        supported="""hidden_activation norm_eps norm_bias attention_bias mlp_bias classifier_bias classifier_pooling
            classifier_activation layer_types global_attn_every_n_layers local_attention sliding_window
            global_rope_theta local_rope_theta""",
        no_effect="""pad_token_id cls_token_id initializer_cutoff_factor embedding_dropout mlp_dropout
            deterministic_flash_attn sparse_prediction sparse_pred_ignore_index""",
        allowed_values={"decoder_bias": (True,), "head_dim": ()},
    ),
    # In a Llama, sliding_window and layer_types would only shorten transformers' KV cache.
    "llama": LLAMA_LIKE
    | KeyPolicy("attention_bias mlp_bias", "pretraining_tp", allowed_values={"sliding_window": (), "layer_types": ()}),
    "mistral": LLAMA_LIKE | KeyPolicy(supported="sliding_window", allowed_values={"layer_types": ()}),
    "qwen2": QWEN_LIKE,
    "qwen3": QWEN_LIKE | KeyPolicy(supported="attention_bias"),
    "t5": ANY_CONFIG
    | KeyPolicy(
        supported="""d_model d_kv head_dim d_ff num_layers num_decoder_layers num_heads relative_attention_num_buckets
            relative_attention_max_distance layer_norm_epsilon feed_forward_proj dense_act_fn is_gated_act
            scale_decoder_outputs decoder_start_token_id""",
        no_effect="dropout_rate classifier_dropout initializer_factor pad_token_id is_decoder",
    ),
    "distilbert": ANY_CONFIG
    | KeyPolicy(
        supported="dim n_layers n_heads hidden_dim activation",
        # sinusoidal_pos_embds only initialises the position embeddings, which are stored.
        no_effect="sinusoidal_pos_embds pad_token_id dropout attention_dropout qa_dropout seq_classif_dropout",
    ),
    "gpt2": ANY_CONFIG
    | KeyPolicy(
        supported="n_embd n_layer n_head n_inner n_positions activation_function layer_norm_epsilon pad_token_id",
        # The summary keys shape a multiple-choice head, whose tensors are refused by their own name.
        no_effect="""resid_pdrop embd_pdrop attn_pdrop classifier_dropout hidden_dropout reorder_and_upcast_attn
            summary_type summary_use_proj summary_activation summary_proj_to_labels summary_first_dropout
            summary_last_dropout""",
        allowed_values={
            "add_cross_attention": (False,),
            "scale_attn_weights": (True,),
            "scale_attn_by_inverse_layer_idx": (False,),
        },
    ),
}

# tokenizer_config.json and special_tokens_map.json. Any other key that ends in "_token" is supported too.
TOKENIZER_KEYS = KeyPolicy(
    supported="""tokenizer_class do_lower_case strip_accents tokenize_chinese_chars add_prefix_space trim_offsets
        add_bos_token add_eos_token bos_token eos_token unk_token sep_token pad_token cls_token mask_token
        added_tokens_decoder additional_special_tokens extra_special_tokens model_specific_special_tokens
        model_input_names model_max_length max_len truncation_side legacy extra_ids chat_template""",
    # For padding, decoding or bookkeeping. The files' own names count, not these paths.
    no_effect="""padding_side pad_token_type_id pad_to_multiple_of max_length stride truncation_strategy errors
        clean_up_tokenization_spaces clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        use_default_system_prompt response_template response_schema chat_control_tokens sanitize_control_tokens
        auto_map name_or_path processor_class verbose backend files_loaded is_local local_files_only fix_mistral_regex
        tokenizer_file vocab_file merges_file""",
    allowed_values={
        "split_special_tokens": (False,),  # no mask could be typed
        "init_inputs": UNSET,
        "fast_tokenizer_files": UNSET,
        "gguf_file": UNSET,
        "vocab": UNSET,
        "merges": UNSET,
    },
)
