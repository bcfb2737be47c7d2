"""The input of activation patching: a clean and a corrupt text of equal length, an answer and its rival."""

from typing import NamedTuple

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.question import Question, available_tasks, default_position, encode_for_task
from bertviz_core.analysis.tasks.fill_mask import OPENING_MARKS, has_leading_space, token_ids_of
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import MASK_SPELLINGS
from bertviz_core.text.user_input import validate_text
from bertviz_core.text.words import is_unspaced
from bertviz_core.wording import counted, listed

PATCHABLE_TASKS = ("label", "word", "next-word", "first-word")


class PatchingPair(NamedTuple):
    """Small and hashable, so that results can be cached by it. `make_patching_pair` makes one."""

    clean: Encoded
    corrupt: Encoded
    question: Question  # about the clean text; its target is the answer
    rival: int  # a token id or a label's number, like that target
    names: tuple[str, str]  # of the answer and the rival
    notes: tuple[str, ...] = ()  # what to tell someone who named a word of several tokens

    @property
    def changed(self) -> list[int]:
        """The positions at which the texts differ."""
        return _differences(self.clean, self.corrupt)


def patching_task(model: LoadedModel, text: str = "") -> str:
    """The model's own task, or the masked word if it has an MLM head and the text has a mask."""
    model.require_native()
    tasks = [task for task in available_tasks(model) if task in PATCHABLE_TASKS]
    if not tasks:
        raise MissingHeadError(
            f"Patching sets one word or sentence label against another, and {model.name} has no head that chooses "
            "either. gpt2 and bert-base-uncased have one."
        )
    task = "word" if "word" in tasks and MASK_SPELLINGS.search(validate_text(text)) else tasks[0]
    if task == "label" and (len(model.config.labels) < 2 or classifier_output(model.config) is OutputKind.REGRESSION):
        raise MissingHeadError(
            f"Patching sets an answer against its rival, and {model.name} gives a score, not a choice of labels. "
            "Head ablation explains a score."
        )
    return task


def _differences(clean: Encoded, corrupt: Encoded) -> list[int]:
    pairs = zip(*(zip(one.ids, one.segments, strict=True) for one in (clean, corrupt)), strict=False)
    return [position for position, (first, second) in enumerate(pairs) if first != second]


def _length_mismatch(clean: Encoded, corrupt: Encoded) -> TextError:
    at = next(iter(_differences(clean, corrupt)), min(len(clean), len(corrupt)))
    rests = [quoted(" | ".join(one.labels[at : at + 4])) if at < len(one) else "nothing" for one in (clean, corrupt)]
    return TextError(
        f"The clean text has {counted(len(clean), 'token')} and the corrupt text {len(corrupt):,}, but patching swaps "
        f"them place by place. They part at position {at}, where the clean text goes on with {rests[0]} and the "
        f"corrupt one with {rests[1]}. Change words until the counts agree."
    )


def encode_aligned(model: LoadedModel, task: str, clean: str, corrupt: str) -> tuple[Encoded, Encoded, int]:
    """Both texts as the model reads them, and the position of the answer."""
    texts, positions = [], []
    for name, text in (("clean", clean), ("corrupt", corrupt)):
        if not validate_text(text).strip():
            raise EmptyTextError(f"The {name} text is empty. Type a sentence.")
        texts.append(encoded := encode_for_task(model, task, text, "", truncate=None))
        if (position := default_position(model, task, encoded)) is None:
            raise TextError(f"The {name} text has no mask. Put {model.tokenizer.special.mask} where the answer goes.")
        positions.append(position)
    if len(texts[0]) != len(texts[1]):
        raise _length_mismatch(*texts)
    if positions[0] != positions[1]:
        raise TextError(
            f"The answer is read at position {positions[0]} of the clean text and {positions[1]} of the corrupt one. "
            "Change words until it has the same place in both."
        )
    if not _differences(*texts):
        before = " up to the answer" if task == "next-word" and clean.strip() != corrupt.strip() else ""
        raise TextError(
            f"The model reads the same tokens in both texts{before}, so there is no difference to explain. "
            "In the corrupt text, change a word that the answer depends on."
        )
    return texts[0], texts[1], positions[0]


