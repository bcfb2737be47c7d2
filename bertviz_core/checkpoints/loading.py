"""From a name or a folder to a network and its tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from torch import Tensor

from bertviz_core.checkpoints import files, home, hub
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, repo_id
from bertviz_core.checkpoints.families import Family, interpret_config
from bertviz_core.checkpoints.vocabulary import read_tokenizer
from bertviz_core.errors import CheckpointError, quoted
from bertviz_core.model.bert import Bert
from bertviz_core.model.config import Config
from bertviz_core.text.example import Example
from bertviz_core.text.tokenizer import Tokenizer


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Start any complaint about a checkpoint with which one it is."""
    try:
        yield
    except CheckpointError as error:
        raise type(error)(f"The model {quoted(name)} cannot be loaded. {error}") from error


def own_folder(name: str) -> Path | None:
    """The user's folder of that name, or None if the name is for the hub."""
    if built_in := home.built_in_folder(name):
        return built_in
    if name not in CATALOGUE and name.strip():
        with suppress(OSError, RuntimeError, ValueError):  # not even a possible path
            path = Path(name).expanduser()
            if path.is_dir():
                return path
            if path.is_file():
                raise CheckpointError("That is a file. Give the folder that holds it, with its config.json.")
    if not hub.is_repo_id(name):
        raise CheckpointError(f"There is no such folder, and it is not a model id such as {repo_id(DEFAULT_MODEL)}.")
    return None


def locate(name: str, progress: hub.Progress | None = None) -> Path:
    """The folder that holds a model: the user's own, the cache's, or the cache's after a download."""
    return own_folder(name) or hub.cached(repo_id(name)) or hub.download(repo_id(name), progress)


def read_checkpoint(folder: Path, device: torch.device) -> tuple[Bert, Tokenizer]:
    present = files.files_in(folder)
    if files.CONFIG in present:  # a foreign architecture is the cause, whatever files it lacks
        family, config = interpret_config(files.read_json(folder / files.CONFIG))
    vocabulary, weights = files.needed_files(present)
    tokenizer = read_tokenizer(folder / vocabulary, config, family.special)
    network = _assemble(family, config, files.read_tensors(folder / weights))
    if device.type == "cpu" and not hub.in_cache(folder):
        # Tensors are views of their file, and a user's own file may be saved over while the model is open.
        for parameter in network.parameters():
            parameter.data = parameter.data.clone()
    return network.to(device).requires_grad_(False).eval(), tokenizer


def read_examples(folder: Path) -> tuple[Example, ...]:
    """The sentences that a model which was pre-trained here brings along. It works without them."""
    try:
        found = files.read_json(folder / "examples.json")["examples"][:5]
        parts = [[str(example[key])[:300] for key in ("text", "pair", "word")] for example in found]
    except (CheckpointError, KeyError, TypeError):
        return ()
    return tuple(Example(f"Its example {number}", *texts) for number, texts in enumerate(parts, start=1))


def _assemble(family: Family, config: Config, stored: dict[str, Tensor]) -> Bert:
    """Put every stored tensor in its place. Which heads a checkpoint has is told by its tensors, not its config."""
    if config.layers > len(stored):
        raise CheckpointError(f"Its config.json asks for {config.layers:,} layers, more than its weights hold.")
    names = {name: family.our_name(name) or name for name in stored if not family.ignores(name)}
    with torch.device("meta"):  # shapes alone: nothing is allocated or initialised
        network = Bert(config, parts={name.partition(".")[0] for name in names.values()})
    expected = network.state_dict()

    advice = "Check that config.json and the weights come from the same model."
    if unexplained := [theirs for theirs, ours in names.items() if ours not in expected]:
        raise CheckpointError(f"Its weights hold {_some(unexplained)}, for which the model has no place. {advice}")
    if missing := [name for name in expected if name not in set(names.values())]:
        raise CheckpointError(f"Its weights lack {_some(missing)}. {advice}")
    for theirs, ours in names.items():
        if stored[theirs].shape != expected[ours].shape:
            found, wanted = tuple(stored[theirs].shape), tuple(expected[ours].shape)
            raise CheckpointError(f"Its tensor {theirs} has shape {found}, not {wanted}. {advice}")
    network.load_state_dict({ours: stored[theirs].float() for theirs, ours in names.items()}, assign=True)
    return network


def _some(names: list[str]) -> str:
    return quoted(names[0]) + (f" and {len(names) - 1} more" if len(names) > 1 else "")
