"""Watch a small BERT pre-train from random weights."""

from dataclasses import replace

from bertviz_core.analysis.pretraining import EXPERIMENTS
from bertviz_core.text.masking import mask_batch
from bertviz_core.text.pairs import build_pairs
from bertviz_core.training.loop import Trainer
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data
from bertviz_core.training.tasks.pretrain import SIZES, PretrainTask, new_network
from bertviz_core.ui.page import Page
from bertviz_core.ui.training.launch import RUN_SETTINGS, recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.own_data import ask_for_data, read_data
from bertviz_core.ui.training.player import player, run_actions
from bertviz_core.ui.training.shelf import shelf
from bertviz_core.ui.view import View
from pages.pretrain.readings import read_runs
from pages.pretrain.texts import read_documents, show_documents, show_stories

VIEWS = {"train": "Watch it learn", "stories": "Read the stories", "documents": "Your documents"}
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


def show(view: View) -> None:
    with view.row(align="bottom"):
        toolbar = view.row("recipe", "bottom")
        which = view.choices("View", "view", VIEWS)
    with view.further_settings():
        schedule = view.menu("Schedule", "schedule", SCHEDULES, width=190)
    with toolbar:
        corpus = "own" if which == "documents" else view.menu("Text", "corpus", CORPORA, width=160)
        recipe = recipe_controls(view, "pretrain", SIZE_LABELS, schedule=schedule)
    parts = PretrainTask.loss, Trainer.train_step, PretrainTask.scores, build_pairs, mask_batch, new_network
    view.code(*parts, formula=view.prose["Formula"])
    view.notes("What the scores mean, and how this differs from BERT")
    if which == "documents":
        hint = "A blank line starts a new document."
        ask_for_data(view, "Files: .txt, .jsonl, a table, or a zip of them", "Or paste text", hint)

    own = read_data(view, read_documents) if corpus == "own" else None
    data = Data(own.corpus.documents) if own and own.corpus and not own.problem else None
    refusal = NO_DOCUMENTS if corpus == "own" and not data else None
    changes = {"view": "documents" if refusal else None, "corpus": "own" if corpus == "own" else None}
    with toolbar:
        label = "Train on these documents" if which == "documents" else "Train"
        train_button(view, label, [recipe], refusal or data, changes, look="primary")
    with view.slots["try_this"]:
        try_this = view.row()
    for label, (choice, score) in QUESTIONS.items():
        ways: tuple = getattr(Recipe.preset("pretrain"), choice), EXPERIMENTS[choice]
        both, first = [replace(recipe, **{choice: way}) for way in ways], choice == "direction"
        with toolbar if first else try_this:
            train_button(view, label, both, refusal or data, changes, score, look="tall" * first)
    if corpus == "stories":
        with try_this:
            view.button("Bring your own text", {"view": "documents"})

    shown = shown_runs(view, ["pretrain"], recording="toy")
    if which != "train":
        return show_stories(view) if which == "stories" else show_documents(view, own)
    with view.group("outcome"):  # above the player, which is taller than a projector's screen
        view.read(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
    player(view, shown)
    run_actions(view, shown)
    return shelf(view, ["pretrain"], shown)


PAGE = Page(
    "What does BERT learn from plain text?",
    show,
    settings=f"{RUN_SETTINGS} size schedule corpus files pasted view stories story",
    resumes=f"{RUN_SETTINGS} size schedule corpus files pasted",
    samples="view=stories view=documents",
)
