import json
import subprocess
import sys

import pytest
import transformers

from bertviz_core.errors import ExplorerError
from bertviz_core.text.wordpiece import train_wordpiece, wordpiece_tokenizer

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
TIES = ["The quick brown fox jumps over the lazy dog.", "Zoë packs my box with five dozen liquor jugs!"]


def test_the_commonest_pair_is_merged_first():
    vocabulary = train_wordpiece(["ab ab AB cd cd ef"], 100)
    assert vocabulary == [*SPECIAL, *"abcdef", "##b", "##d", "##f", "ab", "cd", "ef"]


def test_ties_fall_the_same_way_in_every_run_and_process():
    first = train_wordpiece(TIES, 80)
    assert all(train_wordpiece(reversed(TIES), 80) == first for _ in range(20))
    code = (
        "import json; from bertviz_core.text.wordpiece import train_wordpiece; "
        f"print(json.dumps(train_wordpiece({TIES!a}, 80)))"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == first


def test_a_smaller_vocabulary_is_the_start_of_a_larger_one():
    whole = train_wordpiece(TIES, 10**12)
    assert {"zoe", "liquor", "the"} <= set(whole)
    assert all(train_wordpiece(TIES, size) == whole[:size] for size in range(60, len(whole), 7))


def test_the_size_holds_even_if_the_characters_do_not_fit():
    assert all(len(train_wordpiece(TIES, size)) == size for size in range(7, 60))
    vocabulary = train_wordpiece(["aa aa aa z"], 7)
    assert wordpiece_tokenizer(vocabulary, 8).encode("aa z").tokens == ["[CLS]", "a", "##a", "[UNK]", "[SEP]"]


def test_the_tokenizer_agrees_with_transformers(tmp_path):
    vocabulary = train_wordpiece(TIES, 80)
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    text, pair = "ZOË's lazy [MASK] jumps", "over 今天 boxes."
    expected = transformers.BertTokenizer.from_pretrained(tmp_path)(text, pair)
    encoded = wordpiece_tokenizer(vocabulary, 64).encode(text, pair)
    assert (encoded.ids, encoded.segments) == (expected["input_ids"], expected["token_type_ids"])


def test_refusals_name_the_cause():
    with pytest.raises(ExplorerError, match="no words"):
        train_wordpiece([" \u200b", "x" * 101], 50)
    with pytest.raises(ExplorerError, match="at least 7"):
        train_wordpiece(TIES, 5)
    with pytest.raises(ExplorerError, match="lacks"):
        wordpiece_tokenizer(["a"], 8)
