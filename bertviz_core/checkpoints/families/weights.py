"""Load a checkpoint's tensors into our model. The tensors that are there tell which heads it has."""

import re
from dataclasses import replace

import torch
from torch import Tensor

from bertviz_core.checkpoints.families.family import Family
from bertviz_core.errors import CheckpointError, quoted
from bertviz_core.model.config import Config
from bertviz_core.model.transformer import Transformer

LAYER = re.compile(r"(?<=\.)\d+(?=\.)")
TOKENS, OUTPUT = "embeddings.tokens.weight", "unembed.weight"
MISMATCH = "Check that config.json and the weights come from the same model."


def convert_tensor(family: Family, name: str, tensor: Tensor) -> dict[str, Tensor]:
    """One stored tensor as ours: none if it is not needed, and three if it is fused."""
    short = name.removeprefix("module.")  # DataParallel adds that
    short = short.removeprefix(family.prefix).removeprefix(family.alt_prefix)
    module, _, leaf = short.rpartition(".")
    if re.fullmatch(family.ignored, short):
        return {}
    if short == family.lm_head_weight:
        return {OUTPUT: tensor}
    if (ours := family.modules.get(LAYER.sub("{}", module, count=1))) is None:
        raise CheckpointError(
            f"Its weights hold {quoted(name)}, which is no standard part of this architecture. If that is a head of "
            "your own, save the model without it, for example with model.base_model.save_pretrained()."
        )
    if re.fullmatch(family.transposed, short) and tensor.dim() == 2:
        tensor = tensor.T
    if ours == "embeddings.positions" and tensor.dim() == 2 and 0 < (unused := family.position_offset) < len(tensor):
        return {f"{ours}.{leaf}": tensor[unused:], "embeddings.padding_position": tensor[unused - 1]}
    leaf = {"gamma": "weight", "beta": "bias"}.get(leaf, leaf)  # LayerNorm, as TensorFlow spells it
    names = [f"{part.format(*LAYER.findall(module))}.{leaf}" for part in ours.split("+")]
    return dict(zip(names, tensor.tensor_split(len(names)) if tensor.dim() else [tensor], strict=False))


def hf_name(family: Family, name: str) -> str:
    """What a checkpoint of the family calls one of our tensors."""
    if name.endswith(OUTPUT):
        return family.lm_head_weight
    module, _, leaf = name.replace("token_head", "sequence_head").rpartition(".")
    found = (theirs for theirs, ours in family.modules.items() if LAYER.sub("{}", module) in ours.split("+"))
    prefix = "" if "_head" in module else family.prefix
    return f"{prefix}{next(found, module).format(*LAYER.findall(module))}.{leaf}"


def build_network(
    family: Family, config: Config, stored: dict[str, Tensor], is_token_classifier: bool | None, is_qa: bool = False
) -> Transformer:
    """`is_token_classifier` and `is_qa` say what a tensor named "classifier" does, where the config tells."""
    if config.layers > len(stored):
        raise CheckpointError(f"Its config.json asks for {config.layers:,} layers, more than its weights hold.")
    tensors: dict[str, Tensor] = {}
    # The later one wins: RoBERTa's classifier replaces the pooler, and a decoder's own bias the shared one.
    for name in sorted(stored, key=lambda name: "classifier." in name or "decoder." in name):
        tensors |= convert_tensor(family, name, stored[name])
    if not any(name.startswith("decoder.layers.") for name in tensors):  # an encoder that was saved alone
        config = replace(config, decoder_layers=0)
    if config.embedding_width == config.width:  # some ELECTRAs store a projection that they do not use
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("embeddings.projection")}
    if config.shared_head and any(name.startswith(("sequence_head", "qa_head")) for name in tensors):
        tensors = {name.replace("lm_head", "pooler"): tensor for name, tensor in tensors.items()}
    has_lm_head = config.is_causal_lm and OUTPUT in tensors
    if config.tie_embeddings and OUTPUT in tensors:  # either of the two may be stored; two that differ are untied
        output = tensors[OUTPUT]
        config = replace(config, tie_embeddings=torch.equal(tensors.setdefault(TOKENS, output).float(), output.float()))

    if is_qa:
        tensors = {name.replace("sequence_head", "qa_head"): tensor for name, tensor in tensors.items()}
    if (classifier := tensors.get("sequence_head.dense.weight")) is not None and classifier.dim() == 2:
        if len(config.labels) != len(classifier):  # transformers leaves its default names out of the config
            config = replace(config, labels=tuple(f"LABEL_{index}" for index in range(len(classifier))))
        if is_token_classifier is None:  # a sentence classifier has a pooler, or in GPT-2 no bias
            is_token_classifier = "pooler.dense.weight" not in tensors and "sequence_head.dense.bias" in tensors
        if is_token_classifier:
            tensors = {name.replace("sequence_head", "token_head"): tensor for name, tensor in tensors.items()}
    parts = {name.partition(".")[0] for name in tensors}
    if "sequence_head" in parts and is_token_classifier is False and not config.is_causal_lm:
        parts.add("pooler")  # transformers would use a random one in place of a missing one
    if config.shared_head and parts & {"sequence_head", "token_head", "qa_head"}:
        parts.add("pooler")
    if has_lm_head or (
        config.is_causal_lm and config.tie_embeddings and not any(part.endswith("_head") for part in parts)
    ):
        parts.add("lm_head")  # GPT-2's is the token table itself, so it has no tensor of its own
    if config.decoder_layers and not config.tie_embeddings:
        tensors[f"decoder.{OUTPUT}"] = tensors.pop(OUTPUT)
    elif config.tie_embeddings or "lm_head" not in parts:
        config = replace(config, tie_embeddings=True)
        tensors.pop(OUTPUT, None)

    with torch.device("meta"):  # shapes alone: nothing is allocated or initialised
        network = Transformer(config, parts)
    expected = network.state_dict()
    for pattern, original in family.shared_weights.items():
        copies = {name: re.sub(pattern, original, name) for name in expected}
        tensors = {name: tensors[source] for name, source in copies.items() if source in tensors} | tensors
    _check_tensors(family, tensors, expected)
    tensors = {name: torch.zeros(expected[name].shape) for name in family.zero_tensors if name in expected} | tensors
    in_float32 = {id(tensor): tensor.float() for tensor in tensors.values()}  # what was shared stays so
    network.load_state_dict({name: in_float32[id(tensor)] for name, tensor in tensors.items()}, assign=True)
    return network


def _check_tensors(family: Family, tensors: dict[str, Tensor], expected: dict[str, Tensor]) -> None:
    def some(names: list[str]) -> str:
        return quoted(hf_name(family, names[0])) + (f" and {len(names) - 1} more" if len(names) > 1 else "")

    if unexpected := [name for name in tensors if name not in expected]:
        raise CheckpointError(f"Its weights hold {some(unexpected)}, for which the model has no place. {MISMATCH}")
    if missing := [name for name in expected if name not in tensors and name not in family.zero_tensors]:
        raise CheckpointError(f"Its weights lack {some(missing)}. {MISMATCH}")
    for name, tensor in tensors.items():
        if tensor.shape != expected[name].shape:
            found, wanted = tuple(tensor.shape), tuple(expected[name].shape)
            raise CheckpointError(f"Its tensor {some([name])} has shape {found}, not {wanted}. {MISMATCH}")
