"""What the training player writes, against what Python writes of the same numbers."""

import copy
import math
import re

import pytest
from playwright.sync_api import expect

from bertviz_core.ui import registry
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.training.player import WEB
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import Screen
from bertviz_core.viewer import assets
from bertviz_core.wording import number


class Offline(Screen):
    offline = True


@pytest.fixture
def play(browser):
    """Draws the copy task's recording once for each of these changes to the server's news of it."""
    view = registry.view("copy-task", {}, screen=Offline())
    (data,) = (part.data for part in view.all(Picture) if part.key == "player")
    source = assets.bundle(WEB / "player.js").replace("export default ", "window.draw = ")

    def drawn(*changes, last=None):
        runs = [copy.deepcopy(data["runs"][0]) | {"id": str(at)} for at in range(len(changes))]
        for one, changed in zip(runs, changes, strict=True):
            if last:
                last(one["saved"])
            one["saved"] |= changed
        page.set_content("<main></main>")
        page.evaluate(f"() => {{{source}\n}}")
        start = "data => draw({data, parentElement: document.querySelector('main'), setTriggerValue() {}})"
        page.evaluate(start, data | {"runs": runs})
        return page.get_by_test_id("training-player")

    with browser.new_page() as page:
        yield drawn


def test_scores_and_losses_are_written_as_in_the_sentences(browser):
    shares = [0, 1, 0.00004, 0.004, 0.125, 0.375, 0.0625, 0.996, 0.99996, math.nan, *(n / 116 for n in range(117))]
    with browser.new_page() as page:
        source = assets.bundle(WEB / "player" / "numbers.js")
        written = f"shares => {{{source}\nreturn shares.map(x => [percentage(x, 0), percentage(x, 1), amount(x, 3)])}}"
        assert page.evaluate(written, shares) == [
            [percentage(x), percentage(x, 1), "not a number" if math.isnan(x) else number(x, 3)] for x in shares
        ]


@pytest.mark.parametrize(("score", "shown"), [(0, "0.0%"), (0.9999, "99.99%"), (1, "100.0%")])
def test_the_key_gives_each_runs_latest_numbers(play, score, shown):
    def last(news):
        news["frames"][-1] |= {"loss": 0.0002, "metrics": news["frames"][-1]["metrics"] | {"exact_match": score}}

    player = play({}, {}, last=last)
    expect(player.locator('[data-score="exact_match"] b')).to_have_text(f"{shown} · {shown}")
    expect(player).to_contain_text("Training loss 0.0002 · 0.0002")


@pytest.mark.parametrize(
    ("news", "said"),
    [
        ([{}], "Step 240 of 240 · finished"),
        ([{"status": "paused", "steps": 1200}], "Step 240 of 1,200 · paused"),
        ([{}, {"status": "stopped"}], "stopped"),
        ([{"status": "queued", "place": 3}], "number 3 in the queue"),
        ([{"status": "running", "seconds_left": None}], "training"),
        ([{"status": "running", "seconds_left": left} for left in (2, 41.2)], "42 s left"),
        ([{"status": "running", "seconds_left": 600}], "10 min left"),
        ([{"status": ""}], "asking the server"),
    ],
)
def test_the_status(play, news, said):
    expect(play(*news).locator(".status")).to_contain_text(said)


def test_the_note_names_the_steps_of_the_runs_that_have_begun(play):
    player = play({}, {"status": "paused", "frames": []})
    player.get_by_role("button", name="Reset").click()
    expect(player.locator(".note")).to_have_text(
        "The player shows step 0. The rest of the page is about the latest weights, of step 240."
    )


DRAW_MAP = """(width) => {
  const [written, tokens] = [[], Array.from({ length: 40 }, (_, at) => `word${at}`)];
  CanvasRenderingContext2D.prototype.fillText = (text) => written.push(text);
  const look = { font: (size) => `${size}px sans-serif`, shade: () => "#000", weights: ["#fff", "#000"] };
  const maps = new Maps();
  maps.draw([{ title: "Map", rows: tokens, columns: tokens }], [btoa("\\0".repeat(41) + "\\xff")], look, width, 280);
  const { map, x, y, pitch } = maps.boxes[0];
  return [written, map.rows, maps.describe(x + 1.5 * pitch, y + 1.5 * pitch)];
}"""


@pytest.mark.parametrize("width", [250, 700])
def test_a_map_labels_every_row_and_column_that_it_draws(browser, width):
    source = re.sub("(?m)^export ", "", assets.bundle(WEB / "player" / "maps.js"))
    with browser.new_page() as page:
        written, drawn, hover = page.evaluate(f"(width) => {{ {source}\nreturn ({DRAW_MAP})(width); }}", width)
    assert 10 < len(drawn) < 40
    assert [text for text in written if text.startswith("word")] == drawn * 2
    assert f"Map, first {len(drawn)} tokens" in written
    assert hover == "Map\nword1 → word1: 1.00"
