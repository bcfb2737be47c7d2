"""Uploaded files: the snippets read all of them, and Streamlit keeps no copy."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK
from tests.browser.test_investigate import downloaded, run_snippet


def upload(user, folder, contents):
    for name, content in contents.items():
        (folder / name).write_text(content, encoding="utf-8")
    user.settle().main.locator("input[type=file]").first.set_input_files([folder / name for name in contents])
    for name in contents:
        expect(user.main.get_by_role("button", name=re.compile(f"Remove .?{name}"))).to_be_visible()


def bytes_in_streamlit(user):
    metrics = user.page.request.get(f"{user.url}/_stcore/metrics").text()
    assert "cache_memory_bytes" in metrics
    return sum(map(int, re.findall(r'"UploadedFileManager".*} (\d+)', metrics)))


def test_the_snippets_read_every_file(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user.open("/atlas", model="bert-tiny", source="file")
    upload(user, tmp_path, {"a.txt": "Owls hunt.", "b.txt": "Mice hide at night."})
    user.expect_reading("over 12 tokens")
    table = downloaded(user, "Head profile")
    pd.testing.assert_frame_equal(run_snippet(user)["table"], table, check_dtype=False, atol=1e-5)
    user.click("Remove a.txt")
    user.expect_reading("over 7 tokens")

    parses = SAMPLE_TREEBANK.read_text("utf-8").split("\n\n")
    user.open("/atlas", model="bert-tiny", view="syntax", treebank="file")
    upload(user, tmp_path, {"a.conllu": "\n\n".join(parses[:3])})
    upload(user, tmp_path, {"b.conllu": "\n\n".join(parses[3:])})
    table = downloaded(user, "Every head and relation")
    pd.testing.assert_frame_equal(run_snippet(user)["table"], table, check_dtype=False)


@pytest.mark.parametrize(
    ("path", "query"),
    [("/pretrain", {"view": "documents"}), ("/finetune", {"data": "own"}), ("/atlas", {"source": "file"})],
)
def test_streamlit_keeps_no_copy(user, tmp_path, path, query):
    user.open(path, model="bert-tiny", **query)
    before = bytes_in_streamlit(user)
    for _ in range(2):
        upload(user, tmp_path, {"a.txt": "Good film.\t1\nBad film.\t0\n"})
        assert bytes_in_streamlit(user.settle()) <= before
        (remove := user.main.get_by_role("button", name=re.compile("Remove .?a.txt"))).click()
        expect(remove).to_have_count(0)
