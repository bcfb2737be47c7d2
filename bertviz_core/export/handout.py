"""A deck as one HTML file, which needs neither a server nor a network."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.checkpoints.hub import cache
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from bertviz_core.errors import COMMAND, DeckError, quoted
from bertviz_core.export.bundle import WEB, AssetBundle, page_class
from bertviz_core.export.document import standalone_document
from bertviz_core.export.offline_view import MissingModel, OfflineView, build_view
from bertviz_core.export.renderer import view_html
from bertviz_core.figures.tags import tag
from bertviz_core.server import host
from bertviz_core.server.identity import Caller
from bertviz_core.ui.lecture.presenting import PROJECTOR_SETTINGS, guesses_first, query_of, texts_of
from bertviz_core.ui.registry import ROUTES

BODY = """<nav aria-label="Pages">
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
</main>"""


def _step_name(number: int, step: DeckStep) -> str:
    return f"Step {number}, {quoted(step.title)}," if step.title else f"Step {number}"


def _check_pages(deck: Deck) -> None:
    for number, step in enumerate(deck.steps, 1):
        if step.path not in ROUTES:
            raise DeckError(
                f"{_step_name(number, step)} leads to {quoted('/' + step.path)}, which is no page of this app. "
                "Fix its link or remove the step. If the deck is from a newer BERT Explorer, update this one."
            )
        if ROUTES[step.path].group == "Teach":
            raise DeckError(
                f"{_step_name(number, step)} leads to a teacher's page, which has private notes. Remove it."
            )


def _what_is_missing(name: str, reason: str) -> str:
    if name.startswith(RUN_PREFIX):
        return (  # a run that is loaded gets a new id, which the old link does not hold
            "a training run that is not here. Remove the step. "
            "Load the run on its page, or train it again, and add that view in its place."
        )
    model = f"the model {quoted(name)}, which"
    if reason:
        return f"{model} could not be opened. {reason} Then export again, or remove the step."
    if host.is_class():
        return f"{model} is not one of this class's. Start the class with --offer for it, or remove the step."
    if name in CATALOGUE or (cache.is_repo_id(name) and not Path(name).is_dir()):
        return f"{model} is not on this computer. Fetch it with “{COMMAND} download {name}”, or remove the step."
    return (
        f"{model} is not open. If it is a folder of yours, open it in the app and hand the deck out from Decks. "
        "Or name it with --model, which the steps that name no model then use too."
    )


def _step_view(number: int, step: DeckStep, caller: Caller, on_status: Callable[[str], None]) -> OfflineView:
    query = {name: value for name, value in query_of(step).items() if name not in PROJECTOR_SETTINGS}
    try:
        return build_view(step.path, query, caller, on_status)
    except MissingModel as missing:
        raise DeckError(f"{_step_name(number, step)} needs {_what_is_missing(*missing.args)}") from None


def _title(step: DeckStep) -> str:
    return escape(step.title.strip() or ROUTES[step.path].page.question)


def _question(question: PollQuestion) -> str:
    choices = [tag("li", tag("bdi", escape(choice))) for choice in question.choices]
    inside = [tag("p", escape(question.text), {"dir": "auto"}), tag("ol", choices) if choices else ""]
    return tag("div", inside, {"class": "question"})


def _folded(answer: str, offline: OfflineView) -> str:
    """The texts that the question is about stay in sight, as on the projector."""
    redacted = map(offline.redactor.redact, texts_of(offline.light))
    texts = [tag("p", escape(text), {"class": "asked", "dir": "auto"}) for text in redacted]
    return "".join([*texts, tag("details", [tag("summary", "Show the answer"), answer], {"class": "answer"})])


def _step_page(number: int, step: DeckStep, offline: OfflineView, bundle: AssetBundle) -> str:
    view = view_html(offline, bundle)
    if step.question or guesses_first(step):
        view = _folded(view, offline)
    inside = [
        tag("h2", [tag("span", str(number)), " ", tag("bdi", _title(step))], {"tabindex": -1}),
        _question(step.question) if step.question else "",
        view,
    ]
    return tag("section", inside, {"class": f"page {page_class(offline.folder)}", "id": f"step-{number}"})


def _document(deck: Deck, pages: Sequence[str], bundle: AssetBundle) -> bytes:
    links = [tag("a", _title(step), {"href": f"#step-{at}", "dir": "auto"}) for at, step in enumerate(deck.steps, 1)]
    title, contents = deck.title.strip() or "A lecture", "".join(tag("li", link) for link in links)
    body = BODY.format(title=escape(title), contents=contents, pages="\n".join(pages))
    return standalone_document(title, body, bundle, WEB / "handout.js")


def write_handout(
    deck: Deck, caller: Caller, progress: Progress = no_progress, on_status: Callable[[str], object] = str
) -> bytes:
    """`progress` counts the steps, and may raise to stop. `on_status` is told what a step is waiting for."""
    if not deck.steps:
        raise DeckError("This deck has no steps, so there is nothing to hand out. Add a view to it first.")
    _check_pages(deck)
    bundle, total = AssetBundle(), len(deck.steps)
    pages: list[str] = []

    def report(text: str) -> None:
        progress(len(pages), total)
        on_status(text)

    for number, step in enumerate(deck.steps, 1):
        report("")
        pages.append(_step_page(number, step, _step_view(number, step, caller, report), bundle))
    progress(total, total)
    return _document(deck, pages, bundle)
