"""The trainer beside a plain loop over transformers' models, on the same data."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers

from benchmarks.report import BenchmarkRow, time_interleaved
from benchmarks.texts import TINY
from bertviz_core.text.files import read_labelled
from bertviz_core.text.masking import UNTOUCHED
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.tasks import corpus
from bertviz_core.training.tasks.finetune import BATCH_SIZE, FinetuneTask
from bertviz_core.training.tasks.pretrain import PretrainTask

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

CPU, WORDS, GOAL = torch.device("cpu"), 8_000, 0.8
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def _documents() -> list[list[str]]:
    """Made-up words, enough of them to fill the vocabulary."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=4)) for _ in range(WORDS)]
    return [[" ".join(rng.choices(words, k=12)) + "." for _ in range(8)] for _ in range(1500)]


def pretraining_row(repeats: int) -> BenchmarkRow:
    corpus.VOCABULARY_SIZE = WORDS
    trainer = make_trainer(TrainingRun(Recipe.preset("pretrain", size="medium")), TrainingData(_documents()), CPU)
    task = trainer.task
    assert isinstance(task, PretrainTask)
    config = task.network.config
    assert (config.vocab_size, config.width) == (WORDS, 128), config
    shape = {"hidden_size": 128, "num_hidden_layers": config.layers, "num_attention_heads": config.heads}
    settings = shape | NO_DROPOUT | {"vocab_size": WORDS, "intermediate_size": config.ffn_width}
    model = transformers.BertForPreTraining(transformers.BertConfig.from_dict(settings)).train()
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, fused=True)

    def their_step() -> None:
        rows, masks = task.batch(trainer.step)
        visible = torch.arange(rows.ids.shape[1]) < rows.lengths[:, None]
        labels = rows.ids.masked_fill(masks.actions == UNTOUCHED, -100)
        loss = model(masks.input_ids, visible, rows.segments, labels=labels, next_sentence_label=rows.labels).loss
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    ours, theirs = time_interleaved([trainer.train_step, their_step], 6 * repeats)
    return BenchmarkRow("Pre-training step, 8,000 words, width 128; `BertForPreTraining`", ours, theirs, 3.5)


def _our_time(data: TrainingData, seed: int) -> tuple[float, FinetuneTask]:
    """Seconds of training until the held-out score first reaches the goal. Scoring is not counted, on either side."""
    trainer = make_trainer(TrainingRun(recipe := Recipe.preset("finetune", seed=seed)), data, CPU)
    assert isinstance(trainer.task, FinetuneTask)
    reached = (frame["seconds"] for frame in trainer.frames(recipe.steps) if frame["metrics"]["accuracy"] >= GOAL)
    return next(reached, float("inf")), trainer.task


def _their_time(task: FinetuneTask, seed: int) -> float:
    """Shuffled batches, each padded to its own longest row; tokenized beforehand; fused AdamW at our rate."""
    torch.manual_seed(seed)
    model = transformers.BertForSequenceClassification.from_pretrained(TINY, num_labels=len(task.labels))
    optimiser, spent = torch.optim.AdamW(model.parameters(), task.recipe.lr, fused=True), 0.0

    def logits(rows: list[int]) -> torch.Tensor:
        ids = task.collate(rows).ids
        return model(ids, ids != 0).logits

    batches = [rows for _ in range(10) for rows in torch.randperm(task.training_count).split(BATCH_SIZE)]
    for step, rows in enumerate(batches, 1):
        started = time.perf_counter()
        model.train()
        loss = torch.nn.functional.cross_entropy(logits(rows.tolist()), task.truth[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        spent += time.perf_counter() - started
        if step % task.recipe.frame_every == 0:
            with torch.no_grad():
                model.eval()
                if (
                    logits(task.held_out_indices).argmax(dim=-1) == task.truth[task.held_out_indices]
                ).float().mean() >= GOAL:
                    return spent
    return float("inf")


def finetuning_row(files: list[Path], repeats: int) -> BenchmarkRow:
    found = read_labelled([(path.name, path.read_bytes()) for path in files])
    ours, theirs = [], []
    for seed in range(repeats):
        spent, task = _our_time(TrainingData(texts=found.texts, labels=found.labels), seed)
        ours.append(spent)
        theirs.append(_their_time(task, seed))
    return BenchmarkRow("Fine-tuning BERT-tiny to 80%; `BertForSequenceClassification`", ours, theirs, 2)


def rows(repeats: int, reviews: list[Path]) -> Iterator[BenchmarkRow]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker, for both sides
    yield pretraining_row(repeats)
    if reviews:
        yield finetuning_row(reviews, repeats)
    torch.set_num_threads(threads)
