"""flow.py for a long text: the same numbers in less memory, and more time.

One backward pass needs every layer's activations, 700 MB at 512 tokens on base. This keeps only what enters each layer,
and runs the layer again when the gradient reaches it.
"""

import torch

from bertviz_core.analysis.flow import Flow, vectors_without
from bertviz_core.analysis.question import Question, head_logits, output_of
from bertviz_core.analysis.reader import Reader
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.tap import replace


@torch.enable_grad()
def flow_layer_by_layer(reader: Reader, question: Question, follow_top: bool = False) -> Flow:
    network, vectors = reader.network, vectors_without(reader, question, [])
    x = vectors[-1:].to(reader.device, copy=True).requires_grad_()
    logits = head_logits(reader, question, network.final_norm(x)[:, question.rows])[0]
    if follow_top:
        question = question._replace(target=int(logits.argmax()))
    (slope,) = torch.autograd.grad(output_of(reader, question).followed(logits, question.target), x)
    allowed = make_attn_mask(x, None, reader.config.causal)
    gates = torch.ones(x.shape[1], x.shape[1], device=reader.device, requires_grad=True)
    effects = gates.new_empty(reader.config.layers, *gates.shape)
    for index in reversed(range(reader.config.layers)):
        x = vectors[index : index + 1].to(reader.device, copy=True).requires_grad_()
        output = network.layers[index](x, allowed, replace("weights", gates.mul))
        slope, effects[index] = torch.autograd.grad(output, (x, gates), slope)
    return Flow(question, reader.finite(effects).cpu(), vectors, logits.detach().cpu())
