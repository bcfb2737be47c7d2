"""A classifier on [CLS]: on a frozen encoder, with every weight trained, or from random weights."""

import hashlib
import math
import random
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bertviz_core.checkpoints.families.config import parse_config
from bertviz_core.checkpoints.families.family import Family
from bertviz_core.checkpoints.files import CONFIG, read_json
from bertviz_core.checkpoints.loading import errors_named, locate, read_checkpoint
from bertviz_core.checkpoints.saving import write_classifier
from bertviz_core.checkpoints.sources import model_folder
from bertviz_core.errors import RunError, quoted
from bertviz_core.model.config import SINGLE_LABEL
from bertviz_core.model.fast_paths import forward_summary
from bertviz_core.model.tap import Recorder
from bertviz_core.model.transformer import Transformer, init_weights
from bertviz_core.text.encoded import Batch, pad_batch
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.training.run import DROPPED, Json
from bertviz_core.training.tasks import pictures
from bertviz_core.training.tasks.base import EPOCHS, HELD_OUT, INITIAL_WEIGHTS, TaskSetup, TrainingTask
from bertviz_core.training.tasks.labelled_rows import encode_rows, given_held_out, shorten, split_rows, usable_rows

BATCH_SIZE, MAX_PLOTTED = 32, 200
CPU = torch.device("cpu")
HEAD_PARTS = {"pooler": "pooler", "sequence_head": "classifier"}  # trained even when the encoder is frozen


def part_of(name: str) -> str:
    """The part of the network that a weight belongs to, as people name it."""
    part, index = name.split(".")[:2]
    return f"layer {int(index) + 1}" if part == "layers" else HEAD_PARTS.get(part, part.replace("_", " "))


def require_encoder(name: str, network: Transformer, tokenizer: Tokenizer) -> None:
    if type(network) is not Transformer or network.config.is_causal_lm or not tokenizer.special.start:
        raise RunError(
            f"{quoted(name)} cannot be fine-tuned here. Choose an encoder of one of these families: BERT, DistilBERT, "
            "RoBERTa, XLM-RoBERTa, CamemBERT, ELECTRA or ModernBERT."
        )


def set_trainable(network: Transformer, frozen: bool) -> None:
    """Freezing is no more than this: a weight that gets no gradient is never changed."""
    for name, weight in network.named_parameters():
        weight.requires_grad_(not frozen or part_of(name) in HEAD_PARTS.values())


@torch.no_grad()
def relative_weight_change(network: Transformer, start: dict[str, Tensor]) -> dict[str, float]:
    """For each part, ‖w − w₀‖ / ‖w₀‖, where w₀ are its initial weights."""
    change: dict[str, float] = defaultdict(float)
    size: dict[str, float] = defaultdict(float)
    for name, weight in network.named_parameters():
        change[part_of(name)] += (weight - start[name]).square().sum().item()
        size[part_of(name)] += start[name].square().sum().item()
    return {part: math.sqrt(change[part] / size[part]) for part in change}


