"""What a folder under pages/ declares: its question, its settings and the function that makes its view."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError
from bertviz_core.model.device import gpu_is_full
from bertviz_core.server.models import STORE
from bertviz_core.server.work import QueueFullError
from bertviz_core.ui import picker
from bertviz_core.ui.view import PageEnds, Restart, View


@dataclass(frozen=True)
class Page:
    """Its folder also holds prose.md, and may hold page.css."""

    question: str
    show: Callable[[View], None]
    settings: str = ""  # the names that its links may hold, besides those of every page
    model_settings: str = ""  # more names, of settings that end with their model
    resumes: str = ""  # which of them the sidebar leads back to: the user's own data and runs
    samples: str = ""  # query strings that lead to each of its other pictures, for the tests and the benchmarks

    @cached_property
    def folder(self) -> Path:
        return Path(inspect.getfile(self.show)).parent

    @cached_property
    def setting_names(self) -> frozenset[str]:
        return frozenset([*self.settings.split(), *self.model_settings.split()])

    @cached_property
    def prose(self) -> dict[str, str]:
        """prose.md, by its "## " headings. The frame itself shows "Intro", "Terms" and "Tour"."""
        sections = re.split("^## ", (self.folder / "prose.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
        return {heading: text.strip() for heading, _, text in (section.partition("\n") for section in sections)}

    def listed(self, heading: str) -> list[tuple[str, str]]:
        """A section whose lines are "- **name**: text"."""
        return re.findall(r"^- \*\*(.+?)\*\*: (.+)$", self.prose.get(heading, ""), re.MULTILINE)

    def fill(self, view: View) -> View:
        """Make the view. What goes wrong for a reason that the user can mend becomes a message in it."""
        view.model_settings = self.model_settings.split()
        try:
            with view.held:
                self.show(view)
        except PageEnds:
            pass
        except MissingHeadError as error:
            view.notice(str(error), "warning")
            picker.offer(view, DEFAULT_MODEL)
        except QueueFullError as error:
            view.notice(str(error), "warning")
            view.button("Try again")
        except ExplorerError as error:
            view.notice(str(error), "info" if isinstance(error, EmptyTextError) else "error")
        except RuntimeError as error:
            if not gpu_is_full(error):
                raise
            if STORE.leave_gpu():
                raise Restart from error
            view.notice("The computer ran out of memory. Try a shorter text or a smaller model.", "error")
        return view
