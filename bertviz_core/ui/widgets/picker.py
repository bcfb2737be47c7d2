"""Choosing a model, and getting it ready for a view. A second model has a `setting` of its own, and a `default`.

A page that may run another model in the place of the sidebar's says so with `use_page_model`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from bertviz_core.api import Model
from bertviz_core.checkpoints import sources
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, repo_id, short_name
from bertviz_core.checkpoints.home import (
    EXAMPLE,
    EXAMPLE_FIXED,
    EXAMPLE_MISLABELLED,
    RUN_PREFIX,
    SHIPPED_MODELS,
    TOY,
    is_built_in,
)
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.loading import local_folder
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.errors import COMMAND, ExplorerError, quoted
from bertviz_core.server import host
from bertviz_core.server.model_store import MODEL_STORE, ModelLoad
from bertviz_core.server.permissions import get_model, may_use, open_model
from bertviz_core.text.example import Example
from bertviz_core.ui.parts import Button
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.training.privacy import listed_runs
from bertviz_core.ui.view import RerunPage, StopPage, View
from bertviz_core.ui.widgets import model_questions

OTHER = "Another id or folder…"


class PageModel(NamedTuple):
    """The model that a page runs, by a setting of its own."""

    setting: str
    name: str
    instead_of: str  # what the setting "model" named at that time


def _falls_back_to_toy(settings: Settings) -> bool:
    """Whether the default model could not be downloaded."""
    if settings.text("model").strip() or host.start_model() != DEFAULT_MODEL:
        return False
    load = MODEL_STORE.get(DEFAULT_MODEL)
    return bool(load and load.offline)


def chosen_name(view: View, setting: str = "model", default: str = "") -> str:
    if not (name := view.settings.text(setting).strip() or default):
        name = TOY if _falls_back_to_toy(view.settings) else host.start_model()
    return short_name(name)


def displayed_name(view: View) -> str:
    """The model that the sidebar names."""
    name, own = chosen_name(view), view.memory.get("own model")
    return own.name if own and own.instead_of == name else name


def use_page_model(view: View, setting: str, default: str, unfit_reason: str) -> str:
    """The name of the page's model, which the sidebar then shows. `setting` must be among the `model_settings`.

    `default` is the chosen model if that can do the page's job. If not, `unfit_reason` says why: "it cannot write".
    """
    settings, chosen, name = view.settings, chosen_name(view), chosen_name(view, setting, default)
    view.memory["own model"], view.about["model"] = PageModel(setting, name, chosen), name
    if view.memory.get("in the sidebar", name) != name:  # the sidebar is drawn before the page
        raise RerunPage
    just_picked = "model" in settings and "model" not in settings.from_link
    was_asked_for = just_picked or not (chosen == DEFAULT_MODEL or _falls_back_to_toy(settings))
    if was_asked_for and name != chosen and not settings.text(setting).strip():
        called = "The model that was trained here" if chosen.startswith(RUN_PREFIX) else quoted(chosen)
        settings.notify(f"{called} is not the model on show, as {unfit_reason}. This page runs {name} in its place.")
        if (passed_over := MODEL_STORE.peek(chosen)) and may_use(view.caller, chosen):
            for reason in passed_over.network.refused_heads.values():
                settings.notify(reason)
    return name


def model_examples(view: View) -> Sequence[Example]:
    """The chosen model's own examples. Models that have any are small, so this waits a moment for one."""
    load = None if (name := chosen_name(view)) in CATALOGUE else get_model(view.caller, name)
    if load:
        load.done.wait(5 if is_built_in(name) else 0.5)
    examples = load.model.examples if load and load.model else ()
    view.has_small_vocabulary = bool(examples)
    return examples


def vocabulary_popover(view: View, model: Model) -> None:
    with view.popover("Words it knows"):
        view.plain(" ".join(model.tokenizer.token(index) for index in model.tokenizer.ordinary_ids.tolist()))


def switch_to(
    settings: Settings, resets: Sequence[str], name: str, setting: str = "model", again: bool = False
) -> None:
    """A click's handler. The settings in `resets` and the chosen head belong to the last model, and are cleared."""
    open_model(settings.caller, name := short_name(name), again)
    cleared = [] if name == settings.values.get(setting, host.start_model()) else ["layer", "head", *resets]
    settings.change(**dict.fromkeys(cleared) | {setting: name})


