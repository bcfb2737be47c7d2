"""Files for taggers and QA models, as tools and people write them."""

import gzip
import io
import json

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from bertviz_core.text.files.column_roles import ColumnChoice
from bertviz_core.text.files.decoding import FileError
from bertviz_core.text.files.squad import read_questions
from bertviz_core.text.files.tagged import read_tagged
from bertviz_core.text.tags import Entity
from tests.span_models import TAGS, conll, json_lines, squad

WORDS = [["#", '"', "Cape", "Town", ","], ["Ada", "left", "O", "1999"]]
GOLD = [["O", "O", "B-LOC", "I-LOC", "O"], ["B-PER", "O", "O", "O"]]
PLAIN = conll(WORDS, GOLD)
RECORDS = [{"tokens": words, "ner_tags": tags} for words, tags in zip(WORDS, GOLD, strict=True)]


def columns(line, top=""):
    rows = (enumerate(zip(*pair, strict=True), 1) for pair in zip(WORDS, GOLD, strict=True))
    return "\n".join(top + "".join(line.format(*pair, n=n) + "\n" for n, pair in row) for row in rows)


def parquet(records, names=None):
    table, file = pyarrow.Table.from_pylist(records), io.BytesIO()
    features = {"ner_tags": {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "List"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    pyarrow.parquet.write_table(table.replace_schema_metadata(about), file)
    return file.getvalue()


def tagged(name, content, tags=TAGS, **choice):
    return read_tagged(
        [(name, content.encode() if isinstance(content, str) else content)], ColumnChoice(**choice), tags
    )


def asked(name, content):
    return read_questions([(name, content.encode() if isinstance(content, str) else content)], ColumnChoice())


NUMBERED = [one | {"ner_tags": [TAGS[::-1].index(tag) for tag in one["ner_tags"]]} for one in RECORDS]
FORMS = {
    "plain.conll": PLAIN,
    "windows.txt": ("\ufeff" + PLAIN.replace("\n", " \r\n")).encode(),
    "packed.iob.gz": gzip.compress(PLAIN.encode()),
    "2003.conll": "-DOCSTART- -X- -X- O\n\n" + columns("{0} NN B-NP {1}") + "\n-DOCSTART- -X- -X- O\n",
    "chunks last.bio": columns("{0}\t{1}\tNN\tI-NP"),
    "tag first.bio": columns("{1}\t{0}"),
    "numbered.iob2": columns("{n}\t{0}\t{1}\t-\t-", "# text = a B-LOC\n"),
    "nested.tsv": columns("{n}\t{0}\t{1}\tO", "#\tsource\t[2009]\n"),
    "header.tsv": "word\ttag\n" + columns("{0}\t{1}"),
    "title": "My tagged sentences\n\n" + PLAIN,
    "fenced": f"```conll\n{PLAIN}```\n",
    "reversed.tsv": columns("{1}\tB-NP\tNN\t{0}"),
    "quoted.tsv": columns('"{0}"\t"{1}"').replace('"""', '""""'),
    "aligned.txt": columns("{0:10}{1}"),
    "sheet.csv": "token;tag\n" + columns("{0};{1}").replace('"', '""""').replace("\n\n", "\n;\n"),
    "lists.jsonl": json_lines(one | {"chunk_tags": ["B-NP"] * len(one["tokens"])} for one in RECORDS),
    "lists.json": json.dumps(RECORDS, indent=2),
    "lists.csv": pd.DataFrame(RECORDS).to_csv(index=False),
    "lists.parquet": parquet(RECORDS),
    "numbers.parquet": parquet(NUMBERED, TAGS[::-1]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_has_the_same_tokens_and_tags(name):
    rows = tagged(name, FORMS[name]).annotations
    assert [[one.text[start:end] for start, end in one.words] for one in rows] == WORDS
    assert [list(one.tags) for one in rows] == GOLD


def test_the_models_types_choose_among_columns_of_tags():
    content = FORMS["2003.conll"]
    assert set(tagged("a.conll", content, ("O", "B-NP")).annotations[0].tags) == {"B-NP"}
    assert set(tagged("a.conll", content, ("NN", "VB")).annotations[0].tags) == {"NN"}
    assert list(tagged("a.conll", content, ("O", "B-DRUG")).annotations[0].tags) == GOLD[0]
    assert set(tagged("a.conll", content, label=(3,)).annotations[0].tags) == {"B-NP"}


def test_one_line_of_json_is_one_sentence():
    assert tagged("a.jsonl", json_lines(RECORDS[:1])).texts.text.tolist() == [" ".join(WORDS[0])]


def test_a_broken_sentence_is_skipped_and_named():
    rows = tagged("a.conll", "Oslo B-LOC\n\nit O\nwas\nAda B-PER\n\nNew York B-LOC\nis O\n")
    assert rows.texts.text.to_dict() == {1: "Oslo", 3: "New York is"}
    assert rows.annotations[1].words == ((0, 8), (9, 11))
    assert rows.notes == ["a.conll, line 4: skipped with its sentence, no tag in column 2."]
    rows = tagged("a.jsonl", json_lines([*RECORDS, {"tokens": ["a", "b"], "ner_tags": ["O"]}]))
    assert rows.notes == ["a.jsonl, line 3: skipped, the tokens and the tags differ in number."]


@pytest.mark.parametrize(
    "record",
    [
        {"text": " Zoe\u0308 in  Oslo", "label": [[8, 14, "LOC"], [1, 5, "PER"]], "Comments": []},
        {"data": " Zoe\u0308 in  Oslo", "labels": [[1, 6, "PER"], [10, 14, "LOC"]]},
        {
            "text": " Zoe\u0308 in  Oslo",
            "relations": [],
            "entities": [
                {"id": 1, "label": "PER", "start_offset": 1, "end_offset": 5},
                {"id": 2, "label": "LOC", "start_offset": 10, "end_offset": 14},
            ],
        },
    ],
)
def test_doccanos_spans_count_the_characters_as_they_were_saved(record):
    (row,) = tagged("all.jsonl", json_lines([record])).annotations
    assert row.entities == (Entity(1, 5, "PER"), Entity(10, 14, "LOC"))
    assert row.text[10:14] == "Oslo"


def test_no_spans_means_no_entities_and_a_span_outside_the_text_is_reported():
    records = [{"text": "a", "label": []}, {"text": "b", "label": [[0, 9, "X"]]}, {"text": "c"}]
    rows = tagged("a.jsonl", json_lines(records))
    assert [one.entities for one in rows.annotations] == [(), None]
    assert "line 2: skipped, a span lies outside its text" in rows.notes[0]


def test_plain_lines_have_no_tags_but_a_conll_file_must():
    rows = tagged("a.txt", "The crow was thirsty.\nOwls hunt at night.\n")
    assert [(one.text, one.tags) for one in rows.annotations] == [
        ("The crow was thirsty.", None),
        ("Owls hunt at night.", None),
    ]
    with pytest.raises(FileError, match=r"No column of “a\.conll” holds tags"):
        tagged("a.conll", "crow NN\nwas VBD\n")
    with pytest.raises(FileError, match="could be “a” and “b”"):
        tagged("a.jsonl", json_lines([{"tokens": ["x"], "a": [1], "b": [0]}] * 2))


QUESTIONS = [("Who hunts?", "Owls hunt, and owls hoot.", ["owls", "Owls hunt"]), ("Who sings?", "Owls hunt.", [])]
FLAT = [
    {
        "title": "Birds",
        "context": passage,
        "question": question,
        "answers": {"text": own, "answer_start": [15] * len(own)},
    }
    for question, passage, own in QUESTIONS
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v2.json", squad(QUESTIONS)),
        ("pasted text", squad(QUESTIONS)),
        ("a.jsonl", json_lines(FLAT)),
        ("a.parquet", parquet(FLAT)),
    ],
    ids=range(4),
)
def test_every_form_has_the_same_questions(name, content):
    rows = asked(name, content)
    assert [(one.question, one.passage, list(one.answers)) for one in rows.annotations] == QUESTIONS
    assert [one.span for one in rows.annotations] == [(15, 19), None]
    assert rows.others.title.tolist() == ["Birds"] * 2


def test_an_impossible_question_has_no_answer_and_an_empty_cell_no_label():
    impossible = {"question": "a", "context": "b", "is_impossible": True, "answers": [{"text": "b"}]}
    assert asked("a.jsonl", json_lines([impossible])).annotations[0].answers == ()
    rows = asked("a.csv", "question,context,answer\nWho?,Owls hunt.,Owls\nWhen?,Owls hunt.,\n")
    assert [one.answers for one in rows.annotations] == [("Owls",), None]
    with pytest.raises(FileError, match="no questions with passages"):
        asked("a.conll", PLAIN)
    with pytest.raises(FileError, match="not valid JSON"):
        asked("a.json", squad(QUESTIONS)[:-9])
