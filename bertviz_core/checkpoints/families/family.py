"""What tells one family of checkpoints from another. A family is tables, not code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bertviz_core.text.tokenizer import SpecialTokens


@dataclass(frozen=True)
class Family:
    prefix: str  # of the core's tensors, when a head was saved with it
    config_fields: dict[str, str]  # their config.json key: our Config field
    modules: dict[str, str]  # their module: ours. {} is a layer's index; "a+b+c" is three of ours, stored as one
    ignored: str  # a pattern for tensors that are known and not needed: index buffers and masks
    special: SpecialTokens = field(default_factory=SpecialTokens)
    defaults: dict[str, Any] = field(default_factory=dict)  # Config fields that their config.json may leave out
    zero_tensors: tuple[str, ...] = ()  # our tensors that the family does without
    transposed: str = ""  # a pattern for weights that are stored as (inputs, outputs)
    position_offset: int = 0  # rows at the start of the position table; the last of them is the padding's
    tokenizer: str = "BertTokenizer"  # the class of transformers that reads its vocabulary, unless the files name one
    lm_head_weight: str = ""  # the stored matrix that scores words, which most checkpoints leave out
    mlp_ratio: int = 0  # ffn_width over width, if config.json may leave the former out
    alt_prefix: str = ""  # that some heads have instead
    hf_defaults: dict[str, Any] = field(default_factory=dict)  # keys that their config.json may leave out
    derived: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None  # Config fields that take several keys
    shared_weights: dict[str, str] = field(
        default_factory=dict
    )  # a pattern in our names: what to put there if none is stored
    bridged_heads: tuple[str, ...] = ()  # parts of the names of architectures whose heads we do not have
    forces_tokenizer: bool = False  # transformers uses `tokenizer` whatever the files name
