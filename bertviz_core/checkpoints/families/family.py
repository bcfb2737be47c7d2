"""What tells one family of checkpoints from another. A family is tables, not code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bertviz_core.text.tokenizer import SpecialTokens

GENERIC_TOKENIZER = "PreTrainedTokenizer"  # the class that takes tokenizer.json as it is


@dataclass(frozen=True)
class Family:
    prefix: str  # of the backbone's tensors, when a head was saved with it
    config_fields: dict[str, str]  # their config.json key: our Config field
    modules: dict[str, str]  # their module: ours. {} is a layer's index; "a+b+c" is three of ours, stored as one
    ignored: str  # a pattern for tensors that are known and not needed: index buffers and masks
    special: SpecialTokens = field(default_factory=SpecialTokens)
    defaults: dict[str, Any] = field(default_factory=dict)  # Config fields that their config.json may leave out
    zero_tensors: tuple[str, ...] = ()  # our tensors that the family lacks, which are filled with zeros
    transposed: str = ""  # a pattern for weights that are stored as (inputs, outputs)
    position_offset: int = 0  # RoBERTa's positions start at this row of the table; the row before is for padding
    tokenizer: str = "BertTokenizer"  # the class of transformers that reads its vocabulary, unless the files name one
    lm_head_weight: str = ""  # the LM head's output matrix, which is not stored when it is tied
    mlp_ratio: int = 0  # ffn_width over width, if config.json may leave the former out
    alt_prefix: str = ""  # a prefix that some heads save instead
    hf_defaults: dict[str, Any] = field(default_factory=dict)  # transformers' defaults for config.json
    derived: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None  # Config fields that take several keys
    shared_weights: dict[str, str] = field(default_factory=dict)  # regex: replacement, from a copy to its original
    bridged_heads: tuple[str, ...] = ()  # an architecture with one of these in its name runs through the bridge
    forces_tokenizer: bool = False  # transformers uses `tokenizer` whatever the files name
    classifier: str = ""  # transformers' class for a sentence classifier, if we can fine-tune and save one
    classifier_modules: dict[str, str] = field(default_factory=dict)  # our module: its name there, if that is special
