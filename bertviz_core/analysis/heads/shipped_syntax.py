"""The syntax scores of bert-base-uncased that ship with the package. scripts/score_syntax.py makes them."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from bertviz_core.analysis.heads.syntax import SyntaxScores
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL

SHIPPED = Path(__file__).with_name("syntax_scores.json")
SHIPPED_MODEL = DEFAULT_MODEL
CREDIT = (
    "Counts on the development set of the English Web Treebank (UniversalDependencies/UD_English-EWT at 15d613d), "
    "annotated by its contributors, CC BY-SA 4.0. Method: Clark et al. 2019, What Does BERT Look At?"
)
COMMAND = "python -m scripts.score_syntax en_ewt-ud-dev.conllu"
ARRAYS = ("hits", "arcs", "offsets", "offset_hits")


def as_json(scores: SyntaxScores) -> str:
    """Figures only: no sentence of the treebank."""
    fields = {name: value.tolist() if name in ARRAYS else value for name, value in vars(scores).items()}
    about = {"model": SHIPPED_MODEL, "credit": CREDIT, "command": COMMAND}
    return json.dumps({**about, "scores": fields}, separators=(",", ":")) + "\n"


@cache
def shipped_scores() -> SyntaxScores:
    fields = json.loads(SHIPPED.read_text(encoding="utf-8"))["scores"]
    return SyntaxScores(**fields | {name: np.array(fields[name]) for name in ARRAYS})
