"""Choosing a model in the sidebar, and getting it ready for a page.

A page with a second model names the `setting` that holds it, and a `default`.
"""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, Literal

import streamlit as st

from bertviz_core.api import Model
from bertviz_core.checkpoints import hub
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, short_name
from bertviz_core.checkpoints.home import RUN_PREFIX, TOY, is_built_in
from bertviz_core.errors import quoted
from bertviz_core.model.device import choose_device, describe_device
from bertviz_core.text.example import Example
from bertviz_core.ui import classroom, state
from bertviz_core.ui.controls import bound_menu
from bertviz_core.ui.safe import literal, notice
from bertviz_core.ui.store import STORE, Opening, device_name, start_model
from bertviz_core.ui.training.service import access, own_runs

OTHER = "Another id or folder…"


class PageEnds(Exception):
    """The page has said why it cannot go on. Unlike st.stop(), this lets the shell finish its work."""


def may_use(name: str) -> bool:
    """A visitor gets the server's first model, the class's or the downloaded ones of our list, and runs by link."""
    if classroom.caller().is_owner or name in (start_model(), *classroom.models()):
        return True
    if name.startswith(RUN_PREFIX):
        return access().opens_model(name)
    return classroom.allows(name) and (name == TOY or (name in CATALOGUE and bool(hub.cached(CATALOGUE[name].repo))))


def _opening(name: str) -> Opening | None:
    """Every page gets its models here, so that nobody reaches one that only the owner may use."""
    return STORE.get(name) if may_use(name) else None


def open_model(name: str, again: bool = False) -> Opening | None:
    """For a click. Only the owner's may download or open a folder; a class's store does neither."""
    if classroom.caller().is_owner or (classroom.is_on() and may_use(name)):
        return STORE.open(name, again)
    return _opening(name)


def _offline_start() -> Opening | None:
    """The default model's failed opening, if the toy must stand in for it."""
    opening = STORE.get(DEFAULT_MODEL) if start_model() == DEFAULT_MODEL and not state.text("model").strip() else None
    return opening if opening and opening.offline else None


def chosen_name(setting: str = "model", default: str = "") -> str:
    if default:
        return short_name(state.text(setting).strip() or default)
    return TOY if _offline_start() else short_name(state.text("model").strip() or start_model())


def own_examples() -> Sequence[Example]:
    """The chosen model's own examples. Models that have any are small, so this waits a moment for one."""
    opening = _opening(name := chosen_name())
    if opening and name not in CATALOGUE:
        opening.done.wait(5 if is_built_in(name) else 0.5)
    return opening.model.examples if opening and opening.model else ()


def known_words(model: Model) -> None:
    with st.popover("Words it knows"):
        st.text(" ".join(model.tokenizer.token(index) for index in model.tokenizer.ordinary_ids.tolist()))


def switch_to(name: str, again: bool = False, setting: str = "model") -> None:
    """A widget's callback. If the model is not for this person, the page says so."""
    name = short_name(name)
    open_model(name, again)
    state.change(**{setting: name})
    st.session_state[f"asking_for_{setting}"] = False


def with_cost(label: str, *names: str) -> str:
    """A button's label, with what a click would download of these models of the catalogue. Empty if it may not."""
    if not all(map(may_use, names)):
        return ""
    megabytes = sum(CATALOGUE[name].megabytes for name in names if not hub.cached(CATALOGUE[name].repo))
    return label + f" (downloads {megabytes:,} MB)" * bool(megabytes)


def offer(name: str, label: str = "", setting: str = "model") -> None:
    """A button that switches to a model of the catalogue, and says what that would download."""
    if label := with_cost(label or f"Use {name}", name):
        st.button(label, on_click=switch_to, args=(name, False, setting), key=f"offer_{name}")


def need_head(model: Model, part: Literal["word_head", "next_head"]) -> None:
    """End the page if the checkpoint lacks a head: one that was never trained would give scores that mean nothing."""
    if getattr(model.network, part) is None:
        kind = {"word_head": "masked-word", "next_head": "next-sentence"}[part]
        notice(f"{model.name} has no {kind} head, so it cannot answer this question.", "warning")
        offer(DEFAULT_MODEL)
        raise PageEnds


def _ending(name: str) -> str:
    """A folder's own name comes first, since the menu shows only a label's start."""
    return f"{PurePath(name).name} · {name}" if PurePath(name).is_absolute() else name


def _labels(chosen: str, everything: bool) -> dict[str, str]:
    trained = {job.model_name: job.name for job in own_runs() if job.model_name and not job.active}
    labels = {
        entry.name: f"{entry.title} · {entry.megabytes:,} MB"
        for entry in CATALOGUE.values()
        if everything or entry.listed or entry.name == chosen
    }
    labels = trained | labels | {TOY: "Toy · built in"}
    if not (is_owner := classroom.caller().is_owner):
        labels = {name: label.partition(" · ")[0] for name, label in labels.items() if may_use(name)}
    others = (start_model(), *STORE.opened()) if is_owner else classroom.models() or [start_model()]
    extra = [name for name in (*others, chosen) if name not in labels and (name not in CATALOGUE or name == chosen)]
    return {name: _ending(name) for name in extra} | labels | ({OTHER: OTHER} if is_owner else {})


