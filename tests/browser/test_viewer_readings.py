"""The viewer's sentence on attention that is even, saturated or causal, and its link to the lesson."""

import random
import re

import pytest
import torch
from playwright.sync_api import expect

from bertviz_core.viewer import assets, packing
from bertviz_core.viewer.export import FORMATS
from bertviz_core.viewer.maps import AttentionMaps, ViewerState
from tests.paper import shows

EVEN = torch.full((3, 3), 1 / 3)
SHARP = torch.tensor([[0.99997, 0.00003, 0]] * 3)
TWO = torch.tensor([[0.2, 0.4, 0.4]] * 3)
CAUSAL = torch.tensor([[1, 0, 0], [0.5, 0.5, 0], [0.6, 0.2, 0.2]])


@pytest.mark.parametrize(
    ("weights", "view", "expected"),
    [
        (EVEN, {"token": 1}, "owls looks equally at all 3 tokens (0.33 each)."),
        (EVEN, {}, "The strongest link between words: owls → hunt (0.33), tied with 1 other link."),
        (EVEN, {"token": 1, "target": 2}, "rank 1 of 2, tied with 1 other head."),
        (EVEN, {"token": 1, "target": 2}, "Every head gives this link the same weight."),
        (TWO, {"token": 0}, "looks most at owls and 1 other token (0.40 each)."),
        (SHARP, {"token": 1, "hide_special": True}, "looks most at owls (0.00003), among the tokens shown."),
        (SHARP, {"token": 1, "hide_special": True}, "over 99% goes to the hidden special tokens"),
        (CAUSAL, {"token": 1, "part": "ab"}, "owls looks at none of the tokens shown."),
        (CAUSAL, {"token": 1, "target": 2}, "owls does not look at hunt (0.00)"),
        (CAUSAL, {"token": 2}, "hunt looks most at [CLS] (0.60)."),
        (torch.ones(1, 1), {"token": 0}, "looks at [CLS] (1.00), the only token."),
    ],
)
def test_the_reading(browser, weights, view, expected):
    size = len(weights)
    labels, attention = ["[CLS]", "owls", "hunt"][:size], weights.expand(1, 2, size, size).contiguous()
    maps = AttentionMaps(attention, labels, [0, 1, 2][:size], labels, [0, 0, 1][:size], [True, False, False][:size], "")
    with browser.new_page() as page:
        page.set_content(FORMATS["html"].write(maps, ViewerState(**view)).decode())
        expect(page.get_by_test_id("attention-viewer")).to_contain_text(expected, timeout=10_000)


LABELS = ["[CLS]", "owls", "##et", "hunt", "mice"]
WORDS = [0, 1, 1, 2, 3]
SENTENCES = """([overview, detail]) => {
  const [all, own] = [overview, detail].map((bytes) => unpack(Uint8Array.from(bytes)));
  const scene = new Scene(all, own, { ...own.view, ...window.moved }, new Axes(all, own.view));
  const text = (parts) => element("p", {}, ...parts).textContent;
  const heads = (scene.links ?? []).map(({ layer, head }) => text(tooltip(scene, { layer, head })));
  const best = scene.links ? bestHeads(scene).map((part) => text([part])) : [];
  return { reading: text(reading(scene)), hidden: text(hiddenNote(scene)), heads, best, sums: scene.rowsSumToOne };
}"""


def maps_of(attention):
    special = [True, False, False, False, False]
    return AttentionMaps(attention, LABELS, WORDS, ["[CLS]", "owlset", "hunt", "mice"], [0] * 5, special, "")


@pytest.fixture(scope="module")
def said(browser):
    """What the viewer's own scripts say of some weights, in one blank page."""

    def sentences(attention, precision="float32", moved=None, **view):
        """`moved` changes the view in the browser alone, as a click in an exported file does."""
        packets = (
            pack(maps_of(attention), ViewerState(**view), precision) for pack in (packing.overview, packing.detail)
        )
        page.evaluate("(moved) => { window.moved = moved; }", moved)
        return page.evaluate(SENTENCES, [list(packet) for packet in packets])

    with browser.new_page() as page:
        page.add_script_tag(content=assets.bundle(assets.WEB / "standalone.js"))
        yield sentences


def drawn(seed):
    """Two layers of three heads, with weights in eighths, so that clear, tied and zero ones all come up."""
    draw = random.Random(seed)
    rows = [[picks.count(at) / 8 for at in range(5)] for picks in (draw.choices(range(5), k=8) for _ in range(30))]
    return torch.tensor(rows).view(2, 3, 5, 5)


def counted(pattern, text):
    return int(found[1]) if (found := re.search(pattern, text)) else 0


