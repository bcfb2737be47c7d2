"""A network together with its tokenizer: what every analysis starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from bertviz_core.checkpoints.sbert import SbertFiles
from bertviz_core.errors import CheckpointError
from bertviz_core.model.config import Config
from bertviz_core.model.heads import CausalLMHead
from bertviz_core.model.sampling import GenerationConfig
from bertviz_core.model.tap import Tap, no_tap
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.chat import ChatTemplate
from bertviz_core.text.encoded import Batch, Encoded, pad_batch
from bertviz_core.text.example import Example
from bertviz_core.text.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False, repr=False)
class LoadedModel:
    """Shared between users and never changed."""

    name: str
    network: Transformer
    tokenizer: Tokenizer
    examples: tuple[Example, ...] = ()  # texts in its own vocabulary, if it was pre-trained here
    generation_config: GenerationConfig = field(default_factory=GenerationConfig)
    chat: ChatTemplate | None = None
    checkpoints: tuple[str, ...] = ()  # the folders of every saved step of its training, if a Trainer left any
    sentence_files: SbertFiles = field(default_factory=SbertFiles)  # its sentence-transformers settings
    step: int | None = None  # at which a Trainer saved it, if its folder tells
    base: str = ""  # the model that it was fine-tuned from, if that is known
    commit: str | None = None  # on the hub, if it comes from there
    unexplained_outputs: int = 0  # of an adapter's classifier, which is not run until the user says what they mean

    def __repr__(self) -> str:
        return f"<{self.name}: {self.config.layers} layers × {self.config.heads} heads on {self.device}>"

    @property
    def config(self) -> Config:
        return self.network.config

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def is_native(self) -> bool:
        """Whether it runs in our own model, where every step can be read and changed, and not through the bridge."""
        return type(self.network) is Transformer

    @property
    def has_segments(self) -> bool:
        """DistilBERT and GPT-2 have no segment embeddings, and get a table of zeros."""
        return bool(self.network.embeddings.segments.weight.any()) if self.is_native else self.uses_segment_ids

    @property
    def uses_segment_ids(self) -> bool:
        """Whether a pair's second text gets a segment embedding of its own. In RoBERTa both get the first."""
        return self.config.segments > 1 and self.tokenizer.uses_segment_ids

    @property
    def notes(self) -> tuple[str, ...]:
        """What its user should know about how the checkpoint was read."""
        return self.tokenizer.notes

    @property
    def is_causal_lm(self) -> bool:
        """Whether it predicts each next token, as GPT-2 does, and has never seen a mask."""
        return isinstance(self.network.lm_head, CausalLMHead)

    @property
    def can_generate(self) -> bool:
        """Whether it is a causal language model or an encoder-decoder."""
        return self.is_causal_lm or self.network.decoder is not None

    @property
    def pools_one_token(self) -> bool:
        """Whether a sentence head reads only the hidden state at `pooling_position`."""
        return self.is_native and not self.config.summary_mean

    @property
    def mask_tokenizer(self) -> Tokenizer:
        """The tokenizer for text that holds masks to predict."""
        return self.tokenizer.with_mask if self.is_causal_lm else self.tokenizer

    def require_native(self) -> None:
        """Raise at once if the model is bridged: reading a bridged model's `layers` does that."""
        self.network.layers  # noqa: B018

    def check_finite(self, values: Tensor) -> Tensor:
        """Return `values`, or raise if any is NaN or infinite."""
        if not (values.sum().isfinite() or values.isfinite().all()):  # the first is quicker, but may overflow
            raise CheckpointError(
                f"{self.name} computes numbers that are not finite: its weights hold NaN or have blown up. "
                "Try an earlier checkpoint."
            )
        return values

    def collate(self, inputs: Sequence[Encoded]) -> Batch:
        """The inputs padded to one length, on the model's device."""
        batch = pad_batch(inputs, self.tokenizer.pad_id, self.device)
        return batch if self.uses_segment_ids else batch._replace(segment_ids=torch.zeros_like(batch.segment_ids))

    def pooling_position(self, encoded: Encoded) -> int:
        """The token that a sentence head reads: [CLS], or in a causal model the last one that is not padding."""
        if self.config.summary_first or not self.config.causal:
            return 0
        return max((at for at, token_id in enumerate(encoded.ids) if token_id != self.config.summary_pad_id), default=0)

    @torch.no_grad()
    def run(self, inputs: Sequence[Encoded], tap: Tap = no_tap) -> Tensor:
        """The last layer's vectors, (batch, tokens, width), on the model's device."""
        return self.network(*self.collate(inputs), tap=tap)

    @torch.inference_mode()
    def observe(self, inputs: Sequence[Encoded], tap: Tap) -> Tensor:
        """`run`, for a tap that only reads attention weights and outputs. Any model allows that."""
        return self.network.forward_read_only(*self.collate(inputs), tap)
