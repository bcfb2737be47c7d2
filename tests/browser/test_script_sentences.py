"""The words that a page's own script computes, each drawn in a blank page from what its view would send."""

import re

import pytest

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Picture
from bertviz_core.viewer import assets
from tests import oracle, views
from tests.paper import numbers, shows
from tests.tiny_families import save_tiny

DRAW = """async ([source, data]) => {
  const script = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  const parentElement = document.body.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
  script.default({ data, parentElement, setTriggerValue() {}, setStateValue() {} });
}"""


@pytest.fixture
def draw(browser):
    def drawn(view, script):
        (picture,) = (picture for picture in view.all(Picture) if picture.script.name == script)
        page.evaluate(DRAW, [assets.bundle(picture.script), picture.data])
        return page

    with browser.new_page(reduced_motion="reduce") as page:
        yield drawn


def test_the_search_for_a_piece_counts_its_tries(draw, tiny):
    word = "unflappability"
    page, rest = draw(views.run("tokens", model="bert-tiny", text=word, token=1), "ladder.js"), len(word)
    pieces = oracle.reference(oracle.TINY)[1].tokenize(word)
    for piece, search in zip(pieces, page.locator(".search").all(), strict=True):
        tries = rest - len(piece.removeprefix("##")) + 1  # one letter fewer each time
        lines = search.locator("li").all_text_contents()
        folded = [int(numbers(line)[0]) - 1 for line in lines if line.endswith(" more")]
        assert numbers(search.locator("b").text_content())[1] == len(lines) + sum(folded) == tries
        rest = tries - 1


def test_the_whole_model_accounts_for_every_token_and_orders_its_links(draw, tiny):
    text = "the dog saw a cat and " * 6 + "[MASK]."
    view = views.run("model", model="bert-tiny", text=text, open=2)
    page, (tokens, attention) = draw(view, "whole_model.js"), oracle.attention(oracle.TINY, text)
    page.wait_for_selector(".opened")
    labels = page.locator("svg text").all_text_contents()
    folded = [int(count) for label in labels for count in re.findall(r"⋯ (\d+) more", label)]
    assert folded
    assert sum(folded) + len(view.figures[0].data["rows"]) == len(tokens)
    sizes = [abs(float(cell)) for cell in page.locator("tr:has(button) td:nth-child(4)").all_text_contents()]
    assert sizes == pytest.approx(sorted(view.tables["Links"].effect.abs(), reverse=True), rel=6e-3)
    mean = attention[1, :, view.figures[0].data["opened"]["token"]].mean(dim=0)
    assert f"most at “{tokens[mean.argmax()]}” ({mean.max():.2f})" in page.locator(".opened p").text_content()


def test_a_written_step_gives_each_token_its_share(draw, tmp_path):
    theirs = save_tiny(tmp_path, "GPT2LMHeadModel")
    MODEL_STORE.open(str(tmp_path)).done.wait()
    page = draw(views.run("write", writer=tmp_path, text="The crow flew", length=2, step=1), "writing.js")
    inputs = oracle.reference(str(tmp_path), "GPT2LMHeadModel")[1]("The crow flew", return_tensors="pt")
    layers = theirs(**inputs, output_attentions=True).attentions
    mean = sum(layer[0, :, -1].mean(dim=0) for layer in layers).detach() / len(layers)
    titles = [chip.get_attribute("title") for chip in page.locator(".chip:not(.own)").all()]
    assert all(shows(title, 100 * weight) for title, weight in zip(titles, mean, strict=True))


def test_the_layers_diagram_names_the_heads_that_share_keys(draw, tmp_path):
    save_tiny(tmp_path, "LlamaForCausalLM")  # four heads, and two of keys
    MODEL_STORE.open(str(tmp_path)).done.wait()
    page = draw(views.run("layer", model=tmp_path, text="The crow", layer=2, head=3), "layer_diagram.js")
    assert "Head 3, one of 4; heads 3–4 share k and v" in page.get_by_test_id("layer-diagram").text_content()


def test_each_cell_of_the_head_grid_names_its_own_head(draw, tiny):
    view = views.run("atlas", model="bert-tiny", view="repeats")
    cells = [cell.get_attribute("aria-label") for cell in draw(view, "head_grid.js").locator(".cell").all()]
    rows = view.tables["Repeat scores"].itertuples()
    assert cells == [f"Layer {row.layer}, head {row.head}: {row.induction:.1%}" for row in rows]
