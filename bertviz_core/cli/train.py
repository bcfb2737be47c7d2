"""`bert-explorer train`: the pages' trainer, in a terminal."""

import argparse
import json
from pathlib import Path

import torch
from tqdm import tqdm

from bertviz_core.checkpoints.loading import errors_named, locate
from bertviz_core.cli.common import DEVICE_HELP, download_bar, log
from bertviz_core.cli.file_options import add_file_options, has_file_options
from bertviz_core.cli.read import load_labelled
from bertviz_core.errors import ExplorerError
from bertviz_core.model.device import choose_device, is_out_of_memory
from bertviz_core.text.files import read_corpus
from bertviz_core.text.files.decoding import read_files
from bertviz_core.training import run_files
from bertviz_core.training.recipe import CHOICES, SEQUENCE_TASKS, TASKS, Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.trainer import DivergenceError, Trainer

APPLIES_TO = {
    "size": (*SEQUENCE_TASKS, "pretrain"),
    "positions": SEQUENCE_TASKS,
    "direction": ("pretrain",),
    "masking": ("pretrain",),
    "schedule": ("pretrain",),
    "weights": ("finetune",),
    "base": ("finetune",),
    "data": ("pretrain", "finetune"),
}


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("train", help="train a small model")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--data", metavar="FILE", nargs="+", action="extend", type=Path, help="default: built in")
    add_file_options(parser)
    parser.add_argument("--model", dest="base", metavar="M", help="the BERT to fine-tune (default: bert-tiny)")
    parser.add_argument("--device", default=argparse.SUPPRESS, help=DEVICE_HELP)
    parser.add_argument("--seed", metavar="N", type=int)
    parser.add_argument("--steps", metavar="N", type=int)
    parser.add_argument("--lr", metavar="X", type=float, help="the learning rate")
    for name, tasks in APPLIES_TO.items():
        if name in CHOICES:
            parser.add_argument(
                f"--{name}", choices=CHOICES[name], help=f"for {', '.join(tasks)}; the first is the default"
            )
    parser.add_argument("--out", metavar="DIR", type=Path, help="save the run in this folder")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    given = {
        name: value for name in (*APPLIES_TO, "seed", "steps", "lr") if (value := getattr(arguments, name)) is not None
    }
    for name in given:
        if arguments.task not in APPLIES_TO.get(name, TASKS):
            raise ExplorerError(
                f"--{name.replace('base', 'model')} is for {', '.join(APPLIES_TO[name])}. Leave it out."
            )
    given.pop("data", None)
    recipe, device, data = (
        Recipe.preset(arguments.task, **given),
        choose_device(arguments.device),
        _read_data(arguments),
    )
    if arguments.out:
        run_files.check_destination(arguments.out)
    if recipe.task == "finetune":
        with errors_named(recipe.base), download_bar(recipe.base) as progress:
            locate(recipe.base, progress)
    if not recipe.is_heavy:
        torch.set_num_threads(1)  # as in the app, so that both give the same curves

    try:
        trainer = _train(recipe, data, device)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        log("The GPU ran out of memory, so training starts again on the CPU.")
        trainer = _train(recipe, data, torch.device("cpu"))
    training = trainer.run
    if arguments.out:
        run_files.write_run(arguments.out, training, data, trainer)
    if training.problem:
        raise ExplorerError(training.problem)
    for note in training.legend.get("notes", []):
        log(note)
    print(json.dumps(training.summary()) if arguments.json else _summary_text(training))


def _train(recipe: Recipe, data: TrainingData, device: torch.device) -> Trainer:
    with tqdm(total=recipe.steps, desc=recipe.title, unit="step", leave=False, disable=None) as bar:
        trainer = make_trainer(TrainingRun(recipe), data, device, progress=bar.set_postfix_str)
        try:
            for frame in trainer.frames(recipe.steps):
                bar.set_postfix_str(f"loss {frame['loss']:.3f}", refresh=False)
                bar.update(frame["step"] - bar.n)
        except DivergenceError as error:
            trainer.run.problem = str(error)
    return trainer


def _read_data(arguments: argparse.Namespace) -> TrainingData:
    if arguments.data and arguments.task == "finetune":
        rows = load_labelled(arguments.data, arguments)
        return TrainingData(texts=rows.texts, labels=rows.labels, pairs=rows.pairs)
    if has_file_options(arguments):
        raise ExplorerError("The options for columns and labels are for finetune with --data. Leave them out.")
    if not arguments.data:
        return TrainingData()
    corpus = read_corpus(read_files(*arguments.data))
    for note in corpus.notes:
        log(note)
    return TrainingData(documents=corpus.documents)


def _summary_text(training: TrainingRun) -> str:
    last = training.frames[-1]
    scores = [
        f"  {score['label']}: {last['metrics'][score['key']]:.1%} ({score['baseline_label']}: {score['baseline']:.1%})"
        for score in training.legend["scores"]
    ]
    done = f"{last['step']:,} steps in {last['seconds']:.1f} s; last loss {last['loss']:.3f}."
    return "\n".join([f"{done} On {training.legend['held_out']}:", *scores])
