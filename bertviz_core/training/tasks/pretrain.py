"""Pre-train a small BERT on masked language modelling (MLM) and next sentence prediction (NSP)."""

import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bertviz_core.checkpoints.loading import read_checkpoint
from bertviz_core.checkpoints.saving import write_checkpoint, write_json
from bertviz_core.model.config import Config
from bertviz_core.model.transformer import Transformer, init_weights
from bertviz_core.text import stories
from bertviz_core.text.masking import UNTOUCHED, MaskedBatch, MaskingConfig, MaskVocabulary, mask_batch
from bertviz_core.training.run import Json
from bertviz_core.training.tasks import corpus, pictures, probes
from bertviz_core.training.tasks.base import BATCHES, EPOCHS, HELD_OUT, INITIAL_WEIGHTS, TaskSetup, TrainingTask
from bertviz_core.training.tasks.corpus import PairBatch
from bertviz_core.training.tasks.pretrain_preview import (
    STORY_EXAMPLES,
    PretrainPreview,
    document_examples,
    frequent_words,
)

BATCH_SIZE, HEADS = 48, 4
SIZES = {"small": (2, 64), "medium": (2, 128), "full": (4, 256)}  # layers and width


@torch.no_grad()
def new_network(config: Config, generator: torch.Generator) -> Transformer:
    """Some matrices start near the identity, which passes a token through. Otherwise so small a network stalls."""
    network = Transformer(config)
    init_weights(network, generator, std=0.4 * config.width**-0.5)
    for table in (network.embeddings.tokens, network.embeddings.positions, network.embeddings.segments):
        table.weight.normal_(std=0.8 * config.width**-0.5, generator=generator)
    for name, weight in network.named_parameters():
        if name.endswith(("attention.value.weight", "lm_head.dense.weight", "attention.output.weight")):
            weight.add_(torch.eye(config.width), alpha=0.5 if "output" in name else 1.0)
    return network


def accuracy(hits: Tensor) -> float:
    return int(hits.sum()) / max(1, len(hits))


