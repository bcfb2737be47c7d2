"""The pictures in a frame, as small JSON. ui/training/web/player draws them."""

import base64
from collections.abc import Sequence

import torch
from torch import Tensor

from bertviz_core.training.run import Json

MAX_MAPS = 8


def score(key: str, label: str, baseline: float, baseline_label: str = "chance") -> Json:
    return {"key": key, "label": label, "baseline": baseline, "baseline_label": baseline_label}


def token(text: str, note: str = "", mark: str = "") -> list[str]:
    """`mark` is right, wrong, masked, random or kept."""
    return [text, note, mark]


def row(title: str, tokens: Sequence[list[str]]) -> Json:
    return {"title": title, "tokens": list(tokens)}


def verdict(is_right: object) -> str:
    return "right" if is_right else "wrong"


def pack_attention(weights: Tensor) -> str:
    """An attention map as Base64 of a byte a cell, each holding √weight."""
    return base64.b64encode(weights.sqrt().mul(255).round().to("cpu", torch.uint8).numpy().tobytes()).decode()


def shown_heads(layers: int, heads: int) -> list[tuple[int, int]]:
    """The heads that a frame shows, from 0: the first few of the first and the last layer."""
    shown_layers = sorted({0, layers - 1})
    return [(layer, head) for layer in shown_layers for head in range(min(heads, MAX_MAPS // len(shown_layers)))]


def head_maps(layers: int, heads: int, tokens: list[str]) -> list[Json]:
    titles = [f"Layer {layer + 1}, head {head + 1}" for layer, head in shown_heads(layers, heads)]
    return [{"title": title, "rows": tokens, "columns": tokens} for title in titles]


def project_2d(vectors: Tensor, previous: list[list[float]] | None) -> list[list[float]]:
    """PCA to two dimensions, rotated to lie closest to the previous frame's points (orthogonal Procrustes)."""
    centred = (vectors - vectors.mean(dim=0)).cpu().double()
    points = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:2].T
    points = points / points.norm(dim=1).max().clamp(min=1e-9)
    if previous and torch.tensor(previous).shape == points.shape:
        left, _, right = torch.linalg.svd(points.T @ torch.tensor(previous, dtype=torch.float64))
        points = points @ left @ right
    return points.round(decimals=3).tolist()
