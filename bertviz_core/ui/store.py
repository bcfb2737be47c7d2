"""The server's open models: one copy of each, loaded in the background so that pages can show progress."""

import logging
import os
import threading
import time
from dataclasses import dataclass, field

from bertviz_core.api import Model, load
from bertviz_core.checkpoints import files, home, hub
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, repo_id, short_name
from bertviz_core.checkpoints.loading import locate, naming, own_folder
from bertviz_core.errors import CheckpointError, ExplorerError, OfflineError, quoted
from bertviz_core.model.device import choose_device
from bertviz_core.ui import classroom
from bertviz_core.ui.sharing import SharedModel

BUDGET, CLASS_BUDGET = 2_000_000_000, 1_000_000_000  # bytes of weights; past it, the least recently used are closed
NEWS_SECONDS = 30
MOST_OPENINGS = 100  # small models, and failures


def start_model() -> str:
    """The model that the server was started with."""
    return short_name(os.environ.get("BERT_EXPLORER_MODEL", DEFAULT_MODEL))


def device_name() -> str:
    return os.environ.get("BERT_EXPLORER_DEVICE", "auto")


@dataclass(eq=False)
class Opening:
    """A model on its way into memory. Once `done` is set, it has a `model` or an `error`."""

    name: str
    done: threading.Event = field(default_factory=threading.Event)
    download: tuple[int, int] | None = None  # bytes so far, bytes in all
    model: Model | None = None
    error: str = ""
    offline: bool = False  # the error is that there is no network
    fell_back: bool = False  # it is on the CPU because the GPU was full
    size: int = 0
    version: int = 0  # of a folder, which may be saved over, or of a run, which may be trained further
    replaced_at: float = 0.0  # when it took the place of weights that were saved over

    @property
    def remarks(self) -> list[str]:
        """What a page that uses the model should say about it."""
        fresh = time.time() - self.replaced_at < NEWS_SECONDS
        saved_over = ["The model's folder was saved over, so these are its new weights."] * fresh
        return [*saved_over, *(self.model.notes if self.model else ())]


def _version(name: str) -> int:
    try:
        folder = own_folder(name)
    except ExplorerError:
        return 0
    return files.version_of(folder) if folder else 0


class ModelStore:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._openings: dict[str, Opening] = {}  # the most recently used comes last
        self._approved: set[str] = set()
        self._gpu_was_full = False

    def get(self, name: str) -> Opening | None:
        """What a link may have: a model that someone asked for with a click, or one in the hub's cache."""
        if not classroom.allows(name):
            return None
        with self._lock:
            if home.is_built_in(name):
                opening = self._openings.get(name)
                if opening is None or opening.version != _version(name):
                    return self._start(name, cache_only=False)
            opening = self._openings.get(name)
            if opening and opening.version and opening.done.is_set() and _version(name) not in (0, opening.version):
                self._start(name, cache_only=False).replaced_at = time.time()
            if name in self._openings:
                self._openings[name] = self._openings.pop(name)
                return self._openings[name]
            if name in self._approved or name in (start_model(), *classroom.models()):
                return self.open(name)
            return self._start(name, cache_only=True) if hub.cached(repo_id(name)) else None

    def open(self, name: str, again: bool = False) -> Opening:
        """Download it or open its folder: for a click or the command line, never for a link. Retries a failure."""
        if not classroom.allows(name):
            raise CheckpointError(f"{quoted(name)} is not one of this class's models. Choose one in the sidebar.")
        with self._lock:
            opening = self._openings.get(name)
            if opening is None or (opening.done.is_set() and (opening.error or again)):
                return self._start(name, cache_only=False)
            return opening

    def opened(self) -> list[str]:
        """The models that were opened with a click, so that the picker can keep offering them."""
        with self._lock:
            return sorted(self._approved)

    def leave_gpu(self) -> bool:
        """After a GPU ran out of memory, models open on the CPU. False if that was so already."""
        with self._lock:
            was_full, self._gpu_was_full = self._gpu_was_full, True
            if not was_full:
                self._openings.clear()
            return not was_full

    def _start(self, name: str, cache_only: bool) -> Opening:
        self._openings.pop(name, None)
        self._openings[name] = opening = Opening(name, version=0 if cache_only else _version(name))
        threading.Thread(target=self._load, args=(opening, cache_only), daemon=True).start()
        return opening

    def _read(self, opening: Opening, cache_only: bool) -> Model:
        def progress(done: int, total: int) -> None:
            opening.download = (done, total)

        name, device = opening.name, choose_device("cpu" if self._gpu_was_full else device_name())
        if not (cache_only or classroom.is_on()):
            model = load(name, device, progress=progress)
        else:
            with naming(name):  # a link's model comes from the cache, even if a folder has the same name
                folder = hub.cached(repo_id(name)) if cache_only else None
                model = Model.from_folder(name, folder or locate(name, download=False), device)
        opening.fell_back = self._gpu_was_full or model.device.type != device.type
        return SharedModel.of(model)

    def _load(self, opening: Opening, cache_only: bool) -> None:
        name = opening.name
        try:
            opening.model = self._read(opening, cache_only)
            opening.size = sum(parameter.nbytes for parameter in opening.model.network.parameters())
        except ExplorerError as error:
            opening.error, opening.offline = str(error), isinstance(error, OfflineError)
        except Exception as error:  # out of memory, for one: the pages that wait must hear of it
            logging.getLogger(__name__).exception("Loading %s failed", name)
            opening.error = f"{name} could not be loaded ({type(error).__name__}). Try a smaller model."
        with self._lock:
            if opening.model and not cache_only and not home.is_built_in(name):
                self._approved.add(name)
            self._make_room()
        opening.done.set()

    def _make_room(self) -> None:
        budget, kept = (CLASS_BUDGET, start_model()) if classroom.is_on() else (BUDGET, None)
        for name, opening in list(self._openings.items()):
            too_large = opening.size and sum(other.size for other in self._openings.values()) > budget
            if (too_large or len(self._openings) > MOST_OPENINGS) and opening.done.is_set() and name != kept:
                del self._openings[name]


STORE = ModelStore()
