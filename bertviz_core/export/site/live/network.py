"""Our own torch model as an ONNX graph, with its matrices in 16 bits."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.export.site.live.answers import answers
from bertviz_core.model import relative_bias, rope
from bertviz_core.model.tap import Recorder
from bertviz_core.model.transformer import Transformer

OPSET = 21  # the first in which DequantizeLinear takes int16
WEIGHTS_FILE = "weights"  # by this name the graph asks for its tensors; web/worker.js has it too
MIN_QUANTIZED_SIZE = 4096


class ExportedNetwork(nn.Module):
    """One text's attention, (layers, heads, tokens, tokens), and the answers of the heads."""

    def __init__(self, loaded: Transformer) -> None:
        super().__init__()
        with torch.device("meta"):  # built afresh, since ONNX has none of the loaded one's fast kernels
            self.network = Transformer(loaded.config, dict(loaded.named_children()))
        weights = loaded.state_dict()
        self.network.load_state_dict({name: weights[name].cpu() for name in self.network.state_dict()}, assign=True)

    def forward(self, ids: Tensor, segment_ids: Tensor, mask_positions: Tensor) -> dict[str, Tensor]:
        weights = Recorder("layers.*.weights")
        hidden = self.network(ids[None], segment_ids[None], tap=weights)
        return {"attention": torch.cat([*weights.values()]), **answers(self.network, hidden, mask_positions)}


def to_onnx(model: LoadedModel) -> tuple[bytes, bytes]:
    """The graph, and its weights. Kept apart, they are not copied again when the graph is parsed."""
    network = ExportedNetwork(model.network).eval().requires_grad_(False)
    sample = torch.zeros(5, dtype=torch.long), torch.zeros(5, dtype=torch.long), torch.arange(2)
    any_length = {0: torch.export.Dim.DYNAMIC}
    with _for_export():
        program = torch.onnx.export(
            network,
            sample,
            output_names=[*network(*sample)],
            dynamic_shapes=[any_length] * len(sample),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    _quantize(program.model.graph)
    ClearMetadataAndDocStringPass()(program.model)  # each node notes its source file, by its path on this computer
    with tempfile.TemporaryDirectory() as scratch:
        ir.save(program.model, graph := Path(scratch, "graph.onnx"), external_data=WEIGHTS_FILE)
        return graph.read_bytes(), Path(scratch, WEIGHTS_FILE).read_bytes()


@contextmanager
def _for_export() -> Iterator[None]:
    """No caches, since a symbolic length cannot be their key, and none of the exporter's remarks about itself."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with (
            patch.object(rope, "_cos_sin", rope._cos_sin.__wrapped__),
            patch.object(relative_bias, "_buckets", relative_bias._buckets.__wrapped__),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logger.setLevel(level)


def _quantize(graph: ir.Graph) -> None:
    """Store each matrix as int16 with a scale for each row, and expand it only while it is being multiplied.

    float16 is as small, but WebAssembly has no instruction to convert it: that costs either most of each run or,
    done once, twice the memory. int16 is also nearer to the float32 weights.
    """
    for name, value in list(graph.initializers.items()):
        assert value.const_value is not None
        matrix = value.const_value.numpy()
        if matrix.dtype != np.float32 or matrix.ndim != 2 or matrix.size < MIN_QUANTIZED_SIZE:
            continue
        scales = np.abs(matrix).max(axis=1).clip(min=1e-30) / np.iinfo(np.int16).max
        stored = {f"{name}.int16": np.rint(matrix / scales[:, None]).astype(np.int16), f"{name}.scales": scales}
        inputs = [ir.val(key, const_value=ir.tensor(array, name=key)) for key, array in stored.items()]
        for one in inputs:
            graph.register_initializer(one)
        node = ir.node("DequantizeLinear", inputs, {"axis": 0})
        graph.insert_before(graph[0], node)
        value.replace_all_uses_with(node.outputs[0])
        del graph.initializers[name]
