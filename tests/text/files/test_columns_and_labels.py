"""Fine-tune, Your data and `read` find the same columns in a file, and the same labels."""

import io
import json
import math
import random

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import bertviz_core as bv
from bertviz_core.analysis.evaluation.targets import parse_targets
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.text.files import read_corpus, read_labelled
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError, ModelLabels
from bertviz_core.text.files.label_mapping import LabelMapping, LabelsError, match_labels
from bertviz_core.text.files.passages import read_passages
from bertviz_core.text.files.rows import read_rows
from bertviz_core.text.reviews import EXAMPLE_FILE
from tests.text.files.test_files import CORPORA, ROWS, TABLES, delimited, json_lines, pairs, pasted

TWO, THREE = ("negative", "positive"), ("negative", "neutral", "positive")
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
PAIRS = [(f"The {n} owls, all grey, hunt by the old mill.", f"Owl {n} sleeps.", THREE[n % 3]) for n in range(12)]


def marked(content, labels=TWO, output=OutputKind.SOFTMAX, columns=None, **said):
    """The rows that a model with these labels is given, and the right answers."""
    rows = read_rows(pasted(content), columns or ColumnChoice(), ModelLabels(labels, output is not OutputKind.SOFTMAX))
    return rows, parse_targets(rows.labels, labels, output, LabelMapping(**said), rows.numbered).values


def answers(content, labels=TWO, **options):
    rows, truth = marked(content, labels, **options)
    names = [None if math.isnan(row[0]) else labels[row.argmax()] for row in truth]
    return list(zip(rows.texts.text, names, strict=True))


def with_labels(labels):
    return json_lines({"text": f"row {at} of some", "label": label} for at, label in enumerate(labels))


def parquet(labels, feature, texts=TEXTS):
    about = {"info": {"features": {"text": {"dtype": "string", "_type": "Value"}, "label": feature}}}
    table = pyarrow.table({"text": texts, "label": labels}, metadata={"huggingface": json.dumps(about)})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def class_label(*names):
    return {"names": names, "_type": "ClassLabel"}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_is_evaluated_as_it_is_trained_on(form):
    assert answers(TABLES[form]) == ROWS


@pytest.mark.parametrize(
    "header", [("sentence1", "sentence2"), ("premise", "hypothesis"), ("text", "pair"), ("#1 String", "#2 String")]
)
def test_every_reader_takes_both_texts_of_a_pair(header):
    table = delimited([("index", *header, "label"), *((n, *row) for n, row in enumerate(PAIRS))], "\t")
    for content in (table, json_lines(dict(zip((*header, "label"), row, strict=True)) for row in PAIRS)):
        found, both = read_labelled(pasted(content)), [row[:2] for row in PAIRS]
        assert list(zip(found.texts, found.pairs, found.labels, strict=True)) == PAIRS
        assert list(marked(content, THREE)[0].texts.itertuples(index=False)) == both
        assert read_passages(pasted(content)).pairs == both
    assert read_labelled(pasted(table), ColumnChoice(pair="none")).pairs == []


@pytest.mark.parametrize(
    "rows",
    [
        [("premise", "claim", "label"), *PAIRS],
        [(text, pair, "entailment" if label == "neutral" else label) for text, pair, label in PAIRS],
    ],
)
def test_a_likely_second_text_is_not_dropped_unasked(rows):
    with pytest.raises(ColumnsError, match="second text"):
        read_labelled(pasted(delimited(rows)))
    assert read_labelled(pasted(delimited(rows)), ColumnChoice(1, 2)).pairs == [row[1] for row in PAIRS]


def test_a_stray_comma_does_not_move_words_between_a_pairs_texts():
    found = read_labelled(pasted("text,pair,label\nan owl,it hunts,a\na crow,it drinks, and flies,a\na jug,it is,b\n"))
    assert (found.texts, found.pairs) == (["an owl", "a jug"], ["it hunts", "it is"])
    assert any("line 3: skipped, too many cells" in note for note in found.notes)


@pytest.mark.parametrize("mark", ["@", " @ ", " ::: ", "###", " || "])
@pytest.mark.parametrize("header", [[], [("sentence", "sentiment")]])
def test_a_label_after_a_mark_stays_out_of_the_text(mark, header):
    rows = [*ROWS, ("Ask bob@mill.org , or @ann , today .", "positive")]
    content = "".join(f"{text}{mark}{label}\r\n" for text, label in [*header, *rows])
    assert answers(content) == pairs(read_labelled(pasted(content))) == rows
    assert not any("positive" in text + pair for text, pair in read_passages(pasted(content)).pairs)


