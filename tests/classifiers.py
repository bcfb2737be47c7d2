"""Small random classifiers of each kind, and files for them."""

import csv
import random

import numpy as np
import torch
import transformers

from tests import oracle

WORDS = ["the", "owls", "hunt", "crow", "jug", "it", "was", "a"]
KINDS = {
    "three": {"id2label": {0: "Bad", 1: "So_so", 2: "Good"}},
    "two": {"id2label": {0: "Bad", 1: "Good"}},
    "many": {"id2label": {at: f"topic {chr(97 + at)}" for at in range(14)}},
    "several": {"id2label": {0: "rude", 1: "spam", 2: "off topic"}, "problem_type": "multi_label_classification"},
    "score": {"num_labels": 1, "problem_type": "regression"},
    "scores": {"id2label": {0: "joy", 1: "fear"}, "problem_type": "regression"},
    "one": {"num_labels": 1},
}


def texts(count, seed=0):
    draw = random.Random(seed)
    return [" ".join(draw.choices(WORDS, k=draw.randint(1, 9))) for _ in range(count)]


def save_classifier(folder, kind, seed=0):
    """Its head is centred on some texts, so that it gives every answer now and then."""
    model = oracle.save_random_bert(folder, "BertForSequenceClassification", seed=seed, **KINDS[kind]).eval()
    ids = [
        torch.tensor([[oracle.VOCABULARY.index(word) for word in f"[CLS] {text} [SEP]".split()]]) for text in texts(30)
    ]
    with torch.no_grad():
        logits = torch.cat([model(one).logits for one in ids])
        scale = 2 / logits.std(dim=0)
        model.classifier.bias.sub_(logits.mean(dim=0)).mul_(scale)
        model.classifier.weight.mul_(scale[:, None])
    model.save_pretrained(folder)
    return model


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def rows_for(kind, count=60, seed=1):
    """With a header. The labels are random."""
    draw, names = random.Random(seed), list(KINDS[kind].get("id2label", {}).values())
    label = {
        "several": lambda: ";".join(name for name in names if draw.random() < 0.4),
        "score": lambda: round(draw.uniform(-3, 3), 2),
        "scores": lambda: [round(draw.uniform(-3, 3), 2) for _ in names],
        "one": lambda: draw.randint(0, 1),
    }.get(kind, lambda: draw.choice(names))
    return [("text", "label", "shop"), *((text, label(), draw.choice("AB")) for text in texts(count, seed))]


def pipeline_scores(folder, inputs, **options):
    """(rows, labels), in the model's order."""
    pipeline = transformers.pipeline("text-classification", str(folder), device="cpu", top_k=None)
    names = [pipeline.model.config.id2label[at] for at in range(pipeline.model.config.num_labels)]
    found = [{one["label"]: one["score"] for one in row} for row in pipeline(inputs, **options)]
    return np.array([[row[name] for name in names] for row in found])
