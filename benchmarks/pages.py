"""How long the server takes over a control that needs no new forward pass, beside an empty Streamlit page."""

import asyncio
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import BenchmarkRow
from benchmarks.visitors import tab
from bertviz_core.ui.registry import ROUTES
from tests.browser.driving import running_app
from tests.views import samples

EMPTY = """
import sys
from streamlit.web import cli
port = sys.argv[sys.argv.index("--port") + 1]
sys.argv = ["streamlit", "run", {script!r}, "--server.port", port, "--server.headless=true"]
cli.main()
"""


async def _reruns(url: str, page: str, settings: dict, repeats: int) -> list[float]:
    """Streamlit runs the whole page again for any control, and every figure is built anew."""
    async with tab(url) as visitor:
        await visitor.open(page, **settings)
        await visitor.rerun()
        return [await visitor.rerun() for _ in range(repeats)]


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder) / "empty.py").write_text("import streamlit\n")
        program = (sys.executable, "-c", EMPTY.format(script=str(script)))
        with running_app(program=program) as url:  # from this folder, so with our settings
            empty = [statistics.median(asyncio.run(_reruns(url, "", {}, 20 * repeats)))]
    with running_app("--device", "cpu") as url:
        times = {
            f"/{page}?{'&'.join(f'{name}={value}' for name, value in settings.items())}".rstrip("?"): asyncio.run(
                _reruns(url, page, settings, 3 * repeats)
            )
            for page in ROUTES
            for settings in samples(page)
        }
    ranked = sorted(times, key=lambda view: statistics.median(times[view]))
    print(*(f"{1000 * statistics.median(times[view]):4.0f} ms {view}" for view in ranked), sep="\n", file=sys.stderr)
    for name, view in (("middle", ranked[len(ranked) // 2]), ("slowest", ranked[-1])):
        yield BenchmarkRow(
            f"A control, on the {name} of {len(ranked)} views (`{view}`); an empty page", times[view], empty, 15, True
        )
