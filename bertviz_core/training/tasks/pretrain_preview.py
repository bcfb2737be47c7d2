"""What a pre-training run shows besides its scores: one example, the word embeddings, and a batch."""

import torch
from torch import Tensor

from bertviz_core.model.heads import IS_NEXT
from bertviz_core.model.tap import Recorder
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.masking import MASK_ACTIONS, MaskedBatch
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.words import WORD, is_letters
from bertviz_core.training.run import Json
from bertviz_core.training.tasks import pictures
from bertviz_core.training.tasks.corpus import Documents, PairBatch, PairEncoder

STORY_EXAMPLES = [
    {"text": "I am a cricketer.", "pair": "I like playing cricket.", "word": "cricketer"},
    {"text": "She plays violin at the theatre.", "pair": "She is a violinist with a bow.", "word": "violin"},
    {"text": "He plays chess at the library.", "pair": "He brings his hockey puck.", "word": "library"},
]


def document_examples(documents: Documents, tokenizer: Tokenizer) -> list[Json]:
    """How three documents open. Each names a word to hide: if it can, the longest that is a single token."""

    def merit(word: str) -> tuple[bool, bool, int]:
        return is_letters(word), tokenizer.pipeline.token_to_id(word.lower()) is not None, len(word)

    openings = [[" ".join(sentence[:120].split()[:8]) for sentence in document[:2]] for document in documents[:3]]
    return [{"text": a, "pair": b, "word": max(WORD.findall(a), key=merit)} for a, b in openings]


def frequent_words(counts: Tensor, tokenizer: Tokenizer, count: int = 60) -> dict[str, str]:
    frequent = [tokenizer.token(index) for index in counts.argsort(descending=True, stable=True).tolist()]
    return dict.fromkeys(
        [token for token in frequent if is_letters(token)][:count] or frequent[:count], "frequent word"
    )


class PretrainPreview:
    def __init__(
        self, network: Transformer, tokenizer: Tokenizer, mask_id: int, example: Json, words: dict[str, str]
    ) -> None:
        """`words` are those whose embeddings are drawn, each with its group."""
        self.network, self.tokenizer, self.words = network, tokenizer, words
        encoder = PairEncoder(tokenizer)
        self.pair = encoder.rows([([example["text"]], [example["pair"]], True)])
        word = (encoder.ids(example["word"]) or [-1])[0]
        self.mask_position = max(1, int((self.pair.ids[0] == word).long().argmax()))
        self.masked = self.pair.ids.index_fill(1, torch.tensor(self.mask_position), mask_id)
        self.tokens = [tokenizer.token(index) for index in self.masked[0].tolist()]

    def legend(self) -> Json:
        return {
            "maps": pictures.head_maps(self.network.config.layers, self.network.config.heads, self.tokens),
            "maps_note": "On the example: each row looks at the columns.",
            "points": {"title": "Word embeddings", "labels": list(self.words), "groups": list(self.words.values())},
        }

    def example(self) -> Json:
        """The word is predicted under its mask. IsNext is judged on the whole pair: the word may be the only link."""
        network, seen, table = self.network, Recorder("*.weights"), self.network.embeddings.tokens.weight
        both, segments = torch.cat([self.masked, self.pair.ids]), self.pair.segments.expand(2, -1)
        hidden = network(both.to(table.device), segments.to(table.device), tap=seen)
        top = network.lm_logits(hidden[0, self.mask_position]).softmax(dim=-1).topk(3)
        follows = network.nsp_logits(hidden)[1].softmax(dim=-1)[IS_NEXT].item()

        truth = int(self.pair.ids[0, self.mask_position])
        guesses = [
            pictures.token(self.tokenizer.token(index), f"{prob:.2f}", pictures.verdict(index == truth))
            for prob, index in zip(top.values.tolist(), top.indices.tolist(), strict=True)
        ]
        guesses.append(pictures.token("IsNext, unmasked", f"{follows:.2f}", pictures.verdict(follows > 0.5)))
        shown = [
            pictures.token(token, mark="masked" if i == self.mask_position else "")
            for i, token in enumerate(self.tokens)
        ]
        heads = pictures.shown_heads(network.config.layers, network.config.heads)
        return {
            "example": [pictures.row("Input", shown), pictures.row("Guesses", guesses)],
            "maps": [pictures.pack_attention(seen[f"layers.{layer}.weights"][0, head]) for layer, head in heads],
        }

    def points(self, previous: Json | None) -> list[list[float]]:
        vectors = self.network.embeddings.tokens.weight[list(map(self.tokenizer.pipeline.token_to_id, self.words))]
        return pictures.project_2d(torch.nn.functional.normalize(vectors), (previous or {}).get("points"))

    def batch(self, rows: PairBatch, masks: MaskedBatch) -> list[Json]:
        """Its first rows. Each chosen token says whether it was masked, replaced or kept, and what it really is."""
        name, drawn = self.tokenizer.token, []
        for i, length in enumerate(rows.lengths[:3].tolist()):
            cells = zip(*(x[i, :length].tolist() for x in (masks.input_ids, rows.ids, masks.actions)), strict=True)
            tokens = [
                pictures.token(name(shown), f"{MASK_ACTIONS[fate]}: {name(true)}", MASK_ACTIONS[fate])
                if fate
                else pictures.token(name(shown))
                for shown, true, fate in cells
            ]
            drawn.append(pictures.row("IsNext" if rows.labels[i] == IS_NEXT else "NotNext", tokens))
        return drawn
