"""Rows that a library wrote come back as they were, and text reads alike wherever it is brought."""

import csv
import io
import json
import random
import textwrap

import pandas as pd
import pytest

from bertviz_core.cli import main
from bertviz_core.text.files import MAX_BYTES, FileError, read_corpus, read_labelled
from bertviz_core.text.files.column_roles import ColumnChoice
from bertviz_core.text.files.passages import paired, passages_in, read_passages
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.text.sentences import split_sentences
from pages.next_sentence.documents import split_documents
from pages.next_sentence.examples import CROW, FRIEND
from pages.next_sentence.prediction import complete_pair
from tests.text.files.test_files import HEADED, ROWS, delimited, json_lines, pairs, pasted, workbook

WORDS = ["Hi", "Thanks", "Bob", "good", "bad", "1", "0", "café", "今天", "🙂", "“so”", "it's"]
PIECES = [*WORDS, *',,;|\t"""\n\n\n   .\\#{[', "\x85", '""']


def saved(rows, method, **options):
    file = io.BytesIO()
    getattr(pd.DataFrame(rows[1:], columns=rows[0]), method)(file, **options)
    return file.getvalue()


WRITERS = {
    **{f"csv {mark!r}": lambda rows, mark=mark: delimited(rows, mark).encode() for mark in ",;\t|"},
    "csv, all quoted": lambda rows: delimited(rows, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "Excel's Unicode text": lambda rows: delimited(rows, "\t").encode("utf-16"),
    "pandas csv": lambda rows: saved(rows, "to_csv"),
    "pandas tsv": lambda rows: saved(rows, "to_csv", sep="\t", index=False),
    "pandas jsonl": lambda rows: saved(rows, "to_json", orient="records", lines=True, force_ascii=False),
    "pandas xlsx": lambda rows: saved(rows, "to_excel"),
    "pandas parquet": lambda rows: saved(rows, "to_parquet"),
    "openpyxl": workbook,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_written_rows_come_back_as_they_were(writer):
    draw = random.Random(writer)
    for _ in range(15 if "xl" in writer else 150):
        pieces = draw.sample(PIECES, draw.randint(2, len(PIECES)))  # few pieces make lines that look like rows
        labels = draw.choice([["a", "b"], ["0", "1"], ["very good", "so, so", "poor"]])
        rows = [
            (f"A{''.join(draw.choices(pieces, k=draw.randrange(12)))}{draw.choice(['z', chr(34)])}", label)
            for label in labels * draw.randint(1, 4)
        ]
        rows = [(draw.choice(["", '"']) + text, label) for text, label in rows]
        order = draw.sample(range(3), 3) if draw.random() < 0.5 else draw.sample(range(2), 2)
        table = [("text", "label", "date"), *((*row, draw.choice(["May", "June"])) for row in rows)]
        data = WRITERS[writer]([[row[column] for column in order] for row in table])
        assert pairs(read_labelled(pasted(data))) == rows, data


@pytest.mark.parametrize("mark", ",;\t")
def test_lines_inside_quotes_may_look_like_rows(mark):
    rows = [(f"Hi\nThanks{mark} Bob", "a"), (f"Yo\nThanks{mark} Bob", "a"), ("No", "b")]
    for last in ([], ["May"]):
        table = [["label", "text", "date"][: 2 + len(last)], *([label, text, *last] for text, label in rows)]
        found = read_labelled(pasted(delimited(table, mark)))
        assert pairs(found) == rows
        assert not any("quote" in note for note in found.notes)


def test_a_quoted_cell_may_be_very_long():
    rows = [("one; two, a\n" * 20_000 + "end", "a"), ("No", "b")]
    assert pairs(read_labelled(pasted(delimited([("text", "label"), *rows])))) == rows


def test_another_separator_in_every_text_is_part_of_it():
    rows = [(f"Row {number}; so it goes", "ab"[number % 2]) for number in range(30)]
    for table in (rows, [("text", "label"), *rows]):
        assert pairs(read_labelled(pasted(delimited(table)))) == rows


def test_a_line_break_as_excel_stores_it():
    found = read_labelled(pasted(workbook([("text", "label"), ("Hi_x000D_\nthere", "a"), ("No", "b")])))
    assert found.texts == ["Hi\nthere", "No"]


@pytest.mark.parametrize("writer", ["csv ','", "openpyxl", "pandas jsonl", "pandas parquet"])
def test_a_wide_table_is_read(writer):
    rows = [[*(f"x{n}" for n in range(768)), *HEADED[0]], *([*range(768), *row] for row in ROWS)]
    assert pairs(read_labelled(pasted(WRITERS[writer](rows)), ColumnChoice("text"))) == ROWS


@pytest.mark.parametrize(
    "line", ["{label} {text}", "__label__{label} {text}", "{text} __label__{label}", "__label__{label} , {text}"]
)
@pytest.mark.parametrize("labels", [("1", "0"), ("pos", "neg"), ("DESC:manner", "HUM:ind")])
def test_lines_with_a_label_and_a_space(line, labels):
    rows = [(text, labels[label == "negative"]) for text, label in ROWS]
    found = read_labelled(pasted("".join(line.format(text=text, label=label) + "\r\n" for text, label in rows)))
    assert pairs(found) == [(text, label.lower()) for text, label in rows]


def test_label_first_is_not_assumed_without_cause():
    assert pairs(read_labelled(pasted("1 a warm film\n0 dull and long\n"))) == [
        *[("a warm film", "1"), ("dull and long", "0")]
    ]
    rows = [(f"{opening} was film {n}", "ab"[n % 2]) for n, opening in enumerate(["It", "It", "This", "This"] * 3)]
    assert pairs(read_labelled(pasted("".join(f"{text}, {label}\n" for text, label in rows)))) == rows
    with pytest.raises(FileError, match="only one column"):
        read_labelled(pasted("\n".join(split_sentences(CROW))))
    found = read_labelled(pasted("__label__a one\n__label__a __label__b two\n__label__b three\n"))
    assert found.texts == ["one", "three"]
    assert "line 2: skipped, several labels" in found.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: saved(HEADED, "to_parquet")[:-20], "damaged Parquet"),
        (lambda: saved([("text", "label"), *[("a" * 2**16, 1)] * (MAX_BYTES // 2**16 + 1)], "to_parquet"), "20 MB"),
        (lambda: "a," * MAX_COLUMNS + "a", "16,384 columns"),
    ],
)
def test_refusals_name_the_cause(content, cause):
    with pytest.raises(FileError, match=cause):
        read_labelled(pasted(content()))


def test_short_and_long_texts_are_decoded_as_written():
    assert read_corpus(pasted(b"Hi.\nYo.\n")).documents == [["Hi.", "Yo."]]
    assert read_corpus(pasted(b"Page one.\n\x0cPage two.\n")).documents == [["Page one.", "Page two."]]
    late = "An owl hunts for mice.\n\n" * 9000 + "The café shut."  # its one accent is past chardet's default reach
    for encoding in ("utf-8", "cp1252"):
        assert read_corpus(pasted(late.encode(encoding))).documents[-1] == ["The café shut."]


def test_the_top_of_a_real_file_is_utf_8(shared_data):
    lines = (shared_data / "imdb_labelled.txt").read_bytes().split(b"\n")
    for count in range(10, 200, 10):
        found = read_labelled(pasted(b"\n".join(lines[:count])))
        assert found.texts == [line.decode().split("\t")[0].strip() for line in lines[:count]]
        assert not any("UTF-8" in note for note in found.notes)


LINES = [
    ["red fox", "blue owl", "old cat."],
    ["red fox", "Dr. Rao came", "old cat"],
    ["The red fox ran across the open field", "The blue owl sat in a tree all night", "The old cat slept."],
    ["the red fox ran across the open field", "the blue owl sat in a tree all night", "the old cat slept."],
    ["Owls hunt.", "Mice hide", "Night falls.", "we sleep"],
    ["今天很安静", "我在看书。"],
]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        *((end.join(lines) + end, lines) for lines in LINES for end in ("\n", "\r\n")),
        *(
            (textwrap.fill(story, width), split_sentences(story))
            for story in (CROW, FRIEND, CROW.lower())
            for width in (30, 72, 100)
        ),
    ],
)
def test_lines_read_alike_everywhere(tiny, text, sentences):
    assert read_corpus(pasted(text)).documents == [sentences]
    assert read_corpus(pasted(json_lines([{"text": text}]))).documents == [sentences]
    assert read_passages(pasted(text)).pairs == passages_in(text) == paired(sentences)
    assert read_passages([("a.csv", delimited([("id", "text"), (1, text)]).encode())]).pairs == paired(sentences)
    assert split_documents(tiny, text) == (tuple(sentences),)
    assert complete_pair(tiny, text, "")[0].texts[0] == sentences[0]


def test_real_lines_stay_apart_and_real_prose_is_joined(shared_data):
    lines = (shared_data / "en_ewt-ud-dev.conllu").read_text("utf-8").split("\n")
    gold = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    for start in range(0, len(gold), 40):
        for some in (gold[start : start + 40], [line.lower().rstrip(".") or line for line in gold[start : start + 40]]):
            expected = [sentence for line in some for sentence in split_sentences(line)]
            assert passages_in("\n".join(some)) == paired(expected)
    for line in (shared_data / "aesop.jsonl").read_text("utf-8").splitlines():
        fable = " ".join(json.loads(line)["text"].replace("\ufeff", "").split())
        wrapped = textwrap.fill(fable, 72, break_on_hyphens=False)
        assert read_corpus(pasted(f"{wrapped}\n\nThe end.")).documents[0] == split_sentences(fable)


@pytest.mark.parametrize(
    "content",
    [
        "Good film.\t1\nBad film.\t0\n",
        "text,label\nGood film.,1\nBad film.,0\n",
        "Good film., 1\nBad film., 0\n",
        "1 Good film.\n0\u00a0Bad film.\n",
        "__label__pos Good film.\n__label__neg Bad film.\n",
        saved([("text", "label"), ("Good film.", 1), ("Bad film.", 0)], "to_parquet"),
    ],
    ids=["tabs", "commas", "typed", "label first", "fastText", "parquet"],
)
def test_labels_stay_out_of_the_text_whatever_the_suffix(content):
    found = read_passages(pasted(content))
    assert found.pairs == [("Good film.", ""), ("Bad film.", "")]
    assert any("only" in note for note in found.notes)
    assert read_corpus(pasted(content)).documents == [["Good film."], ["Bad film."]]


@pytest.mark.parametrize(
    "lines",
    [
        ["Yes, sir.", "No, sir."],
        ["\tIt cost 1,000 then.", "\tIt costs 2,000 now."],
        ['"Hello," he said.', '"Goodbye," she said.'],
        ["The owl hunts.", "The mouse hides.", "A fox runs.", "A cat naps."],
    ],
)
def test_prose_is_not_taken_for_a_table(lines):
    assert read_corpus(pasted("\n".join(lines))).documents == [[line.strip() for line in lines]]
    rows = [[line.strip()] for line in lines]
    assert read_corpus([("a.csv", delimited(rows).encode())]).documents == rows


def test_a_code_fence_around_a_table_is_no_text():
    assert read_passages([("a.csv", f"```\n{delimited(HEADED)}```\n".encode())]).pairs == [(row[0], "") for row in ROWS]


def test_one_column_keeps_its_unquoted_commas():
    assert read_corpus([("a.csv", b"text\nYes, sir.\nNo, sir.\n")]).documents == [["Yes, sir."], ["No, sir."]]


def test_the_command_prints_the_atlas_readings(tmp_path, capsys):
    (path := tmp_path / "a.conllu").write_text(
        "1\tOwls\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\thunt\t_\t_\t_\t_\t0\troot\t_\t_\n"
    )
    for kind, expected in (
        ("passages", {"text": "Owls hunt", "pair": ""}),
        ("treebank", {"words": ["Owls", "hunt"], "arcs": [[0, 1, "nsubj"]]}),
    ):
        assert main(["read", str(path), "--as", kind]) == 0
        assert json.loads(capsys.readouterr().out) == expected
