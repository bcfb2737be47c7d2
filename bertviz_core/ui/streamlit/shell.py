"""The frame of every page. Each run handles the user's input, builds the view, and draws it."""

from dataclasses import dataclass, field
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import streamlit as st

from bertviz_core import streamlit_internals
from bertviz_core.errors import ExplorerError
from bertviz_core.figures.tags import tag
from bertviz_core.server import downloads, host, identity
from bertviz_core.server.rerun_scheduler import SCHEDULER
from bertviz_core.ui import export_menu, glossary, markup
from bertviz_core.ui.layout import FOLDED_SLOTS
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.lecture.projector import Projector
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.registry import ROUTES, next_stop
from bertviz_core.ui.session import Session
from bertviz_core.ui.streamlit import join_dialog, sidebar
from bertviz_core.ui.streamlit.controls import ControlTracker
from bertviz_core.ui.streamlit.renderer import StreamlitScreen, component
from bertviz_core.ui.view import TOP, RerunPage, View
from bertviz_core.ui.widgets import picker
from bertviz_core.viewer import assets

WEB = Path(__file__).with_name("web")


@dataclass
class TabState:
    session: Session
    controls: ControlTracker = field(default_factory=ControlTracker)
    last_event: int = 0  # the number of the last event from web/events.js that was handled
    requested_download: str = ""  # the title of a file to download
    runs: int = 0


def _current_tab() -> TabState:
    """Only a tab's first run reads the URL. From then on web/events.js owns it, and reports each navigation."""
    tab = st.session_state.get("tab")
    paths = dict.fromkeys(["", st.session_state["first_path"]] if tab else ROUTES)
    pages = [st.Page(lambda: None, title=ROUTES[path].title, url_path=path or None, default=not path) for path in paths]
    path = st.navigation(pages, position="hidden").url_path
    if tab is None:
        name = st.context.headers.get(identity.CALLER_HEADER)
        if streamlit_internals.is_app_test() and not host.is_class():
            name = identity.OWNER
        tab = TabState(Session(identity.Caller(name) if name else identity.visitor()))
        tab.session.load_page(path, st.query_params.to_dict())
        st.session_state.update(tab=tab, first_path=path)
    return tab


def _process_input(tab: TabState) -> None:
    """First what was typed, and then the clicks, so that a click acts on what is in the boxes."""
    session, page_loads = tab.session, tab.session.page_loads
    tab.controls.dispatch_changes(session.settings.notify)
    sent = st.session_state.get("frame", {}).get("events") or {}
    for event in sent.get("events", []) if sent.get("tab") == streamlit_internals.tab_id() else []:
        if event["number"] > tab.last_event:
            tab.last_event, tab.requested_download = event["number"], event.get("download", tab.requested_download)
            session.pending_callbacks.append(partial(session.handle_event, event))
    while session.pending_callbacks:
        try:
            session.pending_callbacks.pop(0)()
        except ExplorerError as error:
            session.settings.notify(str(error))
            session.memory["scroll to"] = TOP
    if session.page_loads != page_loads:
        tab.controls, tab.requested_download = ControlTracker(), ""
    session.memory["download"] = tab.requested_download  # so that a view can first do the long work that its file needs


def _send_state(tab: TabState, key: str, **more: Any) -> None:
    """Tell web/frame.js where the tab is."""
    session = tab.session
    data = {
        "tab": streamlit_internals.tab_id(),
        "run": tab.runs,
        "lastEvent": tab.last_event,
        "historyIndex": session.history_index,
        "url": session.url,
        "pageLoads": session.page_loads,
        "previousUrl": session.previous_url,
        "presenting": session.settings.flag("present"),
        "inDeck": "deck" in session.settings,
        "typed": session.user_sentence(),
        "theme": st.context.theme.type or "light",
    }
    component(WEB / "bridge.js")(key=key, data=data | more, on_events_change=lambda: None)


def _presenter_bar(view: View, parent: Any) -> None:
    """The sidebar is folded away, so its switches come to the top of the page."""
    view.switch("Guess first", "guess")
    turns = [markup.plain_button(label, turn=step) for step, label in ((-1, "Back"), (1, "Next"))]
    join = markup.plain_button("Join", press="Join") if host.is_class() else ""
    leave = markup.plain_button("Leave", press="Leave")
    parent.html(tag("div", [join, *turns, leave], {"class": "buttons"}), width="content")


def _handle_add_to_deck(session: Session) -> bool:
    """Returns whether the page has the button. A click is handled after the run, so the step has all that was typed."""
    route, settings = ROUTES[session.path], session.settings
    if not session.caller.can_teach or route.group == "Teach":
        return False
    session.click_handlers[export_menu.ADD_TO_DECK] = None
    if export_menu.ADD_TO_DECK in session.pressed:
        session.pressed.discard(export_menu.ADD_TO_DECK)
        try:
            presenting.add_to_deck(
                settings, route.path, route.page.question, session.saved_settings.get("deck", {}).get("open")
            )
        except ExplorerError as error:
            settings.notify(str(error))
    return True


def _projector(session: Session) -> Projector | None:
    try:
        return Projector(session, here) if (here := presenting.presented_step(session.settings)) else None
    except ExplorerError as error:
        session.settings.notify(str(error))
        session.settings.put(deck=None)
        return None


