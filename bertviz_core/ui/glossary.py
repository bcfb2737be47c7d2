"""Each term, explained on the page where a reader who follows the sidebar first meets it."""

TERMS = {
    "": {
        "token": "A word, or a piece of one. The model reads text as a row of tokens.",
        "attention": "How much one token takes from each of the others. A token's weights sum to 1.",
        "head": "One way of paying attention. Several work side by side, and each has learned its own habit.",
        "layer": "One round of attention by all its heads. Each layer reads what the one before it wrote.",
        "[CLS], [SEP]": "Tokens that are added: [CLS] opens the input, and [SEP] ends each of its one or two parts.",
    },
    "tokens": {
        "vocabulary": "The fixed list of tokens that a model knows. A token's id is its place in that list.",
        "WordPiece": "BERT's way to cut a word: take the longest start that the vocabulary has, then go on.",
        "embedding": "A vector, or list of numbers, that is looked up in a learned table.",
        "segment": "The first or the second part of the input, A or B.",
        "LayerNorm": "Shifts and scales a vector to mean 0 and spread 1, then applies a learned gain and bias.",
    },
    "positions": {
        "dimension": "One of the numbers in a vector. The width is how many there are.",
        "sinusoidal": "Made of sine and cosine waves, each pair slower than the one before.",
        "cosine similarity": "1 if two vectors point the same way, 0 at a right angle, −1 if opposite.",
    },
    "layer": {
        "query, key, value": "Three vectors per token: what it looks for, what it offers, and what it hands over.",
        "softmax": "Turns any scores into positive weights that sum to 1. Higher scores get much more.",
        "residual": "A shortcut: a step's result is added to what went in, and does not replace it.",
        "feed-forward": "A small network that works on each token alone.",
        "causal": "A token may look only at itself and to its left.",
    },
    "masking": {
        "[MASK]": "A token that stands in for a hidden one.",
        "loss": "How wrong the model is: −log of the probability that it gave the right answer.",
        "epoch": "One pass through all the training text.",
        "seed": "The number that starts the random draws. The same seed gives the same draws.",
    },
    "fill-mask": {
        "rank": "A token's place when the whole vocabulary is sorted by probability. 1 is the top guess.",
        "out of distribution": "Unlike anything that the model was trained on, so its answer may mean little.",
    },
    "next-sentence": {
        "NSP": "Next-sentence prediction: does B follow A? The answers are called IsNext and NotNext.",
        "MLM": "Masked language modelling: guessing the hidden tokens.",
        "pooler": "One small layer that turns the vector at [CLS] into a summary of the input.",
        "logit": "A raw score, before softmax makes it a probability.",
    },
    "copy-task": {
        "step": "One nudge to every weight, after one batch of examples.",
        "learning rate": "How large each nudge is.",
        "encoder, decoder": "The encoder reads the input. The decoder writes the output, one symbol at a time.",
        "cross-attention": "Where the decoder looks at the encoder's vectors.",
    },
    "pretrain": {
        "pre-training": "Learning from plain text, which needs no labels because the text is its own answer.",
        "held out": "Kept away from training, so that a score on it is fair.",
        "baseline": "What a rule with no understanding scores, such as always giving the commonest answer.",
    },
    "finetune": {
        "fine-tuning": "Training a pre-trained model further, on examples of one task.",
        "frozen": "Not allowed to change in training.",
        "label": "The right answer for an example, such as positive or negative.",
    },
    "atlas": {
        "entropy": "How widely a head spreads its attention, in bits. 0 is one token; 3 is like eight, evenly.",
        "treebank": "Sentences in which each word is linked to the word that it depends on.",
    },
    "what-matters": {
        "log-odds": "log(p / (1 − p)): a probability on a scale with no floor and no ceiling.",
        "occlusion": "Take one word away, and see how far the answer falls.",
        "gradient": "How much the answer would move for a tiny change in an input.",
    },
    "compare": {"path": "A token's vector after each layer, as it takes in more of its context."},
    "tasks": {
        "core": "The embeddings and the layers, which have the same shape for every task.",
        "task's head": "The small last part that turns vectors into answers. It is not an attention head.",
        "entity": "A name of a person (PER), place (LOC), organisation (ORG) or something else (MISC).",
    },
}

# The guided first visit: the part that is outlined, and what is said about it.
TOUR = (
    ("sentence", "Each word looks at the others. The stronger the shade, the more the outlined word looks there."),
    ("examples", "Click another example, and watch the strongest link move."),
    ("heads", "Each small square is one head, with a habit of its own. Click one, or use the arrow keys."),
    ("sentence", "With one word outlined, click a second: all heads are ranked by that one link."),
    ("text", "Now type a sentence of your own, and press Enter. The lessons in the sidebar explain the rest."),
)
