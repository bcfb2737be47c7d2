"""Train again from one base and seed, on the training file as it was and as corrected, and compare the two."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bertviz_core.analysis.evaluation.predictions import Predictions, inputs_of
from bertviz_core.analysis.evaluation.scoring import score_texts
from bertviz_core.analysis.evaluation.targets import class_names
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.home import EXAMPLE_MISLABELLED, RUN_PREFIX
from bertviz_core.errors import ExplorerError, RunError, quoted
from bertviz_core.server.cache import KeyedArgument, cached
from bertviz_core.server.permissions import may_use
from bertviz_core.server.runs import access, jobs
from bertviz_core.text.files.label_mapping import LabelMapping, has_only_numbers
from bertviz_core.training import run_files
from bertviz_core.training.access import MAX_NAME_LENGTH
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import ENCODERS, Recipe
from bertviz_core.training.run import DROPPED, TrainingData
from bertviz_core.training.tasks.finetune import BATCH_SIZE, require_encoder
from bertviz_core.training.tasks.labelled_rows import given_held_out, usable_rows
from bertviz_core.ui.training.launch import LEARNING_RATES, format_lr, max_steps, play
from bertviz_core.ui.training.player import player
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.file_menus import UNSET
from bertviz_core.wording import counted
from pages.data.data_file import DataFile
from pages.data.file_run import FileRun, evaluate_call
from pages.data.label_menus import LIST_SETTINGS

RECIPE_SETTINGS = ("base", "steps", "lr", "seed")
SIDES = ("as it was", "corrected")
# Where the classifier's own recipe is unknown. A run must learn the wrong labels too, or it cannot repeat the mistakes
# that they cause. For that, a small model needs more than the usual three epochs.
EPOCHS, SMALL_BASE_EPOCHS = 3, 8
WATCHED_ROWS = 200  # test rows that the curves are drawn for while the runs train


def _classes(file: DataFile) -> tuple[str, ...]:
    """The new models' names for the classes: the classifier's own, or the file's if that has only numbers."""
    labels = file.labels.model_labels
    if len(labels) > 1 and has_only_numbers(labels) and "" in file.labels.cells:
        return tuple(file.labels.cell_for(tuple(one)) for one in np.eye(len(labels)))
    return class_names(labels)


def _labels(targets: np.ndarray, classes: Sequence[str]) -> list[str]:
    """Each row's class, or DROPPED if it has none."""
    index = np.nan_to_num(targets).argmax(axis=1) if targets.shape[1] > 1 else np.nan_to_num(targets[:, 0]).astype(int)
    return [DROPPED if none else classes[at] for at, none in zip(index, np.isnan(targets).all(axis=1), strict=True)]


def training_data(file: KeyedArgument[DataFile], test: KeyedArgument[Predictions]) -> list[TrainingData]:
    """For each of the SIDES. Both have the same rows, and so the same batches, and the same test rows."""
    training, classes = file.value, _classes(file.value)
    tested = zip(test.value.texts, _labels(test.value.targets, classes), strict=True)
    watched = [(*texts, label) for texts, label in tested if label != DROPPED]
    watched = watched[:: max(1, math.ceil(len(watched) / WATCHED_ROWS))]
    corrected, found = np.where(training.corrected.dropped[:, None], math.nan, training.corrected.targets), []
    sides = (_labels(targets, classes) for targets in (training.labels.targets.values, corrected))
    rows = [row for row in zip(inputs_of(training.rows.value), *sides, strict=True) if row[1:] != (DROPPED, DROPPED)]
    for side in ([(*texts, was) for texts, was, _ in rows], [(*texts, now) for texts, _, now in rows]):
        texts, pairs, labels = zip(*side, *watched, strict=True)
        found.append(TrainingData([], list(texts), list(labels), list(pairs) if any(pairs) else [], len(watched)))
    return found


def _own_recipe(model: Model) -> Recipe | None:
    if model.name == EXAMPLE_MISLABELLED:
        return Recipe.preset("finetune", base=model.base)
    with suppress(RunError, IndexError):
        return replace(run_files.read_run(model.sentence_files.folders[0]).recipe, restarts=())
    return None


def _choose_base(view: View, model: Model) -> str:
    """The empty string while it is neither known nor chosen."""
    caller, known = view.caller, model.base if model.base and may_use(view.caller, model.base) else ""
    name = picker.chosen_name(view, "base", known or UNSET)
    switch = partial(picker.switch_to, view.settings, RECIPE_SETTINGS[1:], setting="base")
    names = [one for one in ENCODERS if may_use(caller, one) and (caller.can_teach or one == "bert-tiny")]
    choices = {one: "A model trained here" if one.startswith(RUN_PREFIX) else one for one in (name, known) if one}
    choices |= {one: f"{one} · {CATALOGUE[one].megabytes:,} MB" for one in names}

    def typed(text: str) -> None:
        if text := text.strip().strip("\"'"):
            switch(text)

    view.control("menu", "Start from", "base", name, switch, choices=choices, width=270)
    if caller.is_owner:
        view.control("line", "Or a hub id or folder", "base_name", "", typed, width=220)
    return "" if name == UNSET else name


