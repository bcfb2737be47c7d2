"""Five answers to “which words did the prediction rest on?”, and how far they agree.

Three read the attention weights, and know nothing of the answer. Two blank out words and watch the answer move.
"""

from typing import NamedTuple, cast

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bertviz_core.analysis.head_sweep import batch_size, head_shares
from bertviz_core.analysis.outputs import fall, measured
from bertviz_core.analysis.path_integral import PathIntegral, integrate
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.question import Question, followed, output_of, text_positions
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.block import Block
from bertviz_core.model.tap import replace
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import TIE

LOOKING = ("attention", "rollout", "norm_weighted")
MOVING = ("occlusion", "integrated_gradients")
FEWEST_TO_RANK = 3


class Looks(NamedTuple):
    """Each is (tokens,), seen from the position that the answer is read at, or on average from all, and sums to 1."""

    attention: Tensor
    rollout: Tensor
    norm_weighted: Tensor


@torch.no_grad()
def attention_scores(reader: Reader, question: Question) -> Looks:
    last, kept, means = reader.config.layers - 1, {}, []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".weights"):
            means.append(tensor[0].mean(dim=0))  # over the heads
        if name in (f"layers.{last}.weights", f"layers.{last}.values"):
            kept[name.rpartition(".")[2]] = tensor
        return tensor

    reader.run([question.encode(reader)], tap)
    # Rollout (Abnar and Zuidema 2020): in each layer, half of a vector is attention's mix and half is what it was.
    rows = slice(None) if question.reads_all else slice(question.position, question.position + 1)
    flow = torch.eye(len(means[0]), device=reader.device)[rows].mean(dim=0)
    for mean in reversed(means):
        flow = (flow @ mean + flow) / 2
    # Kobayashi et al. 2020: the length of the vector that each token really hands over, through all heads.
    weighted = kept["weights"][:, :, rows].mean(dim=2)[..., None] * kept["values"]  # (1, heads, tokens, d)
    lengths = head_shares(cast(Block, reader.network.layers[last]), weighted, slice(None)).sum(dim=0).norm(dim=-1)
    return Looks(means[-1][rows].mean(dim=0).cpu(), flow.cpu(), normalize(lengths, p=1, dim=0).cpu())


def blanks_of(reader: Reader) -> list[str]:
    """What can stand in for a word that is taken away: the mask token's vector, or zeros."""
    return ["zero"] if reader.tokenizer.mask_id is None else ["mask", "zero"]


def evidence(question: Question, encoded: Encoded) -> list[bool]:
    """For each token, whether it can be taken away: not the frame, the mask in question, or text after a next word."""
    unread = {"word": [question.position], "next-word": range(question.position + 1, len(encoded))}
    return [not special and at not in unread.get(question.task, ()) for at, special in enumerate(encoded.special)]


class Blanking:
    """The followed answer's score as a function of how much of each token is there. Positions and segments stay."""

    def __init__(self, reader: Reader, question: Question, measure: str | None, blank: str | None) -> None:
        blank = blank or blanks_of(reader)[0]
        if blank not in blanks_of(reader):
            raise ExplorerError(f"The blank must be {' or '.join(blanks_of(reader))}, not {quoted(blank)}.")
        self.reader, self.question, self.encoded = reader, question, question.encode(reader)
        self.measure = output_of(reader, question).measure(measure)
        table = reader.network.embeddings.tokens.weight
        self.real = table[self.encoded.ids]  # (tokens, width)
        stand_in = table[reader.tokenizer.mask_id] if blank == "mask" else torch.zeros_like(table[0])
        movable = torch.tensor(evidence(question, self.encoded), device=reader.device)
        self.blank = torch.where(movable[:, None], stand_in, self.real)

    def score(self, presence: Tensor) -> Tensor:
        """(variants, tokens), from 0 for the blank to 1 for the real token, to (variants,)."""
        return measured(self.odds(presence), self.measure)

    def odds(self, presence: Tensor) -> Tensor:
        """The same as log-odds, or as a regression's score."""
        vectors = torch.lerp(self.blank, self.real, presence.to(self.reader.device)[..., None])
        batch = self.reader.batch([self.encoded] * len(presence))
        hidden = self.reader.network(*batch, tap=replace("embeddings.tokens", lambda _: vectors))
        return followed(self.reader, self.question, hidden[:, self.question.rows]).cpu().double()


@torch.no_grad()
def occlusion(
    reader: Reader,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = silent,
) -> Tensor:
    """(words,): how far the score falls when one word, with all of its pieces, is blanked."""
    blanking = Blanking(reader, question, measure, blank)
    words = torch.tensor(blanking.encoded.words)
    present = words != torch.arange(-1, int(words[-1]) + 1)[:, None]  # the first variant lacks nothing
    odds: list[Tensor] = []
    for batch in present.float().split(batch_size(reader, len(words))):
        progress(len(odds), len(present))
        odds.extend(blanking.odds(batch))
    intact, without = odds[0], reader.finite(torch.stack(odds))[1:]
    without = without.where((without - intact).abs() > TIE * intact.abs(), intact)  # less is float32's rounding
    return fall(intact, without, blanking.measure)


def integrated_gradients(
    reader: Reader,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = silent,
) -> PathIntegral:
    """Sundararajan et al. 2017: fade all the words in together, and add up the gradient that each one meets."""
    blanking = Blanking(reader, question, measure, blank)
    tokens = len(blanking.encoded)

    @torch.enable_grad()
    def probe(places: list[float]) -> tuple[Tensor, Tensor]:
        presence = torch.tensor(places)[:, None].repeat(1, tokens).requires_grad_()
        scores = blanking.score(presence)
        return scores.detach(), torch.autograd.grad(scores.sum(), presence)[0].double()

    path = integrate(probe, batch_size(reader, 2 * tokens), progress)  # a gradient keeps every layer's activations
    reader.finite(path.parts)
    return path


def word_importance(
    reader: Reader,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = silent,
) -> tuple[pd.DataFrame, PathIntegral]:
    """A row per word and a column per method, with NaN where a method cannot judge a word; and the gradients' path."""
    asked, encoded = (reader, question, measure, blank, progress), question.encode(reader)
    pieces, movable = encoded.word_positions, evidence(question, encoded)
    places, words = text_positions(reader, question), encoded.join_words(encoded.labels)
    table = pd.DataFrame({"position": [places[first] for first, *_ in pieces], "word": words})
    table["compared"] = [any(movable[position] for position in word) for word in pieces]
    for name, values in attention_scores(reader, question)._asdict().items():
        table[name] = encoded.word_totals(values)
    occluded, path = occlusion(*asked), integrated_gradients(*asked)
    for name, scores in zip(MOVING, (occluded.tolist(), encoded.word_totals(path.parts)), strict=True):
        table[name] = pd.Series(scores, dtype=float).where(table.compared)
    return table, path


def strengths(table: pd.DataFrame) -> pd.DataFrame:
    """The compared words' scores without their signs, since attention has none."""
    return table.loc[table.compared, [*LOOKING, *MOVING]].abs()


def agreement(table: pd.DataFrame) -> pd.DataFrame:
    """Spearman's rank correlation between every two methods: 1 for the same order, about 0 for unrelated ones."""
    return strengths(table).corr("spearman", min_periods=FEWEST_TO_RANK)
