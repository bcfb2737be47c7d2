"""One core, and three small heads that give it a job."""

from dataclasses import replace

import streamlit as st

from bertviz_core.analysis.examples import TASK_EXAMPLES
from bertviz_core.analysis.question import WINDOW_TASKS, read
from bertviz_core.analysis.task_heads import fine_tuned_for
from bertviz_core.analysis.windows import position_when_retyped
from bertviz_core.checkpoints.catalogue import ANSWER_MODEL, CATALOGUE, ENTITY_MODEL, SENTIMENT_MODEL
from bertviz_core.ui import controls, presenter, state
from bertviz_core.ui.lesson import link_to, try_this
from bertviz_core.ui.page import title
from bertviz_core.ui.picker import PageEnds, chosen_name, current_model, loaded_model, model_picker
from bertviz_core.ui.safe import notice
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.tasks import views

TASKS = {"label": "Sentiment or topic", "tag": "Named entities", "answer": "Question answering"}
PUBLIC = {"label": SENTIMENT_MODEL, "tag": ENTITY_MODEL, "answer": ANSWER_MODEL}


def switch_task(task: str) -> None:
    """Each task opens on its own model, and on its own example unless the text is the user's."""
    keep = state.text("text") not in [example.text for example in TASK_EXAMPLES.values()] and task != "answer"
    state.change(task=task, tuned=None, entity=None, **{} if keep else {"text": None, "pair": None})


title("How does one core do many jobs?")
own = loaded_model() if chosen_name() in CATALOGUE else current_model()  # the user's own is never passed over
own_task = fine_tuned_for(own) if own else None  # a fine-tuned model in the sidebar comes before the public ones
task = state.choice("task", list(TASKS), own_task)
usual = chosen_name() if task == own_task else PUBLIC[task]
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    options = controls.bound("task", task, switch_task)
    st.segmented_control(
        "Task",
        list(TASKS),
        format_func=TASKS.__getitem__,
        required=True,
        label_visibility="collapsed",
        wrap=True,
        **options,
    )
    st.space("stretch")
    model_picker("tuned", usual, "Fine-tuned model", label_visibility="collapsed", width=300)

hint = "The passage that holds the answer" if task == "answer" else "Second sentence (optional)"
text, pair = sentence_pair(TASK_EXAMPLES[task], hint, own_words=False)
refuse_if_too_long(text, pair)
model = current_model("tuned", usual)
if fine_tuned_for(model) != task:
    notice(f"{model.name} has no head for {TASKS[task].lower()}. Choose a model that was fine-tuned for it.", "warning")
    st.button(f"Use {PUBLIC[task]}", on_click=state.change, kwargs={"tuned": PUBLIC[task]})
    raise PageEnds
encoded = read(model, task, text, pair)
text_notices(model, replace(encoded, dropped=0) if task in WINDOW_TASKS else encoded)
presenter.guess_first(model, encoded)

source = {"label": views.label_view, "tag": views.tag_view, "answer": views.answer_view}[task](model, encoded)
whole = same = {"model": model.name, "text": text, "pair": pair, "token": source.token}
if len(source.seen) < len(encoded):  # the other pages read one window's worth, so they get the answer's
    texts, token = source.seen.texts, position_when_retyped(model.tokenizer, source.seen, source.position)
    same = whole | {"text": texts[0], "pair": "".join(texts[1:]), "token": token}
with st.container(horizontal=True, gap="xsmall"):
    link_to("", "Its attention", **same)
    link_to("what-matters", "What the answer rests on", **whole)
    link_to("layer", "Inside a layer", **same)
    link_to("compare", "Against another model", sides="models", **same)

try_this(
    {
        "Can it read sarcasm?": {"task": "label", "text": "Great, another three hours of my life gone."},
        "Is Paris a place or a person?": {"task": "tag", "text": "Paris Okafor has never been to Paris."},
        "Ask what the passage does not say": {
            "task": "answer",
            "text": "Who painted the lighthouse?",
            "pair": TASK_EXAMPLES["answer"].pair,
        },
    }
)
