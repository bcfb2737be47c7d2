"""Figures as Plotly's own JSON, in plain dictionaries.

Plotly's classes check every property as it is set, which takes most of a page's time. These take the same names, with
`marker_color` for `marker={"color": …}`, and check nothing. The tests put every figure through Plotly's checks instead.
"""

import base64
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

Spec = dict[str, Any]

UNSPLIT_NAMES = ("paper_bgcolor", "plot_bgcolor")  # their underscore is no path


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return deep_update({}, value)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "__array__"):  # a tensor, an array or a column; numbers travel as bytes, and the rest as lists
        array = np.asarray(value)
        return array if array.ndim and array.dtype.kind in "fiu" else array.tolist()
    return value


def deep_update(spec: Spec, changes: Mapping[str, Any]) -> Spec:
    """Changes `spec` in place, part by part. None removes a property."""
    for path, value in changes.items():
        name, _, rest = (path, "", "") if path in UNSPLIT_NAMES else path.partition("_")
        value = {rest: value} if rest else value
        if value is None:
            spec.pop(name, None)
        elif isinstance(value, Mapping):
            spec[name] = deep_update(spec[name] if isinstance(spec.get(name), dict) else {}, value)
        else:
            spec[name] = _plain(value)
    return spec


def _encode_arrays(part: Any) -> Any:
    """A trace with its arrays as bytes, in the form that plotly.js reads."""
    if isinstance(part, dict):
        return {name: _encode_arrays(value) for name, value in part.items()}
    if not isinstance(part, np.ndarray) or not part.size:
        return part
    kind = "i4" if part.dtype.kind in "iu" else "f8" if part.itemsize == 8 else "f4"
    shape = {"shape": ", ".join(map(str, part.shape))} if part.ndim > 1 else {}
    return {"dtype": kind, "bdata": base64.b64encode(part.astype(f"<{kind}").tobytes()).decode(), **shape}


def scatter(**properties: Any) -> Spec:
    return deep_update({"type": "scatter"}, properties)


def bar(**properties: Any) -> Spec:
    return deep_update({"type": "bar"}, properties)


def heatmap(**properties: Any) -> Spec:
    return deep_update({"type": "heatmap"}, properties)


class Figure:
    def __init__(self, traces: Iterable[Spec], layout: Mapping[str, Any]) -> None:
        self.data, self.layout = [deep_update({}, trace) for trace in traces], deep_update({}, layout)

    def update_layout(self, **changes: Any) -> Self:
        deep_update(self.layout, changes)
        return self

    def update_traces(self, **changes: Any) -> Self:
        for trace in self.data:
            deep_update(trace, changes)
        return self

    def add_trace(self, trace: Spec) -> Self:
        self.data.append(trace)
        return self

    def add_shape(self, **shape: Any) -> Self:
        self.layout.setdefault("shapes", []).append(deep_update({}, shape))
        return self

    def add_vline(self, x: float, line: Spec) -> Self:
        return self.add_shape(type="line", x0=x, x1=x, y0=0, y1=1, yref="paper", line=line)

    def to_dict(self) -> Spec:
        return {"data": [_encode_arrays(trace) for trace in self.data], "layout": self.layout}
