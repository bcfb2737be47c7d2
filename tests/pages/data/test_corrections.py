"""Corrections are the user's work: they are kept, kept apart, and come back in the user's own file."""

import gzip
import io
import json
import os
import shutil
import time
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import bertviz_core as bv
from bertviz_core.checkpoints.home import EXAMPLE
from bertviz_core.export.offline_view import build_view
from bertviz_core.server import upload_store
from bertviz_core.server.identity import OWNER, Caller
from pages.data import corrections
from tests import views
from tests.classifiers import rows_for, write_csv
from tests.pages.data.correcting import corrected, fix, go, list_all, upload

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("home")]

STORED = Path(__file__).with_name("stored")
FILE = ("rows.csv", (STORED / "rows.csv").read_bytes().replace(b"\r", b""))
NEGATIVE, POSITIVE = "0=1", "1=1"


def opened(file=FILE, caller=None, **query):
    return list_all(upload(views.run("data", caller, **{"tuned": EXAMPLE} | query), file))


def labels(view):
    return dict(view.tables["All rows"][["row", "label"]].itertuples(index=False))


def test_corrections_in_format_1_open(home):
    shutil.copytree(STORED / "format-1", home)
    view = opened(("another name.csv", FILE[1]))
    assert labels(view) == {1: "negative", 2: "positive", 3: "positive"}
    expected = 'id,text,label\n7,The soup was cold.,negative\n8,"Très bon, merci.",positive\n9,What a view!,positive\n'
    assert corrected(view) == ("another name-corrected.csv", expected.encode())


def test_they_are_written_in_that_format(home):
    view = fix(fix(opened(), [1], "relabel", NEGATIVE), [2], "relabel", POSITIVE)
    fix(go(fix(view, [3, 4], "drop"), "corrections"), [3], "restore", key="test_changes")

    def stored(folder):
        steps = [
            (path.parent.relative_to(folder), json.loads(path.read_text())) for path in sorted(folder.rglob("*.json"))
        ]
        return [
            (place, step | {"changes": sorted(step["changes"], key=lambda one: one["row"])}) for place, step in steps
        ]

    assert stored(home) == stored(STORED / "format-1")


def test_two_tabs_both_keep_their_work_and_undo_takes_back_what_it_names():
    first, second = opened(), opened()
    first = fix(first, [1], "relabel", NEGATIVE)
    assert labels(fix(second, [4], "drop")) == {1: "negative", 2: "negative", 3: "positive"}
    first = views.click(first, "Undo")  # it still named the relabelling, which is no longer the last step
    first.screen.pressed.clear()
    assert "Dropped 1 row" in views.words(first)
    assert labels(first) == {1: "negative", 2: "negative", 3: "positive"}
    assert labels(views.click(first, "Undo")) == {1: "negative", 2: "negative", 3: "positive", 4: "negative"}


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "fi', b"[]", b'{"format": "1"}', b"\xff\x00"])
def test_a_damaged_file_costs_no_other_correction_and_is_left_alone(damage, home):
    fix(fix(opened(), [1], "relabel", NEGATIVE), [4], "drop")
    (damaged := min(home.rglob("*.json"))).write_bytes(damage)
    view = fix(opened(), [2], "relabel", POSITIVE)
    assert labels(view) == {1: "positive", 2: "positive", 3: "positive"}
    assert f"1 file cannot be read: {damaged.name}" in view.notices
    assert damaged.read_bytes() == damage


def test_a_newer_format_is_refused_and_kept(home):
    fix(opened(), [4], "drop")
    (path,) = home.rglob("*.json")
    path.write_text(newer := json.dumps({"format": 2, "anything": []}))
    view = opened()
    assert ("format 2, and this version reads 1" in view.notices, len(labels(view))) == (True, 4)
    with pytest.raises(bv.ExplorerError, match="Upgrade the app"):
        fix(view, [1], "drop")
    assert [one.read_text() for one in home.rglob("*.json")] == [newer]


