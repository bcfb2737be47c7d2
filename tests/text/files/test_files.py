import csv
import gzip
import io
import json
import pickle
import random
import re
import zipfile

import openpyxl
import pytest

from bertviz_core.cli import main
from bertviz_core.text.files import MAX_BYTES, FileError, read_corpus, read_labelled
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError
from bertviz_core.text.files.tables import binary_tables

ROWS = [
    ("The café was lovely, and cheap.", "positive"),
    ('He said "never again", and left.', "negative"),
    ("It’s not bad at all", "positive"),
    ("Cold soup; rude staff.", "negative"),
    ("Worth 4.5 stars!", "positive"),
    ("I waited, waited, and gave up.", "negative"),
]
HEADED = [("text", "label"), *ROWS]
STORIES = [["Dr. Rao paid 3.50 at the café.", "“Thanks,” said the well-known cook."], ["A crow flew.", "It drank."]]
PROSE = "Dr. Rao paid 3.50 at\nthe café. “Thanks,” said the well-\nknown cook.\n \n\nA crow flew. It drank.\n"


def delimited(rows, separator=",", **options):
    csv.writer(file := io.StringIO(), delimiter=separator, **options).writerows(rows)
    return file.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def json_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def pasted(content):
    return [("pasted.txt", content.encode() if isinstance(content, str) else content)]


def pairs(found):
    return list(zip(found.texts, found.labels, strict=True))