@pytest.mark.parametrize("end", [" @united", " to bob@mill.org", " at 10:30", " #fail"])
def test_a_mention_or_an_address_is_no_label(end):
    lines = [f"Flight {n} was late again{end}" for n in range(6)]
    assert answers("\n".join(lines)) == [(line, None) for line in lines]


def test_labels_stay_out_of_the_text_when_few_rows_have_one():
    rows = [(f"row {n} of some", TWO[n] if n < 2 else None) for n in range(10)]
    assert answers(delimited([("text", "label"), *rows])) == rows


def test_a_last_total_is_no_row_though_it_equals_a_label():
    assert read_labelled(pasted("text,label\nan owl,0\na jug,0\na crow,1\nTotal,1\n")).labels == ["0", "0", "1"]


def test_parquets_numbers_mean_its_names():
    content = parquet([int(label == "negative") for label in LABELS], class_label("positive", "negative"))
    assert answers(content) == answers(content, first=0) == pairs(read_labelled(pasted(content))) == ROWS
    assert [label for _, label in answers(content, ("LABEL_0", "LABEL_1"))] == ["LABEL_0", "LABEL_1"] * 3
    assert marked(content, ("LABEL_0",), OutputKind.SIGMOID)[1].ravel().tolist() == [0, 1] * 3
    assert marked(content, ("LABEL_0",), OutputKind.REGRESSION)[1].ravel().tolist() == [0, 1] * 3


def test_the_example_scores_the_same_from_parquet(tmp_path):
    table, model = pd.read_csv(EXAMPLE_FILE), bv.load("example-classifier", "cpu")
    numbers = (table.label == "negative").astype(int).tolist()
    (path := tmp_path / "rows.parquet").write_bytes(parquet(numbers, class_label(*TWO[::-1]), table.text.tolist()))
    assert model.evaluate(path).accuracy == model.evaluate(EXAMPLE_FILE).accuracy == pytest.approx(0.680, abs=5e-4)


def test_parquets_names_that_the_model_lacks_are_asked_about_in_their_order():
    content = parquet([1, 0, 1, 0, 1, -1], class_label("neg", "pos"))
    with pytest.raises(LabelsError) as caught:
        answers(content)
    assert caught.value.firsts == {0: {"neg": "negative", "pos": "positive"}}
    by_number = answers(content, pairs=(("0", "negative"), ("1", "positive")))
    assert answers(content, first=0) == by_number == [*ROWS[:5], (TEXTS[5], None)]


@pytest.mark.parametrize("wrap", [lambda one: [one], lambda one: {"feature": one, "_type": "List"}])
def test_parquets_lists_of_labels_mean_its_names(wrap):
    content = parquet([[0, 1], [2], []], wrap(class_label("c", "a", "b")), TEXTS[:3])
    assert marked(content, tuple("abc"), OutputKind.SIGMOID)[1].tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("feature", [None, 3, [], {"names": "ab"}, {"dtype": "int64"}, {"feature": 1}])
def test_other_metadata_leaves_the_numbers(feature):
    assert answers(parquet([1, 0] * 3, feature)) == ROWS


@pytest.mark.parametrize(
    ("typed", "labels", "expected"),
    [
        ([-1, 0, 1], ("-1", "0", "1"), ["-1", "0", "1"]),
        (["−1", "0.0", "+1"], ("1", "-1", "0"), ["-1", "0", "1"]),
        ([["positive"], ["negative"], []], TWO, ["positive", "negative", None]),
        (["['positive']", "[0]"], TWO, ["positive", "negative"]),
        ([["positive"], ["negative", "positive"]], TWO, ["positive", None]),
        ([[0, 0, 1], [1, 0, 0]], THREE, ["positive", "negative"]),
        (["positive", "-", "—"], THREE, ["positive", None, None]),
        (["+", "-"], ("-", "+"), ["+", "-"]),
    ],
)
def test_labels_as_data_sets_spell_them(typed, labels, expected):
    assert [label for _, label in answers(with_labels(typed), labels)] == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ([["a"], ["b"], ["a", "b"], []], ["a", "b"]),
        (["a", "-", "b"], ["a", "b"]),
        (["+", "-"], ["+", "-"]),
        (["Not_Spam", "spam", "not spam", "not-spam"], ["not_spam", "spam", "not_spam", "not_spam"]),
        ([-1, 1], ["-1", "1"]),
        ([-2, -1, 0, 1], ["-2", "-1", "0", "1"]),
    ],
)
def test_classes_to_train_on(typed, expected):
    assert read_labelled(pasted(with_labels(typed))).labels == expected


