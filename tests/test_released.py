"""What was released keeps working: the documented names with their arguments, and the teaching guide's links."""

import inspect
import pkgutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests import views

HERE = Path(__file__).parent
NAMES = [line for line in (HERE / "released_names.txt").read_text().splitlines() if not line.startswith("#")]
LINKS = (HERE / "released_links.txt").read_text("utf-8").split()


def fault(line):
    """Why a call written against this line would now fail, or nothing."""
    name, is_callable, listed = line.removesuffix(")").partition("(")
    try:
        found = pkgutil.resolve_name(name)
        if is_callable:
            signature, arguments = inspect.signature(found), listed.split()
            by_name = {argument.strip("*="): None for argument in arguments}
            in_order = [argument.strip("=") for argument in arguments if not argument.startswith("*")]
            signature.bind(**{argument.strip("*"): None for argument in arguments if not argument.endswith("=")})
            signature.bind(**by_name)
            if list(signature.bind_partial(*in_order).arguments)[: len(in_order)] != in_order:
                return "its arguments have moved"
    except (ImportError, AttributeError, TypeError) as error:
        return str(error)
    return ""


def test_every_released_name_takes_its_released_arguments():
    assert NAMES
    assert {line: fault(line) for line in NAMES if fault(line)} == {}


@pytest.mark.parametrize("line", ["bertviz_core:gone", "bertviz_core:load(device= name=)", "bertviz_core:view(tokens)"])
def test_a_break_would_be_seen(line):
    assert fault(line)


@pytest.mark.parametrize("link", LINKS)
def test_a_released_link_is_understood_whole(link):
    """tests/test_teaching.py checks their numbers."""
    view = views.run(urlsplit(link).path.strip("/"), **dict(parse_qsl(urlsplit(link).query)))
    assert (views.errors(view), view.settings.notices) == ([], [])
    assert view.figures or "guess=true" in link
