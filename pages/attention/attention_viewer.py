"""The canvas viewer as a Streamlit component, with its view kept in the page's settings."""

from functools import partial

import streamlit as st

from bertviz_core.analysis.examples import FeaturedHead
from bertviz_core.analysis.patterns import measure_trace
from bertviz_core.api import Model
from bertviz_core.ui import selection, state
from bertviz_core.ui.browser import browser_button, component
from bertviz_core.ui.cache import remembered, traced
from bertviz_core.viewer import assets, packing
from bertviz_core.viewer.export import FORMATS
from bertviz_core.viewer.maps import MEAN, PARTS, UNITS, AttentionMaps, View


def read_view(model: Model, maps: AttentionMaps, pinned: int | None = None) -> View:
    """The view that the settings describe. `pinned` is the token to pin if they name none."""

    def parse_zoom(value: str) -> tuple[int, int, int] | None:
        size, row, column = value.split("-")
        parse = state.within(0, len(maps.labels))
        return state.within(2, len(maps.labels))(size), parse(row), parse(column)

    layer, head = selection.layer_and_head(model, allow_mean=True)
    token, target = selection.position("token", maps.labels, pinned), selection.position("target", maps.labels)
    if token is None and target is not None and state.came_by_link("target"):
        state.tell("The link's target was ignored: it needs a token that looks at it.")
    if not maps.is_pair and not state.came_by_link("part"):
        state.put(part=None)
    return View(
        layer,
        head,
        token,
        None if token is None else target,
        unit=state.choice("unit", UNITS),
        hide_special=state.flag("hide_special"),
        part=state.choice("part", PARTS),
        zoom=state.parsed("zoom", None, parse_zoom, "a size, a row and a column within the text, such as 20-0-0"),
    )


def _input_name() -> str:
    """Tells whether a report's positions count the tokens of the present text."""
    return f"{hash(tuple(map(state.current().values.get, ('model', 'text', 'pair')))):x}"


def _store_view(shown: View, has_default_pin: bool) -> None:
    """The browser's view becomes the settings, where the next run checks it like any link."""
    report = st.session_state["viewer"]["report"]
    if not report or report["serial"] == st.session_state.get("viewer_serial"):
        return
    view, plain = report["view"], View()
    st.session_state["viewer_serial"] = report["serial"]
    if (view["layer"], view["head"]) != (shown.layer, shown.head):  # or else each model may open on its own best head
        state.put(layer=view["layer"], head=view["head"])
    for name in ("unit", "hide_special", "part"):
        state.put(**{name: None if view[name] == getattr(plain, name) else view[name]})
    if report["input"] == _input_name():
        selection.forget("token")
        selection.forget("target")
        token = selection.NONE if view["token"] is None and has_default_pin else view["token"]
        state.put(token=token, target=view["target"], zoom=view["zoom"] and "-".join(map(str, view["zoom"])))


@remembered
def _head_labels(model: Model, text: str, pair: str) -> list[list[str]]:
    return measure_trace(model, traced(model, text, pair)).labels(model.tokenizer.special)


@remembered
def _overview(model: Model, text: str, pair: str, shown: View) -> bytes:
    maps = traced(model, text, pair).maps()
    name, labels = _name(model, text, pair, shown), _head_labels(model, text, pair)
    return packing.overview(maps, shown, packing.page_precision(maps), name=name, headLabels=labels)


def _name(model: Model, text: str, pair: str, shown: View) -> str:
    """Tells the browser which overview a detail belongs to."""
    return f"{hash((model, text, pair, shown)):x}"


def attention_viewer(
    model: Model, text: str, pair: str, view: View, has_default_pin: bool = False, remark: FeaturedHead | None = None
) -> None:
    """Two components: Streamlit sends a component's data again whenever any of it changes, and the heads are large."""
    maps = traced(model, text, pair).maps()
    precision = packing.page_precision(maps)
    shown = View() if precision else View(unit=view.unit, hide_special=view.hide_special, part=view.part)
    note = remark and {"text": remark.remark, "layer": remark.layer, "head": remark.head}
    serial = st.session_state.get("viewer_serial", 0)
    detail = packing.detail(
        maps, view, precision, overview=_name(model, text, pair, shown), input=_input_name(), serial=serial, note=note
    )
    with st.container(gap=None, key="viewer_holder"):
        component("overview")(key="viewer_overview", data=_overview(model, text, pair, shown))
        component("viewer", assets.style())(
            key="viewer",
            data=detail,
            default={"report": None},
            on_report_change=state.listening("viewer", partial(_store_view, view, has_default_pin)),
        )


def export_menu(maps: AttentionMaps, view: View) -> None:
    """Files are made only when they are asked for."""
    with st.popover("Export", key="export_menu"), st.container(gap="xxsmall", width=270, key="exports"):
        browser_button("picture", "PNG: the picture on screen", wide=True)
        for kind, form in FORMATS.items():
            st.download_button(
                f"{kind.upper()}: {form.purpose}",
                partial(form.write, maps, view),
                f"attention-layer{view.layer}-head{view.head}.{kind}",
                form.mime,
                on_click="ignore",
                width="stretch",
                key=f"export_{kind}",
            )


def head_link(text: str, pair: str, view: View) -> dict[str, object]:
    """The settings with which another page opens on the same view. It says so if it cannot show a mean, or words."""
    place = {"layer": view.layer, "head": view.head, "token": view.token, "target": view.target}
    return {"text": text, "pair": pair, **place, "unit": None if view.unit == View().unit else view.unit}


def head_link_label(view: View) -> str:
    head = "head 1" if view.head == MEAN else "this head"
    return f"Open {head} step by step" + (", in pieces" if view.unit == "words" else "")


def attention_formula(causal: bool) -> str:
    scores = r"\frac{QK^\top}{\sqrt{d}}" + " + M" * causal
    mask = r" \qquad M_{ij} = \begin{cases} -\infty & j > i \\ 0 & j \le i \end{cases}" * causal
    return rf"\mathrm{{Attention}}(Q, K, V) = \mathrm{{softmax}}\!\left({scores}\right) V{mask}"
