import errno
import os
import stat

import pytest

from bertviz_core.atomic import write_output
from bertviz_core.cli import main
from bertviz_core.text.reviews import EXAMPLE_FILE


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("rows.csv", ["evaluate", str(EXAMPLE_FILE), "--model", "example-classifier"]),
        ("report.html", ["evaluate", str(EXAMPLE_FILE), "--model", "example-classifier", "--no-shortcuts"]),
        ("head.svg", ["attention", "i like chess", "--model", "toy"]),
        ("deck.html", ["export", "../deck.json"]),
    ],
)
def test_a_full_disk_leaves_the_old_file_whole(name, command, tmp_path, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "deck.json").write_text(
        '{"format": 1, "title": "One", "steps": [{"title": "Tokens", "link": "/tokens?model=toy"}]}'
    )
    (folder := tmp_path / "out").mkdir()
    (old := folder / name).write_text("yesterday's work")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(os, "fsync", full)
    assert main([*command, "--out", name]) != 0
    assert "No space left on device. Choose another place." in capsys.readouterr().err
    assert (list(folder.iterdir()), old.read_text()) == ([old], "yesterday's work")

    monkeypatch.undo()
    monkeypatch.chdir(folder)
    assert main([*command, "--out", str(elsewhere := tmp_path / name)]) == 0
    assert elsewhere.stat().st_size > 1000


@pytest.mark.skipif(os.name == "nt", reason="Windows has neither these modes nor links for every user")
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (real := tmp_path / "real.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    write_output(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (True, b"new", 0o600)
