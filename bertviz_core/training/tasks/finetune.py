"""A classifier on [CLS]: with a frozen core, with every weight learning, or from random weights."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bertviz_core.checkpoints.loading import locate, naming, read_checkpoint
from bertviz_core.checkpoints.saving import write_checkpoint
from bertviz_core.errors import RunError, TextError, quoted
from bertviz_core.model.bert import Bert, initialise
from bertviz_core.model.tap import Recorder
from bertviz_core.text.encoded import Encoded, pad
from bertviz_core.text.reviews import built_in_reviews
from bertviz_core.text.tokenizer import SpecialTokens, Tokenizer
from bertviz_core.text.typed import MAX_CHARACTERS
from bertviz_core.training.run import Data, Json
from bertviz_core.training.tasks import pictures
from bertviz_core.training.tasks.base import EPOCHS, HELD_OUT, INITIAL_WEIGHTS, Setup, Task

BATCH, LONGEST = 32, 128
LEAST_ROWS, MOST_ROWS, MOST_HELD_OUT, MOST_LABELS, PLOTTED = 20, 50_000, 1000, 100, 200


def split_rows(data: Data, draw: random.Random) -> tuple[list[tuple[str, str]], list[tuple[str, str]], list[str]]:
    """Training rows, held-out rows and notes. A fifth of each label is held out, and no text is on both sides."""
    rows = list(zip(data.texts, data.labels, strict=True)) if data.texts else built_in_reviews()
    distinct = list({" ".join(text.lower().split()): (text, label) for text, label in reversed(rows)}.values())[::-1]
    notes = [f"{len(rows) - len(distinct):,} rows repeat an earlier row's text, and were left out."] * (
        len(distinct) < len(rows)
    )
    counts = Counter(label for _, label in distinct)
    if not 2 <= len(counts) <= MOST_LABELS:
        raise TextError(
            f"A classifier needs from 2 to {MOST_LABELS} different labels, and these rows have {len(counts):,}."
        )
    if not LEAST_ROWS <= len(distinct) <= MOST_ROWS:
        raise TextError(
            f"Fine-tuning takes from {LEAST_ROWS} to {MOST_ROWS:,} different rows, and there are {len(distinct):,}."
        )
    if (rare := min(counts, key=counts.__getitem__)) and counts[rare] < 2:
        raise TextError(
            f"The label {quoted(rare)} has one row, so it cannot be both learned and tested. Add more, or remove it."
        )
    draw.shuffle(distinct)
    share = min(0.2, MOST_HELD_OUT / len(distinct))
    room = {label: max(1, round(share * count)) for label, count in counts.items()}
    training, held_out = [], []
    for text, label in distinct:
        (held_out if room[label] > 0 else training).append((text, label))
        room[label] -= 1
    return training, held_out, notes


class FinetuneTask(Task):
    network: Bert
    betas = (0.9, 0.999)
    warmup = 20
    cooling_share = 0.7

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.progress, self.frozen = setup.progress, self.recipe.weights == "frozen"
        training, self.held_out, self.notes = split_rows(setup.data, random.Random(self.seed(HELD_OUT)))
        self.labels = sorted({label for _, label in training})
        self.training_count, rows = len(training), training + self.held_out
        self.truth = torch.tensor([self.labels.index(label) for _, label in rows])
        self.held = list(range(len(training), len(rows)))

        self.progress("Opening the model")
        self.network, self.tokenizer = (
            read_checkpoint(setup.saved, self.device) if setup.saved else self.with_new_head()
        )
        for name, weight in self.network.named_parameters():
            weight.requires_grad_(not self.frozen or self.part_of(name) == "head")
        self.start = {
            name: self.kept.get(f"start/{name}", w).detach().to(self.device).clone()
            for name, w in self.network.named_parameters()
        }
        self.kept |= {
            f"start/{name}": self.start[name] for name, w in self.network.named_parameters() if w.requires_grad
        }

        self.inputs = self.encode([text for text, _ in rows])
        self.epoch: tuple[int, list[list[int]]] = (-1, [])
        short = sorted(self.held, key=lambda row: abs(len(self.inputs[row]) - 10))
        self.examples = [
            next(row for row in short if self.truth[row] == label) for label in range(min(3, len(self.labels)))
        ]
        if self.frozen:  # the core never changes, so each row needs to pass through it only once
            if "features" not in self.kept:
                self.kept["features"] = self.summaries(list(range(len(rows))), announce=True)
            self.features = self.kept["features"].to(self.device)

    def with_new_head(self) -> tuple[Bert, Tokenizer]:
        """A copy of the base model, with its old heads taken off and an untrained one put on."""
        with naming(self.recipe.base):
            base, tokenizer = read_checkpoint(locate(self.recipe.base), torch.device("cpu"))
        if tokenizer.special != SpecialTokens():
            raise RunError(f"{quoted(self.recipe.base)} has no [CLS] token to put a classifier on. Fine-tune a BERT.")
        network = Bert(replace(base.config, labels=tuple(self.labels)), parts=["pooler", "sentence_head"])
        fresh = (
            network if self.recipe.weights == "random" else torch.nn.ModuleList([network.pooler, network.sentence_head])
        )  # type: ignore[list-item]
        initialise(fresh, self.generator(INITIAL_WEIGHTS))
        if self.recipe.weights != "random":
            network.load_state_dict(
                {name: x for name, x in base.state_dict().items() if "_head" not in name}, strict=False
            )
        return network.to(self.device), tokenizer

    def encode(self, texts: list[str]) -> list[Encoded]:
        short = Tokenizer(self.tokenizer.pipeline, min(LONGEST, self.tokenizer.max_tokens), self.tokenizer.special)
        inputs = []
        for text in texts:
            try:
                inputs.append(short.encode(text[:MAX_CHARACTERS], truncate=True))
            except TextError:
                inputs.append(short.encode(short.special.unknown))
        if cut := sum(encoded.dropped > 0 for encoded in inputs):
            self.notes.append(f"{cut:,} rows were cut to {short.max_tokens} tokens.")
        unknown = sum(encoded.tokens.count(short.special.unknown) for encoded in inputs) / sum(map(len, inputs))
        if unknown > 0.05:
            self.notes.append(f"This model's vocabulary cannot spell {unknown:.0%} of the tokens in these rows.")
        return inputs

    @staticmethod
    def part_of(name: str) -> str:
        part, index = name.split(".")[:2]
        return "embeddings" if part == "embeddings" else f"layer {int(index) + 1}" if part == "layers" else "head"

    def read(self, rows: list[int]) -> Tensor:
        """The [CLS] vector of each row, (rows, width)."""
        batch = pad([self.inputs[row] for row in rows], self.tokenizer.pad_id, self.device)
        return self.network.summary(self.network(*batch), batch.lengths)

    @torch.no_grad()
    def summaries(self, rows: list[int], announce: bool = False) -> Tensor:
        """`read` for many rows, in batches of like length so that little is padding."""
        order = sorted(range(len(rows)), key=lambda i: len(self.inputs[rows[i]]))
        found = torch.empty(len(rows), self.network.config.width, device=self.device)
        for first in range(0, len(rows), BATCH):
            if announce:
                self.progress(f"Reading each row once through the frozen core: {first:,} of {len(rows):,}")
            found[order[first : first + BATCH]] = self.read([rows[i] for i in order[first : first + BATCH]])
        return found

    def batch(self, step: int) -> list[int]:
        """Each epoch sees every training row once, in a new order, with rows of like length together."""
        epoch, index = divmod(step, -(-self.training_count // BATCH))
        if self.epoch[0] != epoch:
            draw = random.Random(self.seed(EPOCHS, epoch))
            rows = sorted(range(self.training_count), key=lambda row: len(self.inputs[row]) * draw.uniform(0.6, 1.4))
            batches = [rows[first : first + BATCH] for first in range(0, len(rows), BATCH)]
            self.epoch = epoch, draw.sample(batches, len(batches))
        return self.epoch[1][index]

    def loss(self, step: int) -> Tensor:
        rows = self.batch(step)
        summaries = self.features[rows] if self.frozen else self.read(rows)
        return cross_entropy(
            self.network.sentence_logits(summaries[:, None]), self.truth[rows].to(self.device, non_blocking=True)
        )

    @torch.no_grad()
    def judge(self) -> tuple[Tensor, Tensor]:
        """The held-out rows' [CLS] vectors, and their probabilities for each label."""
        summaries = self.features[self.held] if self.frozen else self.summaries(self.held)
        return summaries, self.network.sentence_logits(summaries[:, None]).softmax(dim=-1).cpu()

    @property
    def baseline(self) -> float:
        commonest = self.truth[: self.training_count].mode().values
        return int((self.truth[self.held] == commonest).sum()) / len(self.held)

    def look(self, step: int, previous: Json | None) -> Json:
        summaries, chances = self.judge()
        guesses, config = chances.argmax(dim=-1), self.network.config
        example = []
        for row in self.examples:
            guess = int(guesses[row - self.training_count])
            words = pictures.token(self.held_out[row - self.training_count][0][:90])
            chance = f"{chances[row - self.training_count, guess]:.2f}"
            example.append(
                pictures.row(
                    "", [words, pictures.token(self.labels[guess], chance, pictures.verdict(guess == self.truth[row]))]
                )
            )
        if self.frozen and previous:
            maps = previous["maps"]
        else:
            seen = Recorder("*.weights")
            self.network(*pad([self.inputs[self.examples[0]]], self.tokenizer.pad_id, self.device), tap=seen)
            maps = [
                pictures.packed(seen[f"layers.{i}.weights"][0, j])
                for i, j in pictures.some_heads(config.layers, config.heads)
            ]
        return {
            "metrics": {
                "accuracy": int((guesses == self.truth[self.held]).sum()) / len(self.held),
                "baseline": self.baseline,
            },
            "example": example,
            "maps": maps,
            "points": pictures.flattened(summaries[:PLOTTED], previous and previous.get("points")),
        }

    def legend(self) -> Json:
        config, plotted = self.network.config, self.held_out[:PLOTTED]
        return {
            "scores": [pictures.score("accuracy", "Label right", self.baseline, "commonest label")],
            "held_out": f"{len(self.held):,} held-out rows",
            "maps": pictures.head_maps(config.layers, config.heads, self.inputs[self.examples[0]].labels),
            "maps_note": "On the first example: each row looks at the columns.",
            "points": {
                "title": "[CLS] vectors of held-out rows",
                "hover": [text[:90] for text, _ in plotted],
                "groups": [label for _, label in plotted],
            },
            "parameters": sum(weight.numel() for weight in self.network.parameters() if weight.requires_grad),
            "notes": self.notes,
        }

    @torch.no_grad()
    def report(self) -> Json:
        """Each held-out row's probabilities, and how far each part's weights are from their start, relative to it."""
        sums: dict[str, Tensor] = {}
        for name, weight in self.network.named_parameters():
            squares = torch.stack([(weight - self.start[name]).square().sum(), self.start[name].square().sum()])
            sums[self.part_of(name)] = sums.get(self.part_of(name), 0) + squares
        return {
            "labels": self.labels,
            "texts": [text[:500] for text, _ in self.held_out],
            "truth": self.truth[self.held].tolist(),
            "probabilities": self.judge()[1].double().round(decimals=5).tolist(),
            "moved": {part: (moved / size).sqrt().item() for part, (moved, size) in sums.items()},
        }

    def save(self, folder: Path) -> None:
        write_checkpoint(folder, self.network, self.tokenizer)
