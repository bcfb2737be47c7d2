"""What Words in context costs: a further layer, and a new sentence, each counted in passes through the model."""

from collections.abc import Iterator

from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from benchmarks.report import BenchmarkRow
from bertviz_core.model.transformer import Transformer
from bertviz_core.ui import registry


def _passes(**settings: object) -> int:
    modules: list[nn.Module] = []
    with register_module_forward_pre_hook(lambda module, inputs: modules.append(module)):
        assert registry.view("context", settings).figures
    return sum(isinstance(module, Transformer) for module in modules)


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    """The script draws a layer by itself. The server then makes the view again, only to put the layer in the link."""
    _passes()
    layers = [_passes(after=layer) for layer in range(13)]
    yield BenchmarkRow("A further layer on /context, the most of 13; one trace", [max(layers)], [1], 0, True, "passes")
    sentences = [_passes(text=f"The bank has {count} branches.") for count in range(repeats)]
    yield BenchmarkRow("A new sentence on /context; one trace", sentences, [1], 1, True, "passes")
