"""The numbers that fix a model's shape."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor
from torch.nn import functional

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.rotary import Rotary

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "tanh": functional.tanh,
}

# What a fine-tuned sentence head's numbers mean: one label of several, any number of them, or a score.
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
    causal: bool = False  # a token may look only at itself and to its left
    pre_norm: bool = False  # each step normalises what it reads, not its result; one more norm then ends the stack
    pooler_activation: str = "tanh"
    labels: tuple[str, ...] = ()  # what a fine-tuned model's head chooses among
    problem_type: str = SINGLE_LABEL
    padding_id: int | None = None  # as in RoBERTa: this token has a position vector of its own, and is not counted
    tied_output: bool = True  # words are scored with the token table, not with a matrix of their own
    word_head_activation: str = ""  # if it is not the layers' own
    summary_first: bool = False  # a causal model's sentence heads read its first token, not its last
    summary_skips: int | None = None  # the id of a padding token, which is passed over in looking for that last one
    # Left unset, these two go with pre_norm as they do in GPT-2. Ask `normalises_input` and `writes`.
    embedding_norm: bool | None = None  # the sum of the embeddings is normalised
    next_word: bool | None = None  # the word head guesses the token after each position, not the one at it

    # What later models changed.
    positions: str = "learned"  # a vector is added; or "rotary", as in rotary.py; or "relative", as in relative.py
    rotary: Rotary = field(default_factory=Rotary)
    buckets: int = 32  # of relative distances
    max_distance: int = 128  # all that are longer share the last bucket
    norm: str = "layer"  # or "rms"
    first_norm: bool = True  # a pre-norm model's first attention has a norm of its own
    unbiased: tuple[str, ...] = ()  # of "qkv", "output", "feed_forward", "norm" and "head": those that add no bias
    gated: bool = False  # the feed-forward step widens twice, and one result opens or closes the other
    head_size: int | None = None  # a head's width, if it is not width / heads. Ask `head_width`.
    key_heads: int | None = None  # if several heads share each key and value: how many different ones there are
    query_key_norm: bool = False  # each head normalises its query and key
    scaled_scores: bool = True  # q · k is divided by √d
    local_layers: tuple[int, ...] = ()  # the indices of the layers in which a token sees only its neighbours
    reach: int = 0  # how many tokens away it sees there
    local_rotary: Rotary | None = None  # the turns of those layers, if they have their own
    embedding_width: int | None = None  # if the tables are narrower than the layers
    summary_mean: bool = False  # a sentence head reads the mean of all tokens
    shared_head: bool = False  # every fine-tuned head starts with the pooler, which then ends in a norm
    decoder_layers: int = 0  # a second stack writes an output, and looks at this one's last vectors
    cross_attention: bool = False  # this is that second stack
    start_id: int = 0  # the token that it is given first
    output_scale: float = 1.0  # multiplies the vector from which the next word is scored

    def __post_init__(self) -> None:
        for name in ("vocab_size", "width", "layers", "heads", "ffn_width", "max_tokens", "segments"):
            value = getattr(self, name)
            if type(value) is not int or value < 1:
                raise ExplorerError(f"{name} must be a whole number above 0, not {quoted(value)}.")
        if not isinstance(self.norm_eps, int | float) or not self.norm_eps >= 0:
            raise ExplorerError(f"The LayerNorm epsilon must be a small positive number, not {quoted(self.norm_eps)}.")
        for name in ("head_size", "key_heads", "embedding_width", "buckets", "max_distance"):
            if (value := getattr(self, name)) is not None and (type(value) is not int or value < 1):
                raise ExplorerError(f"{name} must be a whole number above 0, not {quoted(value)}.")
        if self.heads % (self.key_heads or 1):
            raise ExplorerError(f"{self.heads} heads cannot share {self.key_heads} keys equally.")
        if self.width % self.heads and not self.head_size:
            raise ExplorerError(f"A width of {self.width} cannot be shared equally among {self.heads} heads.")
        if self.activation not in ACTIVATIONS:
            raise ExplorerError(f"The activation {quoted(self.activation)} is not one of {', '.join(ACTIVATIONS)}.")
        if self.problem_type not in PROBLEM_TYPES:
            raise ExplorerError(f"problem_type {quoted(self.problem_type)} is not one of {', '.join(PROBLEM_TYPES)}.")

    @property
    def normalises_input(self) -> bool:
        return not self.pre_norm if self.embedding_norm is None else self.embedding_norm

    @property
    def writes(self) -> bool:
        return self.pre_norm if self.next_word is None else self.next_word

    @property
    def head_width(self) -> int:
        return self.head_size or self.width // self.heads

    @property
    def table_width(self) -> int:
        return self.embedding_width or self.width

    @property
    def of_decoder(self) -> "Config":
        return replace(
            self, layers=self.decoder_layers, decoder_layers=0, causal=True, cross_attention=True, next_word=True
        )

    def reach_in(self, layer: int) -> int | None:
        """How many tokens away a token sees in the layer with this index. None is any distance."""
        return self.reach if layer in self.local_layers else None

    def rotary_in(self, layer: int) -> Rotary | None:
        if self.positions != "rotary":
            return None
        return self.local_rotary if self.local_rotary and layer in self.local_layers else self.rotary
