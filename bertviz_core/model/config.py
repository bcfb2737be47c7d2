"""The hyperparameters that fix a model's architecture."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor
from torch.nn import functional

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.rope import RotaryEmbedding

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "tanh": functional.tanh,
}

# What a fine-tuned sequence classifier's logits mean: one label of several, any number of them, or a score.
SINGLE_LABEL, MULTI_LABEL, REGRESSION = "single_label_classification", "multi_label_classification", "regression"
PROBLEM_TYPES = (SINGLE_LABEL, MULTI_LABEL, REGRESSION)


@dataclass(frozen=True)
class Config:
    """The defaults are BERT-Base."""

    vocab_size: int = 30_522
    width: int = 768
    layers: int = 12
    heads: int = 12
    ffn_width: int = 3072
    max_tokens: int = 512
    segments: int = 2
    activation: str = "gelu"
    norm_eps: float = 1e-12
    causal: bool = False  # a token attends only to itself and to earlier tokens
    pre_norm: bool = False  # each sublayer norms its input, not its residual sum; a final norm then ends the stack
    embedding_norm: bool = True  # the sum of the embeddings is normed
    padding_id: int | None = None  # as in RoBERTa: this token has a position embedding of its own, and is not counted

    # The heads.
    is_causal_lm: bool = False  # the LM head predicts the token after each position, not a masked one at it
    tie_embeddings: bool = True  # the LM head multiplies by the input embeddings, not by a matrix of its own
    lm_head_activation: str = ""  # if it is not `activation`
    output_scale: float = 1.0  # multiplies the hidden state before a causal LM head
    pooler_activation: str = "tanh"
    labels: tuple[str, ...] = ()  # what a fine-tuned model's head chooses among
    problem_type: str = SINGLE_LABEL
    summary_first: bool = False  # a causal model's classifier reads its first token, not its last
    summary_pad_id: int | None = None  # a padding token, which is skipped in looking for that last one
    summary_mean: bool = False  # the classifier reads the mean of all tokens
    shared_head: bool = False  # as in ModernBERT: every fine-tuned head starts with the pooler, which ends in a norm

    # What later models changed.
    positions: str = "learned"  # a vector is added; or "rotary" (rope.py); or "relative" (relative_bias.py)
    rope: RotaryEmbedding = field(default_factory=RotaryEmbedding)
    num_buckets: int = 32  # of relative positions
    max_distance: int = 128  # longer distances share the last bucket
    norm: str = "layer"  # LayerNorm; or "rms" for RMSNorm
    first_norm: bool = True  # a pre-norm model's first attention has a norm; ModernBERT's has none
    no_bias: tuple[str, ...] = ()  # those of "qkv", "output", "mlp", "norm" and "head" that have no bias
    gated: bool = False  # the MLP has a gate_proj, as in SwiGLU
    head_dim: int | None = None  # if it is not width / heads. `head_width` has the value in use.
    n_kv_heads: int | None = None  # key and value heads, if grouped-query attention (GQA) has fewer than `heads`
    qk_norm: bool = False  # each head norms its query and key
    scaled_scores: bool = True  # q · k is divided by √d
    sliding_layers: tuple[int, ...] = ()  # the indices of the layers with sliding-window attention
    sliding_window: int = 0  # the greatest distance attended to there. Mistral's config.json counts one more.
    sliding_rope: RotaryEmbedding | None = None  # the RoPE of those layers, if they have their own
    embedding_size: int | None = None  # if it is not `width`, as in ELECTRA. `embedding_width` has the value in use.
    decoder_layers: int = 0  # of an encoder-decoder's second stack
    cross_attention: bool = False  # this is that second stack
    decoder_start_id: int = 0  # the token that the decoder is given first
    context_length: int = 0  # the tokens that it has positions for, if `max_tokens` is lower so that a trace fits

    def __post_init__(self) -> None:
        for name in ("vocab_size", "width", "layers", "heads", "ffn_width", "max_tokens", "segments"):
            value = getattr(self, name)
            if type(value) is not int or value < 1:
                raise ExplorerError(f"{name} must be a whole number above 0, not {quoted(value)}.")
        if not isinstance(self.norm_eps, int | float) or not self.norm_eps >= 0:
            raise ExplorerError(f"The LayerNorm epsilon must be a small positive number, not {quoted(self.norm_eps)}.")
        for name in ("head_dim", "n_kv_heads", "embedding_size", "num_buckets", "max_distance"):
            if (value := getattr(self, name)) is not None and (type(value) is not int or value < 1):
                raise ExplorerError(f"{name} must be a whole number above 0, not {quoted(value)}.")
        if self.heads % (self.n_kv_heads or 1):
            raise ExplorerError(f"{self.heads} heads cannot share {self.n_kv_heads} keys equally.")
        if self.width % self.heads and not self.head_dim:
            raise ExplorerError(f"A width of {self.width} cannot be shared equally among {self.heads} heads.")
        if self.activation not in ACTIVATIONS:
            raise ExplorerError(f"The activation {quoted(self.activation)} is not one of {', '.join(ACTIVATIONS)}.")
        if self.problem_type not in PROBLEM_TYPES:
            raise ExplorerError(f"problem_type {quoted(self.problem_type)} is not one of {', '.join(PROBLEM_TYPES)}.")

    @property
    def head_width(self) -> int:
        return self.head_dim or self.width // self.heads

    @property
    def embedding_width(self) -> int:
        return self.embedding_size or self.width

    @property
    def decoder_config(self) -> "Config":
        return replace(
            self, layers=self.decoder_layers, decoder_layers=0, causal=True, cross_attention=True, is_causal_lm=True
        )

    def sliding_window_in(self, layer: int) -> int | None:
        """The greatest distance attended to in the layer with this index. None is any distance."""
        return self.sliding_window if layer in self.sliding_layers else None

    def rope_in(self, layer: int) -> RotaryEmbedding | None:
        if self.positions != "rotary":
            return None
        return self.sliding_rope if self.sliding_rope and layer in self.sliding_layers else self.rope
