"""Copy, reverse or sort ten symbols, with the 2017 encoder-decoder."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from bertviz_core.checkpoints.files import read_json, read_tensors
from bertviz_core.checkpoints.saving import write_json, write_tensors
from bertviz_core.errors import ExplorerError, RunError
from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.model.tap import Recorder
from bertviz_core.training.migration import migrate_tensor_names
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Json
from bertviz_core.training.tasks import pictures
from bertviz_core.training.tasks.base import BATCHES, HELD_OUT, INITIAL_WEIGHTS, TaskSetup, TrainingTask

SYMBOLS = ("start", *map(str, range(1, 11)), "end", "?")  # a symbol from 1 to 10 is its own id
START, END, UNKNOWN = 0, 11, 12
LENGTH, BATCH_SIZE = 10, 32
EXAMPLE = (5, 5, 6, 6, 1, 2, 3, 4, 7, 10)
SHOWN_EXAMPLE = (3, 9, 4, 4, 10, 1, 7, 2, 8, 5)  # far from sorted, so that each task's map has its own shape
ATTENTION_KINDS = {"encoder.{}": "Encoder", "decoder.{}.self": "Decoder", "decoder.{}.cross": "Cross"}

# The Config fields that config.json holds. Format 1 also stored others, always at their defaults.
SAVED_SIZES = ("vocab_size", "width", "layers", "heads", "ffn_width", "max_tokens")
SAVED_FIELDS = (*SAVED_SIZES, "activation", "norm_eps")

SMALL = Config(len(SYMBOLS), 32, layers=1, heads=1, ffn_width=64, max_tokens=32, activation="relu", norm_eps=1e-5)
SIZES = {
    "small": SMALL,
    "medium": replace(SMALL, width=64, layers=2, heads=4, ffn_width=128),
    "full": replace(SMALL, width=512, layers=2, heads=8, ffn_width=2048),
}


def make_target(task: str, source: Tensor) -> Tensor:
    """What should be written for (batch, length) symbols: the task's result, then the end symbol."""
    result = {"copy": source, "reverse": source.flip(1), "sort": source.sort(dim=1).values}[task]
    return nn.functional.pad(result, (0, 1), value=END)


def shift_right(target: Tensor) -> Tensor:
    """The decoder's input under teacher forcing: the target, one step late."""
    return nn.functional.pad(target[:, :-1], (1, 0), value=START)


def label_smoothing_loss(logits: Tensor, target: Tensor, smoothing: float) -> Tensor:
    """KL divergence from a target that gives the right symbol 1 − smoothing, and shares the rest among the others."""
    expected = torch.full_like(logits, smoothing / (logits.shape[-1] - 1)).scatter(-1, target[..., None], 1 - smoothing)
    return (expected * (expected.log() - logits.log_softmax(dim=-1))).sum(dim=-1).mean()


@torch.no_grad()
def new_network(recipe: Recipe, generator: torch.Generator) -> EncoderDecoder:
    config, sorting = SIZES[recipe.size], recipe.task == "sort"
    # Copying goes by position, so the symbols must not drown the sinusoids. Sorting goes by value.
    scale = config.width**-0.5 if recipe.size == "full" else 1.0 if sorting else 0.3
    network = EncoderDecoder(replace(config, heads=max(config.heads, 1 + sorting)), recipe.positions, scale, tied=False)
    for module in network.modules():
        if isinstance(module, nn.Embedding):
            module.weight.normal_(generator=generator)
        elif isinstance(module, nn.Linear):
            module.weight.uniform_(-(module.in_features**-0.5), module.in_features**-0.5, generator=generator)
            module.bias.zero_()
    return network


def read_network(folder: Path) -> EncoderDecoder:
    settings = read_json(folder / "config.json")
    try:
        config = Config(**{name: settings["shape"][name] for name in SAVED_FIELDS})
        if any(getattr(config, name) > getattr(SIZES["full"], name) for name in SAVED_SIZES):
            raise ValueError("larger than any preset")
        if (config.vocab_size, config.max_tokens) != (SMALL.vocab_size, SMALL.max_tokens):
            raise ValueError("not made for these symbols")
        network = EncoderDecoder(config, settings["positions"], float(settings["embedding_scale"]), tied=False)
        network.load_state_dict(migrate_tensor_names(read_tensors(folder / "model.safetensors")))
        if not all((weight * network.embedding_scale).isfinite().all() for weight in network.parameters()):
            raise ValueError("not numbers")
    except (KeyError, TypeError, ValueError, RuntimeError, ExplorerError) as error:
        raise RunError(
            "The run's config.json and weights do not make an encoder-decoder. They may be damaged."
        ) from error
    return network