def _choose_recipe(view: View, base: str, own: Recipe | None, rows: int) -> Recipe:
    if not own:
        own = Recipe.preset("finetune", base=base)
        epochs = SMALL_BASE_EPOCHS if own.has_small_base else EPOCHS
        own = replace(own, steps=max(own.steps, epochs * math.ceil(rows / BATCH_SIZE)))
    most = max_steps(view, with_more=True)
    with view.further_settings(), view.row():
        steps = view.number_box("Steps", "steps", min(own.steps, most), 1, most, step=100, width=110)
        rates = {rate: format_lr(rate) for rate in sorted({*LEARNING_RATES, own.lr})}
        rate = view.menu("Learning rate", "lr", rates, own.lr, width=115)
        seed = view.number_box("Seed", "seed", own.seed, 0, 2**32 - 1, width=110)
    return replace(own, steps=steps, lr=rate, seed=seed)


def _start(view: View, recipe: Recipe, file: DataFile, test: KeyedArgument[Predictions]) -> None:
    """A run that this server has already made for the user is not trained again."""
    rights, both, ids = access(view.caller), view.compute(training_data, file.keyed, test), []
    for data in both:  # so that neither run starts if one of them cannot
        given_held_out(data, usable_rows(data)[0])
    for side, data in zip(SIDES, both, strict=True):
        if not (job := jobs().find_duplicate(recipe, data, among=rights.owns)):
            (job,) = rights.start([recipe], data)
            rights.rename(job, f"{file.name[: MAX_NAME_LENGTH - 12]} {side}")
        ids.append(job.id)
    view.settings.change(**dict.fromkeys([*LIST_SETTINGS, "search"]), view="models", retrained=",".join(ids))
    play(view, from_start=True)


def offer_training(view: View, run: FileRun, file: DataFile) -> None:
    model = run.model
    if run.predictions.output is not OutputKind.SOFTMAX and (
        len(model.config.labels) > 1 or run.predictions.is_regression
    ):
        view.notice(
            "Only a classifier that chooses one label can be trained here. Download the corrected file, train on it "
            "as you did before, and choose the result as model B under Two models."
        )
        return
    if not run.predictions.labelled.any() or np.isnan(file.labels.targets.values).all():
        view.notice("To train again and compare, both the training file and the test file need labels.")
        return
    with view.row(align="bottom") as controls:
        base = _choose_base(view, model)
    if not base:
        view.notice(
            "This classifier's files do not say which model it was fine-tuned from. Choose that, to train again."
        )
        return
    start = picker.current_model(view, "base", base)
    del view.about["second model"]
    require_encoder(base, start.network, start.tokenizer)
    own = own if (own := _own_recipe(model)) and own.base == base else None
    recipe = _choose_recipe(view, base, own, len(file.corrected.dropped))
    with controls:
        view.action("Train again", partial(_start, view, recipe, file, run.keyed), "primary")
    words = (
        f"Two runs of {counted(recipe.steps, 'step')} with seed {recipe.seed}: on the file as it was, and corrected."
    )
    words += "" if own else " The classifier's own settings are unknown, so the first run will not be quite like it."
    view.caption(words + (" Without a GPU they take minutes, and gigabytes of memory." if recipe.is_heavy else ""))
    if any(getattr(start.config, size) != getattr(model.config, size) for size in ("layers", "width")):
        view.notice(f"{quoted(base)} has another size than the classifier, so it is not that one's base.", "warning")
    if view.screen.tab:
        jobs().warm_up()


def retrained_runs(view: View) -> list[TrainingJob]:
    """The two that the link names, or none."""

    def parse(value: str) -> list[TrainingJob]:
        try:
            found = [access(view.caller).open(run_id) for run_id in value.split(",")[:3]]
        except RunError as error:
            raise ValueError(value) from error
        if len(found) != 2 or any(job.recorded or job.run.recipe.task != "finetune" for job in found):
            raise ValueError(value)
        return found

    return view.settings.parsed("retrained", [], parse, "the ids of two fine-tuning runs on this computer")


def are_finished(runs: Sequence[TrainingJob]) -> bool:
    return bool(runs) and all(job.status == "finished" for job in runs)


def show_progress(view: View, runs: Sequence[TrainingJob]) -> None:
    for job in runs:
        if job.active and view.screen.tab:
            job.watchers.add(view.screen.tab)
    view.caption("The two runs are compared on the whole test file once both have finished.")
    about = dict(view.about)
    player(view, runs)
    view.about = about


