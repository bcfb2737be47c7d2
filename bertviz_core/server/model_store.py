"""The server's open models: one copy of each, loaded in the background so that pages can show progress."""

import atexit
import gc
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bertviz_core.api import Model, load
from bertviz_core.api.loading import load_by_name
from bertviz_core.checkpoints import files, home, sources
from bertviz_core.checkpoints.catalogue import CATALOGUE, repo_id
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.loading import errors_named, local_folder, locate, resolve_on_hub
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.errors import COMMAND, CheckpointError, ExplorerError, NoTokenizerError, OfflineError, quoted
from bertviz_core.model.device import choose_device
from bertviz_core.server import host
from bertviz_core.server.work_queue import QUEUE, SHUTDOWN_SECONDS

MAX_BYTES, MAX_CLASS_BYTES = (
    2_000_000_000,
    1_000_000_000,
)  # of weights; past it, the least recently used are closed
NOTICE_SECONDS = 30
MAX_OVERTAKE_SECONDS = 3.0  # how long a page that waits for memory may be passed by pages whose model is loaded
MAX_WAIT_SECONDS = 20.0  # then one model opens beyond the limit, since another's long job may hold the room for minutes
SMALL_MODEL_BYTES = 20_000_000  # such a model never waits for room
MAX_ENTRIES = 100  # bounds the small models and the failed loads, which hardly count in bytes


def is_allowed(name: str) -> bool:
    """Whether the server may open this model at all. `permissions.may_use` says who may use it."""
    return not host.is_class() or name in host.class_models() or home.is_built_in(name)


@dataclass(eq=False)
class ModelLoad:
    """A model on its way into memory. Once `done` is set, it has a `model` or an `error`."""

    name: str
    done: threading.Event = field(default_factory=threading.Event)
    download: tuple[int, int] | None = None  # bytes so far, bytes in all
    model: Model | None = None
    error: str = ""
    offline: bool = False  # the error is that there is no network
    lacks_tokenizer: bool = False
    has_model_and_adapter: bool = False  # the error is that the folder holds both
    cached_revision: str = ""  # the cached commit's name, if the error comes from a newer commit on the hub
    unconfirmed_bytes: int = 0  # the size of a download that was stopped, since the user had not seen it yet
    fell_back_to_cpu: bool = False  # because the GPU was full
    size: int = 0
    version: int = 0  # of a folder, which may be saved over, or of a run, which may be trained further
    replaced_at: float = 0.0  # when it was reloaded, because its folder had changed

    @property
    def notices(self) -> list[str]:
        """What a page that uses the model should say about it."""
        title, notices = ModelName.parse(self.name).title, []
        if time.time() - self.replaced_at < NOTICE_SECONDS:
            notices.append("The model's folder was saved over, so these are its new weights.")
        if self.fell_back_to_cpu:
            notices.append(f"The GPU ran out of memory, so {title} now runs on the CPU.")
        return notices + [f"{title}: {note}" for note in (self.model.notes if self.model else ())]


def _version(name: str) -> int:
    try:
        folder = local_folder(sources.split_tokenizer(name)[0])
    except ExplorerError:
        return 0
    return files.fingerprint(sources.model_folder(folder)) if folder else 0


def _cached_revision(name: str, error: str) -> str:
    own = ModelName.parse(name)
    if folder := cache.find_snapshot(repo := repo_id(own.model), tokenizer=not own.tokenizer, use=own.use):
        older = f"{repo.partition('@')[0]}@{folder.name}"
        return str(replace(own, model=older)) if f"opens as “{older}”" in error else ""
    return ""


class _UnconfirmedDownloadError(CheckpointError):
    """A download would start whose size the user has not seen."""


