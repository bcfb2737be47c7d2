"""Tiny random taggers and QA models, files for them, and what transformers makes of the same words."""

import json
import random

import torch

from tests import oracle

TYPES = ("PER", "LOC")
TAGS = ("O", "B-PER", "I-PER", "B-LOC", "I-LOC")
WORDS = ["the", "crow", "jug", "it", "was", "Owls", "hunt", "Oslo", "u.s.", "well-known", ".", "[SEP]"]


@torch.no_grad()
def save_tagger(folder, tags=TAGS, seed=0, **settings):
    """Its head is centred, so that it gives every tag now and then."""
    labels = dict(enumerate(tags))
    model = oracle.save_random_bert(folder, "BertForTokenClassification", seed, id2label=labels, **settings).eval()
    ids = torch.randint(5, 40, (20, 12), generator=torch.Generator().manual_seed(seed))
    model.classifier.bias.sub_(model(ids).logits.mean(dim=(0, 1)))
    model.save_pretrained(folder)
    return str(folder)


def save_finder(folder, seed=0, **settings):
    oracle.save_random_bert(folder, "BertForQuestionAnswering", seed, **settings)
    return str(folder)


def sentences(count, seed=0, words=WORDS):
    draw = random.Random(seed)
    return [draw.choices(words, k=draw.randint(1, 9)) for _ in range(count)]


@torch.no_grad()
def their_tags(folder, words, kind="BertForTokenClassification"):
    """As transformers' own example script tags words: each by its first piece."""
    model, tokenizer = oracle.reference(folder, kind)
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    best, owners = model(**inputs).logits[0].argmax(dim=-1).tolist(), inputs.word_ids()
    return [model.config.id2label[best[owners.index(at)]] for at in range(len(words))]


def noisy(tags, choices, draw, rate=0.25):
    return [draw.choice(choices) if draw.random() < rate else tag for tag in tags]


def conll(rows, tags):
    blocks = (
        "".join(f"{word} {tag}\n" for word, tag in zip(*pair, strict=True)) for pair in zip(rows, tags, strict=True)
    )
    return "\n".join(blocks)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def squad(questions):
    """From (question, passage, answers)."""

    def paragraph(question, passage, answers):
        listed = [{"text": one, "answer_start": passage.find(one)} for one in answers]
        return {"context": passage, "qas": [{"id": "1", "question": question, "answers": listed}]}

    return json.dumps(
        {"version": "2", "data": [{"title": "Birds", "paragraphs": [paragraph(*one) for one in questions]}]}
    )
