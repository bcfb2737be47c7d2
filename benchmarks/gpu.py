"""Tracing, a sweep and the three trainers on one device: `python -m benchmarks.gpu [--device D] [--steps N]`.

It needs no streamlit, no transformers and no network. The BERT-Base has random weights, which cost the same.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial

import torch

import bertviz_core as bv
from benchmarks.report import in_turns, seconds
from bertviz_core.model.bert import Bert, initialise
from bertviz_core.model.config import Config
from bertviz_core.model.device import choose_device, describe_device
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data, Run
from bertviz_core.training.start import make_trainer


def random_base(device: torch.device) -> bv.Model:
    toy, network = bv.load("toy", "cpu").tokenizer, Bert(Config())
    initialise(network, torch.Generator().manual_seed(0))
    return bv.Model("random", network.to(device).requires_grad_(False), Tokenizer(toy.pipeline, 512, toy.special))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--steps", type=int, help="for every trainer (default: 2,000 to copy, and the presets)")
    arguments = parser.parse_args()
    model = random_base(device := choose_device(arguments.device))
    print(f"{describe_device(device)}, torch {torch.__version__}")

    works: dict[str, Callable[[], object]] = {
        f"Trace, {tokens} tokens": partial(model.trace, "i " * (tokens - 2)) for tokens in (16, 128, 512)
    }
    works["Importance of 144 heads, 16 tokens"] = partial(model.head_importance, "i " * 13 + "[MASK]")
    for name, work in works.items():  # each ends by copying its result to the CPU, so the device has finished
        print(f"{name}: {statistics.median(in_turns([work], 3)[0]):.3f} s", flush=True)

    steps = {"steps": arguments.steps} if arguments.steps else {}
    for recipe in (
        Recipe.preset("copy", size="full", **{"steps": 2000} | steps),
        Recipe.preset("pretrain", **steps),
        Recipe.preset("finetune", base="toy", **steps),
    ):
        trainer = make_trainer(Run(recipe), Data(), device)
        whole, result = seconds(partial(list, trainer.frames(recipe.steps))), trainer.run.summary()
        print(f"{recipe.title}: {recipe.steps:,} steps in {result['train_seconds']:.1f} s", end=" ")
        print(f"({whole:.1f} s with scoring); {result['metrics']}", flush=True)


if __name__ == "__main__":
    main()
