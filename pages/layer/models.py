"""The published architectures, and one of the user's own size."""

import pandas as pd

from bertviz_core.analysis.sizes import PARTS, PUBLISHED, Architecture, ParameterCount, count_parameters, attention_masks
from bertviz_core.errors import ExplorerError
from bertviz_core.figures.sizes import parameter_towers, attention_masks_figure
from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import DecoderBlock, EncoderDecoder
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from pages.layer.later_readings import model_size
from pages.layer.views import wide_chart

SOURCE_TOKENS, TARGET_TOKENS = ("Owls", "hunt", "at", "night"), ("start", "Eulen", "jagen", "nachts")


def custom_architecture(view: View) -> Architecture | None:
    with view.row(align="bottom"):
        layers = view.number_box("Layers", "layers", 6, 1, 128, width=130)
        width = view.number_box("Width", "width", 384, 1, 32_768, step=64, width=140)
        heads = view.number_box("Heads", "heads", 6, 1, 256, width=130)
        kind = view.choices("Your model", "kind", {"encoder": "Encoder", "encoder-decoder": "With a decoder"})
    with view.further_settings(), view.row():
        neurons = view.number_box("Feed-forward width", "neurons", 4 * width, 1, 131_072, step=256, width=150)
        vocabulary = view.number_box("Vocabulary", "vocabulary", 30_522, 1, 1_000_000, step=1000, width=150)
    try:
        config = Config(vocab_size=vocabulary, width=width, layers=layers, heads=heads, ffn_width=neurons)
    except ExplorerError as error:
        view.notice(f"{error} Try {max(1, round(width / heads)) * heads}, or another number of heads.", "warning")
        return None
    view.about["your model"] = f"Yours: {layers} layers of width {width} with {heads} heads, {kind}"
    return Architecture("Yours", config, has_decoder=kind == "encoder-decoder")


def _counts(size: ParameterCount) -> dict[str, int]:
    parts = {part: size.of(part) for part in PARTS.values()}
    return parts | {"Total": size.total, "Pre-training heads, on top": size.pretraining_heads}


def show_architectures(view: View, custom: Architecture | None) -> None:
    sizes = [view.compute(count_parameters, design) for design in (*PUBLISHED, custom) if design]
    view.explain(view.prose["Whole models"])
    wide_chart(view, parameter_towers(sizes, view.palette), "towers", "The models as towers, whose areas are their parameters")
    view.read(model_size(sizes[-1] if custom else None, base=sizes[1]))
    table = pd.DataFrame({size.architecture.name: _counts(size) for size in sizes})
    view.table("Parameters", table.rename_axis("Part").reset_index(), formats=dict.fromkeys(table, "%,d"))
    view.caption(view.prose["How they are counted"])

    show_prose(view, "Who may look at whom?")
    masks = view.compute(attention_masks, len(SOURCE_TOKENS), len(TARGET_TOKENS))
    opened = {kind: f"{int(attn_mask.sum())} of {attn_mask.numel()}" for kind, attn_mask in masks.items()}
    view.markdown(view.prose["One-directional"].format(**opened))
    wide_chart(view, attention_masks_figure(masks, SOURCE_TOKENS, TARGET_TOKENS, view.palette), "links", "Who may look at whom")
    view.code(count_parameters, DecoderBlock, EncoderDecoder)
