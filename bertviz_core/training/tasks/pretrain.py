"""A small BERT from random weights: guess the chosen tokens, and say whether B follows A."""

import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bertviz_core.checkpoints.loading import read_checkpoint
from bertviz_core.checkpoints.saving import write_checkpoint, write_json
from bertviz_core.errors import TextError
from bertviz_core.model.bert import Bert, initialise
from bertviz_core.model.config import Config
from bertviz_core.model.heads import IS_NEXT
from bertviz_core.model.tap import Recorder, Tap, no_tap
from bertviz_core.text import stories
from bertviz_core.text.masking import FATES, MASKED, UNTOUCHED, Masked, Masking, MaskVocabulary, mask_batch
from bertviz_core.training.run import Json
from bertviz_core.training.tasks import corpus, pictures
from bertviz_core.training.tasks.base import BATCHES, EPOCHS, HELD_OUT, INITIAL_WEIGHTS, Setup, Task
from bertviz_core.training.tasks.corpus import Rows
from bertviz_core.training.tasks.probes import story_probes

BATCH = 48
SIZES = {"small": (2, 64), "medium": (2, 128), "full": (4, 256)}  # layers and width; always four heads
STORY_EXAMPLES = [
    {"text": "I am a cricketer.", "pair": "I like playing cricket.", "word": "cricketer"},
    {"text": "She plays violin at the theatre.", "pair": "She is a violinist with a bow.", "word": "violin"},
    {"text": "He plays chess at the library.", "pair": "He brings his hockey puck.", "word": "library"},
]


@torch.no_grad()
def new_network(config: Config, generator: torch.Generator) -> Bert:
    """It starts with paths that pass a word through unchanged. Without them a network this small stays stuck."""
    network = Bert(config)
    initialise(network, generator, std=0.4 * config.width**-0.5)
    for table in (network.embeddings.tokens, network.embeddings.positions, network.embeddings.segments):
        table.weight.normal_(std=0.8 * config.width**-0.5, generator=generator)
    for name, weight in network.named_parameters():
        if name.endswith(("attention.value.weight", "word_head.dense.weight", "attention.output.weight")):
            weight += torch.eye(config.width) * (0.5 if "output" in name else 1.0)
    return network


