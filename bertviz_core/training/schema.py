"""The form of a saved run's JSON. A run may come from anywhere, so pages trust it only after this check."""

import base64
import sys
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

from bertviz_core.training.run import Json, TrainingData, TrainingRun

Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class ExampleRowSchema(TypedDict):
    title: str
    tokens: list[tuple[str, str, str]]


class FrameSchema(TypedDict):
    step: int
    seconds: Finite
    loss: Finite
    metrics: dict[str, Finite]
    example: list[ExampleRowSchema]
    maps: list[str]
    points: NotRequired[list[tuple[Finite, Finite]]]
    batch: NotRequired[list[ExampleRowSchema]]


class ScoreSchema(TypedDict):
    key: str
    label: str
    baseline: Finite
    baseline_label: str


class AttentionMapSchema(TypedDict):
    title: str
    rows: list[str]
    columns: list[str]


class PointsSchema(TypedDict):
    title: str
    groups: list[str]
    labels: NotRequired[list[str]]
    hover: NotRequired[list[str]]


class LegendSchema(TypedDict):
    scores: list[ScoreSchema]
    maps: list[AttentionMapSchema]
    points: NotRequired[PointsSchema]
    held_out: str
    maps_note: str
    parameters: int
    notes: NotRequired[list[str]]
    pairs: NotRequired[bool]  # whether a classifier reads two texts
    test: NotRequired[str]  # equal for runs whose data holds out the same rows


class ReportSchema(TypedDict):
    labels: list[str]
    texts: list[str]
    truth: list[int]
    probabilities: list[list[Finite]]
    moved: dict[str, Finite]


def check(value: Any, form: Any) -> None:
    """Raises ValueError unless `value` has that type."""
    msgspec.convert(value, form)


def require(condition: bool) -> None:
    if not condition:
        raise ValueError


def check_run(run: TrainingRun) -> None:
    check(run.frames, list[FrameSchema])
    if not run.frames:
        return
    check(run.legend, LegendSchema)
    steps = [frame["step"] for frame in run.frames]
    require(
        steps[0] == 0 and steps == sorted(set(steps)) and steps[-1] <= run.recipe.steps and bool(run.legend["scores"])
    )
    require(all(score["key"] in frame["metrics"] for frame in run.frames for score in run.legend["scores"]))
    for frame in run.frames:
        _check_pictures(frame, run.legend)
    if run.recipe.task == "finetune":
        check(report := run.report, ReportSchema)
        count = len(report["labels"])
        require(len(report["texts"]) == len(report["truth"]) == len(report["probabilities"]) > 0)
        require(
            all(0 <= label < count for label in report["truth"]) and {count} == set(map(len, report["probabilities"]))
        )


def _check_pictures(frame: Json, legend: Json) -> None:
    sizes = [len(base64.b64decode(packed, validate=True)) for packed in frame["maps"]]
    require(sizes == [len(about["rows"]) * len(about["columns"]) for about in legend["maps"]])
    if "points" in frame and "points" in legend:
        require(len(frame["points"]) == len(legend["points"]["groups"]))


def check_data(data: TrainingData) -> None:
    check([data.documents, data.texts, data.labels], tuple[list[list[str]], list[str], list[str]])
    check(data.pairs, list[str])
    require(len(data.texts) == len(data.labels) and len(data.pairs) in (0, len(data.texts)))
    require(type(data.held_out) is int and 0 <= data.held_out <= len(data.texts))
