"""The viewer as a notebook's output, and `bv.view` on other models' attention."""

import re

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import bertviz_core as bv
from tests import oracle

# As a notebook shows an output: the HTML is set first, and then each script in it is made anew, which runs it.
SHOW_OUTPUT = """html => {
    const cell = document.body.appendChild(document.createElement("div"));
    cell.innerHTML = html;
    for (const old of cell.querySelectorAll("script")) {
        old.replaceWith(Object.assign(document.createElement("script"), {textContent: old.textContent}));
    }
}"""
EVEN = torch.full((2, 3, 4, 4), 0.25)


@pytest.mark.quick
def test_several_viewers_work_offline_and_apart(visit, tiny):
    tokens, outputs = oracle.outputs(oracle.TINY, "Owls hunt at night.", "Mice hide.")
    hostile = ["<img src=/probe.png>", "</script>", "Ġbee", "keeper"]
    shown = [
        tiny.trace("Cats chase mice"),
        bv.view(outputs.attentions, tokens, 7, layer=2, token=1),
        bv.view(EVEN, hostile),
    ]
    user = visit("about:blank", offline=True)
    for output in shown:
        user.page.evaluate(SHOW_OUTPUT, output._repr_html_())
    first, second, third = (user.viewer.nth(index) for index in range(3))
    expect(second).to_have_attribute("data-drawn", f"{len(tokens)}:2:1")
    second.press("ArrowRight")
    row = outputs.attentions[1][0, 1, 1]
    expect(second).to_contain_text(
        re.compile(rf"head 2, owls looks most at {re.escape(tokens[row.argmax()])}.*{row.max():.2f}")
    )
    expect(second.get_by_role("button", name="A→B")).to_be_visible()
    expect(first).to_have_attribute("data-drawn", "5:1:1")
    third.get_by_role("button", name="Words").click()
    expect(third.locator(".chip")).to_have_text([*hostile[:2], "beekeeper"])
    assert user.requests == []


@pytest.mark.parametrize(
    "form", [EVEN, EVEN.numpy(), EVEN[:, None], tuple(EVEN.bfloat16()[:, None]), EVEN.clone().requires_grad_()]
)
def test_the_usual_forms_fit(form):
    assert torch.equal(bv.view(form, list("abcd")).maps.attention, EVEN)


def test_a_matrix_a_layer_and_one_item_of_a_batch():
    weights = torch.rand(2, 5, 3, 4, 4, generator=torch.Generator().manual_seed(0)).softmax(dim=-1)  # a batch of 5

    def shown(attention, **options):
        return bv.view(attention, list("abcd"), **options).maps.attention

    assert torch.equal(shown(weights[1, 2, 0].numpy()), weights[1:, 2, :1])
    assert torch.equal(shown(weights[1, 2, 0].tolist()), weights[1:, 2, :1])
    assert torch.equal(shown(weights[1, 2].double().numpy()[::-1]), weights[1:, 2].flip(1))
    assert torch.equal(shown(tuple(weights), item=3), weights[:, 3])
    assert torch.equal(shown(weights[1], item=3), weights[1:, 3])
    with pytest.raises(bv.ExplorerError, match="item must be from 0 to 4"):
        shown(tuple(weights), item=5)


def test_cross_attention_keeps_its_two_texts_apart(tmp_path):
    weights = torch.rand(2, 1, 3, 2, 4, generator=torch.Generator().manual_seed(0)).softmax(dim=-1)
    shown = bv.view(tuple(weights), ["▁Eul", "en"], key_tokens=["▁Ow", "ls", "▁hunt", "</s>"], layer=2, head=3)
    shown.save(tmp_path / "all.npz")
    saved = np.load(tmp_path / "all.npz")
    assert (saved["tokens"].tolist(), saved["key_tokens"].tolist()) == (["Eul", "##en"], ["Ow", "##ls", "hunt", "</s>"])
    assert np.array_equal(saved["attention"], weights[:, 0])
    assert np.array_equal(saved["chosen"], weights[1, 0, 2])
    with pytest.raises(bv.ExplorerError, match="needs 4 key_tokens, not 2"):
        bv.view(tuple(weights), ["a", "b"], key_tokens=["c", "d"])


@pytest.mark.parametrize(
    ("attention", "tokens", "cause"),
    [
        (EVEN, list("abc"), "(2, 3, 4, 4), so it needs 4 tokens, not 3"),
        (EVEN, "abcd", "list of strings"),
        ((EVEN, EVEN), list("abcd"), "(2, 3, 4, 4): a batch of 2"),
        (EVEN[..., :3], list("abcd"), "(2, 3, 4, 3)"),
        (EVEN[0, 0, 0], list("abcd"), "shape (4,), but must be one (tokens, tokens) matrix"),
        ((EVEN[:1], EVEN[:1, :2]), list("abcd"), "(1, 3, 4, 4) and (1, 2, 4, 4)"),
        (None, list("abcd"), "eager"),
        ((), list("abcd"), "eager"),
        ("attention", list("abcd"), "outputs.attentions"),
        (EVEN - 1, list("abcd"), "after the softmax"),
    ],
)
def test_a_shape_that_does_not_fit_is_named(attention, tokens, cause):
    with pytest.raises(bv.ExplorerError) as raised:
        bv.view(attention, tokens)
    assert cause in str(raised.value)
