"""Writing the site never costs the user a file."""

import json
import os

import pytest

from bertviz_core.errors import ExplorerError
from bertviz_core.export.site import folder as module
from bertviz_core.export.site.folder import MANIFEST, SiteFolder

FIRST = {"index.html": "one", "old.html": "old", "assets/a.js": "a", "live/lib/b.js": "b"}
SECOND = {"index.html": "two", "assets/c.js": "c"}


def write(out, files):
    return SiteFolder(out).write((name, text.encode()) for name, text in files.items())


def contents(out):
    files = (path for path in out.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def test_a_second_build_replaces_the_first_and_keeps_the_users_files(tmp_path):
    out = tmp_path / "new" / "site"
    assert write(out, FIRST) == (4, 8)
    own = {"CNAME": "mine", "assets/logo.svg": "mine", "old.html": "edited"}
    for name, text in own.items():
        (out / name).write_text(text)
    write(out, SECOND)
    assert contents(out) == SECOND | own
    assert not (out / "live").exists()


@pytest.mark.parametrize("name", ["index.html", "old.html", "assets"])
def test_a_users_file_in_the_way_is_refused_and_nothing_changes(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ExplorerError, match=f"{name}” is not from an earlier build"):
        write(tmp_path, FIRST)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert contents(tmp_path) == {name: "mine"}


def test_an_edited_page_is_refused_before_anything_is_computed(tmp_path):
    write(tmp_path, FIRST)
    (tmp_path / "index.html").write_text("edited")
    with pytest.raises(ExplorerError, match="has been changed since the last build"):
        SiteFolder(tmp_path)


def test_a_build_that_fails_leaves_the_last_one_whole(tmp_path):
    def failing():
        yield "index.html", b"two"
        raise ExplorerError("no network")

    write(tmp_path, FIRST)
    with pytest.raises(ExplorerError, match="no network"):
        SiteFolder(tmp_path).write(failing())
    assert contents(tmp_path) == FIRST


def test_a_build_goes_over_one_that_was_interrupted_while_it_wrote(tmp_path, monkeypatch):
    def interrupted(path, content, write=module.write_atomically):
        if path.name == "index.html":
            raise KeyboardInterrupt
        write(path, content)

    write(tmp_path, FIRST)
    with monkeypatch.context() as patch:
        patch.setattr(module, "write_atomically", interrupted)
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, SECOND)
    assert contents(tmp_path) == FIRST | {"assets/c.js": "c"}
    write(tmp_path, {"index.html": "three"})
    assert contents(tmp_path) == {"index.html": "three"}


def test_a_manifest_cannot_name_a_file_outside(tmp_path):
    write(out := tmp_path / "site", FIRST)
    (outside := tmp_path / "thesis.txt").write_text("one")
    listed = json.loads((out / MANIFEST).read_text())
    (out / MANIFEST).write_text(
        json.dumps(listed | dict.fromkeys(["../thesis.txt", str(outside)], listed["index.html"]))
    )
    write(out, SECOND)
    assert outside.read_text() == "one"


@pytest.mark.skipif(os.name == "nt", reason="symbolic links need special rights")
def test_nothing_is_written_through_a_symbolic_link(tmp_path):
    for name in ("site", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "site" / "assets").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ExplorerError, match="assets"):
        write(tmp_path / "site", FIRST)
    assert contents(tmp_path) == {}


def test_a_file_and_a_damaged_manifest_are_named(tmp_path):
    (tmp_path / MANIFEST).write_text("[")
    with pytest.raises(ExplorerError, match="it is a file"):
        SiteFolder(tmp_path / MANIFEST)
    with pytest.raises(ExplorerError, match="is damaged"):
        SiteFolder(tmp_path)
