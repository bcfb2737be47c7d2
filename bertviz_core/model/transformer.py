"""The whole model: embeddings, a stack of blocks, and task heads. A `Config` makes it BERT, GPT-2, Llama or T5."""

from collections.abc import Collection, Mapping, Sequence

import torch
from torch import Tensor, nn

from bertviz_core.errors import MissingHeadError
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.block import Block, PreNormBlock, PreNormDecoderBlock
from bertviz_core.model.config import Config
from bertviz_core.model.embeddings import Embeddings
from bertviz_core.model.heads import CausalLMHead, ClassificationHead, MaskedLMHead, NextSentenceHead, Pooler
from bertviz_core.model.layers import ALL, make_embedding, make_norm
from bertviz_core.model.relative_bias import relative_positions
from bertviz_core.model.tap import Tap, no_tap, scoped

PRETRAINING_PARTS = ("pooler", "lm_head", "nsp_head")


class Transformer(nn.Module):
    """`parts` names the heads to build. The weights mean nothing until they are loaded, or set by `init_weights`."""

    refused_heads: Mapping[str, str] = {}  # heads that its checkpoint has and that we do not run, each with the reason

    def __init__(self, config: Config, parts: Collection[str] = PRETRAINING_PARTS) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        block = PreNormDecoderBlock if config.cross_attention else PreNormBlock if config.pre_norm else Block
        self.layers = nn.ModuleList(block(config, index) for index in range(config.layers))
        self.final_norm = make_norm(config) if config.pre_norm else nn.Identity()

        width, labels = config.width, len(config.labels)
        self.pooler = Pooler(config) if "pooler" in parts else None
        self.lm_head: MaskedLMHead | CausalLMHead | None = None
        if "lm_head" in parts:
            self.lm_head = CausalLMHead(config.output_scale) if config.is_causal_lm else MaskedLMHead(config)
        untied = self.lm_head and not config.tie_embeddings
        self.unembed = make_embedding(config.vocab_size, config.embedding_width) if untied else None
        self.nsp_head = NextSentenceHead(config) if "nsp_head" in parts else None
        self.sequence_head = ClassificationHead(width, labels) if "sequence_head" in parts else None
        self.token_head = ClassificationHead(width, labels) if "token_head" in parts else None
        self.qa_head = ClassificationHead(width, 2) if "qa_head" in parts else None  # an answer's start and end
        self.decoder = Transformer(config.decoder_config, ["lm_head"]) if config.decoder_layers else None

    def forward(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None = None, tap: Tap = no_tap) -> Tensor:
        """(batch, tokens) ids to (batch, tokens, width) hidden states. `lengths` marks where padding starts."""
        x = self.embeddings(ids, segment_ids, scoped("embeddings", tap))
        return self.run_layers(x, lengths, tap)

    def run_layers(self, x: Tensor, lengths: Tensor | None = None, tap: Tap = no_tap, start: int = 0) -> Tensor:
        """Run the stack from layer `start`, whose input is `x`."""
        attn_mask = make_attn_mask(x, lengths, self.config.causal)
        for index in range(start, len(self.layers)):
            x = self.layers[index](x, attn_mask, scoped(f"layers.{index}", tap))
        return self.final_norm(x)

    def decode_step(self, ids: Tensor, start_pos: int, tap: Tap, encoder_output: Tensor | None = None) -> Tensor:
        """The hidden states of new tokens, from position `start_pos` on. `tap` is the KV cache of the earlier ones."""
        x = self.embeddings(ids, torch.zeros_like(ids), scoped("embeddings", tap), start_pos)
        new = ids.shape[1]
        attn_mask = None if new == 1 else relative_positions(start_pos, new, start_pos + new, x.device) <= 0
        cross = () if encoder_output is None else (encoder_output,)
        for index, block in enumerate(self.layers):
            x = block(x, attn_mask, scoped(f"layers.{index}", tap), start_pos, *cross)
        return self.final_norm(x)

    def forward_read_only(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None, tap: Tap) -> Tensor:
        """`forward`, for a tap that only reads attention weights and layer outputs. A bridged model allows no more."""
        return self(ids, segment_ids, lengths, tap)

    # From hidden states to logits, with one method for each head.

    def lm_logits(self, hidden: Tensor, vocab_ids: Tensor | slice = ALL) -> Tensor:
        """(..., width) to (..., vocab_size), or to the logits of `vocab_ids` alone."""
        if self.lm_head is None:
            raise self.missing_head_error("lm_head", "This model has no MLM head. bert-base-uncased has one.")
        return self.lm_head(hidden, self.output_embeddings, vocab_ids)

    def nsp_logits(self, hidden: Tensor, tap: Tap = no_tap, lengths: Tensor | None = None) -> Tensor:
        """Next sentence prediction: (batch, tokens, width) to (batch, 2), for IsNext and NotNext."""
        if self.pooler is None or self.nsp_head is None:
            message = "This model has no NSP head. bert-base-uncased has one."
            raise self.missing_head_error("nsp_head", message)
        return self.nsp_head(tap("pooled", self.pooler(self.summary(hidden, lengths))))

    def sequence_logits(self, hidden: Tensor, tap: Tap = no_tap, lengths: Tensor | None = None) -> Tensor:
        """Sequence classification: (batch, tokens, width) to (batch, labels)."""
        if self.sequence_head is None:
            message = "This model has no sentence classifier. Fine-tune one, or open one that is."
            raise self.missing_head_error("sequence_head", message)
        summary = self.summary(hidden, lengths)
        return self.sequence_head(tap("pooled", self.pooler(summary) if self.pooler else summary))

    def token_logits(self, hidden: Tensor) -> Tensor:
        """Token classification: (batch, tokens, width) to (batch, tokens, labels)."""
        if self.token_head is None:
            message = "This model has no head that labels tokens. bert-base-NER has one."
            raise self.missing_head_error("token_head", message)
        return self.token_head(self._head_input(hidden))

    def qa_logits(self, hidden: Tensor) -> Tensor:
        """Question answering: (batch, tokens, width) to (batch, tokens, 2), for the answer's start and end."""
        if self.qa_head is None:
            message = "This model has no head that finds answers. Open one that was fine-tuned on SQuAD."
            raise self.missing_head_error("qa_head", message)
        return self.qa_head(self._head_input(hidden))

    def decoder_logits(self, encoder_output: Tensor, written: Sequence[int] = (), start: int = 0) -> Tensor:
        """(batch, tokens, width) to (batch, rows, vocab_size): for each written token from `start` on, and the next."""
        if self.decoder is None:
            raise self.missing_head_error("decoder", "This model has no decoder. t5-small has one.")
        ids = torch.tensor([[self.config.decoder_start_id, *written]], device=encoder_output.device)
        hidden = self.decoder.decode_step(ids.expand(len(encoder_output), -1), 0, no_tap, encoder_output)
        return self.decoder.lm_logits(hidden[:, start:])

    def summary(self, hidden: Tensor, lengths: Tensor | None = None) -> Tensor:
        """One vector for the whole input: that of [CLS], or in a causal model of the last token, which saw it all."""
        if self.config.summary_mean:
            real = make_attn_mask(hidden, lengths, causal=False)
            return hidden.mean(dim=1) if real is None else (real[:, 0].float() @ hidden / real.sum(dim=-1))[:, 0]
        if self.config.summary_first or not self.config.causal:
            return hidden[:, 0]
        return hidden[torch.arange(len(hidden), device=hidden.device), -1 if lengths is None else lengths - 1]

    def _head_input(self, hidden: Tensor) -> Tensor:
        return self.pooler(hidden) if self.pooler and self.config.shared_head else hidden

    def refuse_heads(self, reasons: Mapping[str, str]) -> None:
        self.refused_heads = reasons
        for head in reasons:
            setattr(self, head, None)

    def missing_head_error(self, head: str, message: str) -> MissingHeadError:
        """The error for a head that is None: why it was refused, or else `message`."""
        return MissingHeadError(self.refused_heads.get(head, message))

    @property
    def backbone(self) -> list[nn.Module]:
        """All but the heads."""
        return [self.embeddings, self.layers, self.final_norm]

    @property
    def fingerprint(self) -> Tensor:
        """One weight matrix, by which to tell whether two models come from the same pre-training."""
        return self.get_parameter("layers.0.attention.query.weight")

    @property
    def input_embeddings(self) -> Tensor:
        """(vocab_size, width): the vector that each token starts with."""
        return self.embeddings.tokens.weight

    @property
    def output_embeddings(self) -> Tensor:
        """(vocab_size, width): what the LM head multiplies by. Most models tie it to the input embeddings."""
        return (self.unembed or self.embeddings.tokens).weight


@torch.no_grad()
def init_weights(network: nn.Module, generator: torch.Generator, std: float = 0.02) -> None:
    """As in BERT: zero biases, and weights from a normal distribution truncated at two standard deviations."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.trunc_normal_(module.weight, std=std, a=-2 * std, b=2 * std, generator=generator)
        if isinstance(module, nn.Linear) and module.bias is not None:
            module.bias.zero_()
