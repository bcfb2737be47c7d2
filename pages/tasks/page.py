"""One kind of model with different task heads: classification, tagging, question answering and search."""

from dataclasses import replace
from functools import partial

from bertviz_core.analysis.examples import TASK_EXAMPLES
from bertviz_core.analysis.question import WINDOW_TASKS, encode_for_task
from bertviz_core.analysis.tasks.default_models import DEFAULT_MODELS, supports_task
from bertviz_core.analysis.tasks.similarity import Similarity
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.analysis.tasks.windows import position_when_retyped
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.text.example import Example
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Button, ButtonGroup
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import (
    candidate_model,
    chosen_name,
    current_model,
    model_menu,
    offer_model,
    use_page_model,
)
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair, single_sentence, text_notices
from pages.tasks import head_views, pair_views
from pages.tasks.zero_shot_view import zero_shot_view

TASKS = {
    "label": "Sentiment or topic",
    "tag": "Named entities",
    "answer": "Question answering",
    "similar": "Similarity",
    "rank": "Reranking",
    "zero-shot": "Zero-shot labels",
}
EXAMPLES = TASK_EXAMPLES | {
    "similar": Example("Alike", "The doctor examined the child.", "A physician saw the kid."),
    "rank": Example("Search", "How do owls find prey?", "Owls find mice by hearing them move under the snow."),
    "zero-shot": Example("Any labels", "My sister scored twice before dinner."),
}
HINTS = {
    "answer": "The passage that holds the answer",
    "similar": "The text to compare it with",
    "rank": "A passage that may fit the query",
}
PAIR_VIEWS = {"similar": pair_views.similarity_view, "rank": pair_views.relevance_view}
VIEWS = {"label": head_views.label_view, "tag": head_views.tag_view, "answer": head_views.answer_view}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Can it read sarcasm?": {"task": "label", "text": "Great, another three hours of my life gone."},
    "Is Paris a place or a person?": {"task": "tag", "text": "Paris Okafor has never been to Paris."},
    "Ask what the passage does not say": {
        "task": "answer",
        "text": "Who painted the lighthouse?",
        "pair": TASK_EXAMPLES["answer"].pair,
    },
    "Are opposites alike?": {"task": "similar", "text": "The shop is open today.", "pair": "The shop is shut today."},
}


def _switch_task(settings: Settings, task: str) -> None:
    """Each task opens on its own model, and on its own example unless the text is the user's."""
    text, pair = settings.text("text"), settings.text("pair")
    is_example = any(text == one.text and pair in ("", one.pair) for one in EXAMPLES.values())
    keep = not is_example and task != "answer" and (task not in PAIR_VIEWS or bool(pair.strip()))
    settings.change(task=task, tuned=None, entity=None, **{} if keep else {"text": None, "pair": None})


def show(view: View) -> None:
    name = chosen_name(view)  # a fine-tuned model in the sidebar comes before the public ones
    sidebar_model = candidate_model(view, needed=name not in CATALOGUE and "tuned" not in view.settings)
    task = view.settings.choice("task", list(TASKS), fine_tuned_for(sidebar_model) if sidebar_model else None)
    default = name if supports_task(sidebar_model, task) else DEFAULT_MODELS[task]
    use_page_model(
        view, "tuned", default, f"it was not made for {TASKS[task].lower()}" if sidebar_model else "it is not open"
    )
    hint = HINTS.get(task, "Second sentence (optional)")
    if task == "zero-shot":
        text, pair = single_sentence(view, EXAMPLES[task], model_examples_first=False), ""
    else:
        text, pair = sentence_pair(view, EXAMPLES[task], hint, model_examples_first=False, resets=["entity"])
    with view.row():
        switch = partial(_switch_task, view.settings)
        buttons = [
            Button(f"task={one}", TASKS[one], partial(switch, one), "chosen" if one == task else "") for one in TASKS
        ]
        view.add(ButtonGroup("task", "Task", buttons, segmented=True))
        view.spacer()
        model_menu(view, "tuned", default, "Fine-tuned model", label_visibility="collapsed", width=230)
    view.try_this(EXPERIMENTS)
    refuse_if_too_long(text, pair)

    model = current_model(view, "tuned", default)
    if task != "similar" and not supports_task(model, task):  # any model has vectors to pool
        missing = f"{model.name} has no head for {TASKS[task].lower()}."
        view.notice(f"{missing} Choose a model that was fine-tuned for it.", "warning")
        offer_model(view, DEFAULT_MODELS[task], setting="tuned")
        return None
    if task == "zero-shot":
        return zero_shot_view(view, model, text)
    if task in PAIR_VIEWS:
        return PAIR_VIEWS[task](view, model, text, pair)
    return _show_task_head(view, model, task, text, pair)


def _show_task_head(view: View, model: Model, task: str, text: str, pair: str) -> None:
    encoded = encode_for_task(model, task, text, pair)
    text_notices(view, model, replace(encoded, dropped=0) if task in WINDOW_TASKS else encoded)
    view.guess_first(model, encoded)
    source = VIEWS[task](view, model, encoded)
    whole = same = {"model": model.name, "text": text, "pair": pair, "token": source.token}
    if len(source.window) < len(encoded):  # the other pages read one window, so link to the answer's
        texts, token = source.window.texts, position_when_retyped(model.tokenizer, source.window, source.position)
        same = whole | {"text": texts[0], "pair": "".join(texts[1:]), "token": token}
    with view.row():
        view.link("Its attention", "", **same)
        view.link("What the answer rests on", "what-matters", **whole)
        view.link("Inside a layer", "layer", **same)
        view.link("Against another model", "compare", sides="models", **same)


def _own_models(link: ParsedLink) -> list[str]:
    """The sidebar's model is loaded to see whether it can do the task, unless it is the default one, which cannot."""
    if tuned := link.model("tuned"):
        return [tuned]
    name, task = link.sidebar_model, link.query.get("task", "")
    if name == DEFAULT_MODEL:
        return [DEFAULT_MODELS.get(task, DEFAULT_MODELS["label"])]
    if (model := link.load(name)) is None:
        return [name]
    task = task if task in DEFAULT_MODELS else fine_tuned_for(model) or "label"
    return [name] if supports_task(model, task) else [name, DEFAULT_MODELS[task]]


PAGE = Page(
    "Classify, tag, answer and search",
    show,
    uses_sidebar_model=False,
    own_models=_own_models,
    results={Similarity: pair_views.show_similarity_result},
    settings="task labels hypothesis multi_label",
    model_settings="tuned entity",
    sample_queries="task=tag task=answer task=similar task=rank task=zero-shot",
)
