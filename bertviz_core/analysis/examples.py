"""Example sentences that several pages offer, and the head and token that a page opens on."""

from dataclasses import dataclass

import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.analysis.trace import trace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.example import Example

THIRSTY = Example("“it” was thirsty", "The crow flew to the jug because it was thirsty.", word="it")
FULL = Example("“it” was full", "The crow flew to the jug because it was full.", word="it")

ATTENTION_EXAMPLES = (
    THIRSTY,
    FULL,
    Example("Which “bank”?", "The bank by the river flooded, so the bank closed its vault.", word="its"),
    Example("Words in pieces", "The unflappable beekeeper calmed her hives.", word="her"),
    Example("A sentence pair", "Maya bought a violin.", "She plays it every day.", word="it"),
)

TASK_EXAMPLES = {
    "label": Example("Review", "The plot is thin, but the acting is wonderful."),
    "tag": Example("News", "Amara Nwosu left Lagos to join Siemens in Munich."),
    "answer": Example(
        "Question", "When was the lighthouse built?", "The lighthouse was built in 1872, and Ada kept it until 1901."
    ),
}
TRANSLATION = Example("A translation", "translate English to German: Owls hunt at night.")
TEA = Example("Tea", "She poured the tea into a [MASK] and drank it.")


def example_for(model: LoadedModel) -> Example:
    """A text on which the model has something to predict."""
    return TASK_EXAMPLES.get(fine_tuned_for(model) or "", TRANSLATION if model.network.decoder else TEA)


def word_position(encoded: Encoded, word: str) -> int | None:
    """Where the last use of a word starts among the tokens."""
    for positions in reversed(encoded.word_positions):
        first, last = positions[0], positions[-1]
        text = encoded.texts[min(encoded.segments[first], len(encoded.texts) - 1)]
        if word and text[encoded.spans[first][0] : encoded.spans[last][1]].strip() == word:
            return first
    return None


def default_token(model: LoadedModel, encoded: Encoded) -> int:
    """An example's own word, or else the word nearest the middle, where a pair often has [SEP] or a full stop."""

    def sort_key(position: int) -> tuple[bool, bool, int]:
        is_word = any(map(str.isalnum, encoded.tokens[position]))
        return encoded.special[position], not is_word, abs(position - (len(encoded) - 1) // 2)

    for example in (*ATTENTION_EXAMPLES, *model.examples):
        if example.text == encoded.texts[0] and (found := word_position(encoded, example.word)) is not None:
            return found
    return min((pieces[0] for pieces in encoded.word_positions), key=sort_key)


@dataclass(frozen=True)
class FeaturedHead:
    """Counted from 1."""

    layer: int
    head: int
    remark: str  # how it was picked, and how many heads do as well


def featured_head(model: LoadedModel) -> FeaturedHead:
    """The head in which "it" most clearly prefers the crow when it was thirsty, and the jug when it was full."""
    if model.examples:
        return _strongest_head(model, model.examples[0])
    margins, tops = [], []
    for example, right, wrong in ((THIRSTY, "crow", "jug"), (FULL, "jug", "crow")):
        encoded = model.tokenizer.encode(example.text, truncate=True)
        positions = [word_position(encoded, word) for word in (example.word, right, wrong)]
        words = [encoded.words[position] for position in positions if position is not None]
        if len(words) < len(positions):  # the model cannot read that far
            return FeaturedHead(1, 1, "")
        weights = trace(model, encoded).by_word().attention[:, :, words[0]]  # (layers, heads, words)
        margins.append(weights[..., words[1]] - weights[..., words[2]])
        tops.append((weights >= weights[..., words[1], None]).sum(dim=-1) == 1)  # a tie is no top link

    moves = tops[0] & tops[1]
    layer, head = divmod(int((torch.minimum(*margins) + 2 * moves).argmax()), model.config.heads)
    count = int(moves.sum())
    verdict = {0: "none has a top link that moves", 1: "only its top link moves"}.get(
        count, f"{count} have a top link that moves"
    )
    remark = f"This head was picked from {moves.numel()}: for “it”, {verdict} from crow to jug with the last word."
    if model.config.causal:
        remark = (
            "This model reads left to right: “it” cannot see the last word, so no head’s link moves with that word."
        )
    return FeaturedHead(layer + 1, head + 1, remark)


def _strongest_head(model: LoadedModel, example: Example) -> FeaturedHead:
    """For a model with its own examples: where the example's word looks hardest at a word of the second sentence."""
    encoded = model.tokenizer.encode(example.text, example.pair, truncate=True)
    words = torch.tensor(encoded.segments).bool() & ~torch.tensor(encoded.special)
    weights = trace(model, encoded).attention[:, :, word_position(encoded, example.word) or 0] * words
    layer, head = divmod(int(weights.amax(dim=-1).argmax()), model.config.heads)
    return FeaturedHead(layer + 1, head + 1, "")
