"""BERT: embeddings, a stack of blocks, and the heads that it was pre-trained with."""

from collections.abc import Collection, Mapping
from typing import cast

import torch
from torch import Tensor, nn

from bertviz_core.errors import MissingHeadError
from bertviz_core.model.attention import allowed_links
from bertviz_core.model.block import ALL, Block, CrossBlock, PreNormBlock
from bertviz_core.model.config import Config
from bertviz_core.model.embeddings import Embeddings, table
from bertviz_core.model.heads import LabelHead, MaskedWordHead, NextSentenceHead, NextWordHead, Pooler
from bertviz_core.model.parts import norm
from bertviz_core.model.relative import distances
from bertviz_core.model.tap import Tap, no_tap, within

PRETRAINING_PARTS = ("pooler", "word_head", "next_head")


class Bert(nn.Module):
    """`parts` names what sits on top. The weights mean nothing until they are loaded, or set by `initialise`."""

    refused_heads: Mapping[str, str] = {}  # those that its checkpoint has and that are not run, each with the reason

    def __init__(self, config: Config, parts: Collection[str] = PRETRAINING_PARTS) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        block = CrossBlock if config.cross_attention else PreNormBlock if config.pre_norm else Block
        self.layers = nn.ModuleList(block(config, index) for index in range(config.layers))
        self.final_norm = norm(config) if config.pre_norm else nn.Identity()
        self.pooler = Pooler(config) if "pooler" in parts else None
        self.word_head: MaskedWordHead | NextWordHead | None = None
        if "word_head" in parts:
            self.word_head = NextWordHead(config.output_scale) if config.writes else MaskedWordHead(config)
        untied = self.word_head and not config.tied_output
        self.output_head = table(config.vocab_size, config.table_width) if untied else None
        self.next_head = NextSentenceHead(config) if "next_head" in parts else None
        self.sentence_head = LabelHead(config.width, len(config.labels)) if "sentence_head" in parts else None
        self.token_head = LabelHead(config.width, len(config.labels)) if "token_head" in parts else None
        self.answer_head = LabelHead(config.width, 2) if "answer_head" in parts else None  # start and end
        self.decoder = Bert(config.of_decoder, ["word_head"]) if config.decoder_layers else None

    def forward(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None = None, tap: Tap = no_tap) -> Tensor:
        """(batch, tokens) ids to (batch, tokens, width) vectors. `lengths` marks where padding starts."""
        x = self.embeddings(ids, segment_ids, within("embeddings", tap))
        return self.run_layers(x, lengths, tap)

    def watch(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None, tap: Tap) -> Tensor:
        """`forward`, for a tap that only reads attention weights and outputs. A bridged model allows no more."""
        return self(ids, segment_ids, lengths, tap)

    def run_layers(
        self, x: Tensor, lengths: Tensor | None = None, tap: Tap = no_tap, start: int = 0, rows: slice = ALL
    ) -> Tensor:
        """Run the stack from layer `start`, whose input is `x`. The last layer computes only the tokens in `rows`."""
        allowed = allowed_links(x, lengths, self.config.causal)
        for index in range(start, len(self.layers)):
            needed = rows if index == len(self.layers) - 1 else ALL
            x = self.layers[index](x, allowed, within(f"layers.{index}", tap), needed)
        return self.final_norm(x)

    @property
    def core(self) -> list[nn.Module]:
        """All but the heads."""
        return [self.embeddings, self.layers, self.final_norm]

    @property
    def landmark(self) -> Tensor:
        """A matrix that tells whether two models come from the same training."""
        return self.get_parameter("layers.0.attention.query.weight")

    @property
    def token_table(self) -> Tensor:
        """A row for each id: the vector that its token starts with."""
        return self.embeddings.tokens.weight

    @property
    def word_table(self) -> Tensor:
        """(vocab_size, width): what words are scored against. Most models use their input embeddings again."""
        return (self.output_head or self.embeddings.tokens).weight

    def refuse_heads(self, reasons: Mapping[str, str]) -> None:
        self.refused_heads = reasons
        for head in reasons:
            setattr(self, head, None)

    def missing(self, head: str, message: str) -> MissingHeadError:
        """The error for a head that is None: why it was refused, or else `message`."""
        return MissingHeadError(self.refused_heads.get(head, message))

    def word_logits(self, hidden: Tensor, among: Tensor | slice = ALL) -> Tensor:
        """(..., width) vectors to (..., vocab_size) scores for the word at each; or for the ids in `among` alone."""
        if self.word_head is None:
            raise self.missing("word_head", "This model has no masked-word head. bert-base-uncased has one.")
        return self.word_head(hidden, self.word_table, among)

    def summary(self, hidden: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The vector that speaks for the input: [CLS]'s, or in a causal model the last, which alone saw it all."""
        if self.config.summary_mean:
            real = allowed_links(hidden, lengths, causal=False)
            return hidden.mean(dim=1) if real is None else (real[:, 0].float() @ hidden / real.sum(dim=-1))[:, 0]
        if self.config.summary_first or not self.config.causal:
            return hidden[:, 0]
        return hidden[torch.arange(len(hidden), device=hidden.device), -1 if lengths is None else lengths - 1]

    def next_logits(self, hidden: Tensor, tap: Tap = no_tap, lengths: Tensor | None = None) -> Tensor:
        """(batch, tokens, width) vectors to (batch, 2) scores for IsNext and NotNext."""
        if self.pooler is None or self.next_head is None:
            raise self.missing("next_head", "This model has no next-sentence head. bert-base-uncased has one.")
        return self.next_head(tap("pooled", self.pooler(self.summary(hidden, lengths))))

    def sentence_logits(self, hidden: Tensor, tap: Tap = no_tap, lengths: Tensor | None = None) -> Tensor:
        """(batch, tokens, width) vectors to (batch, labels) scores."""
        if self.sentence_head is None:
            raise self.missing(
                "sentence_head", "This model has no sentence classifier. Fine-tune one, or open one that is."
            )
        summary = self.summary(hidden, lengths)
        return self.sentence_head(tap("pooled", self.pooler(summary) if self.pooler else summary))

    def token_logits(self, hidden: Tensor) -> Tensor:
        """(batch, tokens, width) vectors to (batch, tokens, labels) scores."""
        if self.token_head is None:
            raise self.missing("token_head", "This model has no head that labels tokens. bert-base-NER has one.")
        return self.token_head(self._for_heads(hidden))

    def answer_logits(self, hidden: Tensor) -> Tensor:
        """(batch, tokens, width) vectors to (batch, tokens, 2) scores for an answer's start and end."""
        if self.answer_head is None:
            raise self.missing(
                "answer_head", "This model has no head that finds answers. Open one that was fine-tuned on SQuAD."
            )
        return self.answer_head(self._for_heads(hidden))

    def _for_heads(self, hidden: Tensor) -> Tensor:
        return self.pooler(hidden) if self.pooler and self.config.shared_head else hidden

    def write_on(self, ids: Tensor, first: int, tap: Tap, encoded: Tensor | None = None) -> Tensor:
        """The last vectors of tokens that stand from position `first` on. `tap` adds the earlier keys and values."""
        x = self.embeddings(ids, torch.zeros_like(ids), within("embeddings", tap), first)
        allowed = None if ids.shape[1] == 1 else distances(first, ids.shape[1], first + ids.shape[1], x.device) <= 0
        for index, block in enumerate(self.layers):
            inside = within(f"layers.{index}", tap)
            if encoded is None:
                x = block(x, allowed, inside, first=first)
            else:
                x = cast(CrossBlock, block).decode(x, encoded, allowed, inside, first)
        return self.final_norm(x)

    def first_word_logits(self, encoded: Tensor) -> Tensor:
        """(batch, tokens, width) vectors to (batch, vocab_size) scores for the first token that the decoder writes."""
        if self.decoder is None:
            raise self.missing("decoder", "This model has no decoder. t5-small has one.")
        start = torch.full((len(encoded), 1), self.config.start_id, device=encoded.device)
        return self.decoder.word_logits(self.decoder.write_on(start, 0, no_tap, encoded)[:, 0])


@torch.no_grad()
def initialise(network: nn.Module, generator: torch.Generator, std: float = 0.02) -> None:
    """BERT's starting point: zero biases, and weights from a normal distribution cut at two standard deviations."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.trunc_normal_(module.weight, std=std, a=-2 * std, b=2 * std, generator=generator)
        if isinstance(module, nn.Linear) and module.bias is not None:
            module.bias.zero_()
