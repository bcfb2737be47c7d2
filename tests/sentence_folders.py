"""Tiny folders as sentence-transformers saves them, and their vectors by transformers and the plain formulas."""

import json
import random

import safetensors.torch
import torch
import transformers

from tests import oracle

FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
WIDTH = 24


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def save_embedder(folder, modes=("mean",), dense=(), prompt="", include_prompt=True, old=False, text=None, **general):
    """`dense` has the settings of each Dense module, or "normalize". `old` spells the modes as flags."""
    oracle.save_random_bert(folder, "BertModel")
    write(folder / "tokenizer_config.json", {"do_lower_case": False})
    named = {f"pooling_mode_{flag}": mode in modes for mode, flag in FLAGS.items()} if old else {"pooling_mode": modes}
    write(
        folder / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH, "include_prompt": include_prompt} | named
    )
    places, width, generator = ["", "1_Pooling"], WIDTH * len(modes), torch.Generator().manual_seed(0)
    for settings in dense:
        places.append(f"{len(places)}_{'Normalize' if settings == 'normalize' else 'Dense'}")
        if settings != "normalize":
            settings = {"in_features": width, "out_features": 10, "bias": True} | settings
            write(folder / places[-1] / "config.json", settings)
            shape, width = (settings["out_features"], width), settings["out_features"]
            shapes = {"linear.weight": shape} | ({"linear.bias": shape[:1]} if settings["bias"] else {})
            shapes |= {"residual.weight": shape} if settings.get("use_residual") and shape[0] != shape[1] else {}
            tensors = {name: 0.4 * torch.randn(size, generator=generator) for name, size in shapes.items()}
            safetensors.torch.save_file(tensors, folder / places[-1] / "model.safetensors")
    kinds = [f"sentence_transformers.models.{place[2:] or 'Transformer'}" for place in places]
    rows = enumerate(zip(places, kinds, strict=True))
    write(folder / "modules.json", [{"idx": at, "name": str(at), "path": p, "type": kind} for at, (p, kind) in rows])
    write(folder / "sentence_bert_config.json", text or {})
    prompts = {"prompts": {"query": prompt}, "default_prompt_name": "query"} if prompt else {}
    write(folder / "config_sentence_transformers.json", prompts | general)


def drawn(seed):
    """Arguments for `save_embedder`. The seeds go through every mode in turn."""
    draw, names = random.Random(seed), list(FLAGS)
    modes = list(dict.fromkeys([names[seed % len(names)], *draw.sample(names, draw.choice([0, 0, 2]))]))
    old = draw.random() < 0.5

    def dense():
        activation = draw.choice(["linear.Identity", "activation.Tanh", "activation.GELU", "activation.ReLU"])
        settings = {"activation_function": f"torch.nn.modules.{activation}", "bias": draw.random() < 0.7}
        return draw.choice(["normalize", {}, settings, settings | {"use_residual": True}])

    return {
        "modes": sorted(modes, key=names.index) if old else modes,
        "old": old,
        "dense": [dense() for _ in range(draw.choice([0, 1, 3]))],
        "prompt": draw.choice(["", "The jug . "]),
        "include_prompt": draw.random() < 0.5,
        "text": {"max_seq_length": draw.choice([None, 9]), "do_lower_case": draw.random() < 0.5},
        "truncate_dim": draw.choice([None, None, 7]),
        "similarity_fn_name": draw.choice([None, "cosine", "dot", "euclidean", "manhattan"]),
    }


@torch.no_grad()
def vector(folder, words, modes=("mean",), dense=(), prompt="", include_prompt=True, text=None, **general):
    text, model = text or {}, transformers.AutoModel.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    case = str.lower if text.get("do_lower_case") else str
    inputs = tokenizer(
        case(prompt + words), truncation=True, max_length=text.get("max_seq_length"), return_tensors="pt"
    )
    first = len(tokenizer(case(prompt)).input_ids) - 1 if prompt and not include_prompt else 0
    hidden = model(**inputs).last_hidden_state[0, first:]
    places = torch.arange(first + 1.0, first + 1 + len(hidden))
    pooled = {
        "cls": hidden[0],
        "max": hidden.amax(dim=0),
        "mean": hidden.mean(dim=0),
        "mean_sqrt_len_tokens": hidden.sum(dim=0) / len(hidden) ** 0.5,
        "weightedmean": places @ hidden / places.sum(),
        "lasttoken": hidden[-1],
    }
    x = torch.cat([pooled[mode] for mode in modes])
    for at, settings in enumerate(dense, start=2):
        if settings == "normalize":
            x = x / x.norm()
            continue
        weights = safetensors.torch.load_file(folder / f"{at}_Dense/model.safetensors")
        activation = getattr(torch.nn, settings.get("activation_function", "Tanh").split(".")[-1])()
        around = weights.get("residual.weight", torch.eye(len(x))) @ x if settings.get("use_residual") else 0
        x = activation(weights["linear.weight"] @ x + weights.get("linear.bias", 0)) + around
    return x[: general.get("truncate_dim")]
