"""Link attribution with gradient checkpointing, for a long text: the same numbers in less memory and more time.

One backward pass needs every layer's activations, 700 MB at 512 tokens on base. This keeps only what enters each layer,
and runs the layer again when the gradient reaches it.
"""

import torch

from bertviz_core.analysis.interventions.link_attribution import LinkAttribution, ablated_hidden_states, gate_effects
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.question import Question, head_logits, output_kind
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.tap import Recorder, chain, replace


@torch.enable_grad()
def checkpointed_flow(model: LoadedModel, question: Question, follow_top: bool = False) -> LinkAttribution:
    network, hidden_states = model.network, ablated_hidden_states(model, question, [])
    x = hidden_states[-1:].to(model.device, copy=True).requires_grad_()
    logits = head_logits(model, question, network.final_norm(x)[:, question.rows])[0]
    if follow_top:
        question = question._replace(target=int(logits.argmax()))
    (grad,) = torch.autograd.grad(output_kind(model, question).target_score(logits, question.target), x)
    attn_mask = make_attn_mask(x, None, model.config.causal)
    gates = torch.ones(x.shape[1], x.shape[1], device=model.device, requires_grad=True)
    effects = gates.new_empty(model.config.layers, *gates.shape)
    mlp_effects = gates.new_empty(model.config.layers, len(gates))
    for index in reversed(range(model.config.layers)):
        x = hidden_states[index : index + 1].to(model.device, copy=True).requires_grad_()
        recorder = Recorder("feed_forward_output")
        output = network.layers[index](x, attn_mask, chain(replace("weights", gates.mul), recorder))
        grad, effects[index], mlp_gradient = torch.autograd.grad(output, (x, gates, *recorder.values()), grad)
        mlp_effects[index] = gate_effects([*recorder.values()], [mlp_gradient])[0]
    parts = model.check_finite(effects), hidden_states, logits, mlp_effects
    return LinkAttribution(question, *(part.detach().cpu() for part in parts))
