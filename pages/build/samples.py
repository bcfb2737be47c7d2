"""For each exercise, an input made of real BERT's numbers, and what to draw of the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import torch
from torch import Tensor

from bertviz_core.analysis.tasks.fill_mask import lm_logits
from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.exercises.calls import START_ID, Call, build, train
from bertviz_core.exercises.finales import COPY_LENGTH, copy_task, require_short
from bertviz_core.exercises.weights import bert_sizes, bert_weights
from bertviz_core.text.mask_tokens import encode_with_masks, replace_tokens

COPY_SEED = 0  # the student's Transformer and ours start alike, so their curves can be compared
DRAWS, TRAINING_STEPS, SEQUENCES, POSITIONS, POSITIONS_WIDTH = 500, 60, 6, 48, 96
OUTCOMES = ("[MASK]", "random", "kept", "no label")  # the last is a token that changed although it was not chosen


@dataclass(frozen=True)
class Axes:
    """How to draw a result. "shares" run from 0 to 1, and "bars" and "curve" have one axis."""

    kind: Literal["shares", "signed", "ids", "bars", "curve"]
    value: str
    x: str
    y: str = ""
    columns: Sequence[str] = ()
    rows: Sequence[str] = ()


@dataclass(frozen=True)
class Sample:
    about: str  # where its numbers come from
    calls: Sequence[Call]
    pictures: Sequence[tuple[Axes, Callable[..., Tensor]]]  # from the calls' results; the first that differs is drawn
    variants: Sequence[tuple[str, dict[str, Any]]] = ()  # a caption and other arguments, for a bug that `calls` miss

    def with_variants(self) -> list["Sample"]:
        call = self.calls[0]
        return [self] + [
            Sample(f"{self.about} {about}", [replace(call, args=call.args | args)], self.pictures)
            for about, args in self.variants
        ]


@cache
def trained_copier() -> tuple[Tensor, dict[str, Tensor]]:
    """The solution's losses on the copy task, and its weights afterwards."""
    call = copy_task(COPY_SEED)
    model, batches = build(vars(bert), call.name, call), call.args["batches"]
    return train(vars(bert), model, batches, batches, "Adam"), model.state_dict()


def masking_outcomes(ids: Tensor, mask_id: int, inputs: Tensor, labels: Tensor) -> Tensor:
    """(outcomes, draws, tokens) booleans."""
    chosen, kept = labels != -100, inputs == ids
    masked = (inputs == mask_id) & ~kept
    return torch.stack([chosen & masked, chosen & ~masked & ~kept, chosen & kept, ~chosen & ~kept])