TABLES = {
    "csv": delimited(HEADED),
    "no header": delimited(ROWS),
    "semicolons": delimited(ROWS, ";"),
    "pipes": delimited(HEADED, "|", quoting=csv.QUOTE_ALL),
    "declared separator": "sep=;\n" + delimited(HEADED, ";"),
    "raw tabs": "".join(f"{text}  \t{label}\r" for text, label in ROWS),
    "unquoted commas": "".join(f"{text},{label}\n" for text, label in HEADED),
    "unquoted commas, label first": "".join(f"{label},{text}\n" for text, label in ROWS),
    "padded": "".join(f'"{text.replace(chr(34), chr(34) * 2)}" , {label}\n' for text, label in HEADED),
    "titles": delimited([("Reviews",), ("Exported", "today"), (), ("Opinion", "Mood"), *ROWS, ("Total", 6)]),
    "an index": delimited([("", "Sentiment", "Review"), *((n, label, text) for n, (text, label) in enumerate(ROWS))]),
    "ids, no header": delimited((n, *row) for n, row in enumerate(ROWS)),
    "header again": delimited([*HEADED[:3], ("", ""), HEADED[0], *HEADED[3:]]),
    "typed labels": delimited(
        (text, [f" {label.upper()}", f"{label}."][n % 3 == 0]) for n, (text, label) in enumerate(ROWS)
    ),
    **{name: delimited(HEADED).encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "jsonl": json_lines({"label": label, "Text": text} for text, label in ROWS),
    "json": json.dumps([{"quote": text, "mood": label} for text, label in ROWS], indent=2),
    "xlsx": workbook([("Read me",)], [("Reviews",), (), *((None, *row) for row in HEADED)]),
    "two sheets": workbook(HEADED[:4], [HEADED[0], *HEADED[4:]]),
    "gzip": gzip.compress(delimited(HEADED).encode()),
    "zip": zipped({"a.csv": delimited(HEADED[:4]), "b.xlsx": workbook(ROWS[3:]), "__MACOSX/._a.csv": b"\0\5"}),
}
CORPORA = {
    "wrapped": PROSE,
    "windows": PROSE.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": PROSE.encode("utf-16"),
    "jsonl": json_lines({"title": "T", "text": " ".join(story)} for story in STORIES),
    "the command's output": json_lines({"sentences": story} for story in STORIES),
    "zip": zipped({f"{n}.txt": " ".join(story) for n, story in enumerate(STORIES)}),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_a_table_reads_the_same(form):
    assert pairs(read_labelled(pasted(TABLES[form]))) == ROWS


@pytest.mark.parametrize("form", CORPORA)
def test_every_form_of_a_corpus_reads_the_same(form):
    assert read_corpus(pasted(CORPORA[form])).documents == STORIES


def test_notes_name_every_row_that_was_skipped_or_changed():
    text = 'Title\ntext,label\ngood,1\n\n,0\nno label,\nbad,0.0\n"odd,0\nso, so,1\na,b,c\nfine,2\n'
    found = read_labelled(pasted(text))
    assert pairs(found) == [("good", "1"), ("bad", "0"), ('"odd', "0"), ("so, so", "1"), ("fine", "2")]
    causes = [
        "title",
        "header",
        None,
        "empty",
        "no text",
        "no label",
        "“0.0”",
        "quote",
        "surplus",
        "skipped",
        "no other",
    ]
    for line, cause in enumerate(causes, 1):
        notes = [note for note in found.notes if f"line {line}:" in note]
        assert [cause in note for note in notes] == ([True] if cause else [])


def test_a_quoted_line_break_is_kept_and_stray_quotes_swallow_no_row():
    rows = [*ROWS, ("Good, really\nloved it", "positive")]
    assert pairs(read_labelled(pasted(delimited(rows)))) == rows
    rows = [*ROWS, ('"Opened here', "positive"), ("Plain", "negative"), ('and closed here"', "positive")]
    assert pairs(read_labelled(pasted("".join(f"{text}\t{label}\n" for text, label in rows)))) == rows


def test_broken_json_lines_are_named():
    found = read_corpus([("a.jsonl", (CORPORA["jsonl"] + '{"text": "cut\n{"text": null}\n').encode())])
    assert found.documents == STORIES
    assert {"a.jsonl, line 3: skipped, not a JSON object.", "a.jsonl, line 4: skipped, no text."} <= set(found.notes)


def test_ambiguous_columns_are_offered_and_can_be_chosen():
    files = pasted(delimited([("quote", "mood", "shop"), *((*row, "ab"[n < 3]) for n, row in enumerate(ROWS))]))
    with pytest.raises(ColumnsError, match=r"label is unclear.*mood.*shop") as caught:
        read_labelled(files)
    roles = pickle.loads(pickle.dumps(caught.value)).roles
    assert (roles.preview.columns, roles.text, roles.labels) == (["quote", "mood", "shop"], 0, None)
    assert roles.preview.rows[0] == [*ROWS[0], "b"]
    assert pairs(read_labelled(files, ColumnChoice(label=("Mood",)))) == ROWS
    assert read_labelled(files, ColumnChoice(1, label=(3,))).counts == {"a": 3, "b": 3}
    assert read_labelled(files, ColumnChoice(1, label=(2,), has_header=False)).texts[0] == "quote"
    assert pairs(read_labelled(pasted(delimited(ROWS)), ColumnChoice(has_header=True))) == ROWS[1:]
    for text, label in ((1, (1,)), (0, (2,)), ("nope", (2,)), (1, ()), (1, (2, 3))):
        with pytest.raises(ColumnsError):
            read_labelled(files, ColumnChoice(text, label=label))


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_labelled, lambda: delimited(ROWS[::2]), "only one class"),
        (read_labelled, lambda: "one\ntwo\n", "only one column"),
        (read_labelled, lambda: "text,label\n", "no rows below"),
        (read_labelled, lambda: "", "empty"),
        (read_labelled, lambda: delimited((n, label) for n, (_, label) in enumerate(ROWS)), "text is unclear"),
        (read_labelled, lambda: TABLES["xlsx"][:900], "damaged"),
        (read_labelled, lambda: zipped({"[Content_Types].xml": "", "xl/a.xml": b" " * (MAX_BYTES + 1)}), "20 MB"),
        (read_corpus, lambda: b"a" * (MAX_BYTES + 1), "20 MB"),
        (read_corpus, lambda: gzip.compress(b"a" * (MAX_BYTES + 1), 1), "20 MB"),
        (read_corpus, lambda: zipped(dict.fromkeys("ab", b"a" * (MAX_BYTES // 2 + 1))), "20 MB"),
        (read_corpus, lambda: "One sentence.", "too little text"),
        (read_corpus, lambda: b"%PDF-1.7", "a PDF"),
        (read_corpus, lambda: zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "packed document"),
        (read_corpus, lambda: random.Random(0).randbytes(2000), "not text"),
        (read_corpus, lambda: json_lines([{"q": "A b.", "r": "C d."}] * 2), "could be any of"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(pasted(content()))


def test_arbitrary_bytes_are_read_or_refused():
    draw = random.Random(0)
    samples = [pasted(content)[0][1] for content in (*TABLES.values(), *CORPORA.values())]
    pieces = [b",", b"\t", b'"', b"\n", b"\r", b"{", b"}", b"[", b"]", b"\0", b"\xff", b"\\ud800", b"text", b" ", b"."]
    for _ in range(600):
        data = bytearray(draw.choice([*samples, *[draw.randbytes(draw.randrange(200)), b""] * 4]))
        for _ in range(draw.randrange(8)):
            start = draw.randint(0, len(data))
            data[start : start + draw.choice([0, 1, 1, 1, 40])] = draw.choice(pieces)
        files = [(draw.choice(["pasted.txt", "a.csv", "a.jsonl", "a.xlsx"]), bytes(data))]
        for read in (read_corpus, read_labelled):
            try:
                found = read(files)
            except FileError:
                continue
            for group in found.documents if read is read_corpus else pairs(found):
                assert group
                assert all(text.strip().encode() for text in group)


@pytest.mark.parametrize("name", ["imdb", "yelp", "amazon_cells"])
def test_real_reviews_keep_every_row(shared_data, name):
    data = (shared_data / f"{name}_labelled.txt").read_bytes()
    rows = [tuple(cell.strip() for cell in line.split("\t")) for line in data.decode().split("\n") if line]
    assert len(rows) == 1000
    assert pairs(read_labelled([("reviews.txt", data)])) == rows


def test_real_fables_keep_every_word(shared_data):
    data = (shared_data / "aesop.jsonl").read_bytes()
    documents = read_corpus([("aesop.jsonl", data)]).documents
    fables = [json.loads(line)["text"].replace("\ufeff", "") for line in data.splitlines()]
    assert [" ".join(document).split() for document in documents] == [fable.split() for fable in fables]


def test_the_command_prints_rows_and_keeps_notes_apart(tmp_path, capsys):
    (table := tmp_path / "a.csv").write_bytes(TABLES["titles"].encode())
    (prose := tmp_path / "b.txt").write_bytes(PROSE.encode())
    assert main(["read", str(table), "--as", "labelled", "--text-column", "1", "--label-column", "mood"]) == 0
    out, err = capsys.readouterr()
    assert out == json_lines({"text": text, "label": label} for text, label in ROWS)
    assert "line 11: skipped, a total" in err
    assert main(["read", str(prose), "--as", "corpus"]) == 0
    assert capsys.readouterr().out == CORPORA["the command's output"]
    for arguments, cause in (([table, "--label-column", "9"], "--label-column"), ([tmp_path], "cannot be read")):
        assert main(["read", *map(str, arguments), "--as", "labelled"]) == 1
        out, err = capsys.readouterr()
        assert (out, err.count("\n"), cause in err) == ("", 1, True)


def with_formulas(saved, recalculates=True):
    """Its labels are formulas. `saved` is the XML of the type and the value of each."""
    archive = zipfile.ZipFile(io.BytesIO(workbook([("text", "label"), *((text, "=A1") for text, _ in ROWS)])))
    members, values = {name: archive.read(name).decode() for name in archive.namelist()}, iter(saved)
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet], count = re.subn(
        "><f>A1</f>.*?</c>", lambda _: ' t="{}"><f>A1</f><v>{}</v></c>'.format(*next(values)), members[sheet]
    )
    assert count == len(ROWS)
    if not recalculates:
        members["xl/workbook.xml"] = members["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    return "rows.xlsx", zipped(members)


@pytest.mark.parametrize(
    ("saved", "recalculates", "labels", "rows"),
    [
        ([("n", "")] * 6, True, [], "rows 2–7"),  # as openpyxl writes them
        ([("n", 0)] * 6, True, [], "rows 2–7"),  # and XlsxWriter
        ([("n", 0)] * 6, False, ["0"] * 6, ""),
        ([("n", 0), ("n", 1), ("n", ""), ("str", ""), ("n", 0), ("n", 1)], True, ["0", "1", "0", "1"], "row 4"),
    ],
)
def test_a_formula_that_was_never_computed_is_empty_and_named(saved, recalculates, labels, rows):
    (table,) = binary_tables(*with_formulas(saved, recalculates))
    assert [label for row in table.rows.values() for label in row[1:]] == ["label", *labels]
    said = [note.partition(" has no saved value")[0] for note in table.notes.messages()]
    assert said == ([f"rows.xlsx, sheet Sheet, {rows}: a formula in column B"] if rows else [])


def test_a_workbook_of_nothing_but_such_formulas_is_refused_with_the_way_out():
    with pytest.raises(FileError, match=r"no saved value\. Open the workbook"):
        read_labelled([("rows.xlsx", workbook([("=Other!A1", "=Other!B1")] * 3))])
