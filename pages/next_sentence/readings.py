"""The sentences that read the next-sentence lesson aloud."""

from collections.abc import Mapping
from operator import add

from torch import Tensor

from bertviz_core.wording import Reading, counted, format_prob, number, operands, percent, reading, require_finite
from pages.next_sentence.documents import LABELS, NspTrainingSet, PairMatrix

PAIR_KINDS = {
    "next": "{next} true next sentences",
    "same": "{same} others from the same document",
    "other": "{other} from the other document",
}
TIE_NOTE = " A tie counts as IsNext: {ties} tied."


def _predicted_label(probability: float) -> str:
    """Empty if it is too close to call: beside 0.500, either label would look wrong."""
    require_finite(probability)
    return "" if round(probability, 3) == 0.5 else LABELS[probability > 0.5]


def answer(probability: float, start: str) -> Reading:
    label = _predicted_label(probability)
    return reading(
        ("The model says {label}" if label else "The model is undecided")
        + ": P(IsNext) = {probability}. It reads that from the vector at {start} alone.",
        label=label,
        probability=format_prob(probability),
        start=start,
    )


def variations(probability: float, changed: Mapping[str, float]) -> Reading:
    """`changed` has P(IsNext) after each of `variations`."""
    before = _predicted_label(probability)
    others = [name for name, value in changed.items() if _predicted_label(value) not in (before, "")]
    undecided = [name for name, value in changed.items() if before and not _predicted_label(value)]
    parts = ["Change one thing at a time."]
    if others:
        parts.append("The answer flips for: {others}." if before else "The model makes up its mind for: {others}.")
    if undecided:
        parts.append("The model is undecided for: {undecided}.")
    if not others and not undecided:
        unmoved = "None of these flips the answer, not even putting B before A."
        parts.append(unmoved if before else "The model stays undecided for all of these.")
    return reading(" ".join(parts), others="; ".join(others), undecided="; ".join(undecided))


def cross_sentence_attention(share: Tensor, layer: int, head: int) -> Reading:
    """`share` is (layers, heads), and both count from 1 here."""
    return reading(
        "In layer {layer}, head {head}, words give {share} of their attention to the other sentence's words. "
        "The mean of all heads is {mean}.",
        layer=layer,
        head=head,
        share=percent(float(share[layer - 1, head - 1])),
        mean=percent(float(share.mean())),
    )


def loss_terms(mlm_loss: float, nsp_loss: float) -> list[str]:
    """The two losses and their sum, as they are printed."""
    total = number(mlm_loss + nsp_loss, 3)
    return [*operands(total, add, mlm_loss, nsp_loss, decimals=3), total]


def summed_loss(mlm_loss: float, nsp_loss: float) -> Reading:
    words, following, total = loss_terms(mlm_loss, nsp_loss)
    return reading(
        "One pass answers both tasks. The MLM loss, {words}, plus the NSP loss, {next}, "
        "makes {total}: the one number that training lowers.",
        words=words,
        next=following,
        total=total,
    )


def accuracy(pairs: NspTrainingSet) -> Reading:
    require_finite(pairs.scored["p_is_next"])
    (right_next, wrong_not), (wrong_next, right_not) = pairs.confusion
    ties = int((pairs.scored["p_is_next"] == 0.5).sum())
    one_sided = 0 in (right_next + wrong_next, right_not + wrong_not)
    note = TIE_NOTE if ties else " It says {label} for every pair." if one_sided else ""
    return reading(
        "Each A is paired with its next sentence and with one from the other document. "
        "The model gets {right} of {count} pairs right; chance is half." + note,
        right=right_next + right_not,
        count=len(pairs.scored),
        label=LABELS[right_next > 0],
        ties=counted(ties, "pair"),
    )


def pairs_accepted(matrix: PairMatrix) -> Reading:
    counts = {kind: f"{accepted} of {count}" for kind, (accepted, count) in matrix.accepted.items() if count}
    *kinds, last = (f"for {PAIR_KINDS[kind]}" for kind in counts)
    listed = f"{', '.join(kinds)} and {last}" if kinds else last
    truth = "Only the first kind truly follow." if "next" in counts else "None of these pairs is a true one."
    ties = int((matrix.logit_gap == 0).sum())
    return reading(
        f"The model says IsNext {listed}. {truth}" + (TIE_NOTE if ties else ""), ties=counted(ties, "pair"), **counts
    )