class Samples:
    """Has a method for each exercise that is no finale, under its name. `layer` and `head` count from 1."""

    def __init__(self, model: Model, text: str, layer: int, head: int) -> None:
        self.model, self.sizes, self.layer, self.head = model, bert_sizes(model), layer, head
        self.encoded = encode_with_masks(model.tokenizer, text, truncate=True)
        require_short(self.encoded)
        self.tokens, self.ids, self.prefix = (
            self.encoded.labels,
            torch.tensor([self.encoded.ids]),
            f"layers.{layer - 1}.",
        )

    def activations(self) -> dict[str, Tensor]:
        """The layer's, by their taps' names, with its "input" and the model's "hidden" states."""
        found: dict[str, Tensor] = {}
        before = f"layers.{self.layer - 2}.output" if self.layer > 1 else "embeddings.output"

        def keep(name: str, tensor: Tensor) -> Tensor:
            if name == before or name.startswith(self.prefix):
                found["input" if name == before else name.removeprefix(self.prefix)] = tensor.to("cpu", copy=True)
            return tensor

        return {"hidden": self.model.run([self.encoded], keep).cpu()} | found

    def logits(self, hidden: Tensor) -> Tensor:
        return lm_logits(self.model, hidden.to(self.model.device))

    def weights(self, prefix: str) -> dict[str, Tensor]:
        return {name[len(prefix) :]: one for name, one in bert_weights(self.model).items() if name.startswith(prefix)}

    def vectors(self, name: str, about: str, args: dict[str, Any], sizes: str, weights: dict[str, Tensor]) -> Sample:
        """For a module that gives a vector for each token."""
        call = Call(name, args, {size: self.sizes[size] for size in sizes.split()}, weights)
        axes = Axes("signed", "value", "dimension", "token", rows=self.tokens)
        return Sample(about, [call], [(axes, lambda vectors: vectors[0])])

    def under_a_mask(self) -> tuple[str, dict[str, Any]]:
        return "Here a causal mask is given.", {"mask": bert.causal_mask(len(self.tokens))}

    def attention_axes(self, value: str) -> Axes:
        return Axes("shares", value, "key", "query", self.tokens, self.tokens)

    def attention(self) -> Sample:
        found, head = self.activations(), self.head - 1
        args = {"q": found["queries"], "k": found["keys"], "v": found["values"]}
        outputs = Axes("signed", "output", "dimension", "token", rows=self.tokens)
        return Sample(
            f"The queries, keys and values of layer {self.layer}, head {self.head}.",
            [Call("attention", args)],
            [(self.attention_axes("weight"), lambda pair: pair[1][0, head]), (outputs, lambda pair: pair[0][0, head])],
            [self.under_a_mask()],
        )

    def causal_mask(self) -> Sample:
        call = Call("causal_mask", {"length": len(self.tokens)})
        return Sample("The sentence's mask. 1 is True.", [call], [(self.attention_axes("may look"), torch.clone)])

    def padding_mask(self) -> Sample:
        length = len(self.tokens)
        lengths = sorted({max(1, length * quarters // 4) for quarters in (1, 2, 3, 4)}, reverse=True)
        axes = Axes("shares", "may look", "key", "row", self.tokens, [f"length {one}" for one in lengths])
        call = Call("padding_mask", {"lengths": torch.tensor(lengths), "length": length})
        about = "A batch of the sentence and of shorter starts of it. 1 is True."
        return Sample(about, [call], [(axes, lambda mask: mask[:, 0, 0])])

    def MultiHeadAttention(self) -> Sample:
        x, weights = self.activations()["input"], self.weights(f"{self.prefix}attention.")
        about = f"The input and the weights of layer {self.layer}."
        sample = self.vectors("MultiHeadAttention", about, {"x": x, "context": x}, "width heads", weights)
        shorter = "Here the context is the first half of the tokens.", {"context": x[:, : len(self.tokens) // 2]}
        return replace(sample, variants=[self.under_a_mask(), shorter])

    def sinusoidal_positions(self) -> Sample:
        call = Call("sinusoidal_positions", {"length": POSITIONS, "width": POSITIONS_WIDTH})
        about = "The 2017 Transformer's table. BERT learns its own instead."
        return Sample(about, [call], [(Axes("signed", "value", "dimension", "position"), torch.clone)])

    def Embeddings(self) -> Sample:
        weights = self.weights("embeddings.")
        used, ids = self.ids.unique(return_inverse=True)  # so that the child is not sent the whole table
        weights["tokens.weight"], self.sizes["vocab_size"] = weights["tokens.weight"][used], len(used)
        args = {"ids": ids, "segment_ids": torch.zeros_like(ids)}
        return self.vectors("Embeddings", "The model's three tables.", args, "vocab_size width max_tokens", weights)

    def FeedForward(self) -> Sample:
        about, args = f"The input and the weights of layer {self.layer}.", {"x": self.activations()["attended"]}
        return self.vectors("FeedForward", about, args, "width ffn_width", self.weights(f"{self.prefix}mlp."))

    def Block(self) -> Sample:
        about, args = f"The input and the weights of layer {self.layer}.", {"x": self.activations()["input"]}
        sample = self.vectors("Block", about, args, "width heads ffn_width", self.weights(self.prefix))
        return replace(sample, variants=[self.under_a_mask()])

    def mask_tokens(self) -> Sample:
        mask_id, ids = self.model.tokenizer.mask_id or 0, self.ids.repeat(DRAWS, 1)
        special = torch.tensor(self.encoded.special) | (ids == mask_id)
        args = {"ids": ids, "special": special, "mask_id": mask_id, "vocab_size": self.sizes["vocab_size"]}
        axes = Axes("shares", "share of draws", "token", "it became", self.tokens, OUTCOMES)
        return Sample(
            f"The sentence, masked {DRAWS} times.",
            [Call("mask_tokens", args | {"generator": 0}, seconds=20.0)],
            [(axes, lambda pair: masking_outcomes(ids, mask_id, *pair).float().mean(dim=1))],
        )

    def PretrainingHeads(self) -> Sample:
        hidden, weights = self.activations()["hidden"], self.weights("pretraining_heads.")
        words = list(dict.fromkeys(self.logits(hidden)[0].argmax(dim=-1).tolist()))
        weights["bias"], table = weights["bias"][words], self.weights("embeddings.tokens.")["weight"][words]
        sizes = {"vocab_size": len(words), "width": self.sizes["width"]}
        mlm = Axes(
            "signed", "logit", "word", "token", [self.model.tokenizer.token(word) for word in words], self.tokens
        )
        nsp = Axes("bars", "logit", "answer", columns=("IsNext", "NotNext"))
        return Sample(
            "The last layer's hidden states and the heads' weights, for each token's likeliest word.",
            [Call("PretrainingHeads", {"hidden": hidden, "embeddings": table}, sizes, weights)],
            [(mlm, lambda pair: pair[0][0]), (nsp, lambda pair: pair[1][0])],
        )

    def pretraining_loss(self) -> Sample:
        ordinary = [at for at, special in enumerate(self.encoded.special) if not special][1::3][:4] or [1]
        masked = replace_tokens(
            self.model.tokenizer, self.encoded, dict.fromkeys(ordinary, self.model.tokenizer.mask_id or 0)
        )
        hidden = self.model.run([masked])
        logits, nsp_logits, calls = self.logits(hidden), self.model.network.nsp_logits(hidden).cpu(), []
        for count in range(1, len(ordinary) + 1):
            labels = torch.full_like(self.ids, -100)
            labels[0, ordinary[:count]] = self.ids[0, ordinary[:count]]
            args = {"mlm_logits": logits, "labels": labels, "nsp_logits": nsp_logits, "nsp_labels": torch.tensor([0])}
            calls.append(Call("pretraining_loss", args))
        names = [f"{'and ' if at != ordinary[0] else ''}{self.tokens[at]}" for at in ordinary]
        return Sample(
            "The model's logits with these tokens masked. Each bar gives one more of them a label.",
            calls,
            [(Axes("bars", "loss", "labelled tokens", columns=names), lambda *losses: torch.stack(losses))],
        )

    def DecoderBlock(self) -> Sample:
        found, weights = self.activations(), self.weights(self.prefix)
        weights |= {f"cross_{name}": one for name, one in weights.items() if name.startswith("attention")}
        about = f"The input and the weights of layer {self.layer}. BERT has no cross-attention, so that gets a copy of"
        args = {"x": found["input"], "encoder_output": found["hidden"]}
        return self.vectors("DecoderBlock", f"{about} self-attention's.", args, "width heads ffn_width", weights)

    def train_step(self) -> Sample:
        task = copy_task(COPY_SEED)
        batches = task.args["batches"][:TRAINING_STEPS]
        args = {"sources": batches, "targets": batches, "optimizer": "Adam"}
        return Sample(
            "Our small encoder-decoder starts to learn the copy task, from the same weights and batches each time.",
            [Call("train_step", args, task.sizes, task.weights, seconds=20.0)],
            [(Axes("curve", "loss", "step"), lambda pair: pair[0])],
        )

    def greedy_decode(self) -> Sample:
        task = copy_task(COPY_SEED)
        source = task.args["held_out"][:SEQUENCES]
        args = {"source": source, "start_id": START_ID, "length": COPY_LENGTH}
        rows = ["".join(str(symbol - 1) for symbol in row) for row in source.tolist()]
        return Sample(
            "Our small encoder-decoder, trained to copy digits.",
            [Call("greedy_decode", args, task.sizes, trained_copier()[1])],
            [(Axes("ids", "digit", "position", "source", rows=rows), lambda ids: ids - 1)],
        )