def test_they_wait_while_other_columns_are_read():
    file = ("rows.csv", b"text,label,gold\nThe soup.,positive,negative\nThe view.,negative,positive\n")
    view = fix(list_all(go(opened(file), "mistakes", label_column=2)), [1], "drop")
    view = go(view, "mistakes", label_column=3)
    assert ("made while other columns were read" in view.notices, len(labels(view))) == (True, 2)
    assert labels(go(view, "mistakes", label_column=2)) == {2: "negative"}


def test_each_visitor_has_their_own_and_a_limit_and_an_export_has_none(monkeypatch):
    ann = fix(opened(caller=Caller("ann")), [4], "drop")
    assert [len(labels(opened(caller=Caller(name)))) for name in ("ann", "bob", OWNER)] == [3, 4, 4]
    monkeypatch.setattr(corrections, "MAX_VISITOR_BYTES", 4200)
    with pytest.raises(bv.ExplorerError, match="Each visitor may keep"):
        fix(ann, [3], "drop")
    monkeypatch.setattr(corrections, "MAX_CLASS_BYTES", 4200)
    with pytest.raises(bv.ExplorerError, match="no room"):
        fix(opened(caller=Caller("bob")), [3], "drop")
    assert len(labels(fix(list_all(views.run("data")), [1], "drop"))) == 193
    assert len(labels(build_view("data", {}, Caller(OWNER)).light)) == 194


def test_a_full_class_makes_room_from_the_oldest_visitors_corrections_alone(home, monkeypatch):
    for name, days in {OWNER: 400, "ann": 60, "bob": 31, "cy": 29}.items():
        fix(opened(caller=Caller(name)), [4], "drop")
        os.utime(next((home / "corrections" / name).iterdir()), (time.time() - days * 24 * 3600,) * 2)

    def kept():
        return {path.parent.parent.name for path in home.rglob("*.json")}

    assert kept() == {OWNER, "ann", "bob", "cy"}
    monkeypatch.setattr(corrections, "MAX_CLASS_BYTES", 3 * corrections.BLOCK_BYTES)
    view = fix(opened(caller=Caller("dee")), [4], "drop")
    assert kept() == {OWNER, "bob", "cy", "dee"}
    view = fix(view, [3], "drop")
    with pytest.raises(bv.ExplorerError, match="no room"):
        fix(view, [2], "drop")
    assert kept() == {OWNER, "cy", "dee"}


def test_after_a_restart_the_page_says_that_corrections_are_safe():
    link = fix(upload(opened(), FILE, setting="train"), [4], "drop").settings.values
    assert "safe" not in views.run("data", **link).notices
    upload_store._entries.clear()
    view = views.run("data", **link | {"view": "influence", "mistakes": "1,2"})
    assert "mistakes" not in view.settings
    assert (view.notices.count("is not here"), "corrections and runs are safe" in view.notices) == (1, True)
    assert len(labels(upload(view, FILE))) == 3
    assert "safe" not in views.run("data", Caller("ann"), **link).notices


def test_refusals_change_nothing(home):
    view = opened()
    for arguments, message in [
        (([1, 2, 3, 4], "drop"), "every row"),
        (([1], "relabel", POSITIVE), "Nothing was changed"),
        (([1], "relabel", "7=1"), "not one of this file's labels"),
    ]:
        with pytest.raises(bv.ExplorerError, match=message):
            fix(view, *arguments)
    assert "The list changed" in fix(view, [1, 99], "drop").notices
    assert "The list changed" in fix(view, [1], "drop", every=3).notices
    home.write_text("not a folder")
    with pytest.raises(bv.ExplorerError, match="could not be saved"):
        fix(view, [1], "drop")


def row_lines(form, words=("negative", "positive")):
    return [form.format(n=n, label=words[n % 2]) for n in range(1, 13)]


