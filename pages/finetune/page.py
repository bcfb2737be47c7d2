"""Teach a pre-trained BERT to label sentences."""

from collections.abc import Sequence

import pandas as pd

from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.checkpoints.home import TOY, is_built_in
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.errors import RunError
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.server.permissions import may_use, open_model
from bertviz_core.text.reviews import built_in_reviews
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import ENCODERS, Recipe
from bertviz_core.training.tasks.finetune import FinetuneTask
from bertviz_core.ui.lesson import jump_button, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.training.deck_step import folded_player, offers_training, results_come_first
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
from bertviz_core.ui.training.privacy import listed_runs
from bertviz_core.ui.training.run_list import run_list
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import wait_for
from pages.finetune import results
from pages.finetune.checks import CHECKS
from pages.finetune.own_rows import own_rows
from pages.finetune.transfer import WEIGHTS, show_transfer

VIEWS = {"mistakes": "Its mistakes", "moved": "How far the weights moved", "sentence": "Try a sentence"}
BASES = {"bert-tiny": "BERT-tiny", DEFAULT_MODEL: "BERT-base", TOY: "Toy"}
REVIEWS = "The built-in reviews, which are model-labelled"
SUMMARY = "How BERT is trained, in four steps"
RECIPE_AND_ROWS = f"{RUN_SETTINGS} base weights data files pasted text_column pair_column label_column header meanings"


def _choose_base(view: View, any_encoder: bool = False) -> str:
    """With `any_encoder`, also the other families, and the models that were opened in the sidebar."""
    opened = [name for name in MODEL_STORE.approved_names() if name not in CATALOGUE and not is_built_in(name)]
    others = {name: CATALOGUE[name].title for name in ENCODERS} | {name: ModelName.parse(name).title for name in opened}
    choices = BASES | {name: title for name, title in others.items() if any_encoder and name not in BASES}
    if not view.caller.is_owner:  # BERT-base is too large for a visitor to train
        choices = {name: choices[name] for name in ("bert-tiny", TOY) if may_use(view.caller, name)}
    own = [job for job in listed_runs(view) if job.run.recipe.task == "pretrain" and not job.active]
    choices |= {job.model_name: job.name for job in own if job.model_name}
    return view.menu("Start from", "base", choices, width=260 if own else 150)


def _offer_download(view: View, base: str) -> str:
    """If the base is not here, this offers it, and returns why training cannot start."""

    def download() -> None:
        if opening := open_model(view.caller, base):
            wait_for(view, opening)
            if opening.error:
                raise RunError(opening.error)

    if (entry := CATALOGUE.get(base)) is None or cache.find_snapshot(entry.repo):
        return ""
    with view.row():
        view.notice(missing := f"{base} is not on this computer yet. Download it, or start from the toy.")
        view.action(f"Download it ({entry.megabytes:,} MB)", download, "primary")
    return missing


def _training_controls(view: View, shown: Sequence[TrainingJob]) -> None:
    with view.row(align="bottom") as toolbar:
        source = view.menu("Rows", "data", {"reviews": "Reviews", "own": "My own"}, width=112)
        base = _choose_base(view, any_encoder=True)
        weights = view.menu("What learns", "weights", WEIGHTS, width=158)
    with view.further_settings():
        recipe = recipe_controls(view, "finetune", base=base, weights=weights)
    with view.group():  # one place above the player, however much it holds
        data = own_rows(view) if source == "own" else None
        data = _offer_download(view, base) or data
        if recipe.is_heavy:
            view.caption(
                "Without a GPU, such a model takes minutes. Unless its encoder is frozen, it needs gigabytes of memory."
            )
        if source == "own" and shown[0].recorded:
            view.caption("Until you press Train, the player shows a run on the built-in reviews, not on your rows.")

    # The three ways take the same steps on the same rows. Each has its own learning rate, unless the user has set one.
    shared = {"base": base, "seed": recipe.seed, "steps": recipe.steps} | (
        {"lr": recipe.lr} if "lr" in view.settings else {}
    )
    recipes = {way: Recipe.preset("finetune", weights=way, **shared) for way in WEIGHTS}
    with toolbar:
        train_button(view, "Train", [recipe], data, variant="primary")
    with view.slots["try_this"], view.row():
        train_button(view, "Compare all three", list(recipes.values()), data)
        label = "Freeze the encoder: do the dots move?"
        train_button(view, label, [recipes["frozen"]], data, {"weights": "frozen", "view": "moved"})
        train_button(view, "Train without pre-training", [recipes["random"]], data, {"weights": "random", "view": None})
        if source == "reviews":
            jump_button(view, "Train on your own labels", {"data": "own"})