@pytest.mark.parametrize("typed", [[0, 1, -1], [0, 1, 2, -100], ["good", "bad", -1]])
def test_a_lone_negative_label_is_asked_about_before_training(typed):
    files, (*others, odd) = pasted(with_labels(typed)), list(map(str, typed))
    with pytest.raises(LabelsError, match="may be a class"):
        read_labelled(files)
    assert read_labelled(files, mapping=LabelMapping(((odd, ""),))).labels == others
    assert read_labelled(files, mapping=LabelMapping(((odd, odd),))).labels == [*others, odd]


def test_minus_one_is_the_first_of_three_labels_or_stands_outside_two():
    with pytest.raises(LabelsError) as caught:
        match_labels(["-1", "0", "1"], THREE, LabelMapping())
    assert caught.value.firsts == {-1: dict(zip(["-1", "0", "1"], THREE, strict=True))}
    with pytest.raises(LabelsError) as caught:
        match_labels(["-1", "0", "1"], TWO, LabelMapping())
    assert (caught.value.unclear, caught.value.firsts, caught.value.free) == (["-1"], {}, [])


def test_no_offer_gives_two_labels_one_meaning():
    draw, pool, followed = random.Random(0), ["-1", "0", "1", "2", "3", "good", "bad"], 0
    for _ in range(1500):
        found, labels = draw.sample(pool, draw.randint(2, 4)), draw.sample(pool, draw.randint(2, 4))
        said, first = {}, None
        for attempt in range(9):
            try:
                meant = match_labels(found, labels, LabelMapping(tuple(said.items()), first))
                break
            except LabelsError as error:
                offer = draw.choice([offer for offer, _ in error.offers if "label" not in offer])
                first = offer.get("first_label", first)
                said |= {own: label or "" for own, label in offer.get("labels", {}).items()}
                assert attempt < 8, "its own offers never settle it"
        settled = [own for own in found if said.get(own) or (first is not None and own[-1].isdigit())]
        settled = [own for own in settled if meant[own] is not None]
        followed += len(settled)
        assert all(list(meant.values()).count(meant[own]) == 1 for own in settled), (found, labels, said, first)
    assert followed > 1000


def test_the_only_column_that_can_be_the_label_is_used():
    rows = [(1 + n % 3, f"News {n}", f"A long report from the mill says that week {n} was quiet.") for n in range(12)]
    assert answers(delimited(rows), THREE, first=1) == [(text, THREE[number - 1]) for number, _, text in rows]
    assert pairs(read_labelled(pasted(delimited(rows)))) == [(text, str(number)) for number, _, text in rows]
    assert pairs(read_labelled(pasted(delimited([("input", "output"), *ROWS])))) == ROWS


FLAGS = np.array([[n % 2, n % 3 == 0, n > 4] for n in range(8)], dtype=int)
KINDS = ("rude", "spam", "off topic")


def flagged(*names, flags=FLAGS):
    return delimited([("id", "text", *names), *((n, f"row {n} of some", *row) for n, row in enumerate(flags))])


@pytest.mark.parametrize("names", [("insult", "ad", "stray"), ("rude", "spma", "off_topic")])
def test_each_label_can_be_given_its_column(names):
    with pytest.raises(LabelsError, match=rf"column.*{names[1]}"):
        marked(flagged(*names), KINDS, OutputKind.SIGMOID)
    for said in ({"pairs": tuple(zip(names, KINDS, strict=True))}, {"first": 0}):
        assert np.array_equal(marked(flagged(*names), KINDS, OutputKind.SIGMOID, **said)[1], FLAGS)
    with pytest.raises(LabelsError, match="cannot both be"):
        marked(flagged(*names), KINDS, OutputKind.SIGMOID, pairs=tuple((name, "spam") for name in names))


def test_one_labels_column_is_no_list_of_label_numbers():
    content = flagged("insult", flags=FLAGS[:, :1])
    with pytest.raises(LabelsError, match="insult"):
        marked(content, KINDS[:2], OutputKind.SIGMOID)
    truth = marked(content, KINDS[:2], OutputKind.SIGMOID, pairs=(("insult", "rude"),))[1]
    assert (truth[:, 0].tolist(), np.isnan(truth[:, 1]).all()) == (FLAGS[:, 0].tolist(), True)