TEXT_FILES = {
    "quoted.csv": (
        ["\ufeffid,text,label,note"],
        '{n},"Row {n}, with ""quotes""\r\nand a break.",{label},=A{n}',
        "\r\n",
        {},
    ),
    "excel.csv": (["sep=;", "Reviews", "", "text;Label;"], "Row {n} is 1,5 m long;{label};", "\r\n", {}),
    "all-quoted.csv": (['"text","label","id"'], '"Row {n}, here","{label}",  padded', "\n", {}),
    "cut.jsonl": ([], '{{"id": {n}, "text": "Row {n} \\ud83d", "label": "{label}"}}', "\n", {}),
    "plain.txt": ([], '"Row {n} has a stray quote.  \t{label}', "\n", {"words": "01"}),
    "fasttext.txt": ([], "__label__{label} Row {n} is here", "\n", {}),
    "sst.txt": ([], "{label} the film is number {n} .", "\n", {"words": "01"}),
    "phrases.txt": ([], "Row {n} rose .@{label}", "\n", {}),
    "rows.jsonl": ([], '{{"Text": "Row {n} é", "Label": {label}, "more": {{"n": [{n}]}}}}', "\n", {"words": "01"}),
    "truths.jsonl": ([], '{{"text": "Row {n}", "label": "{label}"}}', "\r\n", {"words": ("NEGATIVE", "Positive")}),
}


def after_corrections(*files):
    """Row 1 becomes negative, row 12 positive, and row 2 goes."""
    view = list_all(upload(views.run("data", tuned=EXAMPLE), *files))
    return corrected(fix(fix(fix(view, [1], "relabel", NEGATIVE), [12], "relabel", POSITIVE), [2], "drop"))


@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_text_file_differs_only_in_its_corrections(name):
    top, form, end, options = TEXT_FILES[name]
    lines, words = row_lines(form, **options), options.get("words", ("negative", "positive"))
    found = after_corrections((name, end.join([*top, *lines]).encode()))
    lines = [form.format(n=1, label=words[0]), *lines[2:-1], form.format(n=12, label=words[1])]
    expected = end.join([*top, *lines])
    assert found == (name.replace(".", "-corrected."), expected.encode())


def test_a_row_with_a_stray_separator_changes_only_in_its_label():
    lines = ["id,text,label", '"1, b",Row 1, here,positive', *row_lines("{n},Row {n},{label}")[1:]]
    found = after_corrections(("a.csv", "\n".join(lines).encode()))[1].decode()
    assert found.split("\n")[1] == '"1, b",Row 1, here,negative'


TABLE = pd.DataFrame({"id": range(12), "text": [f"Café row {n}" for n in range(12)], "label": [1, 0] * 6, "price": 1.5})
EXPECTED = TABLE.assign(label=[0, 0, *[1, 0] * 4, 1, 1]).drop(1).reset_index(drop=True)


def as_bytes(write, **options):
    write(content := io.BytesIO(), index=False, **options)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "written", "read"),
    [
        ("a.xlsx", lambda: as_bytes(TABLE.to_excel), "a-corrected.xlsx", pd.read_excel),
        ("a.parquet", lambda: as_bytes(TABLE.to_parquet), "a-corrected.parquet", pd.read_parquet),
        ("a.json", lambda: TABLE.to_json(orient="records").encode(), "a-corrected.json", pd.read_json),
        ("a.json", lambda: TABLE.to_json().encode(), "a-corrected.json", lambda file: pd.DataFrame(json.load(file))),
        ("a.csv", lambda: as_bytes(TABLE.to_csv, encoding="utf-16"), "a-corrected.csv", pd.read_csv),
        ("a.csv.gz", lambda: gzip.compress(as_bytes(TABLE.to_csv)), "a-corrected.csv", pd.read_csv),
    ],
)
def test_other_formats_keep_their_columns_and_types(name, content, written, read):
    found, data = after_corrections((name, content()))
    assert found == written
    pd.testing.assert_frame_equal(read(io.BytesIO(data)), EXPECTED)


