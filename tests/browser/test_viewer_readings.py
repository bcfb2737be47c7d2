"""The viewer's sentence on attention that is even, saturated or causal, and its link to the lesson."""

import re

import pytest
import torch
from playwright.sync_api import expect

from bertviz_core.viewer.export import FORMATS
from bertviz_core.viewer.maps import AttentionMaps, View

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
        page.set_content(FORMATS["html"].write(maps, View(**view)).decode())
        expect(page.get_by_test_id("attention-viewer")).to_contain_text(expected, timeout=10_000)


def test_the_lesson_says_that_it_shows_one_head_in_pieces(user):
    user.open(model="bert-tiny", text="zookeeper sang", layer=1, head="mean", unit="words", token=1, target=2)
    user.page.get_by_role("link", name=re.compile("Open head 1 step by step, in pieces")).click()
    user.expect_alert("this is head 1, not the mean")
    user.expect_alert("shows pieces, not words")
    user.expect_reading("The query of zoo and the key of ##keeper")
    user.expect_query(head="1", unit=None)
