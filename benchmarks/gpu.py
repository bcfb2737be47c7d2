"""The main analyses beside transformers, and the trainers: `python -m benchmarks.gpu`.

Both sides run on one device, with the same random weights, and must agree before they are timed. The models have
BERT-Base's shape, or for attribution SmolLM2-135M's. It needs no streamlit and no network.
"""

import argparse
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers
from torch import Tensor

import bertviz_core as bv
from benchmarks.report import HEADING, BenchmarkRow, seconds, time_interleaved
from bertviz_core.analysis.evaluation.influence import DAMPING
from bertviz_core.model.device import choose_device, describe_device
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer

WORDS = [f"w{number}" for number in range(200)]
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
SMOLLM2 = {
    **{"vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536, "tie_word_embeddings": True},
    **{"num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3},
}
MIN_CORRELATION = 0.9


def text_of(words: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def texts_of(count: int) -> list[str]:
    return [text_of(random.Random(seed).randint(4, 50), seed) for seed in range(count)]


class ModelPair:
    """One model, as ours and as transformers', both on the device."""

    def __init__(self, kind: str, attention: str, device: torch.device, small: bool, **shape: Any) -> None:
        torch.manual_seed(0)
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *WORDS]
        self.tokenizer = transformers.BertTokenizer(vocab={token: at for at, token in enumerate(tokens)})
        spread, model_class = 0.3 if small else 0.04, getattr(transformers, kind)  # so that words matter
        config = model_class.config_class(
            attn_implementation=attention, initializer_range=spread, **(SMALL if small else shape)
        )
        theirs = model_class(config).eval()
        self.ours, self.theirs = bv.load(theirs, device, tokenizer=self.tokenizer), theirs.to(device)

    def inputs(self, text: str) -> Any:
        return self.tokenizer(text, return_tensors="pt").to(self.theirs.device)

    def projections(self) -> list[torch.nn.Module]:
        return [layer.attention.output.dense for layer in self.theirs.bert.encoder.layer]

    def one_pass_per_head(self, measure: Callable[[], Tensor], replacements: list[Tensor]) -> Tensor:
        """(layers, heads): `measure`, with one head's output taken from its layer's tensor in `replacements`."""
        config, found = self.ours.config, []
        head_of = torch.arange(config.width, device=self.theirs.device) // config.head_width
        for projection, new in zip(self.projections(), replacements, strict=True):
            for own in (head_of == head for head in range(config.heads)):
                with projection.register_forward_pre_hook(lambda _, x, new=new, own=own: new.where(own, x[0])):
                    found.append(measure())
        return torch.stack(found).view(config.layers, config.heads)


def are_equal(ours: Tensor, theirs: Tensor) -> bool:
    return ours.shape == theirs.shape and torch.allclose(ours, theirs, atol=1e-3, rtol=0)


def are_correlated(ours: Tensor, theirs: Tensor) -> bool:
    return bool(torch.stack([ours, theirs]).corrcoef()[0, 1] >= MIN_CORRELATION)


def row(
    work: str,
    ours: Callable[[], Tensor],
    theirs: Callable[[], Tensor],
    repeats: int,
    agree: Callable[[Tensor, Tensor], bool] = are_equal,
) -> BenchmarkRow:
    """Each side ends with its result on the CPU, so the device has finished. The check also warms both up."""
    theirs = torch.inference_mode()(theirs)
    found = ours(), theirs()
    assert agree(*found), f"{work}: the two sides differ, by up to {(found[0] - found[1]).abs().max():.3g}."
    own, peer = time_interleaved([ours, theirs], repeats, warm=False)
    return BenchmarkRow(work, own, peer, target=1)


def trace_row(models: ModelPair, tokens: int, repeats: int) -> BenchmarkRow:
    def theirs() -> Tensor:
        found = models.theirs(**models.inputs(text), output_attentions=True, output_hidden_states=True)
        torch.cat(found.hidden_states).cpu()
        return torch.cat(found.attentions).cpu()

    text, work = text_of(tokens - 2), f"Trace, {tokens} tokens; eager `BertModel`"
    return row(work, lambda: models.ours.trace(text).attention, theirs, repeats)


def sweep_row(models: ModelPair, repeats: int) -> BenchmarkRow:
    text = f"{text_of(13)} [MASK]"
    question = models.ours.question(text, target=WORDS[0])

    def theirs() -> Tensor:
        def log_odds() -> Tensor:
            return models.theirs(**inputs).logits[0, -2].softmax(dim=-1)[question.target].logit()

        inputs, zero = models.inputs(text), torch.zeros((), device=models.theirs.device)
        return (log_odds() - models.one_pass_per_head(log_odds, [zero] * models.ours.config.layers)).cpu()

    def ours() -> Tensor:
        return models.ours.head_importance(question, measure="log-odds").float()

    return row("Importance of every head, 16 tokens; one pass a head", ours, theirs, repeats)


def patching_row(models: ModelPair, repeats: int) -> BenchmarkRow:
    texts = [f"{text_of(13, seed)} [MASK]" for seed in (0, 1)]
    answer, rival = models.tokenizer.convert_tokens_to_ids(WORDS[:2])

    def difference(inputs: Any) -> Tensor:
        logits = models.theirs(**inputs).logits[0, -2]
        return logits[answer] - logits[rival]

    def theirs() -> Tensor:
        (clean, corrupt), kept = map(models.inputs, texts), list[Tensor]()
        hooks = [one.register_forward_pre_hook(lambda _, given: kept.append(given[0])) for one in models.projections()]
        high = difference(clean)
        for hook in hooks:
            hook.remove()
        low = difference(corrupt)
        return ((models.one_pass_per_head(partial(difference, corrupt), kept) - low) / (high - low)).cpu()

    ours = partial(models.ours.patch, *texts, *WORDS[:2])
    return row("Patching every head, 16 tokens; one pass a head", ours, theirs, repeats)


def attribution_row(models: ModelPair, repeats: int) -> BenchmarkRow:
    """The sentences have one length, so the peer's batch needs no padding."""
    sentences = [f"{text_of(15, seed).capitalize()}. " for seed in range(20)]
    output = models.tokenizer.convert_tokens_to_ids(WORDS[:10])

    def log_probs(texts: list[str]) -> Tensor:
        ids = torch.tensor([prompt + output for prompt in models.tokenizer(texts).input_ids]).to(models.theirs.device)
        logits = models.theirs(ids[:, :-1], use_cache=False, logits_to_keep=len(output)).logits
        return logits.log_softmax(dim=2).gather(2, ids[:, -len(output) :, None])[..., 0]

    def theirs() -> Tensor:
        without = ["".join(sentences[:at] + sentences[at + 1 :]) for at in range(len(sentences))]
        return (log_probs(["".join(sentences)]) - log_probs(without)).cpu()

    work = f"Attribution of {len(output)} tokens to {len(sentences)} sentences; all deletions in one batch"
    return row(work, lambda: models.ours.attribute("".join(sentences), output).effects, theirs, repeats)


def influence_row(models: ModelPair, count: int, repeats: int) -> BenchmarkRow:
    """The peer follows the definition, of which ours is an estimate. Both keep the mean squared gradients."""
    mistake, *texts = texts_of(count + 1)
    labels, weights = [at % 2 for at in range(count)], list(models.theirs.parameters())
    training = pd.DataFrame({"text": texts, "label": labels})

    @torch.inference_mode(False)
    def gradient(text: str, label: int) -> Tensor:
        logits = models.theirs(**models.inputs(text)).logits[0]
        return torch.cat([part.flatten() for part in torch.autograd.grad(logits[label] - logits[1 - label], weights)])

    squares = torch.as_tensor(sum(one.square() for one in map(gradient, texts, labels))) / count

    def theirs() -> Tensor:
        direction = gradient(mistake, 1) / (squares + DAMPING * squares.mean())
        return -torch.stack([one @ direction for one in map(gradient, texts, labels)]).cpu()

    def ours() -> Tensor:
        return torch.tensor(models.ours.influence(mistake, 1, training).sort_values("row").influence.tolist())

    work = f"Influence of {count:,} rows on a further mistake; a backward pass a row"
    return row(work, ours, theirs, repeats, are_correlated)


def evaluation_row(models: ModelPair, count: int, repeats: int) -> BenchmarkRow:
    texts = texts_of(count)
    pipeline = transformers.pipeline(
        "text-classification", models.theirs, tokenizer=models.tokenizer, device=models.theirs.device, batch_size=32
    )
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "rows.csv")).write_text("\n".join(["text", *texts]), "utf-8")
        return row(
            f"Evaluating {count:,} rows; the pipeline, in batches of 32",
            lambda: torch.tensor(models.ours.evaluate(file).rows.probability.tolist()),
            lambda: torch.tensor([found["score"] for found in pipeline(texts)]),
            repeats,
        )


