"""The viewer's script and style as strings. The ES modules are joined here, so there is no build step."""

import re
from functools import cache
from pathlib import Path

WEB = Path(__file__).with_name("web")
PACKAGES = WEB.parents[2]  # a script outside this package imports from "bertviz_core/…"
IMPORT = re.compile(r'^import \{[^}]*\} from "(.+?)";\n', re.MULTILINE)


@cache
def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def exists(path: Path) -> bool:
    return path.is_file()


@cache
def bundle(entry: Path) -> str:
    """`entry` with all that it imports, as one module. Top-level names must be unique among the files."""
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        if path not in sources:
            source = read_text(path)
            for imported in IMPORT.findall(source):
                add(((path.parent if imported.startswith(".") else PACKAGES) / imported).resolve())
            sources[path] = re.sub(r"^export (?!default)", "", IMPORT.sub("", source), flags=re.MULTILINE)

    add(entry.resolve())
    return "\n".join(sources.values())


def style() -> str:
    return read_text(WEB / "viewer.css")
