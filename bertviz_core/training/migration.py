"""Reading runs of format 1, which differs from format 2 only in the names of some tensors."""

from collections.abc import Mapping

from torch import Tensor

RENAMED_MODULES = {
    ".feed_forward.widen.": ".mlp.up_proj.",
    ".feed_forward.narrow.": ".mlp.down_proj.",
    ".feed_forward_norm.": ".mlp_norm.",
    "/word_head.": "/lm_head.",
    "/next_head.": "/nsp_head.",
    "/sentence_head.": "/sequence_head.",
}


def migrate_tensor_names(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """For the training state, and an encoder-decoder's weights. A BERT's are saved under transformers' names."""
    migrated = {}
    for name, tensor in tensors.items():
        for old, new in RENAMED_MODULES.items():
            name = name.replace(old, new)
        migrated[name] = tensor
    return migrated