def _switch_button(view: View, label: str, name: str, setting: str = "model", variant: str = "") -> None:
    view.add(Button(label, label, partial(switch_to, view.settings, view.model_settings, name, setting), variant))


def with_download_size(view: View, label: str, *names: str) -> str:
    """A button's label, with what a click would download of these models of the catalogue. Empty if it may not."""
    if not all(may_use(view.caller, name) for name in names):
        return ""
    megabytes = sum(CATALOGUE[name].megabytes for name in names if not cache.find_snapshot(CATALOGUE[name].repo))
    return f"{label} (downloads {megabytes:,} MB)" if megabytes else label


def offer_model(view: View, name: str, label: str = "", setting: str = "model") -> None:
    """A button that switches to a model of the catalogue, and says what that would download."""
    if label := with_download_size(view, label or f"Use {name}", name):
        _switch_button(view, label, name, setting)


def require_head(view: View, model: Model, part: Literal["lm_head", "nsp_head"]) -> None:
    """End the view if the checkpoint lacks a head: one that was never trained would give scores that mean nothing."""
    if getattr(model.network, part) is None:
        kind = {"lm_head": "MLM", "nsp_head": "NSP"}[part]
        usual = f"{model.name} has no {kind} head, so it cannot answer this question."
        view.notice(model.network.refused_heads.get(part, usual), "warning")
        offer_model(view, DEFAULT_MODEL)
        if model.network.decoder and part == "lm_head":
            view.link("Watch it write instead", "write")
        raise StopPage


def _menu_labels(view: View, chosen: str, everything: bool) -> dict[str, str]:
    def ending_first(name: str) -> str:  # the menu shows only a label's start
        path = PurePath(sources.split_tokenizer(name)[0])
        return f"{path.name} · {name}" if path.is_absolute() else name

    caller = view.caller
    labels = {job.model_name: job.name for job in listed_runs(view) if job.model_name and not job.active}
    for entry in CATALOGUE.values():
        if (everything or entry.listed or entry.name == chosen) and may_use(caller, entry.name):
            has_size = caller.is_owner and entry.name != chosen  # the closed menu has room only for a title
            labels[entry.name] = f"{entry.title} · {entry.megabytes:,} MB" if has_size else entry.title
    labels[TOY] = "Toy · built in" if caller.is_owner else "Toy"
    labels |= {EXAMPLE: "Example classifier", EXAMPLE_FIXED: "Example classifier, mended"}
    labels[EXAMPLE_MISLABELLED] = "Example with wrong labels"
    others = (
        (host.start_model(), *MODEL_STORE.approved_names())
        if caller.is_owner
        else host.class_models() or [host.start_model()]
    )
    extra = [name for name in (*others, chosen) if name not in labels and (name not in CATALOGUE or name == chosen)]
    return {name: ending_first(name) for name in extra} | labels | ({OTHER: OTHER} if caller.is_owner else {})


def model_menu(
    view: View,
    setting: str = "model",
    default: str = "",
    label: str = "Model",
    among: Sequence[str] = (),
    **options: Any,
) -> None:
    """A second model's menu also lists the fine-tuned checkpoints. `among` narrows those that come with the app."""
    settings, memory, resets, asking = view.settings, view.memory, view.model_settings, f"asking for {setting}"

    def switch(name: str, again: bool = False) -> None:
        switch_to(settings, resets, name, setting, again)
        if setting == "model" and (own := memory.pop("own model", None)) and own.name != own.instead_of:
            settings.put(**dict.fromkeys(resets))  # the page's own model is dropped, even if this setting is unchanged

    def picked(name: str) -> None:
        memory[asking] = name == OTHER
        if name != OTHER:
            switch(name)

    def open_typed() -> None:
        if name := memory.get("typed model", "").strip().strip("\"'"):  # Windows copies paths with quotes
            memory[asking] = False
            switch(name, again=True)

    def typed(name: str) -> None:
        memory["typed model"] = name
        open_typed()

    if setting == "model":
        memory["in the sidebar"] = name = displayed_name(view)
    else:
        name = chosen_name(view, setting, default)
    labels = _menu_labels(view, name, everything=bool(default))
    left_out = {*CATALOGUE, *SHIPPED_MODELS} - {name, *(among or {*CATALOGUE, TOY})}
    labels = {one: title for one, title in labels.items() if one not in left_out}
    view.control("menu", label, setting, OTHER if memory.get(asking) else name, picked, choices=labels, **options)
    if memory.get(asking):
        hint = "owner/name, or its address"
        view.control(
            "line", "Hub id or folder", f"{setting}_name", memory.get("typed model", ""), typed, placeholder=hint
        )
        view.add(Button(f"open {setting}", "Open", open_typed))
    elif view.caller.is_owner and (steps := _trainer_checkpoints(name)):
        view.control("menu", "Saved step", f"{setting}_step", steps[0], picked, choices=steps[1], **options)


