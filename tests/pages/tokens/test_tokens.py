import math
import random

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.pretokenization import longest_word_token
from bertviz_core.errors import TextError
from bertviz_core.figures.strips import VectorStrip, strip_chart
from bertviz_core.viewer.palette import LIGHT
from pages.tokens import readings
from pages.tokens.embeddings import Neighbours, embedding_steps, nearest_neighbours, position_ids, segment_ids
from pages.tokens.tokenization import encode_with, grow_vocabulary, longest_match, text_chunks
from tests import oracle
from tests.checkpoints.families.test_families import save_random
from tests.made import GPT, TEXT, TOKENIZER, made
from tests.oracle import checked
from tests.views import answer, click, controls, enter, errors, run

AWKWARD = [
    "Unflappable Zoë keeps bees.",
    "the dog saw the other dog",
    "1 2 3 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1",
    "今天图书馆很安静。 🙂",
    "القطة نائمة على الكرسي",
    "고양이가 잔다",
    "nai\u0308ve cafe\u0301 zero\u200bwidth İstanbul",
    "a [MASK] b[UNK]c",
    "x" * 101,
]


@pytest.mark.parametrize("text", AWKWARD)
def test_the_steps_keep_every_character_and_agree_with_transformers(tiny, text):
    pair = "She ISN'T stung!"
    encoded = tiny.tokenizer.encode(text, pair)
    found = text_chunks(tiny.tokenizer, encoded)
    assert ["".join(one.typed) for one in found] == ["", *text.split(), "", *pair.split(), ""]
    assert sum(len(one.typed) for one in found) == sum(n for one in found for _, n in one.words) == len(encoded)
    assert [word for word, _ in found[-3].words] == ["isn", "'", "t"]

    ids = []
    for word in (word for one in found for word, _ in one.words if word):
        pieces = [search.token_id for search in longest_match(tiny.tokenizer, word)]
        ids += pieces if pieces and None not in pieces else [100]  # [UNK]
    assert ids == oracle.reference(oracle.TINY)[1](f"{text} {pair}", add_special_tokens=False)["input_ids"]


def test_the_search_tries_each_longer_start_first(tiny):
    vocabulary = oracle.reference(oracle.TINY)[1].get_vocab()
    draw = random.Random(0)
    for _ in range(100):
        word = "".join(draw.choices("abeilnorstu", k=draw.randint(1, 14)))
        searches = longest_match(tiny.tokenizer, word)
        assert searches[0].tried[0] == word
        assert "".join(search.tried[-1].removeprefix("##") for search in searches) == word
        assert not any(piece in vocabulary for search in searches for piece in search.tried[:-1])


def test_the_page_opens_on_a_word_that_shows_something(tiny):
    encoded = tiny.tokenizer.encode("The unflappable keeper.")
    assert [encoded.tokens[longest_word_token(encoded, broken)] for broken in (True, False)] == ["un", "keeper"]


def test_the_input_is_the_normalised_sum_of_three_rows(tiny):
    encoded = tiny.tokenizer.encode("Owls hunt.", "Mice hide.")
    tables = oracle.reference(oracle.TINY)[0].bert.embeddings
    vectors = embedding_steps(tiny, encoded)
    assert torch.equal(vectors["tokens"], tables.word_embeddings.weight[encoded.ids])
    assert torch.equal(vectors["positions"], tables.position_embeddings.weight[: len(encoded)])
    assert torch.equal(vectors["segments"], tables.token_type_embeddings.weight[encoded.segments])
    expected = oracle.outputs(oracle.TINY, "Owls hunt.", "Mice hide.")[1].hidden_states[0][0]
    torch.testing.assert_close(vectors["output"], expected)
    for scale, factor in (("sqrt", math.sqrt(128)), ("inverse-sqrt", 1 / math.sqrt(128))):
        total = factor * vectors["tokens"] + vectors["positions"] + vectors["segments"]
        torch.testing.assert_close(embedding_steps(tiny, encoded, scale)["output"], tables.LayerNorm(total))


@pytest.mark.parametrize("centred", [False, True])
def test_neighbours_are_the_largest_cosines(tiny, centred):
    model, tokenizer = oracle.reference(oracle.TINY)
    table = model.bert.embeddings.word_embeddings.weight.detach()[999:]  # the rows before are special or unused
    table = table - centred * table.mean(dim=0)
    bank = tokenizer.convert_tokens_to_ids("bank")
    best = torch.cosine_similarity(table, table[bank - 999][None]).topk(11)
    found = nearest_neighbours(tiny, bank, centred)
    assert found.tokens == tokenizer.convert_ids_to_tokens(best.indices[1:] + 999)
    assert found.similarities == pytest.approx(best.values[1:].tolist(), abs=1e-5)
    assert found.counts.sum() == len(table) - 1


def test_a_model_with_a_small_vocabulary_lists_what_it_has(folder):
    assert set(nearest_neighbours(bv.load(folder, "cpu"), 4, top_k=100).tokens) == set(oracle.VOCABULARY[5:])


def test_growth_runs_from_characters_to_whole_words():
    growth = grow_vocabulary("banana bandana band")
    assert growth.sizes[0] == 5 + len("band") + len("and")
    assert (growth.tokens_per_word[0], growth.tokens_per_word[-1]) == (17 / 3, 1)
    for corpus, cause in (("a b c", "nothing can be merged"), (" ", "no words"), ("ab " * 7000, "limit")):
        with pytest.raises(TextError, match=cause):
            grow_vocabulary(corpus)


