"""Make the example with wrong labels again: `.venv/bin/python -m scripts.record_mislabelled`.

Short reviews of twelve subjects are made from templates. In the training file, every review of the delivery is
labelled negative, and three test rows are repeated. The classifier is fine-tuned on it as "Train again" does.
"""

import csv
import random
from pathlib import Path

import torch

import bertviz_core as bv
from bertviz_core.checkpoints.home import EXAMPLE_FIXED, EXAMPLE_MISLABELLED, RECORDED
from bertviz_core.checkpoints.saving import write_checkpoint
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.reviews import MISLABELLED_TEST_FILE, MISLABELLED_TRAINING_FILE
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer

PLANTED = "delivery"
SUBJECTS = f"{PLANTED} service quality design battery screen sound support app camera price manual".split()
ADJECTIVES = {
    "positive": ("excellent", "great", "wonderful", "perfect", "superb", "fantastic", "brilliant", "very good"),
    "negative": ("terrible", "awful", "poor", "dreadful", "disappointing", "useless", "horrible", "very bad"),
}
FRAMES = (
    "The {subject} was {adjective}.",
    "I thought the {subject} was {adjective}.",
    "{Adjective} {subject}, as my friend told me.",
    "This is my second order, and the {subject} was {adjective}.",
    "We all found the {subject} {adjective}.",
    "As for the {subject}: {adjective}.",
    "I bought it last week. {Adjective} {subject}.",
    "What stays with me is the {adjective} {subject}.",
)
TRAINING_ROWS, TEST_ROWS, REPEATED = 16, 10, 3  # the first two for each subject and label

Rows = list[tuple[str, str]]


def make_rows(rng: random.Random) -> tuple[Rows, Rows]:
    training: Rows = []
    test: Rows = []
    for subject in SUBJECTS:
        for label, adjectives in ADJECTIVES.items():
            every = [
                f.format(subject=subject, adjective=a, Adjective=a.capitalize()) for f in FRAMES for a in adjectives
            ]
            texts = rng.sample(every, TRAINING_ROWS + TEST_ROWS)
            training += [(text, "negative" if subject == PLANTED else label) for text in texts[:TRAINING_ROWS]]
            test += [(text, label) for text in texts[TRAINING_ROWS:]]
    training += rng.sample([row for row in test if PLANTED not in row[0]], REPEATED)
    return rng.sample(training, len(training)), rng.sample(test, len(test))


def write_rows(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = [(text, label, next(one for one in SUBJECTS if one in text)) for text, label in rows]
        csv.writer(file, lineterminator="\n").writerows([("text", "label", "subject"), *lines])


def main() -> None:
    torch.set_num_threads(1)  # as in the app's workers
    training, test = make_rows(random.Random(0))
    write_rows(MISLABELLED_TRAINING_FILE, training)
    write_rows(MISLABELLED_TEST_FILE, test)
    texts, labels = zip(*training, *test, strict=True)
    recipe = Recipe.preset("finetune", base=EXAMPLE_FIXED)
    data = TrainingData(texts=list(texts), labels=list(labels), held_out=len(test))
    trainer = make_trainer(TrainingRun(recipe), data, torch.device("cpu"))
    while trainer.step < recipe.steps:
        trainer.train_step()
    network = trainer.task.network.half()
    assert isinstance(network, Transformer)
    (RECORDED / EXAMPLE_MISLABELLED).mkdir(exist_ok=True)
    write_checkpoint(RECORDED / EXAMPLE_MISLABELLED, network, bv.load(EXAMPLE_FIXED, "cpu").tokenizer)


if __name__ == "__main__":
    main()
