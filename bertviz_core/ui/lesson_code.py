"""The code under a lesson: that of BERT in one file, wherever it is true of the model on show."""

from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.model.block import MLP, Block
from bertviz_core.model.config import Config
from bertviz_core.model.embeddings import Embeddings
from bertviz_core.model.heads import MaskedLMHead

IN_ONE_FILE: dict[object, object] = {
    attend: bert.attention,
    MultiHeadAttention: bert.MultiHeadAttention,
    Embeddings: bert.Embeddings,
    MLP: bert.FeedForward,
    Block: bert.Block,
    MaskedLMHead: bert.PretrainingHeads,
}
ARITHMETIC = "activation causal pre_norm embedding_norm padding_id tie_embeddings positions norm no_bias gated qk_norm"


def is_plain_bert(model: Model) -> bool:
    config, plain = model.config, Config()
    is_alike = all(getattr(config, name) == getattr(plain, name) for name in ARITHMETIC.split())
    return model.is_native and is_alike and config.embedding_width == config.width


def readable_code(model: Model, *objects: object) -> list[object]:
    """For `view.code`: each part of our model gives way to its short twin, unless the model computes otherwise."""
    return [IN_ONE_FILE.get(one, one) if is_plain_bert(model) else one for one in objects]
