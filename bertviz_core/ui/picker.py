"""Choosing a model, and getting it ready for a view. A second model has a `setting` of its own, and a `default`.

A page that may run another model in the place of the sidebar's says so with `use_own_model`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from bertviz_core.api import Model
from bertviz_core.checkpoints import hub, sources
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, repo_id, short_name
from bertviz_core.checkpoints.home import EXAMPLE, MENDED, RUN_PREFIX, SHIPPED_MODELS, TOY, is_built_in
from bertviz_core.checkpoints.loading import own_folder
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.server import host
from bertviz_core.server.models import STORE, Opening
from bertviz_core.server.rights import may_use, open_model, opening_for
from bertviz_core.text.example import Example
from bertviz_core.ui import model_questions
from bertviz_core.ui.parts import Button
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.training.privacy import listed_runs
from bertviz_core.ui.view import PageEnds, Restart, View

OTHER = "Another id or folder…"


class OwnModel(NamedTuple):
    """The model that a page runs, by a setting of its own."""

    setting: str
    name: str
    instead_of: str  # what the setting "model" named at that time


def _toy_stands_in(settings: Settings) -> bool:
    """Whether the default model could not be downloaded."""
    if settings.text("model").strip() or host.start_model() != DEFAULT_MODEL:
        return False
    opening = STORE.get(DEFAULT_MODEL)
    return bool(opening and opening.offline)


def chosen_name(view: View, setting: str = "model", default: str = "") -> str:
    if not (name := view.settings.text(setting).strip() or default):
        name = TOY if _toy_stands_in(view.settings) else host.start_model()
    return short_name(name)


def name_on_show(view: View) -> str:
    """The model that the sidebar names."""
    name, own = chosen_name(view), view.memory.get("own model")
    return own.name if own and own.instead_of == name else name


def use_own_model(view: View, setting: str, default: str, unfit: str) -> str:
    """The name of the page's model, which the sidebar then shows. `setting` must be among the `model_settings`.

    `default` is the chosen model if that can do the page's job. If not, `unfit` says why, as in "it cannot write".
    """
    settings, chosen, name = view.settings, chosen_name(view), chosen_name(view, setting, default)
    view.memory["own model"], view.about["model"] = OwnModel(setting, name, chosen), name
    if view.memory.get("in the sidebar", name) != name:  # the sidebar is drawn before the page
        raise Restart
    just_picked = "model" in settings and "model" not in settings.from_link
    was_asked_for = just_picked or not (chosen == DEFAULT_MODEL or _toy_stands_in(settings))
    if was_asked_for and name != chosen and not settings.text(setting).strip():
        called = "The model that was trained here" if chosen.startswith(RUN_PREFIX) else quoted(chosen)
        settings.tell(f"{called} is not the model on show, as {unfit}. This page runs {name} in its place.")
        if (passed_over := STORE.peek(chosen)) and may_use(view.caller, chosen):
            for reason in passed_over.network.refused_heads.values():
                settings.tell(reason)
    return name


def own_examples(view: View) -> Sequence[Example]:
    """The chosen model's own examples. Models that have any are small, so this waits a moment for one."""
    opening = None if (name := chosen_name(view)) in CATALOGUE else opening_for(view.caller, name)
    if opening:
        opening.done.wait(5 if is_built_in(name) else 0.5)
    examples = opening.model.examples if opening and opening.model else ()
    view.knows_few_words = bool(examples)
    return examples


def known_words(view: View, model: Model) -> None:
    with view.popover("Words it knows"):
        view.plain(" ".join(model.tokenizer.token(index) for index in model.tokenizer.ordinary_ids.tolist()))


def switch_to(
    settings: Settings, ending: Sequence[str], name: str, setting: str = "model", again: bool = False
) -> None:
    """For a click. The settings in `ending`, and the chosen head, belonged to the last model and end with it."""
    open_model(settings.caller, name := short_name(name), again)
    ended = [] if name == settings.values.get(setting, host.start_model()) else ["layer", "head", *ending]
    settings.change(**dict.fromkeys(ended) | {setting: name})


def _switch_button(view: View, label: str, name: str, setting: str = "model", look: str = "") -> None:
    view.add(Button(label, label, partial(switch_to, view.settings, view.model_settings, name, setting), look))


def with_cost(view: View, label: str, *names: str) -> str:
    """A button's label, with what a click would download of these models of the catalogue. Empty if it may not."""
    if not all(may_use(view.caller, name) for name in names):
        return ""
    megabytes = sum(CATALOGUE[name].megabytes for name in names if not hub.cached(CATALOGUE[name].repo))
    return label + f" (downloads {megabytes:,} MB)" * bool(megabytes)


def offer(view: View, name: str, label: str = "", setting: str = "model") -> None:
    """A button that switches to a model of the catalogue, and says what that would download."""
    if label := with_cost(view, label or f"Use {name}", name):
        _switch_button(view, label, name, setting)


