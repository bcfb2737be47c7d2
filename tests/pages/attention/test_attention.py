"""What the Attention page sends to its viewer, and what it makes of the viewer's reports."""

import json
from dataclasses import asdict

import pytest

from bertviz_core.analysis.examples import featured_head
from bertviz_core.server.work_queue import QUEUE
from bertviz_core.ui import export_menu
from bertviz_core.viewer.maps import ViewerState
from bertviz_core.viewer.svg import to_svg
from tests.made import GPT, TEXT, made
from tests.views import again, click, enter, errors, run

LINK = {"model": "bert-tiny", "text": "Owls hunt mice", "layer": 1, "head": 1}


def detail(view):
    packet = view.figures[0].data
    return json.loads(packet[4 : 4 + int.from_bytes(packet[:4], "little")])


def report(view, **changes):
    """What the browser sends after a change to this view."""
    sent = detail(view)
    return {**sent, "view": sent["view"] | changes, "serial": sent["serial"] + 1}


def hear(view, sent):
    view.figures[0].on_state["report"](sent)
    return again(view)


def test_a_report_becomes_the_settings_and_one_step_of_history(tiny):
    view = run("", **LINK)
    view = hear(view, report(view, head="mean", token=1, target=2, unit="words", zoom=[2, 0, 1]))
    assert detail(view)["view"] == asdict(ViewerState(1, "mean", 1, 2, "words")) | {"zoom": [2, 0, 1]}
    assert (detail(view)["serial"], view.settings.change_count, view.settings.values["zoom"]) == (1, 1, "2-0-1")


def test_a_report_for_an_older_text_pins_nothing_in_the_newer(tiny):
    late = report(view := run("", **LINK), head=2, token=1, target=2)
    view = hear(enter(view, "Sentence", "Cats chase string"), late)
    assert (detail(view)["view"], detail(view)["serial"]) == (asdict(ViewerState(1, 2)), 1)


def test_a_report_for_another_model_or_visit_chooses_no_head(tiny):
    late = report(view := run("", **LINK), head=2, token=1)
    assert detail(hear(run("", **LINK), late))["view"] == asdict(ViewerState())
    view.settings.change(model="toy", layer=None, head=None)
    assert not {"head", "token"} & set(hear(again(view), late).settings.values)


def test_going_back_to_the_head_on_show_before_it_is_redrawn(tiny):
    view = run("", **LINK)
    view.figures[0].on_state["report"](report(view, head=2))
    assert detail(hear(view, report(view, head=1)))["view"]["head"] == 1


@pytest.mark.parametrize("change", [{"layer": [1], "head": None}, {"token": 99, "zoom": "x"}, {"unit": {}, "part": 3}])
def test_nonsense_in_a_report_is_dropped(tiny, change):
    view = hear(view := run("", **LINK), report(view, **change))
    view = hear(view, "nonsense")
    assert not errors(view)
    assert detail(view)["view"] | {"layer": 1, "head": 1} == asdict(ViewerState())


def test_an_example_drops_the_last_ones_link(tiny):
    view = click(run("", model="bert-tiny", token=8, target=2), "“it” was full")
    assert (detail(view)["view"]["token"], detail(view)["view"]["target"]) == (8, None)


@pytest.mark.parametrize(("repeats", "expected"), [(1, ["trace_text"]), (6, ["trace_text", "_pack_overview"])])
def test_a_short_text_is_one_job_a_longer_two_and_a_new_head_none(tiny, monkeypatch, repeats, expected):
    view, jobs, add = run("", **LINK), [], QUEUE._add
    monkeypatch.setattr(QUEUE, "_add", lambda key, *rest: jobs.append(key[1]) or add(key, *rest))
    view = enter(view, "Sentence", "Seven herons counted their jobs. " * repeats)
    hear(view, report(view, head=2, token=1))
    assert jobs == expected


def test_every_file_names_the_model_and_the_text(tiny):
    names = [file.name for file in export_menu.downloads(run("", **LINK)).values()]
    assert names == [
        f"attention-layer1-head1-bert-tiny-owls-hunt-mice.{kind}" for kind in ("svg", "html", "csv", "npz")
    ]


def test_the_drawing_and_the_remark_name_ties():
    maps = made("query").trace(TEXT).maps()
    assert "and 5 other tokens (0.17 each)." in to_svg(maps, ViewerState(token=1)).decode()
    assert "(0.17 each) among the tokens shown. 33%" in to_svg(maps, ViewerState(token=1, hide_special=True)).decode()
    pair = made(causal=True).trace("owls", "hunt").maps()
    assert "looks at none of the tokens shown. 100%" in to_svg(pair, ViewerState(token=1, part="ab")).decode()
    assert "none has a top link" in featured_head(made("query")).remark
    assert "cannot see the last word" in featured_head(made(**GPT)).remark