def _answer_token_ids(model: LoadedModel, task: str, clean: Encoded, position: int, word: str) -> list[int]:
    """The ids of a word in the answer's place, with a space before it if one belongs there."""
    tokenizer, text = model.tokenizer, clean.texts[-1]
    if task != "next-word":
        is_mark = task == "word" and word in tuple(".,;:!?)")
        return token_ids_of(tokenizer, word, task != "word" or (has_leading_space(clean, position) and not is_mark))
    spaced = word[0] not in ".,;:!?)" and not word.startswith("##") and not text[-1].isspace()
    spaced = spaced and not is_unspaced(word[0])
    opened = text[-1] in OPENING_MARKS and (text[-1] not in "\"'" or not text[-2:-1].strip())
    spaced, word = spaced and not opened, word.removeprefix("##") or word
    before, after = (
        tokenizer.pipeline.encode(whole, add_special_tokens=False).ids
        for whole in (text, f"{text} {word}" if spaced else text + word)
    )
    return after[len(before) :] if after[: len(before)] == before else token_ids_of(tokenizer, word, spaced)


def _word_id(model: LoadedModel, task: str, clean: Encoded, position: int, role: str, word: str) -> tuple[int, str]:
    """The token that stands for a word, and a note if it is only the first of several."""
    tokenizer = model.tokenizer
    if not (word := validate_text(word).strip()):
        raise EmptyTextError(f"The {role} is empty. Type a word.")
    pieces = _answer_token_ids(model, task, clean, position, word)
    spelled = [tokenizer.token(piece) for piece in pieces]
    if not pieces or pieces[0] >= model.config.vocab_size or spelled[0] == tokenizer.special.unknown != word:
        raise TextError(f"This model's vocabulary cannot spell the {role}, {quoted(word, 30)}. Try a commoner word.")
    note = (
        f"The model guesses one token, and the {role} {quoted(word, 30)} has {len(pieces)}: "
        f"{quoted(' | '.join(spelled))}. So this follows its first, {quoted(spelled[0])}."
    )
    return pieces[0], note if len(pieces) > 1 else ""


def _label_id(model: LoadedModel, role: str, name: str) -> tuple[int, str]:
    labels, name = model.config.labels, validate_text(name)
    matches = [at for at, label in enumerate(labels) if label == name]
    matches = matches or [at for at, label in enumerate(labels) if label.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        raise ExplorerError(f"The {role}, {quoted(name)}, must be one of the model's labels: {listed(labels, 12)}.")
    return matches[0], ""


def make_patching_pair(model: LoadedModel, clean: str, corrupt: str, answer: str, rival: str) -> PatchingPair:
    """Validate the texts and both answers. No model runs here."""
    task = patching_task(model, clean)
    first, second, position = encode_aligned(model, task, clean, corrupt)
    ids, notes = zip(
        *(
            _label_id(model, role, word) if task == "label" else _word_id(model, task, first, position, role, word)
            for role, word in (("answer", answer), ("rival", rival))
        ),
        strict=True,
    )
    names = [model.config.labels[one] if task == "label" else model.tokenizer.token(one) for one in ids]
    if ids[0] == ids[1]:
        same = "start with the same token" if any(notes) else "are the same"
        raise TextError(f"The answer and its rival {same}, {quoted(names[0])}. Choose another rival.")
    reads_all = task == "first-word" or (task == "label" and model.config.summary_mean)
    question = Question(task, clean, "", position, ids[0], untruncated=True, pools_all_tokens=reads_all)
    return PatchingPair(first, second, question, ids[1], (names[0], names[1]), tuple(filter(None, notes)))