def test_class_labels_other_sheets_and_several_files():
    features = {"info": {"features": {"label": {"names": ["negative", "positive"], "_type": "ClassLabel"}}}}
    table = pyarrow.Table.from_pandas(TABLE).replace_schema_metadata({"huggingface": json.dumps(features)})
    pyarrow.parquet.write_table(table, parquet := io.BytesIO())
    found = pyarrow.parquet.read_table(io.BytesIO(after_corrections(("a.parquet", parquet.getvalue()))[1]))
    assert (found.to_pandas().equals(EXPECTED), found.schema.metadata) == (True, table.schema.metadata)

    book = openpyxl.load_workbook(io.BytesIO(as_bytes(TABLE.to_excel)))
    book.create_sheet("Notes")["A1"] = "Keep me"
    book.save(workbook := io.BytesIO())
    assert openpyxl.load_workbook(io.BytesIO(after_corrections(("a.xlsx", workbook.getvalue()))[1]))["Notes"][
        "A1"
    ].value

    name, data = after_corrections(("z.csv", as_bytes(TABLE[:6].to_csv)), ("a.xlsx", as_bytes(TABLE[6:].to_excel)))
    archive = zipfile.ZipFile(io.BytesIO(data))
    both = [pd.read_csv(archive.open("1-z.csv")), pd.read_excel(archive.open("2-a.xlsx"))]
    assert (name, pd.concat(both, ignore_index=True).equals(EXPECTED)) == ("test-corrected.zip", True)


def test_a_workbooks_links_move_with_their_rows_and_its_text_stays_text():
    book = openpyxl.load_workbook(io.BytesIO(as_bytes(TABLE.to_excel)))
    for number, *_, last in book.active.iter_rows(min_row=2):
        number.hyperlink = f"https://example.com/{number.value}"
        last.value, last.data_type = "=1+1", "s"
    book.save(workbook := io.BytesIO())
    sheet = openpyxl.load_workbook(io.BytesIO(after_corrections(("a.xlsx", workbook.getvalue()))[1])).active
    found = [(row[0].hyperlink.target, row[-1].data_type) for row in sheet.iter_rows(min_row=2)]
    assert found == [(f"https://example.com/{number}", "s") for number in EXPECTED.id]


def test_relabelling_many_rows_leaves_the_dropped_ones_dropped():
    view = go(fix(fix(opened(), [1], "relabel", NEGATIVE), [4], "drop"), "corrections")
    view = fix(view, [1, 4], "relabel", POSITIVE, key="test_changes")
    assert labels(view) == {1: "positive", 2: "negative", 3: "positive"}
    assert labels(fix(view, [4], "relabel", POSITIVE, key="test_changes"))[4] == "positive"


ONE_PER_LABEL = [
    ("text", "spam", "rude"),
    *((f"the owls {'a ' * n}", "yes" if n % 2 else "no", "no") for n in range(9)),
]
ONLY_TWO = [("text", "label"), *((f"the owls {'a ' * n}", 2 * (n % 2)) for n in range(9))]


@pytest.mark.parametrize(
    ("kind", "rows", "choice", "column", "value"),
    [
        *((kind, rows_for(kind, 9), "1=1", 1, 1) for kind in ("three", "many", "several")),
        ("several", rows_for("several", 9), "0=0", 0, 0),
        ("several", ONE_PER_LABEL, "0=1", 0, 1),
        ("three", ONLY_TWO, "1=1", 1, 1),
        ("one", rows_for("one", 9), "0=1", 0, 1),
        ("score", rows_for("score", 9), "−1.25", 0, -1.25),
        ("scores", rows_for("scores", 9), "1 2.5", 1, 2.5),
    ],
)
def test_every_kind_of_label_reads_back_as_the_page_shows_it(classifier, kind, rows, choice, column, value, tmp_path):
    path, model = write_csv(tmp_path / "rows.csv", rows), bv.load(classifier(kind), "cpu")
    view = fix(opened((path.name, path.read_bytes()), tuned=classifier(kind)), [], "relabel", choice, every=9)
    (again := tmp_path / "again.csv").write_bytes(corrected(view)[1])
    before, after = model.evaluate(path), model.evaluate(again, labels=model.evaluate(path).label_map, first_label=0)
    assert (after.targets[:, column] == value).all()
    assert after.rows.label.tolist() == view.tables["All rows"].label.tolist()
    assert after.other_columns.equals(before.other_columns)
    if kind == "several":
        np.testing.assert_equal(*(np.delete(one.targets, column, axis=1) for one in (before, after)))
    if rows in (ONLY_TWO, ONE_PER_LABEL):  # no row had that label
        assert set(pd.read_csv(again).iloc[:, -1]) == {1}
