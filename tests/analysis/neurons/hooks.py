"""Neurons as transformers has them: the input of each feed-forward network's last matrix, read or gated by a hook."""

import re
from contextlib import ExitStack, contextmanager

import torch

LAST_MATRIX = re.compile(
    r"(layer\.\d+\.output\.dense|ffn\.lin2|mlp\.(c_proj|down_proj|Wo)|^encoder\..*DenseReluDense\.wo)$"
)


@contextmanager
def hooked(theirs, change):
    """`change(layer, neurons)` returns what the last matrix reads. Layers count from 0."""
    matrices = [module for name, module in theirs.named_modules() if LAST_MATRIX.search(name)]
    with ExitStack() as hooks:
        for layer, matrix in enumerate(matrices):
            hooks.enter_context(matrix.register_forward_pre_hook(lambda _, given, at=layer: change(at, given[0])))
        yield


def run(model, theirs, encoded):
    inputs = {"input_ids": torch.tensor([encoded.ids])}
    if model.uses_segment_ids:
        inputs["token_type_ids"] = torch.tensor([encoded.segments])
    if theirs.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.tensor([[theirs.config.decoder_start_token_id]])
    return theirs(**inputs)


@torch.no_grad()
def their_neurons(model, theirs, text):
    """(layers, tokens, ffn_width)."""
    kept = []
    with hooked(theirs, lambda _, neurons: kept.append(neurons)):
        run(model, theirs, model.tokenizer.encode(text))
    return torch.cat(kept)
