"""Scripts are joined into one module, in which a second function of the same name silently replaces the first."""

import re
from collections import Counter

from bertviz_core.viewer import assets

DECLARED = re.compile(r"^(?:async function|function\*?|class|const|let) ([\w$]+)", re.MULTILINE)


def test_no_script_declares_a_name_that_one_of_its_imports_does():
    entries = [entry for package in ("bertviz_core", "pages") for entry in (assets.PACKAGES / package).rglob("*.js")]
    counts = {entry: Counter(DECLARED.findall(assets.bundle(entry))) for entry in entries}
    assert counts[assets.WEB / "viewer.js"]["Scene"] == 1
    assert [(entry.name, name) for entry, names in counts.items() for name, count in names.items() if count > 1] == []
