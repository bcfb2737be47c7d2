"""The sentence of the SVG export, against a recount of the weights."""

import random
import re
from xml.etree import ElementTree

import pytest
import torch

from bertviz_core.errors import NotFiniteError
from bertviz_core.viewer.maps import AttentionMaps, ViewerState
from bertviz_core.viewer.svg import to_svg
from tests.paper import shows

LABELS = ["[CLS]", "owls", "hunt", "mice"]


def caption(rows, **view):
    weights = torch.tensor(rows).float()[None, None]
    maps = AttentionMaps(weights, LABELS, [0, 1, 2, 3], LABELS, [0] * 4, [True, False, False, False], "")
    text = ElementTree.fromstring(to_svg(maps, ViewerState(**view))).findall("{*}text")[1].text
    return re.sub("[\u2068\u2069]", "", text).strip()


@pytest.mark.parametrize("hidden", [0, 1])
def test_the_pinned_tokens_favourites_and_the_hidden_share(hidden):
    draw = random.Random(hidden)
    for _ in range(40):
        counts = [[draw.randint(1, 3), *(draw.randint(0, 2) for _ in range(3))] for _ in range(4)]
        rows = [[count / sum(row) for count in row] for row in counts]
        said, seen = caption(rows, token=1, hide_special=bool(hidden)), rows[1][hidden:]
        if max(seen):
            name, others, weight = re.search(r"most at “(.+?)”(?: and (\d) other tokens?)? \(([\d.]+)", said).groups(
                "0"
            )
            assert (name, int(others)) == (LABELS[hidden + seen.index(max(seen))], seen.count(max(seen)) - 1)
            assert shows(weight, max(seen))
        else:
            assert "looks at none" in said
        assert ("tokens shown" in said) == bool(hidden)
        if hidden:
            assert shows(re.search(r"[\d.]+%", said)[0], 100 * sum(row[0] for row in rows[1:]) / 3)
        assert ("does not look at “hunt”" in caption(rows, token=1, target=2)) == (not rows[1][2])


@pytest.mark.parametrize(("weight", "said"), [(0.25, "Each"), (0, "Not every"), (0.1, "Not every"), (1, "Not every")])
def test_rows_are_said_to_sum_to_1_only_if_they_do(weight, said):
    assert caption([[weight] * 4] * 4) == f"{said} row sums to 1."


def test_a_nan_is_not_read():
    with pytest.raises(NotFiniteError):
        caption([[torch.nan] * 4] * 4, token=1)
