"""Link attribution for a batch of questions: the same numbers as link_attribution.py, in less time.

On short texts most of the time goes into reading the weights from memory, and a batch reads them once.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from bertviz_core.analysis.interventions.link_attribution import Link, LinkAttribution, gate_effects, link_gate_tap
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.question import Question, head_logits, output_kind
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.tap import Recorder, Tap, chain, scoped


def _unpadding_tap(lengths: Sequence[int], device: torch.device) -> Tap:
    """Drops the padding tokens before attention's output projection and the MLP, and puts zeros back after them."""
    batch_size, longest = len(lengths), max(lengths)
    indices = [text * longest + at for text, length in enumerate(lengths) for at in range(length)]
    token_index = torch.tensor(indices, device=device)

    def tap(name: str, x: Tensor) -> Tensor:
        if len(indices) == batch_size * longest or not name.startswith("layers."):
            return x
        if name.endswith((".joined", ".attended")):
            return x.flatten(0, 1).index_select(0, token_index)[None]  # (1, real tokens, width)
        if name.endswith((".attention_output", ".output")):
            return (
                x.new_zeros(batch_size * longest, x.shape[-1])
                .index_copy_(0, token_index, x[0])
                .unflatten(0, (batch_size, longest))
            )
        return x

    return tap


def _batched_head_logits(
    model: LoadedModel, questions: Sequence[Question], hidden_states: Sequence[Tensor]
) -> list[Tensor]:
    """`head_logits` for each question. If all read one token through the same head, that is one batch."""
    task = questions[0].task
    if any(question.task != task or question.rows == slice(None) for question in questions):
        return [head_logits(model, *each) for each in zip(questions, hidden_states, strict=True)]
    return list(
        head_logits(model, questions[0], torch.cat(list(hidden_states))).split([len(rows) for rows in hidden_states])
    )


@torch.enable_grad()
def batched_flow(
    model: LoadedModel, questions: Sequence[Question], follow_top: Sequence[bool]
) -> list[LinkAttribution]:
    """`attribute_links` for each question. No answer depends on another's gates, so one backward pass is enough."""
    inputs = [question.encode(model) for question in questions]
    recorder, mlps = Recorder("embeddings.output", "layers.*.output"), Recorder("layers.*.feed_forward_output")
    lengths = [len(encoded) for encoded in inputs]
    shape = (model.config.layers, len(inputs), 1, max(lengths), max(lengths))
    gates = torch.ones(shape, device=model.device, requires_grad=True)
    tap = chain(_unpadding_tap(lengths, model.device), link_gate_tap(gates), recorder, mlps)
    hidden = model.network(*model.collate(inputs), tap=tap)
    head_inputs = [
        own[:, :n][:, question.rows] for own, n, question in zip(hidden.split(1), lengths, questions, strict=True)
    ]
    logits = [found[0] for found in _batched_head_logits(model, questions, head_inputs)]
    questions = [
        question._replace(target=int(found.argmax())) if top else question
        for question, found, top in zip(questions, logits, follow_top, strict=True)
    ]
    objectives = [
        output_kind(model, one).target_score(found, one.target) for one, found in zip(questions, logits, strict=True)
    ]
    effects, *mlp_gradients = torch.autograd.grad(objectives, [gates, *mlps.values()])
    mlp_effects = gate_effects([*mlps.values()], mlp_gradients).split(lengths, dim=1)  # the MLP saw no padding
    effects, hidden_states = model.check_finite(effects), torch.stack([layer.detach() for layer in recorder.values()])
    parts = [
        (effects[:, at, 0, :n, :n], hidden_states[:, at, :n], logits[at].detach(), mlp_effects[at])
        for at, n in enumerate(lengths)
    ]
    return [  # copies, so that keeping one does not keep them all
        LinkAttribution(question, *(part.to("cpu", copy=True, memory_format=torch.contiguous_format) for part in own))
        for question, own in zip(questions, parts, strict=True)
    ]


@torch.no_grad()
def batched_final_hidden_without(
    model: LoadedModel, flows: Sequence[LinkAttribution], links: Sequence[Link]
) -> list[Tensor]:
    """Each question's last hidden state, (1, tokens, width), with its link cut.

    The layers below the link are unchanged, so a question joins the batch only at its link's layer.
    """
    config, device = model.config, model.device
    order = sorted(range(len(flows)), key=lambda at: links[at][0])
    lengths = [flows[at].hidden_states.shape[1] for at in order]
    x = torch.zeros(len(order), max(lengths), config.width)
    gates = torch.ones(config.layers, len(order), 1, max(lengths), max(lengths))
    for row, at in enumerate(order):
        layer, source, target = links[at]
        x[row, : lengths[row]], gates[layer - 1, row, 0, target, source] = flows[at].hidden_states[layer - 1], 0
    x, gates, ends = x.to(device), gates.to(device), torch.tensor(lengths, device=device)
    for index, block in enumerate(model.network.layers):
        if n_active := sum(layer - 1 <= index for layer, _, _ in links):
            n = max(lengths[:n_active])
            tap = chain(_unpadding_tap(lengths[:n_active], device), link_gate_tap(gates[:, :n_active, :, :n, :n]))
            attn_mask = make_attn_mask(x[:n_active, :n], ends[:n_active], config.causal)
            x[:n_active, :n] = block(x[:n_active, :n].contiguous(), attn_mask, scoped(f"layers.{index}", tap))
    return [x[row : row + 1, : lengths[row]].cpu() for row in map(order.index, range(len(flows)))]


@torch.no_grad()
def batched_logit_lens(
    model: LoadedModel, questions: Sequence[Question], hidden_states: Sequence[Tensor]
) -> list[Tensor]:
    """`logit_lens` for each question."""
    rows = [
        model.network.final_norm(own[:, question.rows].to(model.device))
        for question, own in zip(questions, hidden_states, strict=True)
    ]
    return [logits.cpu() for logits in _batched_head_logits(model, questions, rows)]
