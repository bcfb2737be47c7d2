"""Five attribution methods for the words of a text, and their rank correlations.

Raw attention, attention rollout and norm-weighted attention do not depend on the target. Occlusion and integrated
gradients replace words with a baseline, and measure how the target's score moves.
"""

from typing import NamedTuple, cast

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bertviz_core.analysis.interventions.cached_forward import batch_size, head_contributions
from bertviz_core.analysis.interventions.path_integral import MAX_STEPS, PathIntegral, integrate
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import score_drop, to_measure
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.question import Question, output_kind, target_score, text_positions
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.block import Block
from bertviz_core.model.tap import replace
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import TIE_TOLERANCE

ATTENTION_METHODS = ("attention", "rollout", "norm_weighted")
PERTURBATION_METHODS = ("occlusion", "integrated_gradients")
MIN_WORDS_TO_RANK = 3


class AttentionAttributions(NamedTuple):
    """Each is (tokens,), seen from the position that the answer is read at, or on average from all, and sums to 1."""

    attention: Tensor
    rollout: Tensor
    norm_weighted: Tensor


@torch.no_grad()
def attention_attributions(model: LoadedModel, question: Question) -> AttentionAttributions:
    last, last_layer, means = model.config.layers - 1, {}, []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".weights"):
            means.append(tensor[0].mean(dim=0))  # over the heads
        if name in (f"layers.{last}.weights", f"layers.{last}.values"):
            last_layer[name.rpartition(".")[2]] = tensor
        return tensor

    model.run([question.encode(model)], tap)
    # Attention rollout (Abnar and Zuidema 2020): multiply the layers' (A + I) / 2, where I is the residual.
    rows = slice(None) if question.pools_all_tokens else slice(question.position, question.position + 1)
    rollout = torch.eye(len(means[0]), device=model.device)[rows].mean(dim=0)
    for mean in reversed(means):
        rollout = (rollout @ mean + rollout) / 2
    # Norm-weighted attention (Kobayashi et al. 2020): the norm of each token's weighted values, over all heads.
    weighted = last_layer["weights"][:, :, rows].mean(dim=2)[..., None] * last_layer["values"]  # (1, heads, tokens, d)
    lengths = head_contributions(cast(Block, model.network.layers[last]), weighted, slice(None)).sum(dim=0).norm(dim=-1)
    return AttentionAttributions(means[-1][rows].mean(dim=0).cpu(), rollout.cpu(), normalize(lengths, p=1, dim=0).cpu())


def available_baselines(model: LoadedModel) -> list[str]:
    """What can replace an occluded token's embedding: that of the mask token, or zeros."""
    return ["zero"] if model.tokenizer.mask_id is None else ["mask", "zero"]


def occludable_tokens(question: Question, encoded: Encoded) -> list[bool]:
    """False for special tokens, the mask that is predicted, and the tokens after a next-word prediction."""
    unread = {"word": [question.position], "next-word": range(question.position + 1, len(encoded))}
    return [not special and at not in unread.get(question.task, ()) for at, special in enumerate(encoded.special)]


class InterpolatedInput:
    """The target's score, with each token embedding interpolated from the baseline. Positions and segments stay."""

    def __init__(self, model: LoadedModel, question: Question, measure: str | None, blank: str | None) -> None:
        blank = blank or available_baselines(model)[0]
        if blank not in available_baselines(model):
            raise ExplorerError(f"The blank must be {' or '.join(available_baselines(model))}, not {quoted(blank)}.")
        self.model, self.question, self.encoded = model, question, question.encode(model)
        self.measure = output_kind(model, question).resolve_measure(measure)
        table = model.network.embeddings.tokens.weight
        self.embeddings = table[self.encoded.ids]  # (tokens, width)
        baseline = table[model.tokenizer.mask_id] if blank == "mask" else torch.zeros_like(table[0])
        occludable = torch.tensor(occludable_tokens(question, self.encoded), device=model.device)
        self.baseline = torch.where(occludable[:, None], baseline, self.embeddings)

    def score(self, alphas: Tensor) -> Tensor:
        """(variants, tokens) alphas, from 0 for the baseline to 1 for the real token, to (variants,)."""
        return to_measure(self.log_odds(alphas), self.measure)

    def log_odds(self, alphas: Tensor) -> Tensor:
        """The same as log-odds, or as a regression's score."""
        vectors = torch.lerp(self.baseline, self.embeddings, alphas.to(self.model.device)[..., None])
        batch = self.model.collate([self.encoded] * len(alphas))
        hidden = self.model.network(*batch, tap=replace("embeddings.tokens", lambda _: vectors))
        return target_score(self.model, self.question, hidden[:, self.question.rows]).cpu().double()