def test_a_misspelt_scores_column_is_asked_about():
    with pytest.raises(LabelsError, match="faer"):
        marked("text,joy,faer\nan owl,0.5,2\na jug,1.5,1\n", ("joy", "fear"), OutputKind.REGRESSION)


@pytest.mark.parametrize(
    "lines",
    [
        ["1 star, awful film", "0 stars if I could"],
        ["1 of the best", "0 regrets at all", "1 Star for the soup", "0 chance that I return"],
        ["Negative people run it", "Positive about the soup", "Negative on the bread", "Positive all round"],
    ],
)
def test_a_first_word_that_may_open_a_sentence_is_asked_about(lines):
    content = "\n".join(lines)
    for read in (answers, lambda content: read_labelled(pasted(content))):
        with pytest.raises(ColumnsError, match="may be its label"):
            read(content)
    assert answers(content, columns=ColumnChoice(label=())) == [(line, None) for line in lines]
    assert [text for text, _ in answers(content, columns=ColumnChoice(label=(1,)))] == [
        x.split(" ", 1)[1] for x in lines
    ]
    assert read_corpus(pasted(content)).documents == [lines]
    assert answers(f"text\n{content}") == [(line, None) for line in lines]


def test_a_pronoun_is_no_label():
    lines = ["i love it", "it was dull", "i hate it", "it is fine"]
    assert answers("\n".join(lines)) == [(line, None) for line in lines]


def test_real_reviews_after_their_numbers_raise_no_question(shared_data):
    for path in shared_data.glob("*_labelled.txt"):
        rows = [(text.lower(), label) for text, label in pairs(read_labelled(pasted(path.read_bytes())))]
        for start in range(0, len(rows), 100):
            some = rows[start : start + 100]
            assert pairs(read_labelled(pasted("\n".join(f"{label} {text}" for text, label in some)))) == some


def test_a_corpus_field_is_found_as_a_column_is():
    stories = [json.loads(line)["text"] for line in CORPORA["jsonl"].splitlines()]
    objects = [{"n": n, "tale": story, "about": {"by": "A very long name " * 9}} for n, story in enumerate(stories)]
    assert read_corpus(pasted(json_lines(objects))).documents == read_corpus(pasted(CORPORA["jsonl"])).documents


ALPHABETS = [
    ("cp1250", "Zupa była zimna, a kelner niemiły.|Świetne jedzenie i miła obsługa.|Już tu nie wrócę.|Pyszne żeberka."),
    ("cp1250", "Polévka byla studená a číšník hrubý.|Skvělé jídlo, příjemná obsluha.|Už sem nepřijdu.|Výborný řízek."),
    ("cp1251", "Суп был холодный, а официант грубый.|Отличная еда и хорошие люди.|Больше не приду.|Очень вкусно."),
    ("gbk", "汤是凉的，服务员态度很差。|菜很好吃，环境也不错。|我再也不会来了。|烤鸭非常好吃。"),
    ("shift_jis", "スープが冷たかったです。|料理がとても美味しい。|もう行きません。|良いお店です。"),
    ("cp949", "국이 식었고 직원이 불친절했어요.|음식이 정말 맛있었습니다.|다시는 안 갈 거예요.|분위기가 좋아요."),
    ("cp1252", "La soupe était froide, très déçu.|Un accueil chaleureux à l’entrée.|Ça ne vaut pas 20 €.|Quel goût !"),
    ("cp1252", "La sopa estaba fría.|¡Qué buena está la piña!|No volveré mañana.|El señor fue muy simpático."),
    ("cp1252", "A sopa não estava boa.|Ótimo serviço e pão fresco.|Não volto lá.|As opções são ótimas."),
    ("cp1252", "The crème brûlée was cold.|A naïve but “fine” café.|It cost £20 – too much.|Good jalapeño."),
]  # fmt: skip


@pytest.mark.parametrize(("encoding", "texts"), ALPHABETS, ids=[encoding for encoding, _ in ALPHABETS])
def test_other_alphabets_are_read_as_written(encoding, texts):
    rows = list(zip(texts.split("|"), TWO * 2, strict=True))
    found = read_labelled(pasted(delimited([("text", "label"), *rows]).encode(encoding)))
    assert pairs(found) == rows
    assert "not UTF-8" in found.notes[0]