class PretrainTask(TrainingTask):
    network: Transformer

    def __init__(self, setup: TaskSetup) -> None:
        super().__init__(setup)
        setup.progress("Building sentence pairs")
        rng, self.own_text = random.Random(self.seed(EPOCHS)), bool(setup.data.documents)
        if self.own_text:
            training, held_out = corpus.split_documents(setup.data.documents, rng)
        else:
            training, held_out = corpus.story_split(held_out=False), corpus.story_split(held_out=True)

        if setup.checkpoint:
            network, self.tokenizer = read_checkpoint(setup.checkpoint, self.device)
        else:
            self.tokenizer = corpus.train_tokenizer(training if self.own_text else None)
            words, (layers, width) = self.tokenizer.pipeline.get_vocab_size(), SIZES[self.recipe.size]
            causal = self.recipe.direction == "left-to-right"
            config = Config(words, width, layers, HEADS, 2 * width, corpus.MAX_TOKENS, causal=causal)
            network = new_network(config, self.generator(INITIAL_WEIGHTS))
        self.network = network.to(self.device).requires_grad_(True)
        self.vocabulary = MaskVocabulary.from_tokenizer(self.tokenizer)
        self.masking = probes.ALWAYS_MASK if self.recipe.masking == "always-mask" else MaskingConfig()

        encoder = corpus.PairEncoder(self.tokenizer)
        self.held_out = encoder.pairs(held_out, corpus.HELD_OUT_PAIRS, 1, rng)
        reserved = [self.held_out] if self.own_text else [self.held_out, probes.reserved_pairs(encoder)]
        self.pairs = encoder.pairs(training, corpus.TRAINING_PAIRS, 10, rng).excluding(*reserved)
        self.probes = self._probes(encoder)
        counts = self.pairs.ids.flatten().bincount(minlength=self.network.config.vocab_size)
        counts[self.vocabulary.special_ids] = 0
        self.most_frequent_id = int(counts.argmax())

        self.examples = document_examples(held_out.documents, self.tokenizer) if self.own_text else STORY_EXAMPLES
        drawn = frequent_words(counts, self.tokenizer) if self.own_text else stories.word_kinds()
        self.preview = PretrainPreview(self.network, self.tokenizer, self.vocabulary.mask_id, self.examples[0], drawn)

    def _probes(self, encoder: corpus.PairEncoder) -> dict[str, probes.MLMProbe]:
        """They do not depend on the recipe's masking or direction, so two runs with one seed are scored alike."""
        generator, mask_id = self.generator(HELD_OUT), self.vocabulary.mask_id
        found = {
            "masked_accuracy": probes.masked_tokens_probe(
                self.held_out, self.vocabulary, probes.ALWAYS_MASK, generator
            ),
            "without_mask": probes.masked_tokens_probe(self.held_out, self.vocabulary, probes.NEVER_MASK, generator),
        }
        if not self.own_text:
            found["right_clue"] = probes.role_probe(encoder, mask_id, clue_first=False)
            found["left_clue"] = probes.role_probe(encoder, mask_id, clue_first=True)
        return found

    def batch(self, step: int) -> tuple[PairBatch, MaskedBatch]:
        generator = self.generator(BATCHES, step)
        rows = self.pairs.take(torch.randint(len(self.pairs.ids), (BATCH_SIZE,), generator=generator))
        return rows, mask_batch(rows.ids, rows.lengths, self.vocabulary, self.masking, generator)

    def predict(self, rows: PairBatch, input_ids: Tensor, scored: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for the word at each scored position, and for each row's next-sentence label."""
        where = scored.flatten().nonzero()[:, 0]
        input_ids, segments, lengths, where = (
            x.to(self.device, non_blocking=True) for x in (input_ids, rows.segments, rows.lengths, where)
        )
        hidden = self.network(input_ids, segments, lengths)
        return self.network.lm_logits(hidden.flatten(0, 1)[where]), self.network.nsp_logits(hidden, lengths=lengths)

    def loss(self, step: int) -> Tensor:
        """Masked, random and kept positions all carry loss. BERT adds the two losses, and trains on both at once."""
        rows, masks = self.batch(step)
        chosen = masks.actions != UNTOUCHED
        mlm_logits, nsp_logits = self.predict(rows, masks.input_ids, chosen)
        mlm_loss = cross_entropy(mlm_logits, rows.ids[chosen].to(self.device, non_blocking=True))
        nsp_loss = cross_entropy(nsp_logits, rows.labels.to(self.device, non_blocking=True))
        if self.recipe.schedule == "mlm-first":
            return mlm_loss if step < self.recipe.stage_bounds(0)[1] / 2 else nsp_loss
        return mlm_loss + nsp_loss

    def scores(self) -> dict[str, float]:
        """Masked words are scored under [MASK] alone, where nothing can be copied. Pairs are scored unmasked."""
        hits = {key: self.predict(*probe)[0].argmax(dim=-1).cpu() == probe.truth for key, probe in self.probes.items()}
        rows, masked, intact = self.held_out, self.probes["masked_accuracy"].truth, self.probes["without_mask"].intact
        predictions = self.predict(rows, rows.ids, torch.zeros_like(rows.ids))[1].argmax(dim=-1).cpu()
        hits["nsp_accuracy"], hits["masked_baseline"] = predictions == rows.labels, masked == self.most_frequent_id
        hits["keeps_word"], hits["mends_word"] = hits["without_mask"][intact], hits["without_mask"][~intact]
        if not self.own_text:
            hobby_ids = [self.tokenizer.pipeline.token_to_id(word) for hobby in stories.HOBBIES for word in hobby]
            hits["hobby_words"] = hits["masked_accuracy"][torch.isin(masked, torch.tensor(hobby_ids))]
        return {key: accuracy(found) for key, found in hits.items()}

    def evaluate(self, step: int, previous: Json | None) -> Json:
        batch = self.preview.batch(*self.batch(max(0, step - 1)))  # the one that this step really trained on
        return {
            "metrics": self.scores(),
            **self.preview.example(),
            "points": self.preview.points(previous),
            "batch": batch,
        }

    def legend(self) -> Json:
        commonest, roles = accuracy(self.probes["masked_accuracy"].truth == self.most_frequent_id), len(stories.HOBBIES)
        scores = [
            pictures.score("masked_accuracy", "Masked words", commonest, "commonest token"),
            pictures.score("nsp_accuracy", "Next sentence", 0.5),
            pictures.score("without_mask", "Without [MASK]", accuracy(self.probes["without_mask"].intact), "copying"),
        ]
        if not self.own_text:
            scores += [
                pictures.score("right_clue", "Clue on the right", 1 / roles),
                pictures.score("left_clue", "Clue on the left", 1 / roles),
                pictures.score("hobby_words", "Hobby words", 1 / sum(map(len, stories.HOBBIES))),
            ]
        return {
            "scores": scores,
            "held_out": f"{len(self.held_out.ids):,} pairs from held-out {'documents' if self.own_text else 'stories'}",
            "parameters": sum(weight.numel() for weight in self.network.parameters()),
            **self.preview.legend(),
        }

    def save(self, folder: Path) -> None:
        write_checkpoint(folder, self.network, self.tokenizer)
        write_json(folder / "examples.json", {"examples": self.examples})
