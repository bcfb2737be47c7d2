"""What transformers says: the independent answer that our numbers are checked against."""

import string
from functools import lru_cache

import plotly.graph_objects
import torch
import transformers

BASE = "google-bert/bert-base-uncased"
TINY = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "the", "crow", "jug", "it", "was", "owls", "hunt"],
    *string.ascii_lowercase,
    *(f"##{letter}" for letter in string.ascii_lowercase),
]

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@lru_cache(maxsize=3)
def reference(name, kind="BertForPreTraining"):
    model = getattr(transformers, kind).from_pretrained(name, attn_implementation="eager", dtype=torch.float32)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(name)


@torch.no_grad()
def outputs(name, text, pair=None, kind="BertForPreTraining", **options):
    """The tokens of the first input, and the model's outputs. `text` and `pair` may be lists."""
    model, tokenizer = reference(str(name), kind)
    inputs = tokenizer(text, pair, return_tensors="pt", padding=True, **options)
    result = model(**inputs, output_attentions=True, output_hidden_states=True)
    return tokenizer.convert_ids_to_tokens(inputs["input_ids"][0]), result


def attention(name, text, pair=None):
    """The tokens, and (layers, heads, tokens, tokens)."""
    tokens, result = outputs(name, text, pair)
    return tokens, torch.cat(result.attentions)


def merged(weights, groups):
    """One matrix by word, spelled out cell by cell: the mean over the pieces that look, of the sum over those seen."""
    return torch.tensor([[sum(weights[i, j] for i in a for j in b) / len(a) for b in groups] for a in groups])


def save_random_bert(folder, kind="BertForPreTraining", seed=0, save=None, **settings):
    shape = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), **shape | settings)
    model = getattr(transformers, kind)(config)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():  # biases and norms too, which start as 0 and 1 and would hide a mix-up
        for parameter in model.parameters():
            parameter.normal_(std=0.3, generator=generator)
    model.save_pretrained(folder, **save or {})
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return model


def checked(figure):
    """One of our figures as Plotly's own, which refuses any property that it does not know."""
    return plotly.graph_objects.Figure(figure.data, figure.layout)
