"""Watch a small BERT pre-train from random weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bertviz_core.checkpoints.home import TOY
from bertviz_core.exercises import bert
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData
from bertviz_core.training.tasks.pretrain import SIZES
from bertviz_core.ui.lesson import jump_button, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.training.deck_step import is_deck_step, offers_training
from bertviz_core.ui.training.launch import RUN_SETTINGS, recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.lesson import (
    LESSON_SETTINGS,
    before_training,
    choose_part,
    is_at_start,
    offer_training,
    recording,
)
from bertviz_core.ui.training.player import player, run_actions, run_settings
from bertviz_core.ui.training.run_list import run_list
from bertviz_core.ui.training.user_data import data_inputs, read_data
from bertviz_core.ui.view import View
from pages.pretrain.checks import CHECKS
from pages.pretrain.corpus import read_documents, show_documents, show_stories
from pages.pretrain.history import EXPERIMENTS
from pages.pretrain.objectives import show_example, show_masking_comparison
from pages.pretrain.readings import read_runs

VIEWS = {"train": "The run", "stories": "Read the stories", "documents": "Your documents"}
CORPORA = {"stories": "The stories", "own": "Your documents"}
SCHEDULES = {"joint": "MLM + NSP at once", "mlm-first": "MLM, then NSP"}
SIZE_LABELS = {name: f"{layers} layers, width {width}" for name, (layers, width) in SIZES.items()}
# Each trains two models from the same start, BERT's way and the other: the choice, and the score that decides.
QUESTIONS = {
    "Both directions or left to right?": ("direction", "right_clue"),
    "80/10/10 or always [MASK]?": ("masking", "without_mask"),
    "Train NSP after MLM: are the words forgotten?": ("schedule", "masked_accuracy"),
}
NO_DOCUMENTS = "There are no documents to train on yet. Add some here, then press Train again."


def _experiments(view: View, recipe: Recipe, data: TrainingData | str | None, changes: Mapping[str, object]) -> None:
    with view.slots["try_this"], view.row():
        for label, (choice, score) in QUESTIONS.items():
            variants: tuple = getattr(Recipe.preset("pretrain"), choice), EXPERIMENTS[choice]
            train_button(
                view, label, [replace(recipe, **{choice: variant}) for variant in variants], data, changes, score
            )
        jump_button(view, "See what it reads", {"part": "train", "view": "stories"})
        jump_button(view, "Bring your own text", {"part": "train", "view": "documents"})


def _show_code(view: View) -> None:
    view.code(bert.mask_tokens, bert.Bert, bert.pretraining_loss, formula=view.prose["Formula"])


def _show_player(view: View, shown: Sequence[TrainingJob], part: str) -> bool:
    """Returns whether the player waits at step 0. It is taller than a projector's screen, so the reading is above."""
    waiting = is_at_start(view, part)
    with view.group("start" if waiting else "outcome"):
        if waiting:
            before_training(view, shown, part)
        else:
            view.read(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
    player(view, shown, points_first=is_deck_step(view), at_start=part if waiting else "")
    return waiting


def _watch(view: View) -> None:
    _show_code(view)
    offer_training(view, Recipe.preset("pretrain"))
    view.explain(view.prose["What to watch"])
    waiting = _show_player(view, [recording(view, "toy")], "watch")
    show_prose(view, "The toy and its world", "How to read the player", *([] if waiting else ["What just happened"]))
    if not waiting:
        view.link("This model's attention", "", model=TOY)


def _recipe_labels(recipe: Recipe) -> dict[str, str]:
    return {
        "Size": SIZE_LABELS[recipe.size],
        "Schedule": SCHEDULES[recipe.schedule],
        "Direction": recipe.direction.replace("-", " "),
        "Masking": "80/10/10" if recipe.masking == "80-10-10" else "always [MASK]",
    }


def _show_runs(view: View) -> Sequence[TrainingJob]:
    shown = shown_runs(view, ["pretrain"], recording="toy")
    _show_player(view, shown, "train")
    run_actions(view, shown)
    run_settings(view, shown, _recipe_labels)
    return shown


def _train(view: View) -> None:
    if view.settings.choice("view", list(VIEWS)) == "train" and not offers_training(view):
        _show_runs(view)
        return _show_code(view)
    with view.row(align="bottom"):
        toolbar = view.row("recipe", "bottom")
        which = view.choices("View", "view", VIEWS)
    with view.further_settings():
        schedule = view.menu("Schedule", "schedule", SCHEDULES, width=190)
    with toolbar:
        corpus = "own" if which == "documents" else view.menu("Text", "corpus", CORPORA, width=160)
        recipe = recipe_controls(view, "pretrain", SIZE_LABELS, schedule=schedule)
    _show_code(view)
    if which == "documents":
        hint = "A blank line starts a new document."
        data_inputs(view, "Files: .txt, .jsonl, a table, or a zip of them", "Or paste text", hint)

    own = read_data(view, read_documents) if corpus == "own" else None
    data = TrainingData(own.corpus.documents) if own and own.corpus and not own.problem else None
    refusal = NO_DOCUMENTS if corpus == "own" and not data else None
    changes = {"view": "documents" if refusal else None, "corpus": "own" if corpus == "own" else None}
    with toolbar:
        label = "Train on these documents" if which == "documents" else "Train"
        train_button(view, label, [recipe], refusal or data, changes, variant="primary")
    _experiments(view, recipe, refusal or data, changes)

    if which == "train":
        return run_list(view, ["pretrain"], _show_runs(view))
    shown_runs(view, ["pretrain"], recording="toy")  # marks this tab as watching them, which keeps them training
    return show_stories(view) if which == "stories" else show_documents(view, own)


def show(view: View) -> None:
    part = choose_part(view, "pretrain")
    view.notes("What the scores mean, and how this differs from BERT")
    if part != "train":
        preset = dict.fromkeys(("view", "corpus", "schedule", "size", "steps", "lr", "seed"))
        _experiments(view, Recipe.preset("pretrain"), None, preset)
    {"watch": _watch, "example": show_example, "split": show_masking_comparison, "train": _train}[part](view)


PAGE = Page(
    "What does BERT learn from plain text?",
    show,
    settings=f"{LESSON_SETTINGS} {RUN_SETTINGS} size schedule corpus files pasted view stories story example",
    resumed_settings=f"{LESSON_SETTINGS} {RUN_SETTINGS} size schedule corpus files pasted",
    sample_queries="ending=true part=example part=split part=train view=stories view=documents",
    minimap="vectors layers answer",
    checks=CHECKS,
    uses_sidebar_model=False,
)