def need_head(view: View, model: Model, part: Literal["lm_head", "nsp_head"]) -> None:
    """End the view if the checkpoint lacks a head: one that was never trained would give scores that mean nothing."""
    if getattr(model.network, part) is None:
        kind = {"lm_head": "masked-word", "nsp_head": "next-sentence"}[part]
        usual = f"{model.name} has no {kind} head, so it cannot answer this question."
        view.notice(model.network.refused_heads.get(part, usual), "warning")
        offer(view, DEFAULT_MODEL)
        if model.network.decoder and part == "lm_head":
            view.link("Watch it write instead", "write")
        raise PageEnds


def _labels(view: View, chosen: str, everything: bool) -> dict[str, str]:
    def ending_first(name: str) -> str:  # the menu shows only a label's start
        path = PurePath(sources.split_tokenizer(name)[0])
        return f"{path.name} · {name}" if path.is_absolute() else name

    caller = view.caller
    labels = {job.model_name: job.name for job in listed_runs(view) if job.model_name and not job.active}
    for entry in CATALOGUE.values():
        if (everything or entry.listed or entry.name == chosen) and may_use(caller, entry.name):
            labels[entry.name] = entry.title + f" · {entry.megabytes:,} MB" * caller.is_owner
    labels[TOY] = "Toy" + " · built in" * caller.is_owner
    labels |= {EXAMPLE: "Example classifier", MENDED: "Example classifier, mended"}
    others = (host.start_model(), *STORE.opened()) if caller.is_owner else host.class_models() or [host.start_model()]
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
    settings, memory, ending, asking = view.settings, view.memory, view.model_settings, f"asking for {setting}"

    def switch(name: str, again: bool = False) -> None:
        switch_to(settings, ending, name, setting, again)
        if setting == "model" and (own := memory.pop("own model", None)) and own.name != own.instead_of:
            settings.put(**dict.fromkeys(ending))  # the model on show ends, even if the setting stays as it was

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
        memory["in the sidebar"] = name = name_on_show(view)
    else:
        name = chosen_name(view, setting, default)
    labels = _labels(view, name, everything=bool(default))
    left_out = {*CATALOGUE, *SHIPPED_MODELS} - {name, *(among or {*CATALOGUE, TOY})}
    labels = {one: title for one, title in labels.items() if one not in left_out}
    view.control("menu", label, setting, OTHER if memory.get(asking) else name, picked, choices=labels, **options)
    if memory.get(asking):
        hint = "owner/name, or its address"
        view.control(
            "line", "Hub id or folder", f"{setting}_name", memory.get("typed model", ""), typed, placeholder=hint
        )
        view.add(Button(f"open {setting}", "Open", open_typed))
    elif view.caller.is_owner and (steps := _saved_steps(name)):
        view.control("menu", "Saved step", f"{setting}_step", steps[0], picked, choices=steps[1], **options)


def _saved_steps(name: str) -> tuple[str, dict[str, str]] | None:
    """For a Trainer's folder: the name of the step that it stands for, and the labels of all."""
    given = ModelName.parse(name)

    def named(path: Path) -> str:  # which of two to open was said of one folder alone
        return str(replace(given, model=str(path), use=given.use if path == here else ""))

    with suppress(ExplorerError):
        if (folder := own_folder(given.model)) and (paths := sources.other_steps(folder)):
            here, best = sources.model_folder(folder), sources.best_step(paths[0].parent)
            labels = (
                path.name + " (best)" * (path.name == best) if path != paths[0].parent else "Final model"
                for path in paths
            )
            return named(here), dict(zip(map(named, paths), labels, strict=True))
    return None


def wait_for(view: View, opening: Opening) -> None:
    """Show the progress until the opening has a model or an error."""
    while not opening.done.wait(0.25):
        (done, total), entry = opening.download or (0, 0), CATALOGUE.get(opening.name)
        if done < total:
            news = f"Downloading {opening.name}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB. This happens only once."
        else:
            news = f"Opening {opening.name}{f' ({entry.megabytes:,} MB)' if entry else ''}…"
        view.screen.waiting(news, done / max(1, total))
    view.screen.waiting("")


def opened(view: View, name: str) -> Opening | None:
    """A model that this user may have without a click, once it is open or has failed. It stays open for the view."""
    if not may_use(view.caller, name):
        return None
    waiting = partial(view.screen.waiting, f"Waiting for room in memory for {name}…")
    view.held.enter_context(STORE.in_use(name, waiting, view.held_names))
    view.held_names.append(name)
    if opening := STORE.get(name):
        wait_for(view, opening)
    return opening


def _ready(view: View, setting: str = "model", default: str = "") -> tuple[Model, list[str]]:
    """The chosen model and the remarks on it. If there is none, the view ends with the reason or the question."""
    opening = opened(view, name := chosen_name(view, setting, default))
    if name != chosen_name(view, setting, default):  # there is no network: start again, with the toy's examples
        raise Restart
    if opening is None or opening.model is None:
        view.screen.lacks(name, opening.error if opening and (opening.older or not opening.unasked) else "")
        _ask(view, name, setting) if opening is None else _failed(view, opening, setting)
        raise PageEnds
    if (outputs := opening.model.unexplained_outputs) and view.caller.is_owner and not view.screen.offline:
        model_questions.ask_for_outputs(view, opening, outputs, _switch(view, setting))
        raise PageEnds
    return opening.model, opening.remarks


