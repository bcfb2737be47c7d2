"""What overview.py finds, as plain data. It can be recorded, and read again without torch."""

from dataclasses import dataclass

Link = tuple[int, int, int]  # the layer, from 1; then the positions of the source and of the target


@dataclass(frozen=True)
class ScoredAnswer:
    number: int  # a token's id, a label's number or a position
    name: str
    value: float  # its probability, or a regression's score


@dataclass(frozen=True)
class Outcome:
    """What the model says, with some links cut or none."""

    followed: ScoredAnswer
    top: list[ScoredAnswer]
    intact: list[float]  # the same answers, with nothing cut
    guesses: list[ScoredAnswer]  # the logit lens: the top answer after each layer; empty unless asked for


@dataclass(frozen=True)
class Overview:
    task: str
    is_score: bool
    width: int
    texts: tuple[str, ...]  # as they were read
    tokens: list[str]
    ids: list[int]
    position: int  # the token whose vector gives the answer
    rows: list[int]  # the positions that are shown; the others are folded away
    strips: list[list[float]]  # for each of `rows`: the start of its first vector
    links: list[tuple[int, int, int, float]]  # the strongest between `rows`, with their effects
    by_layer: list[tuple[int, int, int, float]]  # each layer's strongest between two different tokens
    mlp_effects: list[list[float]]  # for each layer, of its feed-forward step at each of `rows`
    outcome: Outcome
    without_featured: Outcome
    reads_all: bool = False  # the answer comes from every token's vector, not from that at `position`
    adds_positions: bool = True
    causal: bool = False

    @property
    def featured(self) -> Link:
        """The strongest link between two tokens."""
        return strongest_of(self.by_layer)


def strongest_of(links: list[tuple[int, int, int, float]]) -> Link:
    return max(links, key=lambda link: abs(link[3]))[:3]
