"""Times with their spread, and the table of results."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_interleaved(works: Sequence[Callable[[], object]], repeats: int, warm: bool = True) -> list[list[float]]:
    """Each function's times. They take turns, so that a busy spell slows them all alike."""
    for work in works if warm else []:
        work()
    rounds = [[seconds(work) for work in works] for _ in range(repeats)]
    return [list(times) for times in zip(*rounds, strict=True)]


@dataclass(frozen=True)
class BenchmarkRow:
    """The ratio is the peer's figure over ours. With `lower_is_better`, it is ours over the peer's."""

    description: str
    ours: Sequence[float]
    peer: Sequence[float]
    target: float
    lower_is_better: bool = False
    unit: str = "s"

    def ratio(self, ours: float, peer: float) -> float:
        return ours / peer if self.lower_is_better else peer / ours

    @property
    def median(self) -> float:
        return self.ratio(statistics.median(self.ours), statistics.median(self.peer))

    @property
    def meets_target(self) -> bool:
        return self.median <= self.target if self.lower_is_better else self.median >= self.target

    def __str__(self) -> str:
        ratios = [self.ratio(ours, self.peer[index % len(self.peer)]) for index, ours in enumerate(self.ours)]
        figures = [f"{statistics.median(found):.3g} {self.unit}" for found in (self.ours, self.peer)]
        spread = f"{self.median:.3g} ({min(ratios):.3g}–{max(ratios):.3g})"
        target = f"{'≤' if self.lower_is_better else '≥'} {self.target:g}"
        return (
            f"| {' | '.join([self.description, *figures, spread, target, 'yes' if self.meets_target else '**no**'])} |"
        )


HEADING = "| Work | Ours | Peer | Ratio (range) | Target | Holds |\n|---|---|---|---|---|---|"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    names = (
        [line.partition(": ")[2] for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    processor = names[0] if names else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, {platform.system()}, torch {torch.__version__}"
