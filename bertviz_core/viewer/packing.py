"""Attention as bytes for the browser. web/unpack.js reads them.

A packet is a 4-byte length, a JSON header of that length, and the arrays that the header lists.
The *overview* holds all heads and does not depend on which one is chosen, so it is sent once.
The *detail* holds the view, and precise numbers for it wherever the overview is coarse.
"""

import json
import struct
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bertviz_core.viewer.maps import AttentionMaps, ViewerState, arrange, link_weights
from bertviz_core.viewer.palette import DARK, LIGHT

MAX_PAGE_BYTES = 2_800_000  # bytes for the heads: with the labels, the detail and the script, a view stays under 3 MB
THUMBNAIL_SIZE = 48  # cells a side, when the heads do not fit whole


def page_precision(maps: AttentionMaps) -> str | None:
    """The finest type in which all heads fit a page's budget, or None if only thumbnails do."""
    tokens = len(maps.labels)
    if 4 * maps.attention.numel() <= MAX_PAGE_BYTES / 4:  # a short sentence costs little even when it is exact
        return "float32"
    if 2 * maps.attention.numel() <= MAX_PAGE_BYTES:
        return "uint16"
    return "uint8" if maps.attention.numel() + 2 * tokens**2 <= MAX_PAGE_BYTES else None


def overview(maps: AttentionMaps, view: ViewerState, precision: str | None, **extras: Any) -> bytes:
    """Labels and all heads: whole in the given type, or as thumbnails of what `view` shows."""
    layers, heads = maps.attention.shape[:2]
    header = {
        "layers": layers,
        "heads": heads,
        "labels": maps.labels,
        "words": maps.words,
        "wordLabels": maps.word_labels,
        "segments": maps.segments,
        "special": maps.special,
        "source": maps.source,
        "crosses": maps.is_cross_attention,
        "palettes": {"light": asdict(LIGHT), "dark": asdict(DARK)},
        **extras,
    }
    if precision is None:
        return _packet(header, thumbnails=_quantize(_thumbnails(maps, view), "uint8"))
    return _packet(header, maps=_quantize(maps.attention, precision))


def detail(maps: AttentionMaps, view: ViewerState, precision: str | None, **extras: Any) -> bytes:
    """The view and `extras`, with what an overview of this precision lacks."""
    arrays = {}
    if precision in (None, "uint8"):
        arrays["chosen"] = _quantize(view.select_head(maps.attention), "uint16")
    if precision != "float32" and (links := link_weights(maps, view)) is not None:
        arrays["links"] = _quantize(links, "float32")  # rounded weights would make heads tie that do not
    return _packet({"view": asdict(view), **extras}, **arrays)


def _thumbnails(maps: AttentionMaps, view: ViewerState) -> Tensor:
    """Each head, then the layer's mean. A cell keeps its strongest weight, so that thin lines survive."""
    layers = []
    for layer in maps.attention:  # one at a time: all of them at 512 tokens are 151 MB
        shown = arrange(torch.cat([layer, layer.mean(dim=0, keepdim=True)]), maps, view)
        side = min(THUMBNAIL_SIZE, int((MAX_PAGE_BYTES / 2 / len(shown) / len(maps.attention)) ** 0.5))
        layers.append(torch.nn.functional.adaptive_max_pool2d(shown, [min(side, n) for n in shown.shape[-2:]]))
    return torch.stack(layers)


def _quantize(weights: Tensor, precision: str) -> np.ndarray:
    """Integers hold √weight: most weights are tiny, and a linear scale would round them all to 0."""
    if precision == "float32":
        return weights.numpy()
    return weights.clamp(0, 1).sqrt_().mul_(np.iinfo(precision).max).round_().numpy().astype(precision)


def _packet(header: dict[str, Any], **arrays: np.ndarray) -> bytes:
    listed = [{"name": name, "type": array.dtype.name, "shape": array.shape} for name, array in arrays.items()]
    text = json.dumps({**header, "arrays": listed}, separators=(",", ":")).encode()
    return b"".join([struct.pack("<I", len(text)), text, *(array.tobytes() for array in arrays.values())])
