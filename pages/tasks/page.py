"""One core, and the small heads that give it a job."""

from dataclasses import replace
from functools import partial

from bertviz_core.analysis.examples import TASK_EXAMPLES
from bertviz_core.analysis.question import WINDOW_TASKS, read
from bertviz_core.analysis.task_choice import PUBLIC, is_made_for
from bertviz_core.analysis.task_heads import fine_tuned_for
from bertviz_core.analysis.windows import position_when_retyped
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.text.example import Example
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Button, Buttons
from bertviz_core.ui.picker import candidate, chosen_name, current_model, model_menu, offer, use_own_model
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from pages.tasks import two_texts, views

TASKS = {
    "label": "Sentiment or topic",
    "tag": "Named entities",
    "answer": "Question answering",
    "similar": "Similarity",
    "rank": "Reranking",
}
EXAMPLES = TASK_EXAMPLES | {
    "similar": Example("Alike", "The doctor examined the child.", "A physician saw the kid."),
    "rank": Example("Search", "How do owls find prey?", "Owls find mice by hearing them move under the snow."),
}
HINTS = {
    "answer": "The passage that holds the answer",
    "similar": "The text to compare it with",
    "rank": "A passage that may fit the query",
}
OF_TWO_TEXTS = {"similar": two_texts.similarity_view, "rank": two_texts.relevance_view}
VIEWS = {"label": views.label_view, "tag": views.tag_view, "answer": views.answer_view}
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
    keep = not is_example and task != "answer" and (task not in OF_TWO_TEXTS or bool(pair.strip()))
    settings.change(task=task, tuned=None, entity=None, **{} if keep else {"text": None, "pair": None})


def show(view: View) -> None:
    name = chosen_name(view)  # a fine-tuned model in the sidebar comes before the public ones
    own = candidate(view, needed=name not in CATALOGUE and "tuned" not in view.settings)
    task = view.settings.choice("task", list(TASKS), fine_tuned_for(own) if own else None)
    usual = name if is_made_for(own, task) else PUBLIC[task]
    use_own_model(view, "tuned", usual, f"it was not made for {TASKS[task].lower()}" if own else "it is not open")
    hint = HINTS.get(task, "Second sentence (optional)")
    text, pair = sentence_pair(view, EXAMPLES[task], hint, own_words=False, ending=["entity"])
    with view.row():
        switch = partial(_switch_task, view.settings)
        buttons = [Button(f"task={one}", TASKS[one], partial(switch, one), "chosen" * (one == task)) for one in TASKS]
        view.add(Buttons("task", "Task", buttons, joined=True))
        view.spacer()
        model_menu(view, "tuned", usual, "Fine-tuned model", label_visibility="collapsed", width=300)
    view.try_this(EXPERIMENTS)
    refuse_if_too_long(text, pair)

    model = current_model(view, "tuned", usual)
    if task != "similar" and not is_made_for(model, task):  # any model has vectors to pool
        missing = f"{model.name} has no head for {TASKS[task].lower()}."
        view.notice(f"{missing} Choose a model that was fine-tuned for it.", "warning")
        offer(view, PUBLIC[task], setting="tuned")
        return None
    if task in OF_TWO_TEXTS:
        return OF_TWO_TEXTS[task](view, model, text, pair)
    return _with_a_head(view, model, task, text, pair)


def _with_a_head(view: View, model: Model, task: str, text: str, pair: str) -> None:
    encoded = read(model, task, text, pair)
    text_notices(view, model, replace(encoded, dropped=0) if task in WINDOW_TASKS else encoded)
    view.guess_first(model, encoded)
    source = VIEWS[task](view, model, encoded)
    whole = same = {"model": model.name, "text": text, "pair": pair, "token": source.token}
    if len(source.seen) < len(encoded):  # the other pages read one window's worth, so they get the answer's
        texts, token = source.seen.texts, position_when_retyped(model.tokenizer, source.seen, source.position)
        same = whole | {"text": texts[0], "pair": "".join(texts[1:]), "token": token}
    with view.row():
        view.link("Its attention", "", **same)
        view.link("What the answer rests on", "what-matters", **whole)
        view.link("Inside a layer", "layer", **same)
        view.link("Against another model", "compare", sides="models", **same)


PAGE = Page(
    "How does one core do many jobs?",
    show,
    settings="task",
    model_settings="tuned entity",
    samples="task=tag task=answer task=similar task=rank",
)
