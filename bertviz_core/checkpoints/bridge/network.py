"""A model of transformers behind the interface of our `Transformer`, without access to its inner steps."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from bertviz_core.errors import CheckpointError, NoInternalsError, quoted
from bertviz_core.model.config import Config
from bertviz_core.model.heads import CausalLMHead
from bertviz_core.model.layers import ALL
from bertviz_core.model.tap import Tap, no_tap
from bertviz_core.model.transformer import Transformer

ALL_OUTPUTS = {"output_attentions": True, "output_hidden_states": True, "return_dict": True}


@contextmanager
def forward_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, TypeError, AssertionError, AttributeError) as error:
        raise CheckpointError(f"transformers cannot run this model on this text: {quoted(error, 200)}.") from error


def replay(tap: Tap, attentions: Any, hidden: Any, cross_attentions: Any = ()) -> None:
    """Show a tap what transformers returned, under our names."""
    tap("embeddings.output", hidden[0])
    for layer, (weights, output) in enumerate(zip(attentions, hidden[1:], strict=True)):
        tap(f"layers.{layer}.weights", weights)
        if cross_attentions:
            tap(f"layers.{layer}.cross.weights", cross_attentions[layer])
        tap(f"layers.{layer}.output", output)


def _padded(rows: list[Tensor]) -> Tensor:
    """Tensors of any sizes, each with a batch of one, padded with zeros into one batch."""
    batch = rows[0].new_zeros(len(rows), *map(max, zip(*(row.shape[1:] for row in rows), strict=True)))
    for index, row in enumerate(rows):
        batch[index][tuple(slice(size) for size in row.shape[1:])] = row[0]
    return batch


class BridgedTransformer(Transformer):
    """Its head cannot be run apart from its backbone, so `forward` returns logits, and our heads are identities."""

    def __init__(self, model: Any, config: Config, head: str) -> None:
        nn.Module.__init__(self)
        self.model, self.config, self.head = model, config, head
        self.pooler = self.nsp_head = self.unembed = None
        for part in ("lm_head", "sequence_head", "token_head", "qa_head", "decoder"):
            setattr(self, part, None if part != head else CausalLMHead() if config.is_causal_lm else nn.Identity())

    def refuse_heads(self, reasons: Mapping[str, str]) -> None:
        super().refuse_heads(reasons)
        self.head = "" if self.head in reasons else self.head

    def _raise_no_internals(self, *ignored: Any, **options: Any) -> NoReturn:
        raise NoInternalsError(
            f"This model, of type {quoted(self.model.config.model_type)}, runs through transformers, which shows its "
            "attention, each layer's output and its answer. This view needs to open or change the steps in between."
        )

    embeddings = layers = final_norm = output_embeddings = property(_raise_no_internals)
    run_layers = decode_step = decoder_logits = _raise_no_internals

    @property
    def backbone(self) -> list[nn.Module]:
        return [self.model.base_model]

    @property
    def fingerprint(self) -> Tensor:
        return self.model.get_input_embeddings().weight

    @property
    def input_embeddings(self) -> Tensor:
        return self.model.get_input_embeddings().weight

    def _unbatched_inputs(
        self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None
    ) -> Iterator[dict[str, Tensor]]:
        """Each text alone, since architectures differ in what padding does to the rest."""
        for row, length in enumerate([ids.shape[1]] * len(ids) if lengths is None else lengths.tolist()):
            inputs = {"input_ids": ids[row : row + 1, :length], "token_type_ids": segment_ids[row : row + 1, :length]}
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
            yield {
                name: value for name, value in inputs.items() if name != "token_type_ids" or self.config.segments > 1
            }

    def forward(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None = None, tap: Tap = no_tap) -> Tensor:
        if tap is not no_tap:
            self._raise_no_internals()
        if self.head in ("", "decoder"):
            return self.forward_read_only(ids, segment_ids, lengths, tap)
        with forward_errors():
            results = [self.model(**inputs) for inputs in self._unbatched_inputs(ids, segment_ids, lengths)]
        if self.head == "qa_head":
            return _padded([torch.stack([result.start_logits, result.end_logits], dim=-1) for result in results])
        if self.head == "sequence_head":  # the same at every token, so it does not matter which is read
            return torch.cat([result.logits for result in results])[:, None].expand(-1, ids.shape[1], -1)
        return _padded([result.logits for result in results])

    def forward_read_only(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None, tap: Tap) -> Tensor:
        backbone = self.model.get_encoder() if self.config.decoder_layers else self.model.base_model
        with forward_errors():
            results = [backbone(**row, **ALL_OUTPUTS) for row in self._unbatched_inputs(ids, segment_ids, lengths)]
            attentions, hidden = (
                [_padded(list(layer)) for layer in zip(*(result[name] for result in results), strict=True)]
                for name in ("attentions", "hidden_states")
            )
        replay(tap, attentions, hidden)
        return hidden[-1]

    def next_token_logits(self, ids: Tensor, tap: Tap, encoder_output: Tensor | None) -> Tensor:
        """The logits of the token after `ids`, which are all the decoder's tokens so far. There is no KV cache."""
        with forward_errors():
            if encoder_output is None:
                result = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), **ALL_OUTPUTS)
                replay(tap, result.attentions, result.hidden_states)
            else:
                result = self.model(encoder_outputs=(encoder_output,), decoder_input_ids=ids, **ALL_OUTPUTS)
                replay(tap, result.decoder_attentions, result.decoder_hidden_states, result.cross_attentions)
        return result.logits[0, -1]

    def output_logits(self, prompt: Sequence[int], written: Sequence[int]) -> Tensor:
        """(len(written) + 1, vocab_size): the logits for each written token, and the next. No attention is kept."""
        rows, device = len(written) + 1, self.input_embeddings.device
        ids = torch.tensor([[*prompt, *(() if self.decoder else written)]], device=device)
        inputs: dict[str, Any] = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "use_cache": False}
        if self.decoder:
            inputs["decoder_input_ids"] = torch.tensor([[self.config.decoder_start_id, *written]], device=device)
        elif "logits_to_keep" in inspect.signature(self.model.forward).parameters:
            inputs["logits_to_keep"] = rows
        with forward_errors():
            return self.model(**inputs).logits[0, -rows:]

    def lm_logits(self, hidden: Tensor, vocab_ids: Tensor | slice = ALL) -> Tensor:
        return hidden[..., vocab_ids] if self.lm_head else super().lm_logits(hidden, vocab_ids)
