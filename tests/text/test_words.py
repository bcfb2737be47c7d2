"""One rule for what a word is, in a text and among the tokens of each kind of tokenizer."""

import random

import pytest
import tokenizers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

import bertviz_core as bv
from bertviz_core.analysis.compare import default_second_text
from bertviz_core.analysis.evaluation import phrases
from bertviz_core.analysis.pretokenization import with_pretokenized_words
from bertviz_core.analysis.tasks.classification import leave_one_word_out
from bertviz_core.text.mask_tokens import mask_word, pick_word_to_mask, replace_tokens
from bertviz_core.text.tokenizer import SpecialTokens, Tokenizer
from bertviz_core.text.wordpiece import SPECIAL_TOKENS, wordpiece_tokenizer
from bertviz_core.text.words import WORD, count_words, remove_span, word_starts
from bertviz_core.training.tasks.corpus import word_count
from bertviz_core.viewer.external import external_maps

HINDI, CHINESE, JAPANESE, THAI = "मुझे हिंदी पसंद है", "汤很好喝，但是服务员态度太差了。", "東京はきれいです。", "ฉันชอบกินข้าว"
SPACED = [HINDI, "أُحِبُّ القِراءةَ كثيرًا", "می\u200cخواهم بروم", "한국어 공부 중", "தமிழ் மொழி", "Zoe\u0308 has 1024 x2"]
FRAME = SpecialTokens("<s>", "</s>", "<pad>", "<mask>", "<unk>")
PIECES = ["▁", "汤", "很好", "喝", "，", "但是", "服务员", "态度", "太差", "了", "。", "▁The", "▁doc", "tor", "▁ate"]


def sentence_piece():
    """As XLM-R's: it cuts at spaces alone, and has pieces of several Chinese characters. Other letters become bytes."""
    pieces = ["<unk>", "<s>", "</s>", "<pad>", *PIECES, "上海", *(f"<0x{byte:02X}>" for byte in range(256))]
    pipeline = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], 0, True))
    pipeline.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    frames = ("<s> $A </s>", "<s> $A </s> </s> $B </s>")
    pipeline.post_processor = tokenizers.processors.TemplateProcessing(*frames, [("<s>", 1), ("</s>", 2)])
    return Tokenizer(pipeline, 512, FRAME)


@pytest.fixture(scope="module")
def gpt2():
    return bv.load("distilgpt2", "cpu")


@pytest.fixture(scope="module", params=["bytes", "sentence piece"])
def tokenizer(request, gpt2):
    return gpt2.tokenizer if request.param == "bytes" else sentence_piece()


def typed_words(encoded):
    return [encoded.texts[0][start:end] for start, end in encoded.word_spans if start < end]


@pytest.mark.parametrize("text", SPACED)
def test_where_a_script_has_spaces_they_part_its_words(tokenizer, text):
    encoded = tokenizer.encode(text)
    assert typed_words(encoded) == WORD.findall(text) == text.split()
    assert count_words(text) == len(text.split())
    assert tokenizer.from_ids(encoded.ids).words == encoded.words


def test_hindi_attention_is_merged_into_four_words(gpt2):
    assert gpt2.trace(HINDI).by_word().tokens == HINDI.split()
    written = gpt2.tokenizer.from_ids(gpt2.tokenizer.encode(HINDI).ids)
    assert written.join_words(written.tokens) == HINDI.split()


def test_without_spaces_a_token_is_a_word():
    encoded = sentence_piece().encode(CHINESE)
    assert encoded.join_words(encoded.labels) == ["<s>", *PIECES[1:11], "</s>"]
    assert typed_words(encoded) == PIECES[1:11]
    hidden, _ = mask_word(encoded, pick_word_to_mask(encoded), "<mask>")
    assert hidden in [CHINESE.replace(piece, "<mask>") for piece in PIECES[1:11]]


def test_a_lone_space_belongs_to_the_word_after_it(tokenizer):
    encoded = tokenizer.encode("The ฉั doctor")
    word = encoded.join_words(encoded.labels).index("ฉั")
    assert typed_words(encoded) == ["The", "ฉั", "doctor"]
    assert mask_word(encoded, word, "[MASK]")[0] == "The [MASK] doctor"
    assert [without.ids for _, _, without in leave_one_word_out(encoded)][1] == tokenizer.encode("The doctor").ids


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a 汤 b", ["a", "汤", "b"]),
        ("a  b", ["a", "␣", "␣", "b"]),
        ("a \nb", ["a", "␣", "↵", "b"]),
        ("a\n汤 ", ["a", "↵", "汤", "␣"]),
    ],
)
def test_only_a_single_space_before_a_word_joins_it(text, words):
    pipeline = tokenizers.Tokenizer(
        tokenizers.models.BPE({piece: i for i, piece in enumerate(sorted(ByteLevel.alphabet()))}, [])
    )
    pipeline.pre_tokenizer = ByteLevel(add_prefix_space=False)
    encoded = Tokenizer(pipeline, 512, FRAME).encode(text)  # without merges, every space is a token
    assert encoded.join_words(encoded.labels) == words