def _predict_again(
    model: Model, test: KeyedArgument[Predictions], classes: tuple[str, ...], name: str, progress: Progress
) -> KeyedArgument[Predictions]:
    """The test rows and labels are the classifier's. A row whose class the run never met is not scored."""
    before, labels = test.value, model.config.labels
    scored = score_texts(model, before.texts, progress, cached)
    truth = before.targets if before.targets.shape[1] > 1 else np.hstack([1 - before.targets, before.targets])
    targets = np.nan_to_num(truth) @ (np.array(classes)[:, None] == np.array(labels))
    targets[targets.sum(axis=1) != 1] = math.nan
    inputs = before.inputs.assign(**{key: values for key, values in vars(scored).items() if key != "logits"})
    found = Predictions(
        name, labels, OutputKind.SOFTMAX, inputs, before.other_columns, scored.logits, targets, {}, "", ()
    )
    return KeyedArgument(found, f"{test.key} {model.name} {classes} {hash(scored.logits.tobytes())}")


def _was_trained_on(
    job: KeyedArgument[TrainingJob], file: KeyedArgument[DataFile], test: KeyedArgument[Predictions]
) -> bool:
    stored, now = (
        [column[: len(data.texts) - data.held_out] for column in (data.texts, data.labels)]
        for data in (run_files.read_data(job.value.folder), training_data(file, test)[1])
    )
    return stored == now


@dataclass(frozen=True)
class Retrained:
    first: FileRun
    second: FileRun
    method: str  # in words
    caveat: str  # if model B is not that of today's corrections
    traced: str  # how the runs do on the rows that were last under Influence, if any were


def on_traced_rows(rows: str, own: Predictions, first: Predictions, second: Predictions) -> str:
    """Over the whole file, the luck of training can hide that a few mistakes are mended."""
    traced = first.inputs.row.astype(str).isin(rows.split(",")).to_numpy()
    if not (traced := traced & first.labelled & second.labelled).any():
        return ""
    before, after = (int((side.errors[traced] == 0).sum()) for side in (first, second))
    said = f"Of the {counted(int(traced.sum()), 'row')} that you traced, A gets {before} right and B {after}."
    wrong = traced & (own.errors > 0)
    if 2 * (first.errors[wrong] == 0).sum() > wrong.sum():
        said += (
            " A does not repeat most of the classifier's mistakes there, so these runs cannot show a fix."
            " Train again with the classifier's own steps and learning rate, or with more steps."
        )
    return said


def evaluate_runs(view: View, run: FileRun, file: DataFile | None, runs: Sequence[TrainingJob]) -> Retrained:
    sides, recipe = [], runs[0].run.recipe
    for job, side in zip(runs, SIDES, strict=True):
        if not ((load := picker.acquire(view, RUN_PREFIX + job.id)) and load.model):
            raise ExplorerError(load.error if load else "Those runs are private to whoever trained them.")
        known = [_classes(one) for one in (file, run.file) if one]
        classes = next((one for one in known if set(load.model.config.labels) <= set(one)), known[0])
        name = f"the run on the training file {side if side == SIDES[0] else f'as {side}'}"
        keyed = view.compute_long(f"Testing {name}", _predict_again, load.model, run.keyed, classes, name)
        sides.append(replace(run, model=load.model, keyed=keyed))
    method = (
        f"Both were trained from {recipe.base_name if not recipe.base.startswith(RUN_PREFIX) else 'one run'} for "
        f"{counted(recipe.steps, 'step')}, at a learning rate of {format_lr(recipe.lr)} and with seed {recipe.seed}. "
        "Another seed would change some answers too."
    )
    if runs[1].run.recipe != recipe:
        method = "The two runs have different settings."
    caveat = "The training file is not here, so the corrections behind model B cannot be listed. Upload it again."
    if view.screen.offline:  # it is given no corrections to check against
        caveat = ""
    elif file:
        is_current = view.compute(_was_trained_on, KeyedArgument(runs[1], runs[1].id), file.keyed, run.keyed)
        caveat = (
            "" if is_current else "Model B was not trained on the training file as it is corrected now. Train again."
        )
    traced = on_traced_rows(view.settings.text("mistakes"), run.predictions, *(side.predictions for side in sides))
    return Retrained(sides[0], sides[1], method, caveat, traced)


def python_lines(run: FileRun, found: Retrained) -> list[str]:
    """A run may have the file's own names for its classes, and then needs no meanings."""
    assert run.file
    lines = []
    for name, side in (("result", found.first), ("second", found.second)):
        meanings = (
            run.file.meanings if set(side.model.config.labels) <= set(run.model.config.labels) else LabelMapping()
        )
        call = evaluate_call(run.file.files, run.file.columns, meanings)
        lines.append(f"{name} = bv.load({side.model.name!r}).{call}")
    return lines