def _recipe_labels(recipe: Recipe) -> dict[str, str]:
    return {"Start from": BASES.get(recipe.base, recipe.base_name), "What learns": WEIGHTS[recipe.weights]}


def _train(view: View) -> None:
    shown, waiting = shown_runs(view, ["finetune"], recording="reviews"), is_at_start(view, "train")
    has_results = not waiting and all(job.run.report and not job.active for job in shown)
    if results_come_first(view, has_results and ("run" in view.settings or "view" in view.settings)):
        return _results_first(view, shown, "train")
    if trains := offers_training(view):
        _training_controls(view, shown)
    player(view, shown, points_first=True, at_start="train" if waiting else "")
    run_actions(view, shown)
    run_settings(view, shown, _recipe_labels)
    outcome = view.group()
    if trains:
        run_list(view, ["finetune"], shown)
    with outcome:
        return _results(view, shown, "train", waiting)


def _results_first(view: View, shown: Sequence[TrainingJob], part: str) -> None:
    outcome = view.group()
    with folded_player(view):
        player(view, shown, points_first=True)
    with outcome:
        _results(view, shown, part, waiting=False)


def _results(view: View, shown: Sequence[TrainingJob], part: str, waiting: bool) -> None:
    if waiting:
        view.code(
            FinetuneTask.with_new_head, FinetuneTask.loss, formula=results.CLASSIFIER_FORMULA + results.LOSS_FORMULA
        )
        return before_training(view, shown, part)
    which = view.choices("View", "view", VIEWS)
    settled = [job for job in shown if not job.active and job.run.report]
    with view.group("outcome"):
        if len(settled) < len(shown):
            view.caption("A run's results appear here when it ends, or when you pause it.")
        if settled:
            {"mistakes": results.show_mistakes, "moved": results.show_weight_change, "sentence": results.show_sentence}[
                which
            ](view, settled)
    return None


def _watch(view: View) -> None:
    shown, waiting = [recording(view, "reviews")], is_at_start(view, "watch")
    if results_come_first(view, not waiting):
        return _results_first(view, shown, "watch")
    recipe = Recipe.preset("finetune")
    is_here = cache.find_snapshot(CATALOGUE[recipe.base].repo)
    offer_training(view, recipe, "" if is_here else f"{recipe.base} is not here yet. “Train your own” can download it.")
    view.explain(view.prose["What to watch"])
    player(view, shown, points_first=True, at_start="watch" if waiting else "")
    outcome = view.group()
    show_prose(view, "How a BERT comes to give a label", *([] if waiting else ["What just happened"]))
    view.heading(SUMMARY)
    view.markdown(view.prose[SUMMARY])
    with outcome:
        return _results(view, shown, "watch", waiting)


def _transfer(view: View) -> None:
    with view.row(align="bottom"):
        base, weights = _choose_base(view), view.choices("What learns", "weights", WEIGHTS)
    show_transfer(view, base, weights)


def show(view: View) -> None:
    part = choose_part(view, "finetune")
    with view.fold(REVIEWS):
        view.markdown(view.prose[REVIEWS])
        view.table(REVIEWS, pd.DataFrame(built_in_reviews(), columns=["Review", "Label"]), height=280)
    view.notes("What tutorials often get wrong")
    if part != "train":
        with view.slots["try_this"], view.row():
            jump_button(view, "Set up a run in which only the head learns", {"part": "train", "weights": "frozen"})
            jump_button(view, "Set up a run without pre-training", {"part": "train", "weights": "random"})
            jump_button(view, "Train on your own labels", {"part": "train", "data": "own"})
    {"watch": _watch, "kept": _transfer, "train": _train}[part](view)


PAGE = Page(
    "How does BERT learn a new task?",
    show,
    settings=f"{LESSON_SETTINGS} {RECIPE_AND_ROWS} view",
    resumed_settings=f"{LESSON_SETTINGS} {RECIPE_AND_ROWS}",
    sample_queries="ending=true part=kept part=train view=moved view=sentence data=own",
    minimap="answer",
    checks=CHECKS,
    uses_sidebar_model=False,
    own_models=lambda link: [link.model("base", "bert-tiny")],
)
