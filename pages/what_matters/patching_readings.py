"""The sentences that read activation patching. Each holds for a negative, tied or zero result too."""

from torch import Tensor

from bertviz_core.analysis.heads.patterns import top_head_names
from bertviz_core.analysis.interventions.activation_patching import PatchingResult
from bertviz_core.analysis.interventions.patching_pair import PatchingPair
from bertviz_core.errors import quoted
from bertviz_core.wording import Reading, argmax_ties, format_pair, joined, listed, percent, reading, require_finite

SMALL_GAP = 0.1  # in logits: the odds of the answer against its rival move by about a tenth


def logit_difference_reading(pair: PatchingPair, result: PatchingResult) -> Reading:
    clean, corrupt = format_pair(result.clean, result.corrupt)
    template = "The logit of “{answer}” minus that of “{rival}” is {clean} on the clean text and {corrupt} on the "
    template += "corrupt one, which favours the answer more." if result.clean < result.corrupt else "corrupt one."
    if abs(result.clean - result.corrupt) < SMALL_GAP:
        template += " That gap is small, so even a large share of it means little."
    return reading(template, answer=pair.names[0], rival=pair.names[1], clean=clean, corrupt=corrupt)


def head_patching_reading(restored: Tensor, layer: int, head: int) -> Reading:
    """`layer` and `head` are the chosen ones, from 1."""
    if not restored.any():
        return reading("No single head's output moves it.")
    best, worst, chosen = top_head_names(restored), top_head_names(-restored), f"{layer}-{head}"
    helps, harms = restored.max() > 0, restored.min() < 0
    parts = ["No single head restores any of that gap."]
    if helps:
        who = "head {best} restores" if len(best) == 1 else "heads {best} each restore"
        parts = [f"Patched in from the clean run, {who} the largest share of that gap, {{most}}."]
    if harms:
        who = "Head {worst} works" if len(worst) == 1 else "Heads {worst} work"
        parts.append(who + " most against it, with {least}.")
    if not ((helps and chosen in best) or (harms and chosen in worst)):
        parts.append("The chosen head, {chosen}, has {own}.")
    shares = {"most": restored.max(), "least": restored.min(), "own": restored[layer - 1, head - 1]}
    values = {name: percent(float(share)) for name, share in shares.items()}
    return reading(" ".join(parts), best=listed(best), worst=listed(worst), chosen=chosen, **values)


def residual_patching_reading(result: PatchingResult) -> Reading:
    """Where the difference sits as it enters the first layer, and as it enters the last."""
    require_finite(restored := result.restored)

    def entering(layer: int, key: str) -> Reading:
        if restored[layer - 1].max() <= 0:
            return reading(f"Entering layer {layer}, no single token's vector restores any of that gap.")
        top = argmax_ties(restored[layer - 1])
        names = listed([f"{quoted(result.tokens[at], 30)} (position {at})" for at in top], 2)
        who = f"the vector of {{{key}}} restores" if len(top) == 1 else f"the vectors of {{{key}}} each restore"
        values = {key: names, f"{key}_share": percent(float(restored[layer - 1].max()))}
        return reading(f"Entering layer {layer}, {who} the largest share, {{{key}_share}}.", **values)

    return joined(entering(1, "early"), *([entering(len(restored), "late")] if len(restored) > 1 else []))