class ModelStore:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._in_use: Counter[str] = Counter()  # how many pages use each model
        self._waiting_since: list[float] = []  # when each page began to wait for room, in order
        self._used_since: dict[str, float] = {}
        self._entries: dict[str, ModelLoad] = {}  # the most recently used comes last
        self._lent: dict[str, ModelLoad] = {}
        self._approved: set[str] = set()
        self._size_shown: set[str] = set()
        self._gpu_was_full = False
        atexit.register(self._wait_for_loads)

    def _wait_for_loads(self) -> None:
        """Python ends daemon threads where they stand, and one that stands in torch aborts the process."""
        for entry in list(self._entries.values()):
            done, total = entry.download or (0, 0)
            if done >= total:  # a download can be cut off
                entry.done.wait(SHUTDOWN_SECONDS)

    def get(self, name: str) -> ModelLoad | None:
        """The model, if a link may open it: someone has asked for it with a click, or it is in the hub's cache."""
        if name in self._lent or not is_allowed(name):
            return self._lent.get(name)
        with self._lock:
            if home.is_built_in(name):
                entry = self._entries.get(name)
                if entry is None or entry.version != _version(name):
                    return self._start(name, cache_only=False)
            entry = self._entries.get(name)
            if entry and entry.version and entry.done.is_set() and _version(name) not in (0, entry.version):
                self._start(name, cache_only=False).replaced_at = time.time()
            if name in self._entries:
                self._entries[name] = self._entries.pop(name)
                return self._entries[name]
            if name in self._approved or name in (host.start_model(), *host.class_models()):
                return self.open(name)
            return self._start(name, cache_only=True) if cache.find_snapshot(repo_id(name)) else None

    def open(self, name: str, reload: bool = False) -> ModelLoad:
        """Download it or open its folder: for a click or the command line, never for a link. Retries a failure."""
        if not is_allowed(name):
            raise CheckpointError(f"{quoted(name)} is not one of this class's models. Choose one in the sidebar.")
        with self._lock:
            entry = self._entries.get(name)
            if entry and entry.unconfirmed_bytes and not reload:  # the click on the button that names the size
                self._size_shown.add(name)
            if entry is None or (entry.done.is_set() and (entry.error or reload)):
                return self._start(name, cache_only=False)
            return entry

    def peek(self, name: str) -> Model | None:
        """The model, if it is open."""
        entry = self._lent.get(name) or self._entries.get(name)
        return entry.model if entry else None

    @contextmanager
    def lent(self, name: str, model: Model) -> Iterator[None]:
        """Let pages find a program's own model under this name, for `bv.show`."""
        self._lent[name] = entry = ModelLoad(name, model=model)
        entry.done.set()
        try:
            yield
        finally:
            self._lent.pop(name, None)

    @contextmanager
    def in_use(self, name: str, on_wait: Callable[[], None] | None, held: Sequence[str] = ()) -> Iterator[None]:
        """Keep a model open. With `on_wait`, first wait until it fits in memory beside the others in use.

        Without the wait, visitors on many models would hold them all in memory at once. A page that already holds a
        model that could be evicted (`held`) does not wait, since two such pages could deadlock.
        """
        on_wait = on_wait if set(held) <= set(self._pinned()) else None
        self._waiting_since.append(ticket := time.monotonic())
        try:
            while not self._acquire(name, ticket if on_wait else None):
                if on_wait:
                    on_wait()
        finally:
            self._waiting_since.remove(ticket)
        try:
            yield
        finally:
            with self._lock:
                self._in_use -= Counter([name])
                self._evict()
                self._lock.notify_all()

    def _acquire(self, name: str, ticket: float | None) -> bool:
        def fits() -> bool:
            if ticket is None or name in self._pinned() or self._size(name) < SMALL_MODEL_BYTES:
                return True
            if name in self._in_use and ticket <= max(
                self._used_since[name], self._waiting_since[0] + MAX_OVERTAKE_SECONDS
            ):
                return True
            needed = {name, *self._in_use, *self._pinned()}
            is_overdue = time.monotonic() - ticket > MAX_WAIT_SECONDS
            excess = sum(map(self._size, needed - {name} if is_overdue else needed)) - self._max_bytes()
            has_room = needed == {name, *self._pinned()} or excess <= 0
            return has_room and ticket == self._waiting_since[0]

        with self._lock:
            if taken := self._lock.wait_for(fits, 0.2):
                if name not in self._in_use:
                    self._used_since[name] = time.monotonic()
                self._in_use[name] += 1
                self._lock.notify_all()
            return taken

    def _size(self, name: str) -> int:
        known = self._entries[name].size if name in self._entries else 0
        return known or (CATALOGUE[name].megabytes * 10**6 if name in CATALOGUE else 0)

    def _max_bytes(self) -> int:
        return MAX_CLASS_BYTES if host.is_class() else MAX_BYTES

    def _pinned(self) -> list[str]:
        return [host.start_model()] if host.is_class() else []

    def approved_names(self) -> list[str]:
        """The models that were opened with a click, so that the picker can keep offering them."""
        with self._lock:
            return sorted(self._approved)

    def fall_back_to_cpu(self) -> bool:
        """Open all models on the CPU from now on. Returns False if that was already so."""
        with self._lock:
            was_full, self._gpu_was_full = self._gpu_was_full, True
            if not was_full:
                self._entries.clear()
            return not was_full

    def _start(self, name: str, cache_only: bool) -> ModelLoad:
        self._entries.pop(name, None)
        self._entries[name] = entry = ModelLoad(name, version=0 if cache_only else _version(name))
        threading.Thread(target=self._load, args=(entry, cache_only), daemon=True).start()
        return entry

    def _read(self, entry: ModelLoad, cache_only: bool) -> Model:
        def progress(done: int, total: int) -> None:
            if name not in (*CATALOGUE, *self._size_shown, host.start_model()):
                entry.unconfirmed_bytes = max(1, total)
                raise _UnconfirmedDownloadError(f"“{COMMAND} download {name}” fetches it.")
            entry.download = (done, total)

        def find(part: str, **options: Any) -> Path:
            """A link's model comes from the hub's cache, even if a folder has the same name."""
            look = resolve_on_hub if cache_only and part == name else locate
            return look(part, progress, download=not host.is_class(), **options)

        name, device = entry.name, choose_device("cpu" if self._gpu_was_full else host.device_name())
        if not (cache_only or host.is_class()):
            model = load(name, device, progress=progress)
        else:
            with errors_named(ModelName.parse(name).model):
                model = load_by_name(ModelName.parse(name), device, find)
        entry.fell_back_to_cpu = self._gpu_was_full or model.device.type != device.type
        for part, module in model.network.named_modules():
            # One hook in each layer. The fast paths skip the block's `forward`, but all call its MLP.
            if part.endswith(".mlp") if model.is_native else part.rpartition(".")[2].isdigit():
                module.register_forward_pre_hook(QUEUE.yield_to_shorter_work)
        return model

    def _load(self, entry: ModelLoad, cache_only: bool) -> None:
        name = entry.name
        try:
            entry.model = self._read(entry, cache_only)
            entry.size = sum(parameter.nbytes for parameter in entry.model.network.parameters())
        except ExplorerError as error:
            entry.error, entry.offline = str(error), isinstance(error, OfflineError)
            entry.lacks_tokenizer = isinstance(error, NoTokenizerError)
            entry.has_model_and_adapter, entry.cached_revision = (
                isinstance(error, files.ModelOrAdapterError),
                _cached_revision(name, str(error)),
            )
        except Exception as error:  # such as running out of memory: the waiting pages must be told
            logging.getLogger(__name__).exception("Loading %s failed", name)
            entry.error = f"{name} could not be loaded ({type(error).__name__}). The app's terminal shows why."
        with self._lock:
            if entry.model and not cache_only and not home.is_built_in(name):
                self._approved.add(name)
                self._size_shown.discard(name)  # a later commit takes a click of its own
            count = len(self._entries)
            self._evict()
        entry.done.set()
        if len(self._entries) < count:
            gc.collect()  # a page that was interrupted may have left a closed model in its garbage

    def _evict(self) -> None:
        kept = {*self._in_use, *self._pinned()}
        for name, entry in list(self._entries.items())[:-1]:
            too_large = entry.size and sum(other.size for other in self._entries.values()) > self._max_bytes()
            if (too_large or len(self._entries) > MAX_ENTRIES) and entry.done.is_set() and name not in kept:
                del self._entries[name]


MODEL_STORE = ModelStore()
