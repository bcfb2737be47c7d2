"""A deck as one HTML file, which needs neither a server nor a network."""

import base64
import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from bertviz_core.errors import DeckError
from bertviz_core.export import libraries
from bertviz_core.export.bundle import AssetBundle
from bertviz_core.export.offline_view import OfflineView, check_pages, step_view
from bertviz_core.export.renderer import HtmlRenderer, named_value
from bertviz_core.server.identity import Caller
from bertviz_core.ui.lecture.presenting import guesses_first, texts_of
from bertviz_core.ui.markup import tag
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.view import View
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT


def write_handout(
    deck: Deck, caller: Caller, progress: Progress = no_progress, on_status: Callable[[str], object] = str
) -> bytes:
    """`progress` counts the steps, and may raise to stop. `news` hears what a step is waiting for."""
    if not deck.steps:
        raise DeckError("This deck has no steps, so there is nothing to hand out. Add a view to it first.")
    check_pages(deck)
    bundle, total = AssetBundle(), len(deck.steps)
    pages: list[str] = []

    def waiting(text: str) -> None:
        progress(len(pages), total)
        on_status(text)

    for number, step in enumerate(deck.steps, 1):
        waiting("")
        pages.append(step_page(number, step, step_view(number, step, caller, waiting), bundle))
    progress(total, total)
    return document(deck, pages, bundle).encode(errors="replace")


HERE = Path(__file__).parent
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data: blob:; font-src data:; "
    "base-uri 'none'; form-action 'none'"
)
LABELS = {"pair": "Second text"}  # of what a view is about; the others are named as they are
TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<body>
<nav aria-label="Pages">
<a href="#contents" class="deck" title="Contents" dir="auto">{title}</a>
<output id="place"></output>
<button type="button" id="back" title="Page Up">Back</button>
<button type="button" id="next" title="Page Down">Next</button>
<button type="button" id="print">Print</button>
</nav>
<main>
<section class="page" id="contents">
<h1 dir="auto" tabindex="-1">{title}</h1>
<ol>{contents}</ol>
<p class="caption">Made with BERT Explorer. <span class="on-screen">Page Down and Page Up turn the pages.</span>
Each page holds one view as the model computed it. To try another text or setting, you need the app.</p>
<noscript><p class="notice warning">The figures need JavaScript. Open this file in a browser.</p></noscript>
</section>
{pages}
</main>
<p id="needs-app" role="status"></p>
{scripts}
</html>
"""


def _title(step: DeckStep) -> str:
    return escape(step.title.strip() or ROUTES[step.path].page.question)


def _question(question: PollQuestion) -> str:
    choices = [tag("li", tag("bdi", escape(choice))) for choice in question.choices]
    inside = [tag("p", escape(question.text), {"dir": "auto"}), tag("ol", choices) if choices else ""]
    return tag("div", inside, {"class": "question"})


def _folded(answer: str, view: View) -> str:
    """The texts that the question is about stay in sight, as on the projector."""
    texts = [tag("p", escape(text), {"class": "asked", "dir": "auto"}) for text in texts_of(view)]
    return "".join([*texts, tag("details", [tag("summary", "Show the answer"), answer], {"class": "answer"})])


def step_page(number: int, step: DeckStep, made: OfflineView, bundle: AssetBundle) -> str:
    folder = ROUTES[step.path].folder
    bundle.pages[folder.name] = folder
    models_first = sorted(made.light.about.items(), key=lambda item: "model" not in item[0])
    about = [named_value(LABELS.get(name, name.capitalize()), text) for name, text in models_first if text]
    view = tag("div", about, {"class": "about"}) + HtmlRenderer(made, bundle).html()
    view = tag("div", view, {"class": "view stack"})
    if step.question or guesses_first(step):
        view = _folded(view, made.light)
    inside = [
        tag("h2", [tag("span", str(number)), " ", tag("bdi", _title(step))], {"tabindex": -1}),
        _question(step.question) if step.question else "",
        made.redactor.redact(view),
    ]
    return tag("section", inside, {"class": f"page of-{folder.name}", "id": f"step-{number}"})


def _style(bundle: AssetBundle) -> str:
    """A page's own style holds for its steps alone, and there `.view` stands for the body."""
    light, dark = asdict(LIGHT), asdict(DARK)
    names = ("paper", "panel", "ink", "faint", "rule", "attention")
    colours = "".join(f"--{name}: light-dark({light[name]}, {dark[name]});" for name in names)
    rules = [libraries.font_face_css(), f":root {{ {colours} }}", assets.read_text(HERE / "handout.css")]
    for name, folder in bundle.pages.items():
        if assets.exists(sheet := folder / "page.css"):
            own = re.sub(r"(?<![\w-])body\.", ".view.", assets.read_text(sheet).replace("#root ", ""))
            rules.append(f".of-{name} {{\n{own}}}")
    return "\n".join(rules)


def _scripts(bundle: AssetBundle) -> list[str]:
    """Nothing in them can end its element early."""
    sources = [
        libraries.plotly_script() if bundle.has_charts else "",
        libraries.katex_script() if bundle.has_formulas else "",
        bundle.as_script(),
        f'(() => {{"use strict";\n{assets.bundle(HERE / "handout.js")}\n}})();',
    ]
    return [re.sub("(?i)<(?=/script|!--)", r"\\x3c", source.replace("\r\n", "\n")) for source in sources if source]


def document(deck: Deck, pages: Sequence[str], bundle: AssetBundle) -> str:
    scripts = _scripts(bundle)
    digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    links = [tag("a", _title(step), {"href": f"#step-{at}", "dir": "auto"}) for at, step in enumerate(deck.steps, 1)]
    return TEMPLATE.format(
        policy=CONTENT_SECURITY_POLICY.format(scripts=" ".join(f"'sha256-{digest}'" for digest in digests)),
        title=escape(deck.title.strip() or "A lecture"),
        style=_style(bundle),
        contents="".join(tag("li", link) for link in links),
        pages="\n".join(pages),
        scripts="\n".join(tag("script", script) for script in scripts),
    )