class PretrainTask(Task):
    network: Bert

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        setup.progress("Building sentence pairs")
        draw, self.own_text = random.Random(self.seed(EPOCHS)), bool(setup.data.documents)
        if self.own_text:
            training, held_out = corpus.split_documents(setup.data.documents, draw)
        else:
            training, held_out = corpus.story_split(3000, draw, False), corpus.story_split(150, draw, True)
        self.sample = held_out.documents[:3]

        if setup.saved:
            network, self.tokenizer = read_checkpoint(setup.saved, self.device)
        else:
            self.tokenizer = corpus.learn_tokenizer(training if self.own_text else None)
            layers, width = SIZES[self.recipe.size]
            causal = self.recipe.direction == "left-to-right"
            config = Config(
                self.tokenizer.pipeline.get_vocab_size(), width, layers, 4, 2 * width, corpus.MAX_TOKENS, causal=causal
            )
            network = new_network(config, self.generator(INITIAL_WEIGHTS))
        self.network = network.to(self.device).requires_grad_(True)
        self.vocabulary = MaskVocabulary.of(self.tokenizer)
        self.masking = Masking(split=(1.0, 0.0, 0.0)) if self.recipe.masking == "always-mask" else Masking()

        encoder = corpus.Encoder(self.tokenizer)
        held = encoder.pairs(held_out, corpus.HELD_OUT_PAIRS, 1, draw)
        self.probes = {} if self.own_text else story_probes(self.tokenizer, draw)
        pairs = encoder.pairs(training, corpus.TRAINING_PAIRS, 10, draw)
        asked = {key for rows in (held, *(probe.rows for probe in self.probes.values())) for key in rows.keys()}  # noqa: SIM118
        unseen = torch.tensor([key not in asked for key in pairs.keys()])  # noqa: SIM118
        if not unseen.any():
            raise TextError("Every document says the same, so nothing can be held out. Use more varied text.")
        self.pairs = pairs.take(unseen.nonzero()[:, 0])
        self.held_out = held.take(torch.arange(len(held.ids)))
        self.held_masks = self.draw_masks(self.held_out, Masking(split=(1.0, 0.0, 0.0)), self.generator(HELD_OUT))
        self.counts = self.pairs.ids.flatten().bincount(minlength=self.network.config.vocab_size)
        self.counts[self.vocabulary.special_ids] = 0

        kinds = {} if self.own_text else stories.word_kinds()
        frequent = [self.tokenizer.token(index) for index in self.counts.argsort(descending=True, stable=True).tolist()]
        self.plotted = kinds or dict.fromkeys(
            [token for token in frequent if token.isalpha()][:60] or frequent[:60], "frequent word"
        )
        first = self.examples()[0]
        self.example = encoder.rows([([first["text"]], [first["pair"]], True)]).take(torch.tensor([0]))
        word = (encoder.ids(first["word"]) or [-1])[0]
        self.example_at = max(1, int((self.example.ids[0] == word).long().argmax()))

    def examples(self) -> list[Json]:
        """Sentences in the model's own words, for the other pages to offer."""
        if not self.own_text:
            return STORY_EXAMPLES
        short = [[" ".join(sentence[:120].split()[:8]) for sentence in document[:2]] for document in self.sample]
        return [
            {"text": a, "pair": b, "word": max(a.split(), key=lambda word: (word.isalpha(), len(word) < 6, len(word)))}
            for a, b in short
        ]

    def draw_masks(self, rows: Rows, masking: Masking, generator: torch.Generator) -> Masked:
        return mask_batch(rows.ids, rows.lengths, self.vocabulary, masking, generator)

    def batch(self, step: int) -> tuple[Rows, Masked]:
        generator = self.generator(BATCHES, step)
        rows = self.pairs.take(torch.randint(len(self.pairs.ids), (BATCH,), generator=generator))
        return rows, self.draw_masks(rows, self.masking, generator)

    def predict(self, rows: Rows, shown: Tensor, asked: Tensor, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        """Logits for the word at each asked position, and for each row's next-sentence label."""
        where = asked.flatten().nonzero()[:, 0]
        shown, segments, lengths, where = (
            x.to(self.device, non_blocking=True) for x in (shown, rows.segments, rows.lengths, where)
        )
        hidden = self.network(shown, segments, lengths, tap)
        return self.network.word_logits(hidden.flatten(0, 1)[where]), self.network.next_logits(hidden, lengths=lengths)

    def loss(self, step: int) -> Tensor:
        """Masked, random and kept positions all carry loss. BERT adds the two losses, and trains on both at once."""
        rows, masks = self.batch(step)
        chosen = masks.fates != UNTOUCHED
        word_logits, next_logits = self.predict(rows, masks.shown, chosen)
        word_loss = cross_entropy(word_logits, rows.ids[chosen].to(self.device, non_blocking=True))
        next_loss = cross_entropy(next_logits, rows.labels.to(self.device, non_blocking=True))
        if self.recipe.schedule == "mlm-first":
            return word_loss if step < self.recipe.stage(0)[1] / 2 else next_loss
        return word_loss + next_loss

    def scores(self) -> dict[str, float]:
        """Words are scored under [MASK] alone, where nothing can be copied. Pairs are scored with nothing masked."""
        rows, asked = self.held_out, self.held_masks.fates == MASKED
        truth = rows.ids[asked]
        right = self.predict(rows, self.held_masks.shown, asked)[0].argmax(dim=-1).cpu() == truth
        verdicts = self.predict(rows, rows.ids, asked & False)[1].argmax(dim=-1).cpu()
        found = {
            "masked_accuracy": right,
            "masked_baseline": truth == self.counts.argmax(),
            "nsp_accuracy": verdicts == rows.labels,
        }
        if not self.own_text:
            hobby_ids = [self.tokenizer.pipeline.token_to_id(word) for hobby in stories.HOBBIES for word in hobby]
            found["hobby_words"] = right[torch.isin(truth, torch.tensor(hobby_ids))]
        for key, probe in self.probes.items():
            guesses = self.predict(probe.rows, probe.shown, probe.asked)[0].argmax(dim=-1).cpu()
            found[key] = guesses == probe.rows.ids[probe.asked]
        return {key: int(hits.sum()) / max(1, len(hits)) for key, hits in found.items()}

    def masked_example(self) -> tuple[Tensor, Tensor]:
        asked = torch.arange(self.example.ids.shape[1])[None] == self.example_at
        return self.example.ids.masked_fill(asked, self.vocabulary.mask_id), asked

    def look(self, step: int, previous: Json | None) -> Json:
        name, config, seen = self.tokenizer.token, self.network.config, Recorder("*.weights")
        shown, asked = self.masked_example()
        word_logits, next_logits = self.predict(self.example, shown, asked, seen)
        top, truth = word_logits[0].softmax(dim=-1).topk(3), int(self.example.ids[asked])
        guesses = [
            pictures.token(name(index), f"{chance:.2f}", pictures.verdict(index == truth))
            for chance, index in zip(top.values.tolist(), top.indices.tolist(), strict=True)
        ]
        follows = next_logits[0].softmax(dim=-1)[IS_NEXT].item()
        guesses.append(pictures.token("IsNext", f"{follows:.2f}", pictures.verdict(follows > 0.5)))
        sentence = [pictures.token(name(i), mark="masked" * (i == self.vocabulary.mask_id)) for i in shown[0].tolist()]
        table = self.network.embeddings.tokens.weight[
            [self.tokenizer.pipeline.token_to_id(word) for word in self.plotted]
        ]
        return {
            "metrics": self.scores(),
            "example": [pictures.row("Input", sentence), pictures.row("Guesses", guesses)],
            "maps": [
                pictures.packed(seen[f"layers.{i}.weights"][0, j])
                for i, j in pictures.some_heads(config.layers, config.heads)
            ],
            "points": pictures.flattened(torch.nn.functional.normalize(table), previous and previous.get("points")),
            "batch": self.batch_picture(max(0, step - 1)),
        }

    def batch_picture(self, step: int) -> list[Json]:
        """The first rows of the batch that this step really trained on."""
        rows, masks = self.batch(step)
        name, drawn = self.tokenizer.token, []
        for i, length in enumerate(rows.lengths[:3].tolist()):
            cells = zip(*(x[i, :length].tolist() for x in (masks.shown, rows.ids, masks.fates)), strict=True)
            tokens = [
                pictures.token(name(shown), f"{FATES[fate]}: {name(true)}", FATES[fate])
                if fate
                else pictures.token(name(shown))
                for shown, true, fate in cells
            ]
            drawn.append(pictures.row("IsNext" if rows.labels[i] == IS_NEXT else "NotNext", tokens))
        return drawn

    def legend(self) -> Json:
        commonest = (self.held_out.ids[self.held_masks.fates == MASKED] == self.counts.argmax()).float().mean().item()
        scores = [
            pictures.score("masked_accuracy", "Masked words", commonest, "commonest token"),
            pictures.score("nsp_accuracy", "Next sentence", 0.5),
            *(pictures.score(key, probe.label, 1 / len(stories.HOBBIES)) for key, probe in self.probes.items()),
        ]
        if not self.own_text:
            scores.append(pictures.score("hobby_words", "Masked hobby words", 1 / (4 * len(stories.HOBBIES))))
        config, tokens = self.network.config, [self.tokenizer.token(i) for i in self.masked_example()[0][0].tolist()]
        return {
            "scores": scores,
            "held_out": f"{len(self.held_out.ids):,} pairs from held-out {'documents' if self.own_text else 'stories'}",
            "maps": pictures.head_maps(config.layers, config.heads, tokens),
            "maps_note": "On the example: each row looks at the columns.",
            "points": {"title": "Word embeddings", "labels": list(self.plotted), "groups": list(self.plotted.values())},
            "parameters": sum(weight.numel() for weight in self.network.parameters()),
        }

    def save(self, folder: Path) -> None:
        write_checkpoint(folder, self.network, self.tokenizer)
        write_json(folder / "examples.json", {"examples": self.examples()})
