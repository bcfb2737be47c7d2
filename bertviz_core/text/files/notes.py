"""What was skipped or changed while a file was read."""

from collections import defaultdict
from itertools import groupby


class FileNotes:
    """Rows with the same message share one note, so that a thousand of them stay readable."""

    def __init__(self, source: str, unit: str = "line") -> None:
        self.source, self.unit = source, unit
        self._places: dict[str, set[int]] = defaultdict(set)

    def add(self, what: str, *places: int) -> None:
        self._places[what].update(places)

    @property
    def skipped(self) -> int:
        return sum(len(places) for what, places in self._places.items() if what.startswith("skipped"))

    def messages(self) -> list[str]:
        """Those about the whole file, then what was skipped, then what was changed."""
        order = sorted(self._places, key=lambda what: (bool(self._places[what]), not what.startswith("skipped")))
        return [f"{self.source}{self._where(self._places[what])}: {what}." for what in order]

    def _where(self, places: set[int]) -> str:
        if not places:
            return ""
        groups = groupby(enumerate(sorted(places)), key=lambda pair: pair[1] - pair[0])
        runs = [[place for _, place in group] for _, group in groups]
        listed = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        return f", {self.unit}{'s' if len(places) > 1 else ''} {listed}"