def test_the_chinese_word_to_hide_has_two_characters_although_one_alone_is_rarer():
    encoded = sentence_piece().encode("了但是喝。")
    assert mask_word(encoded, pick_word_to_mask(encoded), "<mask>")[0] == "了<mask>喝。"


@pytest.mark.parametrize(
    ("text", "characters"),
    [(CHINESE, list(CHINESE)), (JAPANESE, list(JAPANESE)), (THAI, ["ฉั", "น", "ช", "อ", "บ", "กิ", "น", "ข้", "า", "ว"])],
)
def test_the_bytes_of_a_character_stay_together_and_with_its_signs(gpt2, text, characters):
    encoded = gpt2.tokenizer.encode(text)
    assert len(encoded) > len(characters)
    assert encoded.join_words(encoded.labels) == typed_words(encoded) == WORD.findall(text) == characters


def test_word_pieces_of_kana_are_words_and_tokens_still_shows_the_tokenizers_own():
    tokenizer = wordpiece_tokenizer([*SPECIAL_TOKENS, "東", "京", "は", "##きれい", "##てす", "##です", "。"], 64)
    encoded = tokenizer.encode(JAPANESE)
    assert encoded.join_words(encoded.labels)[1:-1] == ["東", "京", "は", "きれい", "です", "。"]
    assert list(map(len, with_pretokenized_words(tokenizer, encoded).word_positions)) == [1, 1, 1, 3, 1, 1]
    masked = replace_tokens(tokenizer, encoded, {4: tokenizer.mask_id})
    assert masked.join_words(masked.labels)[4] == "[MASK]"


def test_english_words_are_those_of_transformers(tiny):
    text = "Unflappable Zoë isn't (12) in l'Europe's e-mail_box... 3.5x!"
    theirs = transformers.AutoTokenizer.from_pretrained("google/bert_uncased_L-2_H-128_A-2")(text).word_ids()
    assert [word - 1 for word in tiny.tokenizer.encode(text).words[1:-1]] == theirs[1:-1]


def test_a_hidden_word_leaves_its_space(tokenizer):
    encoded = tokenizer.encode("The doctor ate")
    word = encoded.join_words(encoded.labels).index("doctor")
    assert mask_word(encoded, word, "[MASK]")[0] == "The [MASK] ate"


def test_a_candidate_is_marked_as_it_would_be_in_the_text(tokenizer):
    ids = tokenizer.encode("The doctor ate unflappably, 很好喝.").ids
    assert list(map(tokenizer.label, ids[1:], ids)) == tokenizer.from_ids(ids).tokens[1:]


def test_counts_leave_out_punctuation_and_take_characters_where_there_are_no_spaces():
    assert count_words("Don't stop — it's 9 o'clock! 😍") == 5
    assert word_count([[CHINESE], [HINDI, "iPhone很好"]]) == 14 + 4 + 3


def test_rows_are_searched_and_changed_by_the_same_words():
    rows = [(CHINESE,), (HINDI,), (THAI,), ("I don’t care",)]
    assert {"差", "हिंदी", "กิ", "don't"} <= set(phrases.rows_by_word(rows, 1))
    assert phrases.contains(rows, "服务员").tolist() == [True, False, False, False]
    assert phrases.contains(rows, "กิน").tolist() == [False, False, True, False]
    assert not phrases.contains(rows, "हि").any()
    assert phrases.remove_phrase(CHINESE, "但是") == "汤很好喝，服务员态度太差了。"
    assert phrases.insert_phrase("我很喜欢", "好但是好", "但是") == "我很但是喜欢"


def test_taking_a_word_out_joins_no_others():
    assert remove_span("a (big) dog", 2, 3) == "a big) dog"
    assert remove_span("a big dog.", 6, 9) == "a big."
    assert [default_second_text(text) for text in ("Owls hunt mice.", "汤很好。", "Owls")] == [
        "Owls hunt.",
        "汤很。",
        "Owls Owls",
    ]


@pytest.mark.parametrize("text", [HINDI, f"I said {CHINESE}", "The doctor ate."])
def test_attention_from_another_program_has_the_same_words(tokenizer, text):
    encoded = tokenizer.encode(text)
    tokens = list(map(tokenizer.pipeline.id_to_token, encoded.ids))
    assert external_maps(torch.eye(len(tokens)), tokens).words == encoded.words


def test_any_cut_of_a_text_parts_where_its_words_do():
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices("ab1 .,é\u0301汤กิ-_", k=12))
        inside = {at for word in WORD.finditer(text) for at in range(word.start() + 1, word.end())}
        letters = [at for at, letter in enumerate(text) if letter != " "]
        assert word_starts(text, [(at, at + 1) for at in letters]) == [at not in inside for at in letters], text