class SequenceTask(TrainingTask):
    network: EncoderDecoder
    weight_decay = 0.0
    warmup_steps = 10
    decay_fraction = 0.6

    def __init__(self, setup: TaskSetup) -> None:
        super().__init__(setup)
        network = (
            read_network(setup.checkpoint)
            if setup.checkpoint
            else new_network(self.recipe, self.generator(INITIAL_WEIGHTS))
        )
        self.network = network.to(self.device)
        full = self.recipe.size == "full"
        self.smoothing = 1e-6 if full else 0.1
        if full:
            self.betas, self.decay_fraction = (0.9, 0.999), 0.0
        # There are ten billion sequences, so random ones are as good as held out.
        self.held_out = self.sample_sources(200 if full else 500, self.generator(HELD_OUT))
        self.example = torch.tensor([SHOWN_EXAMPLE], device=self.device)

    def sample_sources(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.randint(1, 11, (count, LENGTH), generator=generator).to(self.device, non_blocking=True)

    def loss(self, step: int) -> Tensor:
        source = self.sample_sources(BATCH_SIZE, self.generator(BATCHES, step))
        target = make_target(self.recipe.task, source)
        return label_smoothing_loss(self.network(source, shift_right(target)), target, self.smoothing)

    def evaluate(self, step: int, previous: Json | None) -> Json:
        target = make_target(self.recipe.task, self.held_out)
        # Greedy decoding gets a sequence right exactly if each symbol is the likeliest after the right ones before it.
        right = self.network(self.held_out, shift_right(target)).argmax(dim=-1) == target
        metrics = {
            "exact_match": int(right.all(dim=1).sum()) / len(right),
            "next_symbol": right[:, :-1].float().mean().item(),
        }

        expected = make_target(self.recipe.task, self.example)
        generated = self.network.greedy_decode(self.example, START, LENGTH + 1)[0].tolist()
        marked = [
            pictures.token(SYMBOLS[a], mark=pictures.verdict(a == b))
            for a, b in zip(generated, expected[0].tolist(), strict=True)
        ]
        seen = Recorder("*.weights")
        self.network(self.example, shift_right(expected), seen)
        return {
            "metrics": metrics,
            "example": [
                pictures.row("Input", [pictures.token(SYMBOLS[symbol]) for symbol in SHOWN_EXAMPLE]),
                pictures.row("Output", marked[: generated.index(END) + 1] if END in generated else marked),
            ],
            "maps": [
                pictures.pack_attention(seen[f"{kind.format(self.last_layer)}.weights"][0].mean(dim=0))
                for kind in ATTENTION_KINDS
            ],
        }

    @property
    def last_layer(self) -> int:
        return self.network.config.layers - 1

    def legend(self) -> Json:
        source = [SYMBOLS[symbol] for symbol in SHOWN_EXAMPLE]
        expected = make_target(self.recipe.task, self.example)
        generated, read = ([SYMBOLS[symbol] for symbol in ids[0].tolist()] for ids in (expected, shift_right(expected)))
        # A guess that ignores the input: the commonest symbol at each place.
        answers = make_target(self.recipe.task, self.held_out)[:, :-1].cpu()
        commonest = (answers == answers.mode(dim=0).values).float().mean().item()
        which = "" if self.network.config.heads == 1 else " Each map is the mean of the last layer's heads."
        return {
            "scores": [
                pictures.score("exact_match", "Whole sequence right", 0.1**LENGTH, "random symbols"),
                pictures.score("next_symbol", "Next symbol right", commonest, "commonest symbol"),
            ],
            "held_out": f"{len(self.held_out)} fresh sequences",
            "maps": [
                {"title": "Encoder: input to input", "rows": source, "columns": source},
                {"title": "Decoder: output to output", "rows": generated, "columns": read},
                {"title": "Cross: output to input", "rows": generated, "columns": source},
            ],
            "maps_note": f"Each row looks at the columns, while the right answer is being written.{which}",
            "parameters": sum(weight.numel() for weight in self.network.parameters()),
        }

    def save(self, folder: Path) -> None:
        settings = {
            "model_type": "bert-explorer-encoder-decoder",
            "shape": {name: getattr(self.network.config, name) for name in SAVED_FIELDS},
            "positions": self.recipe.positions,
            "embedding_scale": self.network.embedding_scale,
        }
        write_json(folder / "config.json", settings)
        write_tensors(folder / "model.safetensors", self.network.state_dict())
