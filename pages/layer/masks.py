"""The padding mask and the causal mask, on the real attention weights of a padded text."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.figures import spec
from bertviz_core.figures.base import attention_map, categories
from bertviz_core.figures.spec import Figure
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.tap import Recorder, no_tap, scoped
from bertviz_core.text.example import Example
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.selection import selected_head_or_mean
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, counted, percent, reading, require_finite

SHORT_TEXT = Example("A short text", "The crow was thirsty.")
MAX_TOKENS, MAX_PADDING = 10, 5  # so that three maps fit side by side, with every token named
MASKS = {"No mask": (False, False), "Padding mask": (True, False), "Padding and causal masks": (True, True)}
ROUNDING = 1e-4  # a smaller change of a hidden state comes from float32 alone
FORMULA = (
    r"\mathrm{softmax}\!\left(\frac{QK^\top}{\sqrt{d}} + M\right) V \qquad \allowbreak {M_{ij} = "
    r"\begin{cases} 0 & \text{token } i \text{ may look at token } j \\ -\infty & \text{otherwise} \end{cases}}"
)


@dataclass(frozen=True, eq=False)
class MaskedRun:
    """A padded text under one attention mask."""

    attn_mask: Tensor  # (tokens, tokens): True where the row's token may look at the column's
    weights: Tensor  # (layers, tokens, tokens), the mean over each layer's heads
    change: float  # how far the padding moved the real tokens' last hidden states, as a mean share of their length


@torch.no_grad()
def _forward(model: LoadedModel, ids: list[int], length: int | None, causal: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The mask, the weights and the last hidden states. The tokens from `length` on are masked as padding."""
    network, recorder, batch = model.network, Recorder("*.weights"), torch.tensor([ids], device=model.device)
    x = network.embeddings(batch, torch.zeros_like(batch), no_tap)
    attn_mask = make_attn_mask(x, batch.new_tensor([length or len(ids)]), causal)
    assert attn_mask is not None
    for index, block in enumerate(network.layers):
        x = block(x, attn_mask, scoped(f"layers.{index}", recorder))
    weights = torch.cat(recorder.matching("*.weights")).mean(dim=1)
    hidden = model.check_finite(network.final_norm(x)[0])
    return attn_mask[0, 0].expand(len(ids), -1).cpu(), weights.cpu(), hidden.cpu()


def masked_runs(model: LoadedModel, ids: tuple[int, ...], padding: int) -> dict[str, MaskedRun]:
    """The text with padding after it, under each of MASKS, and compared with the same text without padding."""
    padded, runs = [*ids, *[model.tokenizer.pad_id] * padding], {}
    alone = {causal: _forward(model, list(ids), None, causal)[2] for causal in (False, True)}
    for name, (masks_padding, causal) in MASKS.items():
        attn_mask, weights, hidden = _forward(model, padded, len(ids) if masks_padding else None, causal)
        moved = (hidden[: len(ids)] - alone[causal]).norm(dim=-1) / alone[causal].norm(dim=-1).clamp(min=1e-12)
        runs[name] = MaskedRun(attn_mask, weights, float(moved.mean()))
    return runs


def read_masks(leaked: float, unmasked: float, masked: float, layer: int) -> Reading:
    """`leaked` is the real tokens' share of attention on padding. The other two are `MaskedRun.change`."""
    require_finite(leaked, unmasked, masked)

    def effect(change: float) -> str:
        return "are those of the unpadded text" if change < ROUNDING else f"move by {percent(change, 1)} on average"

    return reading(
        "Unmasked, the real tokens give {leaked} of their attention in layer {layer} to padding, and their last "
        "hidden states {unmasked}. With the padding mask they give it none, and their hidden states {masked}.",
        leaked=percent(leaked, 1),
        layer=layer,
        unmasked=effect(unmasked),
        masked=effect(masked),
    )


def _masked_map(run: MaskedRun, layer: int, labels: list[str], palette: Palette, has_scale: bool) -> Figure:
    """A cross tells a masked weight from one that is merely small."""
    figure = attention_map(run.weights[layer - 1], labels, palette, 300).update_traces(showscale=has_scale)
    names, hidden = categories(labels), (~run.attn_mask).nonzero().tolist()
    crosses = spec.scatter(
        x=[names[column] for _, column in hidden],
        y=[names[row] for row, _ in hidden],
        mode="markers",
        marker={"symbol": "x-thin", "size": 7, "line": {"width": 1.5, "color": palette.faint}},
        hovertemplate="%{y} may not look at %{x}<br>score <b>−∞</b>, attention <b>0</b><extra></extra>",
    )
    edges = [-0.5, len(labels) - 0.5]
    return figure.add_trace(crosses).update_layout(
        showlegend=False, xaxis={"range": edges, "tickangle": -90}, yaxis={"autorange": False, "range": edges[::-1]}
    )


def show_masks(view: View, model: Model, text: str, control_row: Box) -> None:
    model.require_native()
    encoded = model.tokenizer.encode(text, truncate=True)
    text_notices(view, model, encoded)
    with control_row:
        padding = view.slider("Padding tokens", "padding", 3, 1, MAX_PADDING, width=150)
        layer, _ = selected_head_or_mean(view, model, (1, 1))
        layers = {number: f"Layer {number}" for number in range(1, model.config.layers + 1)}
        view.menu("Layer", "layer", layers, layer, width=120, label_visibility="collapsed")
    view.explain(view.prose["Masks"])

    kept = list(range(len(encoded)))
    if len(kept) > (limit := min(MAX_TOKENS, model.tokenizer.max_tokens - padding)):
        kept = kept[: max(1, limit - 1)] + kept[-1:] * encoded.special[-1]
        view.caption(f"The text is cut to {counted(len(kept), 'token')}, of {len(encoded):,}, so that the maps fit.")
    padding = min(padding, model.tokenizer.max_tokens - len(kept))
    runs = view.compute(masked_runs, model, tuple(encoded.ids[at] for at in kept), padding)
    labels = [encoded.labels[at] for at in kept] + ["[PAD]"] * padding
    for index, (column, (name, run)) in enumerate(zip(view.columns(5, 5, 6), runs.items(), strict=True)):
        with column:
            view.heading(name)
            figure = _masked_map(run, layer, labels, view.palette, has_scale=index == len(runs) - 1)
            view.chart(figure, f"masks_{index}", f"{name}: the mean attention of layer {layer}")
        table = pd.DataFrame(run.weights[layer - 1].numpy(), pd.Index(labels, name="token"), categories(labels))
        view.data(name, table.reset_index())
    unmasked, masked, _ = runs.values()
    leaked = float(unmasked.weights[layer - 1, : len(kept), len(kept) :].sum(dim=-1).mean())
    view.read(read_masks(leaked, unmasked.change, masked.change, layer))
    view.explain(view.prose["A decoder's masks" if model.config.causal else "An encoder's masks"])
    view.formula(FORMULA)
    show_prose(view, "Why pad, and why mask it?", "The causal mask makes a decoder")
    view.code(bert.padding_mask, bert.causal_mask, bert.attention)