def _title_row(page: Page, session: Session, screen: StreamlitScreen, title: str) -> Any:
    """The title, and a lesson's minimap or else the page's new terms. Returns the container for Link and Export."""
    with st.container(horizontal=True, gap="xsmall", key="title_row"):
        if title:  # of a deck's step: the teacher wrote it, so it must not be read as Markdown
            st.html(tag("h1", escape(title), {"class": "step", "dir": "auto"}), width="content")
        else:
            st.title(page.question, anchor=False, width="content")
        if page.minimap:
            st.html(markup.minimap(page.minimap, screen.link("model")), width="content")
        elif "Intro" not in page.prose or "Tour" in page.prose:
            # Someone who follows a link came to see something else, and gets the tour only on request.
            terms = {term.spellings[0]: term.meaning for term in glossary.terms() if term.path == session.path}
            data = {"page": session.path, "terms": terms, "tour": page.prose_items("Tour")}
            component(WEB / "guide.js")(key="guide", data=data | {"offer": "text" not in session.settings})
        return st.container(key="link_and_export", width="content")


def run() -> None:
    with SCHEDULER.running():
        _run()


def _run() -> None:
    _process_input(tab := _current_tab())
    session, tab.runs = tab.session, tab.runs + 1
    route, settings, is_presenting = ROUTES[session.path], session.settings, session.settings.flag("present")
    page, screen = route.page, StreamlitScreen(session, tab.controls)
    name, icon = f"{route.title} · BERT Explorer", assets.read_text(WEB / "icon.svg")
    st.set_page_config(name, icon, layout="wide", initial_sidebar_state="collapsed" if is_presenting else 210)
    projector = _projector(session)
    _send_state(tab, "frame")
    session.click_handlers |= {
        "Presenter": partial(settings.change, present=True),
        "Leave": partial(settings.change, present=None),
        "Join": None,
    }

    frame = View(settings, {}, screen)  # the frame's own controls
    frame.model_settings = page.model_settings.split()
    with st.sidebar:
        links = st.empty()
        links.html(sidebar.navigation(session))
        screen.containers["model"], caption = st.container(key="model"), st.empty()
    with Box("slot", "model", {}, frame.box_stack):
        picker.model_menu(frame, label_visibility="collapsed")
    screen.containers["presenter"] = st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", key="presenter"
    )
    if is_presenting and not projector:
        with Box("slot", "presenter", {}, frame.box_stack):
            _presenter_bar(frame, screen.containers["presenter"])
    link_and_export = _title_row(page, session, screen, projector.current.step.title if projector else "")
    top = st.container(key="top", gap="xsmall")
    if assets.exists(style := page.folder / "page.css"):
        top.html(tag("style", assets.read_text(style)))
    if intro := page.prose.get("Intro"):
        top.html(glossary.paragraphs(intro, "intro", markup.lesson_label(route.lesson) if route.lesson else ""))
    if projector and (poll := projector.question(next(iter(join_dialog.join_links()), ""))):
        top.html(poll)
    notices = st.container(key="notices", gap="xsmall")
    screen.containers["body"], screen.progress = st.container(key="body", gap="xsmall"), st.empty()
    screen.containers |= {slot: st.container(key=slot, gap="xsmall") for slot in ("try_this", "checks")}
    end = st.empty()
    screen.containers["deeper"] = st.container(key="deeper", gap="xsmall")
    screen.containers |= {slot: st.container(key=slot, gap=None) for slot in FOLDED_SLOTS}

    view, drawn_for = View(settings, page.prose, screen), (session.url, session.user_sentence())
    try:
        if not (projector and projector.question_only):
            page.fill(view)
    except RerunPage:
        st.rerun()
    finally:
        session.examples |= view.examples
        session.typed = session.user_sentence()

    screen.show_progress("")
    offers_deck = _handle_add_to_deck(session)
    if projector:
        screen.containers["presenter"].html(projector.bar((projector.view or view).prediction), width="content")
        projector.publish()
    for message in settings.notices:
        notices.warning(markup.markdown_literal(message))
    if not projector:
        label, path, query = next_stop(session.path, settings.values)
        end.html(markup.next_link(label, screen.link(path, **query), view.steps_left))
    if drawn_for != (session.url, session.user_sentence()):
        links.html(sidebar.navigation(session))
    caption.html(sidebar.model_caption(view))
    link_and_export.html(export_menu.menu(view, offers_deck), width="content")
    if "Join" in session.pressed and host.is_class():
        join_dialog.join_dialog()
    file = export_menu.downloads(view).get(tab.requested_download) if tab.requested_download else None
    download = file and downloads.offer(file.name, file.mime, file.write)
    scroll, tab.requested_download = session.memory.pop("scroll to", ""), ""
    outcome = {"download": download, "scrollTo": scroll, "caption": export_menu.caption(view)}
    outcome["stamp"] = projector.stamp if projector else ""
    _send_state(tab, "frame_end", ended=True, learned=route.key if view.checks_passed else "", **outcome)
    session.pressed.clear()
    view.prediction = None  # it may refer to the view, and that cycle would keep a closed model in memory