def candidate(view: View, needed: bool) -> Model | None:
    """The chosen model, to see whether it can do the page's job. It may never run, so nothing is said about it."""
    if needed:
        return _ready(view)[0]
    opening = opened(view, chosen_name(view))
    return opening.model if opening else None


def current_model(view: View, setting: str = "model", default: str = "") -> Model:
    """The model that the view runs. The banner and the exports name it."""
    model, remarks = _ready(view, setting, default)
    if not default and _toy_stands_in(view.settings):
        view.screen.lacks(DEFAULT_MODEL)
        with view.row():
            view.notice(
                f"{DEFAULT_MODEL} is not downloaded and the model hub cannot be reached, so this is the built-in toy "
                "BERT. Connect to the internet and try again for the real one.",
                "warning",
            )
            known_words(view, model)
            view.action("Try again", partial(open_model, view.caller, DEFAULT_MODEL))
    for remark in remarks:
        view.settings.tell(remark)
    own = view.memory.get("own model")
    is_first = setting == (own.setting if own else "model")
    view.about["model" if is_first else "second model"] = chosen_name(view, setting, default)
    return model


def _switch(view: View, setting: str) -> model_questions.Switch:
    return partial(switch_to, view.settings, view.model_settings, setting=setting)


def _offer_download(view: View, opening: Opening, setting: str) -> None:
    own = ModelName.parse(opening.name).model
    if opening.older:
        view.notice(f"The hub has a newer commit of {own} than the one on this computer.")
    elif own_folder(own) or hub.cached(repo_id(own), tokenizer=False):
        view.notice(f"{own} needs files of its own, its base's or its tokenizer's that are not on this computer yet.")
    else:
        view.notice(f"{own} is not on this computer yet.")
    size = f"{opening.unasked / 1e6:,.0f} MB" if opening.unasked >= 1e6 else "under 1 MB"
    with view.row():
        _switch_button(view, f"Download it ({size})", opening.name, setting, "primary")
        if opening.older:
            _switch_button(view, "Keep the older one", opening.older, setting)


def _failed(view: View, opening: Opening, setting: str) -> None:
    name, is_owner = ModelName.parse(opening.name), view.caller.is_owner
    if opening.unasked:
        return _offer_download(view, opening, setting)
    if opening.holds_both and is_owner:
        return model_questions.ask_model_or_adapter(view, opening, _switch(view, setting))
    if (opening.lacks_tokenizer or name.tokenizer) and is_owner:
        return model_questions.ask_for_tokenizer(view, opening, setting, _switch(view, setting))
    view.notice(opening.error, "error")
    with view.row():
        _switch_button(view, "Try again", opening.name, setting, "primary")
        if opening.older:
            _switch_button(view, "Keep the older one", opening.older, setting)
        if name != ModelName(name.model, name.tokenizer) and is_owner:
            _switch_button(view, "Open it without my answers", name.model, setting)
        for entry in CATALOGUE.values():
            if entry.listed and entry.name != opening.name and hub.cached(entry.repo):
                offer(view, entry.name, setting=setting)
        if opening.name != TOY:
            _switch_button(view, "Use the built-in toy", TOY, setting)
    return None


def _refusal(name: str) -> str:
    """It is the same whether or not the model is there."""
    if name.startswith(RUN_PREFIX):
        return "That run's model is not open to you: it was deleted, or it is private to whoever trained it."
    if host.is_class():
        hint = f" A teacher can add it with “bert-explorer download {name}”." * (name in CATALOGUE)
        return f"{quoted(name)} is not one of this class's models.{hint}"
    return (
        f"{quoted(name)} is not open to visitors. If this app is yours, use the private link that its terminal shows."
    )


def _ask(view: View, name: str, setting: str) -> None:
    by_link = setting in view.settings
    if not may_use(view.caller, name):
        news, action = _refusal(name), ""
    elif name in CATALOGUE:
        news = f"This {'link' if by_link else 'page'} uses {name}, which is not on this computer yet."
        action = f"Download it ({CATALOGUE[name].megabytes:,} MB)"
    elif hub.is_repo_id(ModelName.parse(name).model):
        news = f"This link uses the model {quoted(name)}, which is neither downloaded nor open yet."
        action = "Open it"
    else:
        news = f"This link's model, {quoted(name)}, is not a hub id. If it is a folder of yours, you can open it."
        action = "Open that folder"
    view.notice(news)
    with view.row():
        if action:
            _switch_button(view, action, name, setting, "primary")
        if by_link:
            view.button("Use the default model", dict.fromkeys([setting, "layer", "head", *view.model_settings]))
