"""What each step of writing computes, with a KV cache and without."""

from collections.abc import Sequence

import pandas as pd
import torch

from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.tasks.generation import GenerationRequest, generate
from bertviz_core.analysis.tasks.output_scoring import output_log_probs
from bertviz_core.api import Model
from bertviz_core.model.tap import KVCache
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.sentences import notation_caption
from bertviz_core.wording import counted
from pages.write import readings
from pages.write.controls import check_prompt
from pages.write.staircase import Stair, require_decoder_only, show_staircase

STEPS, MAX_PROMPT_CELLS = 8, 4
COLUMNS = ("The tokens that each step attends to", "It writes", "Tokens computed")
LEGEND = {"new": "computed in this step", "cached": "keys and values from the cache", "hidden": "not written yet"}


def _write_both_ways(model: Model, text: str, count: int, progress: Progress) -> tuple[Sequence[str], pd.DataFrame]:
    """The prompt's tokens, and a row for each step: its token's probability with the cache, and in one whole pass."""
    generation = generate(model, GenerationRequest(text, count), progress)
    whole = output_log_probs(model, [generation.prompt.ids], generation.ids)[0]
    given = len(generation.prompt)
    return generation.prompt.labels, pd.DataFrame(
        {
            "token": [step.chosen.token for step in generation.steps],
            "computed_with_cache": [given] + [1] * (len(whole) - 1),
            "computed_without": torch.arange(given, given + len(whole)).numpy(),
            "probability_with_cache": [step.chosen.probability for step in generation.steps],
            "probability_without": whole.exp().tolist(),
        }
    )


def show_cache(view: View, model: Model, text: str) -> None:
    require_decoder_only(view, model)
    model.require_native()
    is_on = view.switch("Use the cache", "cache", True)
    count = min(STEPS, check_prompt(view, model, text, chat=False))
    prompt, table = view.compute_long("Writing", _write_both_ways, model, text, count)
    if len(prompt) > MAX_PROMPT_CELLS:
        prompt = [f"[{counted(len(prompt) - MAX_PROMPT_CELLS + 1, 'token')}]", *prompt[1 - MAX_PROMPT_CELLS :]]
    computed, most = table.computed_with_cache if is_on else table.computed_without, table.computed_without.max()
    stairs = [
        Stair(seen := len(prompt) + step, seen - 1 if is_on and step else 0, token, float(work / most), [f"{work:,}"])
        for step, (token, work) in enumerate(zip(table.token, computed, strict=True))
    ]
    show_staircase(view, "What each step computes", [*prompt, *table.token[:-1]], stairs, COLUMNS, LEGEND)
    view.read(readings.cache_saving(table))
    notation_caption(view, model, [*prompt, *table.token])
    view.data("Steps with and without the cache", table)
    show_prose(view, "The same mask makes writing cheap")
    config = model.config
    heads = config.n_kv_heads or config.heads
    numbers = 2 * config.layers * heads * config.head_width
    sizes = {"layers": counted(config.layers, "layer"), "heads": counted(heads, "head"), "width": config.head_width}
    view.explain(view.prose["The cache's size"].format(**sizes, numbers=f"{numbers:,}"))
    view.code(KVCache, generate)
