"""What was released keeps working: the teaching guide's links."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests import views

HERE = Path(__file__).parent
LINKS = (HERE / "released_links.txt").read_text("utf-8").split()


@pytest.mark.parametrize("link", LINKS)
def test_a_released_link_is_understood_whole(link):
    """tests/test_teaching.py checks their numbers."""
    view = views.run(urlsplit(link).path.strip("/"), **dict(parse_qsl(urlsplit(link).query)))
    assert (views.errors(view), view.settings.notices) == ([], [])
    assert view.figures or "guess=true" in link