def _trainer_checkpoints(name: str) -> tuple[str, dict[str, str]] | None:
    """For a Trainer's folder: the name of the step that it stands for, and the labels of all."""
    given = ModelName.parse(name)

    def named(path: Path) -> str:  # the choice between model and adapter holds for one folder only
        return str(replace(given, model=str(path), use=given.use if path == here else ""))

    with suppress(ExplorerError):
        if (folder := local_folder(given.model)) and (paths := sources.sibling_checkpoints(folder)):
            here, best = sources.model_folder(folder), sources.best_checkpoint(paths[0].parent)
            labels = {path: f"{path.name} (best)" if path.name == best else path.name for path in paths}
            labels[paths[0].parent] = "Final model"
            return named(here), {named(path): labels[path] for path in paths}
    return None


def wait_for(view: View, load: ModelLoad) -> None:
    """Show the progress until the model has loaded or failed."""
    while not load.done.wait(0.25):
        (done, total), entry = load.download or (0, 0), CATALOGUE.get(load.name)
        if done < total:
            message = f"Downloading {load.name}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB. This happens only once."
        else:
            message = f"Opening {load.name}{f' ({entry.megabytes:,} MB)' if entry else ''}…"
        view.screen.show_progress(message, done / max(1, total))
    view.screen.show_progress("")


def acquire(view: View, name: str) -> ModelLoad | None:
    """A model that this user may have without a click, once it is open or has failed. It stays open for the view."""
    if not may_use(view.caller, name):
        return None
    waiting = partial(view.screen.show_progress, f"Waiting for room in memory for {name}…")
    view.exit_stack.enter_context(
        MODEL_STORE.in_use(name, None if view.is_presented else waiting, view.acquired_models)
    )
    view.acquired_models.append(name)
    if load := MODEL_STORE.get(name):
        wait_for(view, load)
    return load


def _require_model(view: View, setting: str = "model", default: str = "") -> tuple[Model, list[str]]:
    """The chosen model and the remarks on it. If there is none, the view ends with the reason or the question."""
    load = acquire(view, name := chosen_name(view, setting, default))
    if name != chosen_name(view, setting, default):  # there is no network: start again, with the toy's examples
        raise RerunPage
    if load is None or load.model is None:
        view.screen.report_missing(
            name, load.error if load and (load.cached_revision or not load.unconfirmed_bytes) else ""
        )
        if load is None:
            _ask_before_loading(view, name, setting)
        else:
            _show_load_failure(view, load, setting)
        raise StopPage
    if (outputs := load.model.unexplained_outputs) and view.caller.is_owner and not view.screen.offline:
        model_questions.ask_for_problem_type(view, load, outputs, _switch_handler(view, setting))
        raise StopPage
    return load.model, load.notices


def candidate_model(view: View, needed: bool) -> Model | None:
    """The chosen model, to see whether it can do the page's job. It may never run, so nothing is said about it."""
    if needed:
        return _require_model(view)[0]
    load = acquire(view, chosen_name(view))
    return load.model if load else None


