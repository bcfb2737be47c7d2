"""A student's file or notebook, as one piece of source. Nothing here runs it."""

import ast
import dis
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType

from bertviz_core.errors import COMMAND, ExplorerError, quoted
from bertviz_core.exercises.catalogue import EXERCISES
from bertviz_core.text.files.decoding import decode_text
from bertviz_core.text.files.notes import FileNotes

FLAGGED_PACKAGES = ("bertviz_core", "transformers")  # both hold the solutions
MAX_BYTES = {".py": 1_000_000, ".ipynb": 200_000_000}  # a notebook also holds its pictures
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True, eq=False)
class Submission:
    source: str = ""
    folder: str = ""  # from which it may import modules of its own
    places: Sequence[str] = ()  # for a notebook: where each line of `source` stands
    problems: Mapping[str, str] = field(default_factory=dict)  # by exercise: why its code cannot be read

    def line(self, number: int) -> str:
        lines = self.source.split("\n")
        return lines[number - 1].strip() if 0 < number <= len(lines) else ""

    def locate(self, number: int) -> str:
        """As in "line 12, “return x”". Empty if there is no such line."""
        if not (text := self.line(number)):
            return ""
        return f"{self.places[number - 1] if self.places else f'line {number}'}, {quoted(text, 140)}"

    @property
    def flagged_imports(self) -> set[str]:
        if not any(package in self.source for package in FLAGGED_PACKAGES):
            return set()
        nodes = list(ast.walk(ast.parse(self.source)))
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        return {module.partition(".")[0] for module in modules}.intersection(FLAGGED_PACKAGES)


def unreadable(problem: str) -> Submission:
    return Submission(problems=dict.fromkeys(EXERCISES, problem))


def _syntax_problem(error: Exception, where: str = "") -> str:
    if not isinstance(error, SyntaxError) or not error.lineno:
        return "Python cannot read this code. Is it a Python file, saved as plain text?"
    text = f", {quoted(error.text.strip(), 140)}" if error.text and error.text.strip() else ""
    return f"{type(error).__name__} in line {error.lineno}{where}{text}: {error.msg}."


def from_source(source: str, folder: str = "") -> Submission:
    try:
        ast.parse(source)
    except UNPARSABLE as error:
        return unreadable(_syntax_problem(error))
    return Submission(source, folder)


def _bound_names(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Import() | ast.ImportFrom():
            return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        case ast.Assign() | ast.AnnAssign():
            names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
            return [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return []


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


def from_cells(cells: Sequence[str], folder: str = "") -> Submission:
    """The last definition of each exercise, and of whatever those use. The student's experiments are left out."""
    latest: dict[str, tuple[ast.stmt, list[str]]] = {}
    problems: dict[str, str] = {}
    for cell in cells:
        lines = re.sub(r"(?m)^[%!].*", "", cell).split("\n")  # IPython's own commands
        try:
            compile(tree := ast.parse("\n".join(lines)), "cell", "exec")
        except UNPARSABLE as error:
            defined = EXERCISES.keys() & re.findall(r"(?m)^(?:def|class) (\w+)", cell)
            problems |= dict.fromkeys(defined, _syntax_problem(error, " of its cell"))
            continue
        for node in tree.body:
            for name in _bound_names(node):
                latest[name] = node, lines
                problems.pop(name, None)

    source: list[str] = []
    places: list[str] = []

    def include(name: str) -> None:
        if name not in latest:
            return
        node, lines = latest.pop(name)
        for used in _global_names(compile(ast.Module([node], []), "cell", "exec")):
            include(used)
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        for number in range(first, (node.end_lineno or first) + 1):
            source.append(lines[number - 1])
            places.append(f"line {number} of the cell with {name}")

    for name in ("*", *EXERCISES):
        include(name)
    whole = from_source("\n".join(source))
    return Submission(whole.source, folder, places, {**whole.problems, **problems})


def _code_cells(path: Path, data: bytes) -> list[str]:
    try:
        return ["".join(cell["source"]) for cell in json.loads(data)["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ExplorerError(f"{quoted(path.name)} is not a Jupyter notebook. Save it again from Jupyter.") from error


def require_checkable(path: Path) -> None:
    if path.is_dir():
        raise ExplorerError(f"{quoted(path)} is a folder. Name the .py or .ipynb file in it.")
    if not path.is_file():
        raise ExplorerError(f"There is no file {quoted(path)}. “{COMMAND} exercises FOLDER” writes a new one.")
    if path.suffix.lower() not in MAX_BYTES:
        raise ExplorerError(f"{quoted(path.name)} is neither a .py file nor a notebook, .ipynb.")
    if path.stat().st_size > (limit := MAX_BYTES[path.suffix.lower()]):
        raise ExplorerError(f"{quoted(path.name)} is larger than the limit of {limit // 10**6} MB.")


def read_submission(path: Path) -> Submission:
    """A file that cannot be read gives a submission that says why."""
    try:
        if path.is_dir() and not _code_under(path):
            return unreadable(f"The folder {quoted(path.name)} holds no .py file and no notebook.")
        require_checkable(path)
        data, folder = path.read_bytes(), str(path.resolve().parent)
        if path.suffix.lower() == ".ipynb":
            return from_cells(_code_cells(path, data), folder)
        source = decode_text(path.name, data, FileNotes(path.name))
        cells = re.split(r"(?m)^(?=bv\.check\()", source)  # of a notebook that was downloaded as a script
        return from_cells(cells, folder) if len(cells) > 1 else from_source(source, folder)
    except OSError as error:
        return unreadable(f"{quoted(path)} cannot be read: {error.strerror}.")
    except ExplorerError as error:
        return unreadable(str(error))


def _is_own_work(path: Path) -> bool:
    """Not what a tool leaves behind, such as .ipynb_checkpoints, __MACOSX or a virtual environment."""
    return not (path.name.startswith((".", "__")) or (path / "pyvenv.cfg").exists())


def _code_under(path: Path) -> list[Path]:
    if path.is_dir() and not path.is_symlink():
        return [file for entry in sorted(filter(_is_own_work, path.iterdir())) for file in _code_under(entry)]
    return [path] if path.suffix.lower() in MAX_BYTES else []


def hand_ins(folder: Path) -> list[Path]:
    """The code at any depth. An entry without any stands for itself, so that no student is missing from the marks."""
    return [file for entry in sorted(filter(_is_own_work, folder.iterdir())) for file in _code_under(entry) or [entry]]