@torch.no_grad()
def occlusion(
    model: LoadedModel,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = no_progress,
) -> Tensor:
    """(words,): the drop in the score when all tokens of one word are replaced with the baseline."""
    interpolated = InterpolatedInput(model, question, measure, blank)
    words = torch.tensor(interpolated.encoded.words)
    present = words != torch.arange(-1, int(words[-1]) + 1)[:, None]  # the first variant is the intact text
    odds: list[Tensor] = []
    for batch in present.float().split(batch_size(model, len(words))):
        progress(len(odds), len(present))
        odds.extend(interpolated.log_odds(batch))
    return occlusion_drops(model.check_finite(torch.stack(odds)), interpolated.measure)


def occlusion_drops(odds: Tensor, measure: str) -> Tensor:
    """From the intact text's log-odds and then each variant's, to each variant's drop."""
    intact, occluded = odds[0], odds[1:]
    # A smaller change is float32's rounding.
    occluded = occluded.where((occluded - intact).abs() > TIE_TOLERANCE * intact.abs(), intact)
    return score_drop(intact, occluded, measure)


def integrated_gradients(
    model: LoadedModel,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = no_progress,
) -> PathIntegral:
    """Sundararajan et al. 2017: integrate each token's gradient along the line from the baseline to the input."""
    interpolated = InterpolatedInput(model, question, measure, blank)
    tokens = len(interpolated.encoded)

    @torch.enable_grad()
    def probe(steps: list[float]) -> tuple[Tensor, Tensor]:
        alphas = torch.tensor(steps)[:, None].repeat(1, tokens).requires_grad_()
        scores = interpolated.score(alphas)
        return scores.detach(), torch.autograd.grad(scores.sum(), alphas)[0].double()

    path = integrate(probe, batch_size(model, 2 * tokens), progress)  # a gradient keeps every layer's activations
    model.check_finite(path.attributions)
    return path


def word_table(model: LoadedModel, question: Question) -> pd.DataFrame:
    """A row per word: position, word, and in `compared` whether it can be taken away."""
    encoded = question.encode(model)
    pieces, occludable = encoded.word_positions, occludable_tokens(question, encoded)
    positions, words = text_positions(model, question), encoded.join_words(encoded.labels)
    table = pd.DataFrame({"position": [positions[first] for first, *_ in pieces], "word": words})
    table["compared"] = [any(occludable[position] for position in word) for word in pieces]
    return table


def word_importance(
    model: LoadedModel,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = no_progress,
) -> tuple[pd.DataFrame, PathIntegral]:
    """A row per word and a column per method, with NaN where a method cannot judge a word; and the gradients' path."""
    arguments, encoded = (model, question, measure, blank), question.encode(model)
    table = word_table(model, question)
    for name, values in attention_attributions(model, question)._asdict().items():
        table[name] = encoded.word_totals(values)
    variants = len(table) + 1
    occluded = occlusion(*arguments, lambda done, _: progress(done, variants + MAX_STEPS))
    path = integrated_gradients(*arguments, lambda done, _: progress(variants + done, variants + MAX_STEPS))
    for name, scores in zip(
        PERTURBATION_METHODS, (occluded.tolist(), encoded.word_totals(path.attributions)), strict=True
    ):
        table[name] = pd.Series(scores, dtype=float).where(table.compared)
    return table, path


def absolute_scores(table: pd.DataFrame) -> pd.DataFrame:
    """The compared words' scores without their signs, since attention has none."""
    return table.loc[table.compared, [*ATTENTION_METHODS, *PERTURBATION_METHODS]].abs()


def rank_correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Spearman's rank correlation between every two methods: 1 for the same order, about 0 for unrelated ones."""
    return absolute_scores(table).corr("spearman", min_periods=MIN_WORDS_TO_RANK)
