"""The course's files: a page for each state, and the scripts that the pages share."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from html import escape
from pathlib import Path

from bertviz_core.export import libraries
from bertviz_core.export.bundle import AssetBundle, page_class, page_css, picture_function
from bertviz_core.export.offline_view import OfflineView
from bertviz_core.export.renderer import MARKDOWN
from bertviz_core.export.site.checks import checks_html
from bertviz_core.export.site.frame import WEB, digest, document
from bertviz_core.export.site.renderer import TEXT_KINDS, SiteRenderer
from bertviz_core.export.site.states import GLOSSARY, Course, State, live_link
from bertviz_core.figures.tags import tag
from bertviz_core.ui import course_end, glossary, markup, parts
from bertviz_core.ui.prose import sections
from bertviz_core.ui.registry import ROUTES, next_stop
from bertviz_core.viewer import assets
from bertviz_core.wording import listed

NO_SCRIPT = '<noscript><p class="notice warning">The pictures and Check yourself need JavaScript.</p></noscript>'


@cache
def _script(name: str, source: str) -> tuple[str, bytes]:
    """Named by its content, so that a browser can keep it."""
    return f"assets/{name}-{digest(source)}.js", source.encode()


@cache
def _picture_script(path: Path) -> tuple[str, bytes]:
    source = f'"use strict";\nwindow.sitePictures.set(document.currentScript.src, {picture_function(path)});'
    return _script(path.stem, source)


@cache
def _main_script() -> tuple[str, bytes]:
    return _script("site", f'(() => {{"use strict";\n{assets.bundle(WEB / "site.js")}\n}})();')


class CoursePages:
    def __init__(self, course: Course, decks: Mapping[str, str]) -> None:
        """`decks` has the title of each deck, by its file."""
        self.course, self.decks = course, decks
        self.checks = cache(lambda path: checks_html(course, path))
        self.scripts: dict[str, bytes] = {}

    def files(self) -> Iterator[tuple[str, bytes]]:
        for state, offline in self.course.explore():
            yield state.file, self._page(state, offline).encode(errors="replace")
        yield from self.scripts.items()
        yield "assets/licences.txt", (WEB / "licences.txt").read_bytes()

    def _use(self, script: tuple[str, bytes]) -> str:
        self.scripts.update([script])
        return script[0]

    def _sidebar(self, current: str) -> str:
        """Twice: the style sheet shows the folded one on a phone."""
        lessons = [
            tag(
                "a",
                escape(ROUTES[path].title),
                {"href": self.course.start(path).file, "aria-current": "page" if path == current else ""},
                path=ROUTES[path].key,
            )
            for path in self.course.lessons
        ]
        decks = [tag("a", escape(title), {"href": file, "dir": "auto"}) for file, title in self.decks.items()]
        links = "".join([*lessons, *([tag("p", "Lectures", {"class": "caption"}), *decks] if decks else [])])
        folded = tag("details", [tag("summary", "All lessons"), links], {"class": "narrow"})
        return tag("nav", [tag("div", links, {"class": "wide"}), folded], {"class": "lessons", "aria-label": "Lessons"})

    def _next(self, state: State, steps_left: int) -> str:
        label, path, query = next_stop(state.path, state.query)
        href = self.course.link(state, path, query) if path in self.course.lessons else ""
        label, href = (label, href) if href else ("Your own sentence", "live.html")
        return tag("div", markup.next_link(label, {"href": href}, steps_left), {"class": "next"})

    def _ending(self, state: State) -> str:
        """Under the last lesson's last view."""
        last = [*self.course.lessons.values()][-1]
        if (state.path, self.course.view_name(state.path, state.query)) != (last.path, [*last.core][-1]):
            return ""
        prose = sections(Path(course_end.__file__).parent)
        texts = {
            "Where to go next": prose["The end of the static site"],
            "Three papers to read": prose["Three papers to read"],
        }
        markdown = "\n\n".join(f"## {heading}\n\n{text}" for heading, text in texts.items())
        return tag("div", MARKDOWN.render(markdown), {"class": "markdown ending"})

    def _what_the_app_adds(self, state: State, offline: OfflineView) -> str:
        view, lesson = offline.light, self.course.lessons[state.path]
        kinds = {control.kind for control in view.all(parts.Control)}
        added = {
            "this view for text that you type": kinds.intersection(TEXT_KINDS),
            "your own files": "upload" in kinds,
            **{f"the view “{lesson.views[name]}”": True for name in lesson.app_only},
            "an exercise in PyTorch": lesson.exercise,
            "other models": ROUTES[state.path].page.uses_sidebar_model and "model" in view.about,
            "every setting in any combination": True,
        }
        models = listed([name for key, name in view.about.items() if "model" in key])
        computed = f"Computed ahead, with {models}." if models else "Computed ahead."
        line = f"{computed} The installed app adds {listed([name for name, is_so in added.items() if is_so], 9)}."
        return tag("p", escape(line), {"class": "caption app-adds"})

    def _onward(self, state: State, offline: OfflineView) -> str:
        """The way to live.html, with this view's text and head."""
        href = live_link(state.query | dict(zip(("text", "pair"), state.texts, strict=True)))
        link = markup.link("Try your own sentence", {"href": href}) if state.texts[0] else ""
        return tag("div", [self._what_the_app_adds(state, offline), link], {"class": "row onward"})

    def _page_data(self, state: State, renderer: SiteRenderer) -> str:
        """What site.js reads. Plotly and KaTeX are named only where they are used."""
        bundle = renderer.bundle
        content = {
            "lesson": ROUTES[state.path].key,
            "data": [*bundle.data],
            "sheets": [*bundle.styles],
            "scripts": [self._use(_picture_script(path)) for path in bundle.scripts],
            "plotly": self._use(_script("plotly", libraries.plotly_script())) if bundle.has_charts else "",
            "katex": self._use(_script("katex", libraries.katex_script())) if bundle.has_formulas else "",
            "clicks": renderer.clicks,
        }
        inert = json.dumps(content).replace("<", "\\u003c")
        return tag("script", inert, {"type": "application/json", "id": "page-data"})

    def _page(self, state: State, offline: OfflineView) -> str:
        route, renderer = ROUTES[state.path], SiteRenderer(self.course, state, offline, AssetBundle())
        page, lesson = route.page, route.lesson
        minimap = markup.minimap(page.minimap, {"href": "index.html"}) if page.minimap else ""
        intro = renderer.left_out.prose(page.prose.get("Intro", ""))
        inside = [
            tag("div", [tag("h1", escape(page.question), {"tabindex": -1}), minimap], {"class": "title"}),
            glossary.paragraphs(intro, "intro", markup.lesson_label(lesson) if lesson else ""),
            NO_SCRIPT,
            renderer.slot("body"),
            self._onward(state, offline) if lesson else "",
            renderer.slot("try_this"),
            self.checks(state.path),
            self._ending(state),
            self._next(state, offline.light.steps_left) if lesson else "",
            renderer.slot("deeper"),
            renderer.folds(),
        ]
        view = offline.redactor.redact(tag("div", inside, {"class": "view stack"}))
        main = tag("div", view, {"class": page_class(offline.folder)}) + tag("style", page_css(offline.folder))
        return document(
            route.title,
            main + self._page_data(state, renderer),
            current=GLOSSARY if state.path == GLOSSARY else "course",
            head=tag("script", "", {"src": self._use(_main_script()), "defer": "defer"}),
            sidebar=self._sidebar(state.path),
        )