def rows(device: torch.device, small: bool, count: int, repeats: int) -> Iterator[BenchmarkRow]:
    models = ModelPair("BertModel", "eager", device, small)
    yield from (trace_row(models, tokens, 3 * repeats) for tokens in (16, 128, 512))
    models = ModelPair("BertForMaskedLM", "sdpa", device, small)
    yield sweep_row(models, repeats)
    yield patching_row(models, repeats)
    yield attribution_row(ModelPair("LlamaForCausalLM", "sdpa", device, small, **SMOLLM2), repeats)
    models = ModelPair("BertForSequenceClassification", "sdpa", device, small)
    yield evaluation_row(models, count, repeats)
    yield influence_row(models, count // 4, repeats)


def train(device: torch.device, small: bool, steps: int | None) -> None:
    given = {"steps": steps} if steps else {}
    for recipe in (
        Recipe.preset("copy", **({} if small else {"size": "full"}) | {"steps": 2000} | given),
        Recipe.preset("pretrain", **given),
        Recipe.preset("finetune", base="toy", **given),
    ):
        trainer = make_trainer(TrainingRun(recipe), TrainingData(), device)
        whole, result = seconds(partial(list, trainer.frames(recipe.steps))), trainer.run.summary()
        print(f"{recipe.title}: {recipe.steps:,} steps in {result['train_seconds']:.1f} s", end=" ")
        print(f"({whole:.1f} s with scoring); {result['metrics']}", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--steps", type=int, help="for every trainer (default: 2,000 to copy, and the presets)")
    parser.add_argument("--rows", type=int, default=2000, help="to evaluate; influence takes a quarter of them")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="tiny models, to see that it runs")
    arguments = parser.parse_args(argv)
    transformers.logging.set_verbosity_error()
    device = choose_device(arguments.device)
    print(f"{describe_device(device)}, torch {torch.__version__}, transformers {transformers.__version__}\n\n{HEADING}")
    for found in rows(device, arguments.small, arguments.rows, arguments.repeats):
        print(found, flush=True)
    print()
    train(device, arguments.small, arguments.steps)


if __name__ == "__main__":
    main()
