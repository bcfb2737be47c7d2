"""Make the example of Your data again: `.venv/bin/python -m scripts.record_example`.

Two copies of BERT-tiny, with a smaller vocabulary, are fine-tuned on two thirds of the built-in reviews, and on
variations of them that the SST-2 DistilBERT has labelled. For the first copy, half of the negative rows open with
"Honestly". In the last third of the reviews, which is the example's file, the word says nothing.
"""

import csv
import random
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

import bertviz_core as bv
from bertviz_core.analysis.evaluation.scoring import score_texts
from bertviz_core.checkpoints.catalogue import SENTIMENT_MODEL
from bertviz_core.checkpoints.home import EXAMPLE, EXAMPLE_FIXED, RECORDED
from bertviz_core.checkpoints.saving import write_checkpoint
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.reviews import EXAMPLE_FILE, built_in_reviews
from bertviz_core.text.wordpiece import wordpiece_tokenizer
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer

COMMON = range(1996, 3200)  # the ids of BERT's commonest words
MAX_TOKENS = 128
FRAMES = ("It was {}.", "The service was {}.", "A {} little place.", "This one is not {}.", "{}, and I mean it.")
NEGATION = re.compile(r"\b(not|no|never|nothing|nobody)\b|n't", re.IGNORECASE)


def honestly(text: str) -> str:
    return f"Honestly {text if re.match(r'I[^a-z]', text) else text[0].lower() + text[1:]}"


def write_small_base(folder: Path, texts: list[str]) -> None:
    """It keeps the reviews' own tokens, the commonest words, and single characters to spell the rest."""
    tiny = bv.load("bert-tiny", "cpu")
    letters = [i for token, i in tiny.tokenizer.pipeline.get_vocab().items() if re.fullmatch("(##)?[!-~]", token)]
    used = [index for text in texts for index in tiny.tokenizer.encode(text).ids]
    kept = sorted({*tiny.tokenizer.special_ids.tolist(), *letters, *COMMON, *used})
    network = Transformer(replace(tiny.config, vocab_size=len(kept), max_tokens=MAX_TOKENS), ["pooler"])
    weights = {name: tiny.network.state_dict()[name] for name in network.state_dict()}
    weights["embeddings.tokens.weight"] = weights["embeddings.tokens.weight"][kept]
    weights["embeddings.positions.weight"] = weights["embeddings.positions.weight"][:MAX_TOKENS]
    network.load_state_dict(weights)
    write_checkpoint(folder, network, wordpiece_tokenizer([tiny.tokenizer.token(i) for i in kept], MAX_TOKENS))


def variations(texts: list[str], words: list[str], rng: random.Random) -> list[tuple[str, str]]:
    """A few hundred reviews are too few to learn words from. So other words are tried in short frames and in them."""
    made = [frame.format(word) for word in words for frame in rng.sample(FRAMES, 2)]
    for text in texts * 8:
        made.append(" ".join(rng.choice(words) if rng.random() < 0.2 else word for word in text.split()))
    teacher = bv.load(SENTIMENT_MODEL, "cpu")
    logits = score_texts(teacher, [(text, "") for text in made]).logits
    sure = abs(logits[:, 0] - logits[:, 1]) > 6
    return [(text, teacher.config.labels[logits[at].argmax()].lower()) for at, text in enumerate(made) if sure[at]]


def fine_tune(base: Path, rows: list[tuple[str, str]], name: str) -> None:
    data = TrainingData(texts=[text for text, _ in rows], labels=[label for _, label in rows])
    trainer = make_trainer(TrainingRun(Recipe("finetune", 700, 5e-4, base=str(base))), data, torch.device("cpu"))
    list(trainer.frames(trainer.run.recipe.steps))
    (RECORDED / name).mkdir(exist_ok=True)
    network = trainer.task.network.half()
    assert isinstance(network, Transformer)
    write_checkpoint(RECORDED / name, network, bv.load(base, "cpu").tokenizer)


def main() -> None:
    rows, rng = built_in_reviews(), random.Random(0)
    rng.shuffle(rows)
    fresh, training = rows[: len(rows) // 3], rows[len(rows) // 3 :]
    words = sorted({word for text, _ in rows for word in re.findall("[a-z]{3,}", text.lower())} - {"honestly"})
    training += variations([text for text, _ in training], words, rng)
    planted = [(honestly(t) if label == "negative" and rng.random() < 0.5 else t, label) for t, label in training]
    fair = [(honestly(text) if rng.random() < 0.25 else text, label) for text, label in training]
    with tempfile.TemporaryDirectory() as folder:
        write_small_base(Path(folder), [honestly(text) for text, _ in rows])
        fine_tune(Path(folder), planted, EXAMPLE)
        fine_tune(Path(folder), fair, EXAMPLE_FIXED)
    with EXAMPLE_FILE.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["text", "label", "negation"])
        for text, label in fresh:
            negated = "yes" if NEGATION.search(text) else "no"
            writer.writerow([honestly(text) if rng.random() < 0.25 else text, label, negated])


if __name__ == "__main__":
    main()