class FinetuneTask(TrainingTask):
    network: Transformer
    betas = (0.9, 0.999)
    warmup_steps = 20
    decay_fraction = 0.7

    def __init__(self, setup: TaskSetup) -> None:
        super().__init__(setup)
        self.progress, self.frozen = setup.progress, self.recipe.weights == "frozen"
        usable, self.notes = usable_rows(setup.data)
        self.own_rows, self.reads_pairs = bool(setup.data.texts), bool(setup.data.pairs)
        given = given_held_out(setup.data, usable)
        training, self.held_out = (usable, given) if given else split_rows(usable, random.Random(self.seed(HELD_OUT)))
        self.test_id = hashlib.sha256(ascii(given).encode()).hexdigest()[:16] if given else ""
        self.labels = sorted({label for _, label in training} - {DROPPED})
        self.training_count, rows = len(training), training + self.held_out
        self.truth = torch.tensor([-1 if label == DROPPED else self.labels.index(label) for _, label in rows])
        self.dropped = {row for row, (_, label) in enumerate(training) if label == DROPPED}
        self.held_out_indices = list(range(len(training), len(rows)))

        self.progress("Opening the model")
        with nullcontext() if setup.checkpoint else errors_named(self.recipe.base):
            folder = setup.checkpoint or locate(self.recipe.base)
            self.network, self.tokenizer = read_checkpoint(folder, self.device if setup.checkpoint else CPU)
            self.base_config = read_json(model_folder(folder) / CONFIG)
        family = parse_config(self.base_config)[0]
        if not setup.checkpoint:
            require_encoder(self.recipe.base, self.network, self.tokenizer)
            self.network = self.with_new_head(self.network, family)
        set_trainable(self.network, self.frozen)
        for name in family.zero_tensors:  # its checkpoints have no place for them, so they stay zero
            self.network.get_parameter(name).requires_grad_(False)
        self.start = {
            name: self.state.get(f"start/{name}", w).detach().to(self.device).clone()
            for name, w in self.network.named_parameters()
        }
        self.state |= {
            f"start/{name}": self.start[name] for name, w in self.network.named_parameters() if w.requires_grad
        }

        self.inputs, unseen = encode_rows(rows, self.tokenizer)
        self.notes += unseen
        if self.network.config.causal:
            self.notes.append("This model reads left to right, so the classifier sits on the last [SEP], not on [CLS].")
        self.epoch: tuple[int, list[list[int]]] = (-1, [])
        farthest_first = sorted(self.held_out_indices, key=lambda row: -abs(len(self.inputs[row]) - 10))
        nearest_ten_tokens = {int(self.truth[row]): row for row in farthest_first}
        self.examples = [row for _, row in sorted(nearest_ten_tokens.items())[:3]]
        if self.frozen:  # the encoder never changes, so each row needs to pass through it only once
            if "features" not in self.state:
                self.state["features"] = self.batched_cls_vectors(list(range(len(rows))), announce=True)
            self.features = self.state["features"].to(self.device)

    def with_new_head(self, base: Transformer, family: Family) -> Transformer:
        """A copy of the base model, with its old heads taken off and an untrained one put on."""
        config = replace(base.config, labels=tuple(self.labels), problem_type=SINGLE_LABEL)
        network = Transformer(replace(config, summary_first=False, tie_embeddings=True), ["pooler", "sequence_head"])
        init_weights(network, self.generator(INITIAL_WEIGHTS))
        weights = base.state_dict()
        if config.shared_head:  # ModernBERT's classifier starts with the first half of its MLM head
            weights = {name.replace("lm_head", "pooler"): x for name, x in weights.items()}
        kept = family.zero_tensors if self.recipe.weights == "random" else [n for n in weights if "_head" not in n]
        network.load_state_dict({name: weights[name] for name in kept}, strict=False)
        return network.to(self.device)

    def collate(self, rows: list[int]) -> Batch:
        batch = pad_batch([self.inputs[row] for row in rows], self.tokenizer.pad_id, self.device)
        if self.network.config.segments > 1 and self.tokenizer.uses_segment_ids:
            return batch
        return batch._replace(segment_ids=torch.zeros_like(batch.segment_ids))

    def read(self, rows: list[int]) -> Tensor:
        """The [CLS] vector of each row, (rows, width)."""
        return forward_summary(self.network, *self.collate(rows))

    @torch.no_grad()
    def batched_cls_vectors(self, rows: list[int], announce: bool = False) -> Tensor:
        """`read` for many rows, in batches of like length so that little is padding."""
        order = sorted(range(len(rows)), key=lambda i: len(self.inputs[rows[i]]))
        found = torch.empty(len(rows), self.network.config.width, device=self.device)
        for first in range(0, len(rows), BATCH_SIZE):
            if announce:
                self.progress(f"Reading each row once through the frozen encoder: {first:,} of {len(rows):,}")
            found[order[first : first + BATCH_SIZE]] = self.read([rows[i] for i in order[first : first + BATCH_SIZE]])
        return found

    def batch(self, step: int) -> list[int]:
        """Each epoch sees every training row once, in a new order, with rows of like length together.

        Dropped rows are taken out last, so all others meet in the batches that they would have had anyway.
        """
        epoch, index = divmod(step, -(-self.training_count // BATCH_SIZE))
        if self.epoch[0] != epoch:
            rng = random.Random(self.seed(EPOCHS, epoch))
            rows = sorted(range(self.training_count), key=lambda row: len(self.inputs[row]) * rng.uniform(0.6, 1.4))
            batches = [rows[first : first + BATCH_SIZE] for first in range(0, len(rows), BATCH_SIZE)]
            batches = [[row for row in one if row not in self.dropped] for one in rng.sample(batches, len(batches))]
            self.epoch = epoch, [one or rng.choice([other for other in batches if other]) for one in batches]
        return self.epoch[1][index]

    def loss(self, step: int) -> Tensor:
        rows = self.batch(step)
        places, truth = (x.to(self.device, non_blocking=True) for x in (torch.tensor(rows), self.truth[rows]))
        vectors = self.features[places] if self.frozen else self.read(rows)
        return cross_entropy(self.network.sequence_logits(vectors[:, None]), truth)

    @torch.no_grad()
    def predict_held_out(self) -> tuple[Tensor, Tensor]:
        """The held-out rows' [CLS] vectors, and their probabilities for each label."""
        vectors = (
            self.features[self.held_out_indices] if self.frozen else self.batched_cls_vectors(self.held_out_indices)
        )
        return vectors, self.network.sequence_logits(vectors[:, None]).softmax(dim=-1).cpu()

    @property
    def baseline(self) -> float:
        trained = self.truth[: self.training_count]
        majority = trained[trained >= 0].mode().values
        return int((self.truth[self.held_out_indices] == majority).sum()) / len(self.held_out_indices)

    def evaluate(self, step: int, previous: Json | None) -> Json:
        vectors, probs = self.predict_held_out()
        predictions, config = probs.argmax(dim=-1), self.network.config
        example = []
        for row in self.examples:
            prediction = int(predictions[row - self.training_count])
            words = pictures.token(shorten(self.held_out[row - self.training_count][0], 90))
            chance = f"{probs[row - self.training_count, prediction]:.2f}"
            example.append(
                pictures.row(
                    "",
                    [
                        words,
                        pictures.token(
                            self.labels[prediction], chance, pictures.verdict(prediction == self.truth[row])
                        ),
                    ],
                )
            )
        if self.frozen and previous:
            maps = previous["maps"]
        else:
            seen = Recorder("*.weights")
            self.network(*self.collate(self.examples[:1]), tap=seen)
            maps = [
                pictures.pack_attention(seen[f"layers.{i}.weights"][0, j])
                for i, j in pictures.shown_heads(config.layers, config.heads)
            ]
        return {
            "metrics": {
                "accuracy": int((predictions == self.truth[self.held_out_indices]).sum()) / len(self.held_out_indices),
                "baseline": self.baseline,
            },
            "example": example,
            "maps": maps,
            "points": pictures.project_2d(vectors[:MAX_PLOTTED], (previous or {}).get("points")),
        }

    def legend(self) -> Json:
        config, plotted = self.network.config, self.held_out[:MAX_PLOTTED]
        kind = "pairs" if self.reads_pairs else "rows" if self.own_rows else "model-labelled reviews"
        return {
            "scores": [pictures.score("accuracy", "Label right", self.baseline, "commonest label")],
            "held_out": f"{len(self.held_out_indices):,} held-out {kind}",
            "maps": pictures.head_maps(config.layers, config.heads, self.inputs[self.examples[0]].labels),
            "maps_note": "On the first example: each row looks at the columns.",
            "points": {
                "title": "[CLS] vectors of held-out rows",
                "hover": [shorten(text, 90) for text, _ in plotted],
                "groups": [label for _, label in plotted],
            },
            "parameters": sum(weight.numel() for weight in self.network.parameters() if weight.requires_grad),
            "notes": self.notes,
            **({"pairs": True} if self.reads_pairs else {}),
            **({"test": self.test_id} if self.test_id else {}),
        }

    def report(self) -> Json:
        """Each held-out row's probabilities, and how far the weights are from their start."""
        return {
            "labels": self.labels,
            "texts": [shorten(text, 500) for text, _ in self.held_out],
            "truth": self.truth[self.held_out_indices].tolist(),
            "probabilities": self.predict_held_out()[1].double().round(decimals=5).tolist(),
            "moved": relative_weight_change(self.network, self.start),
        }

    def save(self, folder: Path) -> None:
        write_classifier(folder, self.network, self.tokenizer, self.base_config)
