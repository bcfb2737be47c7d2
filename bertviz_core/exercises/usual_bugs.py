"""The usual bugs, each as a change to the solution. Code has a bug if it behaves as the changed solution does."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from bertviz_core.exercises import bert
from bertviz_core.exercises.catalogue import EXERCISES, SOLUTION


class Bug(NamedTuple):
    message: str
    old: str
    new: str


NO_SCALE = "The scores are not scaled: the division by √d is missing."
WRONG_AXIS = "The softmax runs over the wrong axis. Each query's weights must sum to 1 over the keys, the last axis."
INVERTED = "The mask is inverted: True must mean that a token may look there."
NO_MASK = "The mask is ignored. Pass it on to the attention."
NO_TRANSPOSE = (
    "The heads are split without a transpose, which mixes up tokens and heads. "
    "Reshape to (batch, tokens, heads, d) first, and then swap two axes."
)
NOT_GELU = "The activation function is ReLU, and BERT's is GELU."
TWO_SOFTMAXES = "A softmax is applied before the cross-entropy, which takes logits and does the softmax itself."
SUMMED = "The loss is summed over the tokens. It must be their mean."
MIX = "mixed, _ = attention(q, k, v, mask)"
SPLIT, JOIN = "torch.unflatten(vectors, -1, (self.heads, -1)).transpose(1, 2)", "mixed.transpose(1, 2).flatten(2)"
SCALE, FILL = " / math.sqrt(q.shape[-1])", "scores.masked_fill(~mask, -math.inf)"
WAVES, EXPONENT = "[angles.sin(), angles.cos()]", "torch.arange(0, width, 2) / width"
MLM_LOSS = "F.cross_entropy(mlm_logits.flatten(0, 1), labels.flatten(), ignore_index=-100)"


def _sublayer_bugs(title: str, norm: str, sublayer: str) -> list[Bug]:
    """For the line `self.NORM(x + SUBLAYER)`."""
    line, normed = f"self.{norm}(x + {sublayer})", f"self.{norm}(x)"
    normed_sublayer = sublayer.replace("(x, x", f"({normed}, {normed}").replace("n(x, e", f"n({normed}, e")
    normed_sublayer = normed_sublayer.replace("mlp(x)", f"mlp({normed})")
    place = f"The norm is in the wrong place around {title}: it %s. It belongs after the residual sum."
    return [
        Bug(f"The residual is missing around {title}: add x to its result.", line, f"self.{norm}({sublayer})"),
        Bug(place % "comes before the sublayer, as in GPT-2", line, f"x + {normed_sublayer}"),
        Bug(place % "comes before the sum", line, f"x + self.{norm}({sublayer})"),
        Bug(f"The norm is missing after {title}.", line, f"x + {sublayer}"),
    ]


FEED_FORWARD_BUGS = [
    *_sublayer_bugs("the feed-forward step", "mlp_norm", "self.mlp(x)"),
    Bug("The feed-forward step uses attention's norm. It has its own.", "self.mlp_norm(", "self.attention_norm("),
]

BUGS = {
    "attention": [
        Bug(NO_SCALE, SCALE, ""),
        Bug("The scores are divided by d, and not by √d.", SCALE, " / q.shape[-1]"),
        Bug("The scores are multiplied by √d. Divide them by it.", SCALE, " * math.sqrt(q.shape[-1])"),
        *(
            Bug("The scores are divided by the root of another size. d is the last axis of q.", SCALE, scale)
            for scale in (" / math.sqrt(k.shape[-2])", " / math.sqrt(q.shape[1])")
        ),
        *(Bug(WRONG_AXIS, "softmax(dim=-1)", f"softmax(dim={axis})") for axis in (-2, 1, 0)),
        Bug("The softmax is missing.", "scores.softmax(dim=-1)", "scores"),
        Bug("Queries and keys are swapped.", "q @ k.transpose", "k @ q.transpose"),
        Bug(INVERTED, "~mask", "mask"),
        Bug("The mask is ignored. masked_fill returns a new tensor: is that kept?", FILL, "scores"),
        Bug("Masked scores are set to 0, which still gets a weight. Set them to −∞.", FILL, "scores * mask"),
        Bug("The mask is added to the scores, as ones and zeros. Set masked scores to −∞.", FILL, "scores + mask"),
        Bug(
            "The mask is applied after the softmax, so the weights no longer sum to 1. Mask the scores.",
            f"scores = {FILL}\n    weights = scores.softmax(dim=-1)",
            "pass\n    weights = scores.softmax(dim=-1) * (1 if mask is None else mask)",
        ),
        Bug(
            "The output and the weights are returned in the wrong order.",
            "weights @ v, weights",
            "weights, weights @ v",
        ),
        Bug("The scores are returned in place of the weights.", "@ v, weights", "@ v, scores"),
        Bug("The weights mix the keys, and not the values.", "weights @ v", "weights @ k"),
    ],
    "causal_mask": [
        Bug(INVERTED, "positions <= positions", "positions > positions"),
        Bug("The mask is transposed: a token sees later tokens, and no earlier ones.", "<= positions", ">= positions"),
        Bug("The diagonal is missing: a token may also look at itself.", "<= positions", "< positions"),
        Bug("It is off by one: a token sees the next one.", "<= positions", "<= 1 + positions"),
    ],
    "padding_mask": [
        Bug(INVERTED, ") < lengths", ") >= lengths"),
        Bug("It is off by one: the first token of padding can be seen.", ") < lengths", ") <= lengths"),
    ],
    "MultiHeadAttention": [
        Bug(NO_TRANSPOSE, SPLIT, "vectors.reshape(len(vectors), self.heads, vectors.shape[1], -1)"),
        Bug(NO_TRANSPOSE, SPLIT, "torch.unflatten(vectors, -1, (self.heads, -1))"),
        Bug(
            "The heads are joined without a transpose, which mixes up tokens and heads.", JOIN, "mixed.reshape(x.shape)"
        ),
        Bug("The output projection is missing.", "self.output(mixed", "(mixed"),
        Bug(NO_MASK, MIX, "mixed, _ = attention(q, k, v)"),
        Bug(INVERTED, MIX, "mixed, _ = attention(q, k, v, None if mask is None else ~mask)"),
        Bug(NO_SCALE, MIX, "mixed, _ = attention(q * q.shape[-1] ** 0.5, k, v, mask)"),
        Bug(
            "The scores are divided by √width. It is √d, of one head.", "attention(q,", "attention(q / self.heads**0.5,"
        ),
        Bug("The keys and values come from x. They must come from the context.", "(context)", "(x)"),
        Bug("The keys are made by the queries' layer. They have their own.", "self.key(", "self.query("),
        Bug("The values are made by the keys' layer. They have their own.", "self.value(", "self.key("),
    ],
    "sinusoidal_positions": [
        Bug("Sine and cosine are swapped: the even columns must hold the sine.", WAVES, "[angles.cos(), angles.sin()]"),
        Bug("All sines come first, and then all cosines. They must alternate.", "dim=-1).flatten", "dim=1).flatten"),
        Bug("The exponent is i / width. It must be 2i / width.", EXPONENT, f"{EXPONENT} / 2"),
        Bug("The exponent is doubled twice. For columns 2i and 2i + 1 it is 2i / width.", EXPONENT, f"2 * {EXPONENT}"),
        Bug("The position is multiplied by 10000^(2i / width). Divide it.", "/ 10_000", "* 10_000"),
        Bug("Positions count from 1. They must count from 0.", "arange(length)", "arange(1, length + 1)"),
        Bug(
            "The cosine has an exponent of its own. Columns 2i and 2i + 1 share one angle.",
            "angles.cos()",
            "(angles / 10_000 ** (1 / width)).cos()",
        ),
    ],
    "Embeddings": [
        Bug("The position embeddings are missing.", " + self.positions(positions)", ""),
        Bug("The segment embeddings are missing.", " + self.segments(segment_ids)", ""),
        Bug("The norm is missing.", "self.norm(self", "(self"),
        Bug(
            "It adds sinusoids. BERT looks its positions up in a learned table, self.positions.",
            "self.positions(positions)",
            "sinusoidal_positions(ids.shape[1], self.norm.bias.numel())",
        ),
        Bug("The positions are looked up by the tokens' ids.", "self.positions(positions)", "self.positions(ids)"),
        Bug("Positions count from 1. They must count from 0.", "positions(positions)", "positions(positions + 1)"),
        Bug(
            "The token embeddings are scaled. BERT does not do that.",
            "(ids) +",
            "(ids) * self.norm.bias.numel() ** 0.5 +",
        ),
    ],
    "FeedForward": [
        Bug("The activation function is missing, so the two layers act as one.", "F.gelu", ""),
        Bug(NOT_GELU, "F.gelu", "F.relu"),
        Bug(
            "GELU comes after the second layer. It belongs between the two.",
            "self.down_proj(F.gelu(",
            "F.gelu(self.down_proj(",
        ),
        Bug("x is added to the result. The residual belongs to the block.", "return ", "return x + "),
    ],
    "Block": [
        *_sublayer_bugs("attention", "attention_norm", "self.attention(x, x, mask)"),
        *FEED_FORWARD_BUGS,
        Bug(NO_MASK, "x, mask)", "x)"),
    ],
    "PretrainingHeads": [
        Bug("The MLM head's bias is missing.", " + self.bias", ""),
        Bug("The MLM head's norm is missing.", "self.norm(F", "(F"),
        Bug("The MLM head's GELU is missing.", "F.gelu", ""),
        Bug(NOT_GELU, "F.gelu", "F.relu"),
        Bug("The norm is in the wrong place: it comes after GELU.", "self.norm(F.gelu(", "F.gelu(self.norm("),
        Bug("The pooler's tanh is missing.", "torch.tanh", ""),
        Bug("The NSP head reads the last token. [CLS] is the first.", "hidden[:, 0]", "hidden[:, -1]"),
        Bug("The NSP head reads the mean of the tokens, and not [CLS].", "hidden[:, 0]", "hidden.mean(1)"),
        Bug(
            "It returns probabilities. Return logits, with no softmax.",
            "return mlm_logits",
            "return mlm_logits.softmax(-1)",
        ),
    ],
    "pretraining_loss": [
        Bug("The NSP loss is missing.", "mlm_loss + nsp_loss", "mlm_loss"),
        Bug("The MLM loss is missing.", "mlm_loss + nsp_loss", "nsp_loss"),
        Bug("The two losses are averaged. Add them.", "mlm_loss + nsp_loss", "(mlm_loss + nsp_loss) / 2"),
        Bug(SUMMED, "ignore_index=-100", "reduction='sum'"),
        Bug(
            "The MLM loss is divided by the count of all tokens. Only the chosen ones count.",
            "ignore_index=-100)",
            "reduction='none').mean()",
        ),
        Bug(
            "Each row gets a mean of its own. Take one mean over all the batch's chosen tokens.",
            MLM_LOSS,
            "torch.stack([F.cross_entropy(*row) for row in zip(mlm_logits, labels)]).mean()",
        ),
        Bug(TWO_SOFTMAXES, "(mlm_logits.flatten", "(mlm_logits.softmax(-1).flatten"),
        Bug(TWO_SOFTMAXES, "(nsp_logits, nsp_labels)", "(nsp_logits.softmax(-1), nsp_labels)"),
    ],
    "Bert": [
        Bug("The padding mask is not passed to the layers.", "layer(x, mask)", "layer(x)"),
        Bug("Only the first layer runs.", "in self.layers", "in self.layers[:1]"),
        Bug(
            "Every layer reads the embeddings. Each must read the layer before it.",
            "in self.layers",
            "in self.layers[-1:]",
        ),
    ],
    "DecoderBlock": [
        *_sublayer_bugs("self-attention", "attention_norm", "self.attention(x, x, causal_mask(x.shape[1]))"),
        *_sublayer_bugs("cross-attention", "cross_attention_norm", "self.cross_attention(x, encoder_output)"),
        *FEED_FORWARD_BUGS,
        Bug(
            "The causal mask is missing, so a token can read the one that it must predict.",
            ", causal_mask(x.shape[1])",
            "",
        ),
        Bug("Cross-attention never reads the encoder's output.", "(x, encoder_output)", "(x, x)"),
        Bug(
            "Cross-attention has its queries from the encoder. They come from x.",
            "(x, encoder_output)",
            "(encoder_output, x)",
        ),
        Bug(
            "Cross-attention is under the causal mask. It may look at all of the source.",
            "(x, encoder_output)",
            "(x, encoder_output, causal_mask(x.shape[1]))",
        ),
        Bug("Cross-attention uses the weights of self-attention.", "self.cross_attention(x", "self.attention(x"),
    ],
    "train_step": [
        Bug("The gradients pile up from step to step: optimizer.zero_grad() is missing.", "optimizer.zero_grad()", ""),
        Bug(
            "The weights never change. It takes optimizer.zero_grad(), loss.backward() and optimizer.step(), in order.",
            "optimizer.step()",
            "",
        ),
        Bug(
            "The decoder reads the target unshifted, so it sees the token that it must predict.",
            "torch.cat([start, target[:, :-1]], dim=1)",
            "target",
        ),
        Bug("The decoder's input drops the target's first token. Drop its last.", "target[:, :-1]", "target[:, 1:]"),
        Bug(TWO_SOFTMAXES, "(logits.flatten", "(logits.softmax(-1).flatten"),
        Bug(SUMMED, "target.flatten())", "target.flatten(), reduction='sum')"),
    ],
    "greedy_decode": [
        Bug("The result still begins with start_id.", "ids[:, 1:]", "ids"),
        Bug("The result still begins with start_id.", "ids[:, 1:]", "ids[:, :-1]"),
        Bug("It reads the first position's logits. The last predicts the next token.", "[:, -1].arg", "[:, 0].arg"),
        Bug(
            "The model is given only the newest token. It needs all ids so far.",
            "(source, ids)",
            "(source, ids[:, -1:])",
        ),
        Bug("It takes the least likely token.", "argmax", "argmin"),
    ],
    "EncoderDecoder": [
        Bug("The source gets no positions.", " + sinusoidal_positions(source.shape[1], self.width)", ""),
        Bug(
            "The decoder's input gets no positions.", " + sinusoidal_positions(decoder_input.shape[1], self.width)", ""
        ),
        Bug("The encoder's blocks are never run.", "encoded = block(encoded)", "pass"),
        Bug("The decoder's blocks are never given the encoder's output.", "block(x, encoded)", "block(x, x)"),
    ],
}


@cache
def with_bugs(name: str, bugs: tuple[Bug, ...]) -> dict[str, Any] | None:
    """The solution's namespace with these changes. None if one change takes away the place of the next."""
    source = EXERCISES[name].solution
    for bug in bugs:
        if bug.old not in source:
            return None
        source = source.replace(bug.old, bug.new)
    exec(source, namespace := dict(vars(bert)))
    return namespace


def buggy_versions(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each bug alone, and then each pair. Of a pair the first is named, since help comes one step at a time."""
    for count in (1, 2):
        for bugs in combinations(BUGS[name], count):
            if namespace := with_bugs(name, bugs):
                yield bugs[0].message, namespace


@cache
def also_right() -> list[dict[str, Any]]:
    """Google's BERT has the tanh form of GELU, so that is no bug: in the feed-forward step, in the head, or in both."""
    versions = []
    for inputs in (["self.up_proj(x)"], ["self.transform(hidden)"], ["self.up_proj(x)", "self.transform(hidden)"]):
        source = SOLUTION
        for given in inputs:
            source = source.replace(f"F.gelu({given})", f"F.gelu({given}, approximate='tanh')")
        exec(source, namespace := {"__name__": bert.__name__})
        versions.append(namespace)
    return versions