@pytest.mark.quick
@pytest.mark.parametrize("unit", ["pieces", "words"])
def test_a_heads_rank_and_its_ties_against_a_count(said, unit):
    for attention in [*map(drawn, range(12)), torch.zeros(2, 3, 5, 5)]:
        looking = [1, 2] if unit == "words" else [1]
        links = attention[:, :, looking, 3].mean(dim=-1).flatten().tolist()
        found = said(attention, token=1, target=3, unit=unit)
        ranks = [1 + sum(other > weight for other in links) for weight in links]
        assert f"rank {ranks[0]} of 6" in found["reading"]
        assert counted(r"tied with (\d+) other", found["reading"]) == links.count(links[0]) - 1
        assert ("does not look" in found["reading"]) == (not links[0])
        for hover, weight, rank in zip(found["heads"], links, ranks, strict=True):
            assert hover.endswith(f", rank {rank}" + (" (tied)" if links.count(weight) > 1 else ""))
        if len(set(links)) == 1:
            assert found["best"][0] == "Every head gives this link the same weight."
        else:
            strongest = sorted(range(6), key=lambda at: -links[at])[:5]
            assert [name[:3] for name in found["best"][1:-1]] == [f"{at // 3 + 1}-{at % 3 + 1}" for at in strongest]


@pytest.mark.quick
@pytest.mark.parametrize("hidden", [0, 1])
def test_favourites_and_the_hidden_share_against_a_count(said, hidden):
    for attention in map(drawn, range(12)):
        weights = attention[0, 0].tolist()
        found, row = said(attention, token=3, hide_special=bool(hidden)), weights[3][hidden:]
        name, weight = re.search(r"looks most at (\S+) [^(]*\(([\d.]+)", found["reading"]).groups()
        assert (name, shows(weight, max(row))) == (LABELS[hidden + row.index(max(row))], True)
        assert counted(r"and (\d) other token", found["reading"]) == row.count(max(row)) - 1
        second = sorted(row)[-2]
        runner_up = [LABELS[hidden + row.index(second)]] if second and row.count(second) == 1 else []
        assert re.findall(r"then at (\S+)", found["reading"]) == runner_up
        if hidden:
            assert shows(re.search(r"\d+%", found["hidden"])[0], 100 * weights[3][0])
        links = [(weights[a][b], a, b) for a in range(1, 5) for b in range(1, 5) if WORDS[a] != WORDS[b]]
        most, source, target = max(links, key=lambda link: link[0])
        between = said(attention, hide_special=bool(hidden))["reading"].partition("between words: ")[2]
        assert between.startswith(f"{LABELS[source]} → {LABELS[target]} (")
        assert counted(r"tied with (\d+) other", between) == [link[0] for link in links].count(most) - 1


@pytest.mark.quick
def test_in_noise_no_head_ties_and_rounding_makes_no_tie(said):
    noise = torch.randn(12, 12, 5, 5, generator=torch.Generator().manual_seed(0)).softmax(dim=-1)
    for precision in ("float32", "uint16", "uint8"):
        hovers = said(noise, precision, token=1, target=3)["heads"]
        assert sorted(counted(r"rank (\d+)$", hover) for hover in hovers) == list(range(1, 145))
    offline = " ".join(said(noise, "uint8", {"target": 4}, token=1, target=3)["heads"])
    assert ("too close to tell" in offline, "tied" in offline) == (True, False)
    assert [said(noise * scale)["sums"] for scale in (1, 0.5, 0)] == [True, False, False]


def test_the_png_has_the_sentence_of_the_screen(browser):
    attention = torch.randn(12, 12, 5, 5, generator=torch.Generator().manual_seed(0)).softmax(dim=-1)
    layer, head = divmod(int(attention[:, :, 1, 3].argmax()), 12)
    with browser.new_page() as page:
        page.set_content(FORMATS["html"].write(maps_of(attention), ViewerState(layer + 1, head + 1, 1, 3)).decode())
        expect(page.get_by_test_id("attention-viewer")).to_contain_text("rank 1 of 144.", timeout=10_000)
        page.evaluate("""() => {
          const { fillText } = CanvasRenderingContext2D.prototype;
          window.painted = [];
          CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            window.painted.push(text);
            fillText.call(this, text, ...rest);
          };
        }""")
        with page.expect_download() as saved:
            page.get_by_role("button", name="Save PNG").click()
        assert saved.value.path().read_bytes().startswith(b"\x89PNG")
        (caption,) = (text for text in page.evaluate("window.painted") if text.startswith("In layer"))
        assert caption.endswith(f"({attention[layer, head, 1, 3]:.2f}): rank 1 of 144.")


def test_the_lesson_says_that_it_shows_one_head_in_pieces(user):
    user.open(model="bert-tiny", text="zookeeper sang", layer=1, head="mean", unit="words", token=1, target=2)
    user.page.get_by_role("link", name=re.compile("Open head 1 step by step, in pieces")).click()
    user.expect_alert("this is head 1, not the mean")
    user.expect_alert("shows pieces, not words")
    user.expect_reading("The query of “zoo” and the key of “##keeper”")
    user.expect_query(head="1", unit=None)