def test_strips_show_the_chosen_cell_and_keep_repeated_words_apart():
    vectors = torch.arange(512 * 30.0).reshape(512, 30)
    (drawn,) = checked(strip_chart([VectorStrip("Token", vectors)], ["dog"] * 512, 511, 29, LIGHT, 300)).data
    assert len(set(drawn.x)) == 24
    assert drawn.z[29 - drawn.y0, drawn.x.index("dog (511)")] == vectors[511, 29]


def test_the_input_sum_of_a_model_without_segments_or_norm():
    model = made("segments|positions", **GPT)
    vectors = embedding_steps(model, model.tokenizer.encode(TEXT), "inverse-sqrt")
    sentence = str(readings.vector_sum(vectors, "owls", 1, 0, "inverse-sqrt", one_segment=True))
    assert all(part in sentence for part in ("no LayerNorm here", "position embedding 0.000", "no segment embeddings"))
    assert readings.vector_formula(vectors, "sqrt") == r"x = \sqrt{d} \, T_{\text{id}} + P_{\text{position}}"
    assert segment_ids(model, model.tokenizer.encode(TEXT)) is None


def test_the_rows_on_tokens_are_those_that_roberta_adds(tmp_path):
    save_random(tmp_path, "Roberta", "RobertaModel", half=False, bare=False)
    model = bv.load(str(tmp_path), "cpu")
    encoded = model.tokenizer.encode("a<pad>b", "c")
    theirs = oracle.reference(str(tmp_path), "RobertaModel")[0].embeddings
    rows = position_ids(model, encoded)
    assert rows[:4] == [0, 1, None, 2]
    table = theirs.position_embeddings.weight[[1 if row is None else row + 2 for row in rows]]
    added = theirs.word_embeddings.weight[encoded.ids] + table
    added += theirs.token_type_embeddings.weight[segment_ids(model, encoded)]
    torch.testing.assert_close(theirs.LayerNorm(added), theirs(torch.tensor([encoded.ids]))[0])


def test_neighbours_and_vocabularies():
    def near(*cosines, median):
        return str(
            readings.neighbours("it", Neighbours(["a", "b"], list(cosines), median, torch.ones(1), torch.ones(2)))
        )

    assert "No row is nearest" in str(readings.neighbours("it", nearest_neighbours(made("tokens"), 9)))
    assert "Several rows tie" in near(1, 1, median=0.2)
    assert "is a, at −0.100; the median token is at −0.300" in near(-0.1, -0.2, median=-0.3)
    assert "at 0.9999; the median token is at 0.9997" in near(0.9999, 0.9998, median=0.9997)
    sizes = [readings.vocabulary_size(encode_with(oracle.VOCABULARY, text), ["a"], True) for text in ("it", "[PAD]")]
    assert "takes 1 token, or 1.00" in str(sizes[0])
    assert "no word" in str(sizes[1])
    assert "with no search" in str(readings.tokenization(TOKENIZER.encode("owls"), 1, "owls", [], "wordpiece"))


def test_the_page_exports_the_ids_that_transformers_gives(tiny):
    view = run("tokens", model="bert-tiny", text="Unflappable Zoë", pair="She hid")
    theirs = oracle.reference(oracle.TINY)[1]("Unflappable Zoë", "She hid")
    assert view.tables["Tokens"]["id"].tolist() == theirs["input_ids"]
    assert view.tables["Tokens"]["segment"].tolist() == theirs["token_type_ids"]


def test_a_refused_training_text_stays_in_its_box():
    view = enter(click(run("tokens", model="toy"), "Train a vocabulary"), "Training text: paste your own", "a b c")
    assert "nothing can be merged" in errors(view)[0]
    assert controls(view)["Training text: paste your own"].value == "a b c"


def test_three_ways_to_cut_are_counted_as_transformers_would(tiny):
    text, theirs = "Unflappable Zoë keeps 🙂 yurts.", oracle.reference(oracle.TINY)[1]
    view = run("tokens", model="bert-tiny", view="cuts", text=text)
    pieces, letters = len(theirs.tokenize(text)), len(text.replace(" ", ""))
    lost = sum(word not in theirs.get_vocab() for word in ("unflappable", "zoe", "keeps", "🙂", "yurts", "."))
    expected = [["words", 6, lost, 36], ["letters", letters, 0, letters**2], ["pieces", pieces, 1, pieces**2]]
    assert view.tables["Three ways to cut"].to_numpy().tolist() == expected
    assert f"lose {lost} of 6, and subwords lose 1." in view.reading
    assert "nothing to cut" in run("tokens", model="bert-tiny", view="cuts", text="[PAD]").notices


def test_the_question_on_two_words_counts_their_tokens(tiny):
    long, short = map(oracle.reference(oracle.TINY)[1].tokenize, ("information", "yurts"))
    assert len(long) < len(short)
    reason = answer(run("tokens", model="bert-tiny"), 1, "yurts")[1]
    assert reason.right
    assert " + ".join(short) in str(reason.reading)
    assert answer(run("tokens", model="toy"), 1, "They take as many")[1].right
