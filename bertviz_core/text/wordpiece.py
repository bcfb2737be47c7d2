"""A WordPiece vocabulary of one's own. The Tokens lesson and the trainer share this code."""

from collections import Counter
from collections.abc import Iterable, Sequence

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from bertviz_core.errors import ExplorerError, TextError, quoted
from bertviz_core.text.tokenizer import SpecialTokens, Tokenizer

SPECIAL = SpecialTokens()
SPECIAL_TOKENS = (SPECIAL.pad, SPECIAL.unknown, SPECIAL.start, SPECIAL.separator, SPECIAL.mask)
MAX_WORD_LENGTH = 100  # in characters; BERT reads a longer one as [UNK]


def train_wordpiece(texts: Iterable[str], size: int) -> list[str]:
    """At most `size` tokens in id order: the special ones, single characters, then merges, commonest first.

    It is shorter if every word is whole by then. If not even the characters fit, the rarest are left out; otherwise
    a smaller vocabulary is the start of a larger one. The same input always gives the same list.
    """
    if size < len(SPECIAL_TOKENS) + 2:
        raise ExplorerError(
            f"A vocabulary needs room for at least {len(SPECIAL_TOKENS) + 2} tokens, not {quoted(size)}."
        )
    words = _count_words(texts)
    if not words:
        raise TextError("There are no words to learn a vocabulary from. Add some text.")
    alphabet = _alphabet(words, size - len(SPECIAL_TOKENS))
    known = set(alphabet)

    # The trainer breaks ties by id, and would number the ##characters in a hash table's order, which differs from run
    # to run. Handing them over as special tokens fixes their ids.
    trainer = trainers.WordPieceTrainer(
        vocab_size=min(size, len(SPECIAL_TOKENS) + len(alphabet) + sum(map(len, words))),  # it reserves this much
        special_tokens=[*SPECIAL_TOKENS, *alphabet],
        show_progress=False,
    )
    learner = tokenizers.Tokenizer(models.WordPiece())
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    learner.train_from_iterator((f"{word} " * n for word, n in words.items() if known.issuperset(word)), trainer)
    ids = learner.get_vocab()
    return sorted(ids, key=ids.__getitem__)


def wordpiece_tokenizer(vocabulary: Sequence[str], max_tokens: int) -> Tokenizer:
    """The uncased BERT's pipeline around another vocabulary."""
    ids = {token: index for index, token in enumerate(vocabulary)}
    if missing := [token for token in SPECIAL_TOKENS if token not in ids]:
        raise ExplorerError(f"The vocabulary lacks {', '.join(missing)}. Make one with train_wordpiece.")
    model = models.WordPiece(ids, unk_token=SPECIAL.unknown, max_input_chars_per_word=MAX_WORD_LENGTH)
    pipeline = tokenizers.Tokenizer(model)
    pipeline.normalizer = normalizers.BertNormalizer(lowercase=True)
    pipeline.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    pipeline.post_processor = processors.BertProcessing(
        (SPECIAL.separator, ids[SPECIAL.separator]), (SPECIAL.start, ids[SPECIAL.start])
    )
    pipeline.decoder = decoders.WordPiece()
    pipeline.add_special_tokens(list(SPECIAL_TOKENS))
    return Tokenizer(pipeline, max_tokens, SPECIAL)


def _count_words(texts: Iterable[str]) -> Counter[str]:
    normaliser, splitter = normalizers.BertNormalizer(lowercase=True), pre_tokenizers.BertPreTokenizer()
    split = (splitter.pre_tokenize_str(normaliser.normalize_str(text)) for text in texts)
    return Counter(word for words in split for word, _ in words if len(word) <= MAX_WORD_LENGTH)


def _alphabet(words: Counter[str], room: int) -> list[str]:
    """The commonest characters that fit. One that occurs inside a word takes a second row, with ## in front."""
    uses: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            uses[character] += count
    inside = {character for word in words for character in word[1:]}

    alphabet: list[str] = []
    for character in sorted(uses, key=lambda character: (-uses[character], character)):
        rows = [character, f"##{character}"] if character in inside else [character]
        if len(alphabet) + len(rows) <= room:
            alphabet += rows
    return sorted(alphabet, key=lambda row: (len(row), row))
