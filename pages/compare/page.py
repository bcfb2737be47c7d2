"""Two sentences in one model, or one sentence in two, side by side."""

from bertviz_core.analysis.compare import Comparison, default_second_text
from bertviz_core.analysis.examples import FULL, THIRSTY
from bertviz_core.api.provenance import arguments_of
from bertviz_core.checkpoints.catalogue import CATALOGUE, FINE_TUNED_FROM, SENTIMENT_MODEL, repo_id
from bertviz_core.checkpoints.home import RUN_PREFIX, TOY, is_built_in
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.server.permissions import may_use
from bertviz_core.server.runs import access
from bertviz_core.text.example import Example
from bertviz_core.text.words import count_words
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Button
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import (
    candidate_model,
    chosen_name,
    current_model,
    model_menu,
    switch_to,
    with_download_size,
)
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair, single_sentence, text_notices
from pages.compare import views

BANK, FLOODED, FILM = Example("Bank", "The bank closed."), "The bank flooded.", "The film was not bad at all."
SIDES = {"sentences": "Two sentences", "models": "Two models"}
VIEWS = {"attention": "Attention", "path": "One word's path"}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "In which layer do the two uses of “bank” diverge?": {"text": BANK.text, "view": "path"},
    "Thirsty or full: which head notices?": {"text": THIRSTY.text, "other": FULL.text, "layer": None, "head": None},
}


def _display_name(name: str) -> str:
    return "a model trained here" if name.startswith(RUN_PREFIX) else ModelName.parse(name).title


def _sentence_inputs(view: View) -> tuple[str, str]:
    left, right = view.columns(1, 1, gap="xsmall")
    with left:
        text = single_sentence(view, BANK)
    with right:
        view.about["other"] = other = view.settings.text(
            "other", FLOODED if text == BANK.text else default_second_text(text)
        )
        view.control("sentence", "Sentence B", "other", other, label_visibility="collapsed")
        if text != BANK.text and "other" not in view.settings and count_words(text) > 1:
            view.caption("Sentence B is yours without its last word, until you type another.")
    return text, other


def _second_model_candidates(name: str, parents: dict[str, str]) -> list[str]:
    """The model that this one was fine-tuned from, then those fine-tuned from it, then two small ones."""
    relatives = [parents.get(name, name), *(child for child in parents if parents[child] == name)]
    return [other for other in (*relatives, "distilbert-base-uncased", "bert-tiny") if other != name]


def _default_second_model(view: View, name: str, parents: dict[str, str]) -> str:
    """The base of the user's own model, even if it has yet to be downloaded. Otherwise a model that is here."""
    if name not in CATALOGUE and name in parents and may_use(view.caller, parents[name]):
        return parents[name]
    for other in _second_model_candidates(name, parents):
        if may_use(view.caller, other) and (is_built_in(other) or cache.find_snapshot(repo_id(other))):
            return other
    return TOY


def _fine_tuning_button(view: View, before: str, after: str) -> None:
    """The button names both models, since it changes the sidebar's."""
    settings = view.settings

    def start() -> None:
        switch_to(settings, (), before)
        switch_to(settings, (), after, "against")
        settings.put(sides="models", token=None, text=settings.values.get("text", FILM))

    view.examples |= {FILM, FULL.text}
    label = f"Before and after fine-tuning: {_display_name(before)} and {_display_name(after)}"
    label = with_download_size(view, label, *(name for name in (before, after) if name in CATALOGUE))
    if label and may_use(view.caller, before):
        view.add(Button("before_and_after", label, start), view.slots["try_this"])


def _base_models(view: View) -> dict[str, str]:
    """By the name of each fine-tuned model: the catalogue's, the user's runs, and the chosen one."""
    name, runs = chosen_name(view), [job for job in access(view.caller).own_runs() if job.run.recipe.task == "finetune"]
    own = None if name in CATALOGUE else candidate_model(view, needed=False)
    bases = FINE_TUNED_FROM | {job.model_name: job.run.recipe.base for job in runs if job.model_name}
    return bases | ({name: own.base} if own and own.base else {})


def show(view: View) -> None:
    name, parents = chosen_name(view), _base_models(view)
    two_models = view.settings.choice("sides", list(SIDES)) == "models"
    if two_models:
        text, pair = sentence_pair(view, BANK)
        other = text
    else:
        (text, other), pair = _sentence_inputs(view), ""
    with view.row():
        which = view.choices("View", "view", VIEWS)
        view.choices("Compare", "sides", SIDES)
        if default := _default_second_model(view, name, parents) if two_models else "":
            with view.row():
                view.caption("Model B")
                model_menu(view, "against", default, "Model B", label_visibility="collapsed", width=280)
    view.try_this(EXPERIMENTS)
    if name in parents or not view.has_own_model:
        tuned = name if name in parents else SENTIMENT_MODEL
        _fine_tuning_button(view, parents[tuned], tuned)
    view.notes("How the two are lined up")
    refuse_if_too_long(text, other, pair)

    first = current_model(view)
    second = current_model(view, "against", default) if two_models else first
    a, b = first.tokenizer.encode(text, pair, truncate=True), second.tokenizer.encode(other, pair, truncate=True)
    text_notices(view, *max((first, a), (second, b), key=lambda side: (side[1].dropped, len(side[1].unknown))))
    against = f"bv.load({second.name!r})" if two_models else repr(other)
    python = f"found = model.compare({text!r}, {against}, pair={pair or None!r}, truncate=True)"
    if which == "path":
        return views.show_word_path(view, (first, a, second, b), python)
    names = (_display_name(first.name), _display_name(second.name)) if two_models else (text, other)
    return views.show_attention(view, (first, a, second, b), names, python)


def show_result(view: View, comparison: Comparison) -> None:
    first, a, second, b = sides = arguments_of(comparison)
    view.about |= {"model": first.name} | dict(zip(("text", "pair"), a.texts, strict=False))
    view.about |= {"other": b.texts[0]} if first is second else {"second model": second.name}
    if view.choices("View", "view", VIEWS) == "path":
        return views.show_word_path(view, sides, "")
    names = (a.texts[0], b.texts[0]) if first is second else (_display_name(first.name), _display_name(second.name))
    return views.show_attention(view, sides, names, "")


def _own_models(link: ParsedLink) -> list[str]:
    if link.query.get("sides") != "models":
        return []
    own = None if link.sidebar_model in CATALOGUE else link.load(link.sidebar_model)
    if own and own.base:
        return [link.model("against", own.base)]
    candidates = _second_model_candidates(link.sidebar_model, FINE_TUNED_FROM)
    default = next((other for other in candidates if cache.find_snapshot(repo_id(other))), candidates[0])
    return [link.model("against", default)]


PAGE = Page(
    "What changes between the two?",
    show,
    own_models=_own_models,
    results={Comparison: show_result},
    settings="view sides other against",
    resumed_settings="other",
    sample_queries="view=path sides=models&against=toy sides=models&view=path&against=toy",
)
