"""The routes, parameters and links that the first release's docs show.

Do not update these when the docs change: saved decks and bookmarks hold them.
"""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import Settings
from tests import views

LINKS = Path(__file__).with_name("links.txt").read_text("utf-8").split()
ON_EVERY_PAGE = "model text pair layer head token present guess checked"
PARAMETERS = {
    "": "target unit hide_special part zoom",
    "model": "task hide ask answer link cut open",
    "write": "writer chat length temperature top_k top_p seed picks step look",
    "tokens": "view dimension scale centred corpus size",
    "positions": "view positions seed length width base position dimension shift unpaired target",
    "layer": """view vectors looker step target scale causal slices rows matrix
        kind layers heads width neurons vocabulary""",
    "masking": "view steps rate split seed whole masks epochs draws",
    "fill-mask": "view hide mask word reveal stop writer",
    "next-sentence": "view segments label seed document1 document2 sentences colour",
    "copy-task": "part ending run sequence",
    "pretrain": "part ending run example",
    "finetune": "part ending run base",
    "atlas": "view source measure treebank relation sentence score seed sentences files parses",
    "what-matters": "view task answer measure off blank clean corrupt wanted rival by",
    "compare": "view sides other against",
    "tasks": "task tuned entity",
    "data": "",
    "glossary": "find order",
}
VALUES = {  # a route and a parameter, with any setting that it depends on, and its documented values
    "/?unit": "pieces words",
    "/?head": "mean",
    "/?token": "none",
    "/?text=i+play&pair=i+like+chess&part": "all aa ab ba bb",
    "/tokens?view": "pieces cuts vectors neighbours vocabulary",
    "/positions?view": "shuffle clocks table waves similarity rotation",
    "/layer?view": "hand layer models",
    "/layer?view=hand&vectors": "1,-1,-1,-1,0,1",
    "/masking?view": "training draw fates tally epochs strategies",
    "/masking?view=draw&split": "80-10-10",
    "/fill-mask?view": "guesses sides gpt layers",
    "/next-sentence?view": "answer pairs loss map attention",
    "/copy-task?part": "watch designs train",
    "/pretrain?part": "watch example split train",
    "/finetune?part": "watch kept train",
    "/atlas?view": "habits alike syntax repeats",
    "/atlas?view=repeats&score": "induction previous_token duplicate_token",
    "/atlas?text=i+like+chess&source": "text",
    "/what-matters?view": "heads pruning words patching",
    "/what-matters?measure": "probability log-odds",
    "/what-matters?off": "1-2,2-1",
    "/what-matters?view=patching&clean=he+likes+[MASK]&corrupt=she+likes+[MASK]&wanted=chess&rival=the&by": (
        "head residual"
    ),
    "/compare?sides": "sentences models",
    "/compare?view": "attention path",
    "/tasks?task": "label tag answer similar rank",
    "/glossary?order": "alphabet course",
}


def opened(link, **more):
    return views.run(urlsplit(link).path.strip("/"), **dict(parse_qsl(urlsplit(link).query)), **more)


@pytest.mark.parametrize("path", PARAMETERS)
def test_a_route_takes_its_parameters(path):
    link = dict.fromkeys(f"{ON_EVERY_PAGE} {PARAMETERS[path]} undocumented".split(), "")
    (notice,) = Settings.from_query(link, ROUTES[path].page.setting_names, Caller(OWNER)).notices
    assert "undocumented" in notice


@pytest.mark.parametrize("start", VALUES)
def test_a_parameter_takes_its_values(start):
    def is_ignored(value):
        return any("was ignored" in notice for notice in opened(f"{start}={value}", model="toy").settings.notices)

    assert list(filter(is_ignored, [*VALUES[start].split(), "undocumented"])) == ["undocumented"]


@pytest.mark.parametrize("link", LINKS)
def test_a_link_of_the_teaching_guide_is_understood_whole(link):
    """tests/test_teaching.py checks their numbers."""
    view = opened(link)
    assert (views.errors(view), view.settings.notices) == ([], [])
    assert view.figures or "guess=true" in link
