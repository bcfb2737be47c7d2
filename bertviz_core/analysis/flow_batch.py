"""flow.py for many questions at once: a quicker route to the same numbers.

A short text costs little more than reading the weights, and so does a head that scores the whole vocabulary.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from bertviz_core.analysis.flow import Flow, Link, gating
from bertviz_core.analysis.question import Question, head_logits, output_of
from bertviz_core.analysis.reader import Reader
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.tap import Recorder, Tap, chain, scoped


def _skipping_padding(lengths: Sequence[int], device: torch.device) -> Tap:
    """Attention's last product and the feed-forward step leave the padding out, on the way back too."""
    texts, longest = len(lengths), max(lengths)
    places = [text * longest + at for text, length in enumerate(lengths) for at in range(length)]
    words = torch.tensor(places, device=device)

    def tap(name: str, x: Tensor) -> Tensor:
        if len(places) == texts * longest or not name.startswith("layers."):
            return x
        if name.endswith((".joined", ".attended")):
            return x.flatten(0, 1).index_select(0, words)[None]  # (1, words, width)
        if name.endswith((".attention_output", ".output")):
            return x.new_zeros(texts * longest, x.shape[-1]).index_copy_(0, words, x[0]).unflatten(0, (texts, longest))
        return x

    return tap


def _heads(reader: Reader, questions: Sequence[Question], vectors: Sequence[Tensor]) -> list[Tensor]:
    """`head_logits` of each. Those that put one token's vector through the same head go together."""
    task = questions[0].task
    if any(question.task != task or question.rows == slice(None) for question in questions):
        return [head_logits(reader, *each) for each in zip(questions, vectors, strict=True)]
    return list(head_logits(reader, questions[0], torch.cat(list(vectors))).split([len(rows) for rows in vectors]))


@torch.enable_grad()
def flows(reader: Reader, questions: Sequence[Question], follow_top: Sequence[bool]) -> list[Flow]:
    """`flow` of each. No answer depends on another's gates, so the gradient of their sum holds all effects."""
    inputs, seen = [question.encode(reader) for question in questions], Recorder("embeddings.output", "layers.*.output")
    lengths = [len(encoded) for encoded in inputs]
    shape = (reader.config.layers, len(inputs), 1, max(lengths), max(lengths))
    gates = torch.ones(shape, device=reader.device, requires_grad=True)
    tap = chain(_skipping_padding(lengths, reader.device), gating(gates), seen)
    hidden = reader.network(*reader.batch(inputs), tap=tap)
    read = [own[:, :n][:, question.rows] for own, n, question in zip(hidden.split(1), lengths, questions, strict=True)]
    logits = [found[0] for found in _heads(reader, questions, read)]
    questions = [
        question._replace(target=int(found.argmax())) if top else question
        for question, found, top in zip(questions, logits, follow_top, strict=True)
    ]
    followed = [
        output_of(reader, one).followed(found, one.target) for one, found in zip(questions, logits, strict=True)
    ]
    (effects,) = torch.autograd.grad(followed, gates)
    effects, vectors = reader.finite(effects), torch.stack([layer.detach() for layer in seen.values()])
    parts = [(effects[:, at, 0, :n, :n], vectors[:, at, :n], logits[at].detach()) for at, n in enumerate(lengths)]
    return [  # copies, so that keeping one does not keep them all
        Flow(question, *(part.to("cpu", copy=True, memory_format=torch.contiguous_format) for part in own))
        for question, own in zip(questions, parts, strict=True)
    ]


@torch.no_grad()
def last_vectors_without(reader: Reader, found: Sequence[Flow], links: Sequence[Link]) -> list[Tensor]:
    """For each, (1, tokens, width): what leaves the last layer without its link. It joins at that link's layer."""
    config, device = reader.config, reader.device
    order = sorted(range(len(found)), key=lambda at: links[at][0])
    lengths = [found[at].vectors.shape[1] for at in order]
    x = torch.zeros(len(order), max(lengths), config.width)
    gates = torch.ones(config.layers, len(order), 1, max(lengths), max(lengths))
    for row, at in enumerate(order):
        layer, source, target = links[at]
        x[row, : lengths[row]], gates[layer - 1, row, 0, target, source] = found[at].vectors[layer - 1], 0
    x, gates, ends = x.to(device), gates.to(device), torch.tensor(lengths, device=device)
    for index, block in enumerate(reader.network.layers):
        if joined := sum(layer - 1 <= index for layer, _, _ in links):
            n = max(lengths[:joined])
            tap = chain(_skipping_padding(lengths[:joined], device), gating(gates[:, :joined, :, :n, :n]))
            allowed = make_attn_mask(x[:joined, :n], ends[:joined], config.causal)
            x[:joined, :n] = block(x[:joined, :n].contiguous(), allowed, scoped(f"layers.{index}", tap))
    return [x[row : row + 1, : lengths[row]].cpu() for row in map(order.index, range(len(found)))]


@torch.no_grad()
def read_outs(reader: Reader, questions: Sequence[Question], vectors: Sequence[Tensor]) -> list[Tensor]:
    """`read_out` of each."""
    rows = [
        reader.network.final_norm(own[:, question.rows].to(reader.device))
        for question, own in zip(questions, vectors, strict=True)
    ]
    return [logits.cpu() for logits in _heads(reader, questions, rows)]
