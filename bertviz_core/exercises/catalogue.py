"""The exercises in order. Each is a function or class of bert.py, whose docstring is the task."""

import ast
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bertviz_core.errors import ExplorerError, quoted

SOLUTION = Path(__file__).with_name("bert.py").read_text(encoding="utf-8")


@cache
def definitions() -> dict[str, ast.FunctionDef | ast.ClassDef]:
    return {node.name: node for node in ast.parse(SOLUTION).body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


@dataclass(frozen=True)
class Exercise:
    name: str
    title: str
    lesson: str  # a link into the app
    formula: str  # LaTeX
    hints: tuple[str, ...]  # each gives away more than the one before
    uses: tuple[str, ...] = ()  # the earlier exercises that it calls, directly or not
    finale: str = ""  # what a finale goes on to do, with the student's code alone

    @property
    def label(self) -> str:
        number = [other for other in EXERCISES.values() if bool(other.finale) == bool(self.finale)].index(self) + 1
        return f"Finale {number}: {self.title}" if self.finale else f"{number}. {self.title}"

    @property
    def solution(self) -> str:
        node = definitions()[self.name]
        return "\n".join(SOLUTION.splitlines()[node.lineno - 1 : node.end_lineno]) + "\n"

    @property
    def stub(self) -> str:
        """The solution up to the docstring of the function that the student writes: a class's last method."""
        node = definitions()[self.name]
        function = node.body[-1] if isinstance(node, ast.ClassDef) else node
        assert isinstance(function, ast.FunctionDef)
        docstring = function.body[0]
        given = SOLUTION.splitlines()[node.lineno - 1 : docstring.end_lineno]
        return "\n".join([*given, " " * docstring.col_offset + "raise NotImplementedError"]) + "\n"

    def hint(self, number: int) -> str:
        """Counted from 1. Past the last it stays the last."""
        number = min(max(number, 1), len(self.hints))
        return f"Hint {number} of {len(self.hints)}: {self.hints[number - 1]}"


IN_A_BLOCK = ("attention", "MultiHeadAttention", "FeedForward")

_EXERCISES = (
    Exercise(
        "attention",
        "Attention",
        "layer?view=hand",
        r"\mathrm{weights} = \mathrm{softmax}(QK^\top / \sqrt{d}) \qquad "
        r"\mathrm{output} = \mathrm{weights}\;V",
        (
            "The operator @ multiplies over the last two axes, and leaves batch and heads alone. "
            "k.transpose(-2, -1) swaps the last two, and d is q.shape[-1].",
            "The scores are (batch, heads, queries, keys). Each query shares out its weight among the keys, "
            "so the softmax runs over the last axis.",
            "softmax gives 0 for a score of −∞. So first, if there is a mask: scores.masked_fill(~mask, -math.inf).",
        ),
    ),
    Exercise(
        "causal_mask",
        "Causal mask",
        "layer?view=hand",
        r"M_{\mathrm{query},\,\mathrm{key}} = (\mathrm{key} \le \mathrm{query})",
        (
            "Rows are queries and columns are keys. On paper, the mask for three tokens is a triangle.",
            "Compare a row of positions, torch.arange(length), with a column of them. x[:, None] makes a column.",
        ),
    ),
    Exercise(
        "padding_mask",
        "Padding mask",
        "layer?view=hand",
        r"M_{\mathrm{row},\,0,\,0,\,\mathrm{key}} = (\mathrm{key} < \mathrm{lengths}_{\mathrm{row}})",
        (
            "With lengths [1, 3] and a length of 3, the rows are [True, False, False] and [True, True, True].",
            "Compare torch.arange(length) with lengths. Indexing with None adds an axis of size 1, "
            "as in lengths[:, None].",
        ),
    ),
    Exercise(
        "MultiHeadAttention",
        "Multi-head attention",
        "",
        r"\mathrm{Concat}(\mathrm{head}_1, \dots, \mathrm{head}_h)\,W^O \qquad "
        r"\mathrm{head}_i = \mathrm{Attention}(XW_i^Q,\; CW_i^K,\; CW_i^V)",
        (
            "No loop is needed. One call of attention() runs all heads, if q, k and v are (batch, heads, tokens, d).",
            "Reshape (batch, tokens, width) to (batch, tokens, heads, d), then swap two axes with .transpose(1, 2).",
            "attention() returns a pair. Swap the axes of its output back, reshape that to (batch, queries, width), "
            "and apply self.output.",
        ),
        ("attention",),
    ),
    Exercise(
        "sinusoidal_positions",
        "Sinusoids",
        "positions?view=waves",
        r"P_{pos,\,2i} = \sin(pos / 10000^{2i/\mathrm{width}}) \qquad "
        r"P_{pos,\,2i+1} = \cos(pos / 10000^{2i/\mathrm{width}})",
        (
            "Columns 2i and 2i + 1 share an angle, so first make the angles, (length, width / 2).",
            "torch.arange(0, width, 2) holds the values of 2i. Fill table[:, 0::2] and table[:, 1::2].",
        ),
    ),
    Exercise(
        "Embeddings",
        "Embeddings",
        "tokens?view=vectors",
        r"x_t = \mathrm{LayerNorm}(E_{\mathrm{id}_t} + P_t + S_{\mathrm{segment}_t})",
        (
            "An nn.Embedding is a table. Called with whole numbers of any shape, it gives the row for each.",
            "The positions are torch.arange(tokens). Their (tokens, width) vectors broadcast over the batch.",
        ),
    ),
    Exercise(
        "FeedForward",
        "Feed-forward",
        "layer?view=layer",
        r"\mathrm{FFN}(x) = \mathrm{GELU}(xW_{\mathrm{up}} + b_{\mathrm{up}})\,W_{\mathrm{down}} + b_{\mathrm{down}}",
        (
            "An nn.Linear acts on the last axis, and adds its own bias. Call it like a function.",
            "GELU is F.gelu. It stands between the two layers, and nothing follows the second.",
        ),
    ),
    Exercise(
        "Block",
        "Block",
        "layer?view=layer",
        r"x \leftarrow \mathrm{LayerNorm}(x + \mathrm{Attention}(x)) \qquad "
        r"x \leftarrow \mathrm{LayerNorm}(x + \mathrm{FFN}(x))",
        (
            "It takes two lines, one for each sublayer. The second starts from the result of the first.",
            "In self-attention the context is x itself: self.attention(x, x, mask).",
        ),
        IN_A_BLOCK,
    ),
    Exercise(
        "mask_tokens",
        "Masking",
        "masking?view=draw",
        r"P(\mathrm{chosen}) = 0.15 \qquad P(\mathrm{[MASK]},\; \mathrm{random},\; \mathrm{kept} \mid \mathrm{chosen})"
        r" = 0.8,\; 0.1,\; 0.1",
        (
            "torch.rand(ids.shape, generator=generator) < 0.15 is True for about 15% of the tokens. "
            "Combine it with ~special.",
            "Draw a second number for each token: below 0.8 means mask_id, and from 0.9 on a random id, "
            "from torch.randint.",
            "torch.where(condition, a, b) makes a new tensor. All chosen tokens get a label, also those that stay.",
        ),
    ),
    Exercise(
        "PretrainingHeads",
        "MLM and NSP heads",
        "fill-mask",
        r"\mathrm{MLM} = \mathrm{LayerNorm}(\mathrm{GELU}(hW + b))\,E^\top + \mathrm{bias} \qquad "
        r"\mathrm{NSP} = \tanh(h_{\mathrm{[CLS]}}W_p + b_p)\,W_n + b_n",
        (
            "A word's logit is the dot product of its embedding with the transformed state: multiply by embeddings.T.",
            "hidden[:, 0] is the state of [CLS]. Return both logits as they are, with no softmax.",
        ),
    ),
    Exercise(
        "pretraining_loss",
        "Joint loss",
        "next-sentence?view=loss",
        r"L = \mathrm{mean}_{\text{chosen tokens}}(-\log p(\mathrm{label})) + "
        r"\mathrm{mean}_{\text{pairs}}(-\log p(\text{right answer}))",
        (
            "F.cross_entropy takes (n, classes) logits and (n,) labels. It does the softmax and the mean itself.",
            "Merge the batch and token axes with .flatten(0, 1). F.cross_entropy leaves out labels of -100.",
        ),
    ),
    Exercise(
        "Bert",
        "BERT",
        "model",
        r"\text{logits} = \text{Heads}(\text{Block}_N(\dots \text{Block}_1(\text{Embeddings}(\text{ids}))))",
        (
            "Make the mask once, with padding_mask(lengths, ids.shape[1]), and give it to each of self.layers.",
            "The table of token embeddings is self.embeddings.tokens.weight.",
        ),
        (*IN_A_BLOCK, "padding_mask", "Embeddings", "Block", "PretrainingHeads"),
        "BERT's real weights are loaded into your code, and it fills in a masked word.",
    ),
    Exercise(
        "DecoderBlock",
        "Decoder block",
        "copy-task?part=designs",
        r"x \leftarrow \mathrm{LayerNorm}(x + f(x)) \quad \text{for } f = \text{causal self-attention, }"
        r"\text{cross-attention, FFN}",
        (
            "It is the block with a third line in the middle. Self-attention gets causal_mask(x.shape[1]).",
            "In cross-attention the context is the encoder's output, with no mask: "
            "self.cross_attention(x, encoder_output).",
        ),
        (*IN_A_BLOCK, "causal_mask"),
    ),
    Exercise(
        "train_step",
        "Training step",
        "copy-task",
        r"L = \mathrm{mean}_t(-\log p(y_t \mid y_{<t}, \mathrm{source})) \qquad "
        r"\theta \leftarrow \theta - \eta \nabla L",
        (
            "For the target [7, 3, 5], the decoder reads [start_id, 7, 3]. Build that with torch.full and torch.cat.",
            "F.cross_entropy takes (n, vocab_size) logits and (n,) labels, so merge the batch and token axes.",
            "Then optimizer.zero_grad(), loss.backward() and optimizer.step(). loss.item() is the number.",
        ),
    ),
    Exercise(
        "greedy_decode",
        "Greedy decoding",
        "write",
        r"y_t = \mathrm{argmax}_y \; p(y \mid y_{<t}, \mathrm{source})",
        (
            "Start from a (batch, 1) tensor of start_id. In each round, give the model all the ids so far.",
            "Only the last position's logits are new: logits[:, -1]. Append their argmax with torch.cat.",
        ),
    ),
    Exercise(
        "EncoderDecoder",
        "Copy task",
        "copy-task",
        r"\mathrm{logits} = \mathrm{Decoder}(E_y + P,\; \mathrm{Encoder}(E_{\mathrm{source}} + P))\,W + b",
        (
            "Both sides use self.tokens, and add sinusoidal_positions(their own length, self.width).",
            "Run all of self.encoder first. Then give its result to each block of self.decoder.",
        ),
        (*IN_A_BLOCK, "causal_mask", "sinusoidal_positions", "Block", "DecoderBlock", "train_step", "greedy_decode"),
        "Your train_step teaches your encoder-decoder to copy sequences, and your greedy_decode tries it on new ones.",
    ),
)
EXERCISES = {exercise.name: exercise for exercise in _EXERCISES}


def find_exercise(name: str) -> Exercise:
    if name not in EXERCISES:
        raise ExplorerError(f"There is no exercise {quoted(name)}. The names are {', '.join(EXERCISES)}.")
    return EXERCISES[name]
