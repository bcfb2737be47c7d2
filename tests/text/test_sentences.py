import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertviz_core.text.sentences import split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Rao met Mrs. Lee.|They talked.",
        "<b>Dr. Rao</b> came.|(Prof. Lee did not.)|Why?",
        "It costs 3.50 now.|In 2019 it was 2.|That is life.",
        '"Stop!" he said.|"Why?" Tom asked.|"Because."|Nobody moved.',
        "She said, “Go home.”|“No,” I said.",
        "J. K. Rowling left the U.S. in May.|She likes the U.K.|It rains there.",
        "So did I.|Then we left at 5 p.m. on Monday.",
        "Bring fruit, e.g. Gala apples, pears etc. and see Fig. 3.|I said no.|Fine.",
        "Well... maybe not...|Perhaps.",
        "1. Boil water.|2. Add tea.",
        "It was John's.|See example.com/a.b for more.",
        "the cat sat.|the dog ran .|no full stop",
        "Really?!|“Alas! my friend, yes.”",
        "really?|yes.",
        "هل أنت هنا؟|نعم.",
    ],
)
def test_sentences_end_where_a_reader_would_end_them(marked):
    assert split_sentences(marked.replace("|", " ")) == marked.split("|")


def test_lines_and_scripts_without_spaces():
    assert split_sentences("A title\r\n \r\nOne line\nwraps. 今天很安静。我在看书。") == [
        *["A title", "One line wraps.", "今天很安静。", "我在看书。"]
    ]
    assert split_sentences(" \n ") == []


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('ab AI.!?"“” \n。…1'))
def test_only_white_space_changes(text):
    sentences = split_sentences(text)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence == sentence.strip() != "" for sentence in sentences)


def test_treebank_boundaries_are_found(shared_data):
    lines = (shared_data / "en_ewt-ud-dev.conllu").read_text("utf-8").split("\n")
    gold = [" ".join(line.split()[3:]) for line in lines if line.startswith("# text = ")]
    gold = [sentence for sentence in gold if sentence[-1] in ".?!"]
    found = set(split_sentences(" ".join(gold)))
    assert sum(sentence in found for sentence in gold) / len(gold) > 0.93


def test_speech_in_fables_keeps_its_speaker(shared_data):
    fables = [json.loads(line)["text"] for line in (shared_data / "aesop.jsonl").read_text("utf-8").splitlines()]
    starts = [sentence[0] for fable in fables for sentence in split_sentences(fable)]
    assert sum(map(str.islower, starts)) < len(starts) / 100
