"""The form of a saved run's JSON. A run may come from anywhere, so pages trust it only after this check."""

import base64
import math
from typing import Any

from bertviz_core.training.run import Data, Json, Run

# A dict names keys ("key?" may be absent, "*" is any), a list gives the form of its items, a tuple allows either.
NUMBER = (int, float)
ROWS = [{"title": str, "tokens": [[str]]}]
FRAME = {
    **{"step": int, "seconds": NUMBER, "loss": NUMBER, "metrics": {"*": NUMBER}},
    **{"example": ROWS, "maps": [str], "points?": [[NUMBER]], "batch?": ROWS},
}
LEGEND = {
    "scores": [{"key": str, "label": str, "baseline": NUMBER, "baseline_label": str}],
    "maps": [{"title": str, "rows": [str], "columns": [str]}],
    "points?": {"title": str, "groups": [str], "labels?": [str], "hover?": [str]},
    **{"held_out": str, "maps_note": str, "parameters": int, "notes?": [str]},
}
REPORT = {"labels": [str], "texts": [str], "truth": [int], "probabilities": [[NUMBER]], "moved": {"*": NUMBER}}


def check(value: Any, form: Any) -> None:
    """Raises ValueError, KeyError or TypeError unless `value` has that form."""
    if not isinstance(value, type(form) if isinstance(form, dict | list) else form):
        raise TypeError(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(value)
    if isinstance(form, list):
        for item in value:
            check(item, form[0])
    elif isinstance(form, dict):
        for key, inner in form.items():
            for name in value if key == "*" else [key.removesuffix("?")]:
                if name in value or not key.endswith("?"):
                    check(value[name], inner)


def require(condition: bool) -> None:
    if not condition:
        raise ValueError


def check_run(run: Run) -> None:
    check(run.frames, [FRAME])
    if not run.frames:
        return
    check(run.legend, LEGEND)
    steps = [frame["step"] for frame in run.frames]
    require(
        steps[0] == 0 and steps == sorted(set(steps)) and steps[-1] <= run.recipe.steps and bool(run.legend["scores"])
    )
    require(all(score["key"] in frame["metrics"] for frame in run.frames for score in run.legend["scores"]))
    for frame in run.frames:
        _check_pictures(frame, run.legend)
    if run.recipe.task == "finetune":
        check(report := run.report, REPORT)
        count = len(report["labels"])
        require(len(report["texts"]) == len(report["truth"]) == len(report["probabilities"]) > 0)
        require(
            all(0 <= label < count for label in report["truth"]) and {count} == set(map(len, report["probabilities"]))
        )


def _check_pictures(frame: Json, legend: Json) -> None:
    sizes = [len(base64.b64decode(packed, validate=True)) for packed in frame["maps"]]
    require(sizes == [len(about["rows"]) * len(about["columns"]) for about in legend["maps"]])
    require(all(len(token) == 3 for row in frame["example"] + frame.get("batch", []) for token in row["tokens"]))
    if "points" in frame and "points" in legend:
        require([len(point) for point in frame["points"]] == [2] * len(legend["points"]["groups"]))


def check_data(data: Data) -> None:
    check(vars(data), {"documents": [[str]], "texts": [str], "labels": [str]})
    require(len(data.texts) == len(data.labels))
