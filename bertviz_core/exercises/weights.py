"""A checkpoint's sizes and weights, under the names that BERT in one file gives them."""

from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import MissingHeadError
from bertviz_core.model.config import Config

SIZES = ("vocab_size", "width", "heads", "ffn_width", "layers", "max_tokens")
HEADS = {
    "lm_head.dense": "pretraining_heads.transform",
    "lm_head.norm": "pretraining_heads.norm",
    "lm_head": "pretraining_heads",
    "pooler.dense": "pretraining_heads.pooler",
    "nsp_head.dense": "pretraining_heads.next_sentence",
}


def bert_sizes(model: LoadedModel) -> dict[str, int]:
    """The arguments of `Bert`. Raises unless the model is BERT as published, with both pre-training heads."""
    sizes, network = {name: getattr(model.config, name) for name in SIZES}, model.network
    is_bert = model.is_native and model.config == Config(**sizes)
    if not (is_bert and network.lm_head and network.pooler and network.nsp_head):
        raise MissingHeadError(
            f"The exercises build BERT with its two pre-training heads, so the weights of {model.name} do not fit them."
        )
    return sizes


def bert_weights(model: LoadedModel) -> dict[str, Tensor]:
    """For `Bert.load_state_dict`, on the CPU. The embeddings and the layers already have our model's names."""
    weights = {}
    for name, tensor in model.network.state_dict().items():
        module, _, parameter = name.rpartition(".")
        weights[f"{HEADS.get(module, module)}.{parameter}"] = tensor.cpu()
    return weights