def current_model(view: View, setting: str = "model", default: str = "") -> Model:
    """The model that the view runs. The banner and the exports name it."""
    model, remarks = _require_model(view, setting, default)
    if not default and _falls_back_to_toy(view.settings):
        view.screen.report_missing(DEFAULT_MODEL)
        with view.row():
            view.notice(
                f"{DEFAULT_MODEL} is not downloaded and the model hub cannot be reached, so this is the built-in toy "
                "BERT. Connect to the internet and try again for the real one.",
                "warning",
            )
            vocabulary_popover(view, model)
            view.action("Try again", partial(open_model, view.caller, DEFAULT_MODEL))
    for remark in remarks:
        view.settings.notify(remark)
    own = view.memory.get("own model")
    is_first = setting == (own.setting if own else "model")
    view.about["model" if is_first else "second model"] = chosen_name(view, setting, default)
    return model


def _switch_handler(view: View, setting: str) -> model_questions.SwitchModel:
    return partial(switch_to, view.settings, view.model_settings, setting=setting)


def _offer_download(view: View, load: ModelLoad, setting: str) -> None:
    own = ModelName.parse(load.name).model
    if load.cached_revision:
        view.notice(f"The hub has a newer commit of {own} than the one on this computer.")
    elif local_folder(own) or cache.find_snapshot(repo_id(own), tokenizer=False):
        view.notice(f"{own} needs files of its own, its base's or its tokenizer's that are not on this computer yet.")
    else:
        view.notice(f"{own} is not on this computer yet.")
    size = f"{load.unconfirmed_bytes / 1e6:,.0f} MB" if load.unconfirmed_bytes >= 1e6 else "under 1 MB"
    with view.row():
        _switch_button(view, f"Download it ({size})", load.name, setting, "primary")
        if load.cached_revision:
            _switch_button(view, "Keep the older one", load.cached_revision, setting)


def _show_load_failure(view: View, load: ModelLoad, setting: str) -> None:
    name, is_owner = ModelName.parse(load.name), view.caller.is_owner
    if load.unconfirmed_bytes:
        return _offer_download(view, load, setting)
    if load.has_model_and_adapter and is_owner:
        return model_questions.ask_model_or_adapter(view, load, _switch_handler(view, setting))
    if (load.lacks_tokenizer or name.tokenizer) and is_owner:
        return model_questions.ask_for_tokenizer(view, load, setting, _switch_handler(view, setting))
    view.notice(load.error, "error")
    with view.row():
        _switch_button(view, "Try again", load.name, setting, "primary")
        if load.cached_revision:
            _switch_button(view, "Keep the older one", load.cached_revision, setting)
        if name != ModelName(name.model, name.tokenizer) and is_owner:
            _switch_button(view, "Open it without my answers", name.model, setting)
        for entry in CATALOGUE.values():
            if entry.listed and entry.name != load.name and cache.find_snapshot(entry.repo):
                offer_model(view, entry.name, setting=setting)
        if load.name != TOY:
            _switch_button(view, "Use the built-in toy", TOY, setting)
    return None


def _refusal_message(name: str) -> str:
    """The same whether or not the model exists, so that it tells a visitor nothing."""
    if name.startswith(RUN_PREFIX):
        return "That run's model is not open to you: it was deleted, or it is private to whoever trained it."
    if host.is_class():
        hint = f" A teacher can add it with “{COMMAND} download {name}”." if name in CATALOGUE else ""
        return f"{quoted(name)} is not one of this class's models.{hint}"
    return (
        f"{quoted(name)} is not open to visitors. If this app is yours, use the private link that its terminal shows."
    )


def _ask_before_loading(view: View, name: str, setting: str) -> None:
    by_link = setting in view.settings
    if not may_use(view.caller, name):
        message, action = _refusal_message(name), ""
    elif name in CATALOGUE:
        message = f"This {'link' if by_link else 'page'} uses {name}, which is not on this computer yet."
        action = f"Download it ({CATALOGUE[name].megabytes:,} MB)"
    elif cache.is_repo_id(ModelName.parse(name).model):
        message = f"This link uses the model {quoted(name)}, which is neither downloaded nor open yet."
        action = "Open it"
    else:
        message = f"This link's model, {quoted(name)}, is not a hub id. If it is a folder of yours, you can open it."
        action = "Open that folder"
    view.notice(message)
    with view.row():
        if action:
            _switch_button(view, action, name, setting, "primary")
        if by_link:
            view.button("Use the default model", dict.fromkeys([setting, "layer", "head", *view.model_settings]))