def model_picker(setting: str = "model", default: str = "", label: str = "Model", **look: Any) -> None:
    """A second model's picker also lists the fine-tuned checkpoints."""

    def picked(name: str) -> None:
        if name == OTHER:
            st.session_state[f"asking_for_{setting}"] = True
        else:
            switch_to(name, setting=setting)

    def typed() -> None:
        if name := st.session_state[f"{setting}_name"].strip().strip("\"'"):  # Windows copies paths with quotes
            switch_to(name, again=True, setting=setting)

    name, asking = chosen_name(setting, default), st.session_state.get(f"asking_for_{setting}", False)
    labels = _labels(name, everything=bool(default))
    options = bound_menu(setting, OTHER if asking else name, picked) | look
    st.selectbox(label, list(labels), format_func=lambda name: labels.get(name, name), filter_mode=None, **options)
    if asking:
        with st.form(f"form_{setting}", border=False):
            st.text_input("Hub id or folder", placeholder="owner/name", key=f"{setting}_name", persist_state="session")
            st.form_submit_button("Open", on_click=typed)


def model_caption() -> None:
    opening = _opening(name := chosen_name())
    if opening and opening.model:
        config, device = opening.model.config, opening.model.device
        facts = f"{config.layers} × {config.heads} heads · {describe_device(device)}"
    else:
        facts = f"Not loaded · {describe_device(choose_device(device_name()))}"
    st.caption(
        facts if name.startswith(RUN_PREFIX) else f"{literal(name if len(name) < 60 else quoted(name, 56))}  \n{facts}"
    )


def wait_for(opening: Opening) -> None:
    """Show the progress until the opening has a model or an error."""
    slot = st.empty()
    while not opening.done.wait(0.25):
        slot.progress(*_progress(opening))
    slot.empty()


def loaded_model() -> Model | None:
    """The sidebar's model, for a page that can do without it."""
    if opening := _opening(chosen_name()):
        wait_for(opening)
    return opening.model if opening else None


def current_model(setting: str = "model", default: str = "") -> Model:
    """The chosen model. If it is not ready, this shows the progress, the reason or the question instead."""
    name, slot = chosen_name(setting, default), st.empty()
    opening = _opening(name)
    if opening is None:
        with slot.container():
            _ask(name, setting)
        raise PageEnds
    with slot:
        wait_for(opening)
    if name != chosen_name(setting, default):  # there is no network: start again, with the toy's examples
        st.rerun()
    if opening.model is None:
        with slot.container():
            notice(opening.error, "error")
            with st.container(horizontal=True):
                st.button("Try again", on_click=switch_to, args=(name, False, setting), type="primary")
                for entry in CATALOGUE.values():
                    if entry.listed and entry.name != name and hub.cached(entry.repo):
                        offer(entry.name, setting=setting)
                if name != TOY:
                    st.button("Use the built-in toy", on_click=switch_to, args=(TOY, False, setting))
        raise PageEnds
    slot.empty()
    if not default and _offline_start():
        with slot.container(horizontal=True, vertical_alignment="center"):
            notice(
                f"{DEFAULT_MODEL} is not downloaded and the model hub cannot be reached, so this is the built-in toy "
                "BERT. Connect to the internet and try again for the real one.",
                "warning",
            )
            known_words(opening.model)
            st.button("Try again", on_click=_retry_default, key="retry_default_model")
    for note in opening.remarks:
        state.tell(note)
    if opening.fell_back:
        state.tell(f"The GPU ran out of memory, so {name} now runs on the CPU.")
    return opening.model


def _retry_default() -> None:
    open_model(DEFAULT_MODEL)


def _progress(opening: Opening) -> tuple[float, str]:
    done, total = opening.download or (0, 0)
    if total and done < total:
        text = f"Downloading {opening.name}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB. This happens only once."
        return done / total, literal(text)
    entry = CATALOGUE.get(opening.name)
    return float(done > 0), literal(f"Opening {opening.name}{f' ({entry.megabytes:,} MB)' if entry else ''}…")


def _refusal(name: str) -> str:
    """It is the same whether or not the model is there."""
    if name.startswith(RUN_PREFIX):
        return "That run's model is not open to you: it was deleted, or it is private to whoever trained it."
    if classroom.is_on():
        hint = f" A teacher can add it with “bert-explorer download {name}”." * (name in CATALOGUE)
        return f"{quoted(name)} is not one of this class's models.{hint}"
    return (
        f"{quoted(name)} is not open to visitors. If this app is yours, use the private link that its terminal shows."
    )


def _ask(name: str, setting: str) -> None:
    if not may_use(name):
        notice(_refusal(name))
        if state.is_set(setting):
            st.button("Use the default model", on_click=state.change, kwargs={setting: None})
        return
    if name in CATALOGUE:
        notice(f"This {'link' if state.is_set(setting) else 'page'} uses {name}, which is not on this computer yet.")
        action = f"Download it ({CATALOGUE[name].megabytes:,} MB)"
    elif hub.is_repo_id(name):
        notice(f"This link uses the model {quoted(name)}, which is neither downloaded nor open yet.")
        action = "Download or open it"
    else:
        notice(f"This link's model, {quoted(name)}, is not a hub id. If it is a folder of yours, you can open it.")
        action = "Open that folder"
    with st.container(horizontal=True):
        st.button(action, on_click=switch_to, args=(name, False, setting), type="primary")
        if state.is_set(setting):
            st.button("Use the default model", on_click=state.change, kwargs={setting: None})
