"""The two long runs, on the student's code alone: BERT's real weights fill a mask, and a Transformer learns to copy."""

from collections.abc import Callable

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.fill_mask import mask_probs, top_predictions
from bertviz_core.errors import TextError, quoted
from bertviz_core.exercises.calls import COPY_STEPS, Call
from bertviz_core.exercises.cases import Cases
from bertviz_core.exercises.checker import Verdict
from bertviz_core.exercises.results import wrong_form
from bertviz_core.exercises.sandbox import CodeError, Sandbox
from bertviz_core.exercises.submission import Submission
from bertviz_core.exercises.weights import bert_sizes, bert_weights
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import encode_with_masks, mask_positions
from bertviz_core.wording import format_prob, number

LISBON = "She moved to Lisbon, so she learned to speak [MASK]."
MAX_TOKENS = 128
SECONDS = 60.0
MAX_PROBABILITY_GAP = 0.01  # the tanh form of GELU moves a probability by less
COPY_SIZES = {"vocab_size": 11, "width": 32, "heads": 4, "ffn_width": 64, "layers": 1}
COPY_BATCH, COPY_LENGTH, HELD_OUT, MIN_COPIED = 32, 8, 100, 90


def require_short(encoded: Encoded) -> None:
    if len(encoded) > MAX_TOKENS:
        raise TextError(f"The exercises take a text of at most {MAX_TOKENS} tokens. Shorten this one.")


def masked_sentence(model: LoadedModel, text: str) -> tuple[Encoded, int]:
    """The tokens, and the position of the first mask."""
    encoded = encode_with_masks(model.tokenizer, text, truncate=True)
    require_short(encoded)
    if not (positions := mask_positions(model.tokenizer, encoded)):
        raise TextError("Put [MASK] in place of the word that your BERT should guess.")
    return encoded, positions[0]


def fill_mask_finale(
    sandbox: Sandbox, submission: Submission, model: LoadedModel, text: str, on_wait: Callable[[], object] = tuple
) -> tuple[Verdict, Tensor | None]:
    """Also returns the student's probabilities for the mask, if there are any."""
    sizes, (encoded, position) = bert_sizes(model), masked_sentence(model, text)
    ids = torch.tensor([encoded.ids])
    args = {"ids": ids, "segment_ids": torch.zeros_like(ids), "lengths": torch.tensor([len(encoded)])}
    try:
        got = sandbox.run(submission, Call("Bert", args, sizes, bert_weights(model), SECONDS), on_wait=on_wait)
    except CodeError as error:
        return Verdict("failed", str(error)), None
    if problem := wrong_form("Bert", got, [torch.empty(*ids.shape, sizes["vocab_size"]), torch.empty(1, 2)]):
        return Verdict("failed", problem), None
    yours, right = got[0][0, position].softmax(dim=-1), mask_probs(model, encoded, [position])[0]
    if not yours.isfinite().all():
        return Verdict("failed", "On the real weights it gives NaN or infinity. Does an exp() overflow?"), None
    answer, expected = (top_predictions(model.tokenizer, probs, 1)[0] for probs in (yours, right))
    said = f"With the weights of {model.name}, your BERT answers {quoted(text)} with"
    said += f" {answer.token} {format_prob(answer.probability)}."
    if (yours - right).abs().max() <= MAX_PROBABILITY_GAP:
        return Verdict("passed", said), yours
    advice = "Does your code count on a size of the small checks?"
    return Verdict("failed", f"{said} Ours gives {expected.token} {format_prob(expected.probability)}. {advice}"), yours


def copy_task(seed: int) -> Call:
    """Id 0 starts the decoder, and the other ten are the symbols."""
    cases, vocab_size = Cases(seed), COPY_SIZES["vocab_size"]
    batches = cases.ids(vocab_size, COPY_STEPS, COPY_BATCH, COPY_LENGTH, low=1)
    args = {"batches": batches, "held_out": cases.ids(vocab_size, HELD_OUT, COPY_LENGTH, low=1)}
    return Call("EncoderDecoder", args, *cases.weights("EncoderDecoder", True, **COPY_SIZES), seconds=SECONDS)


def copy_finale(
    sandbox: Sandbox, submission: Submission, seed: int, on_wait: Callable[[], object] = tuple
) -> tuple[Verdict, Tensor | None]:
    """Also returns the student's loss at each step, if there is one."""
    held_out = (call := copy_task(seed)).args["held_out"]
    try:
        got = sandbox.run(submission, call, on_wait=on_wait)
    except CodeError as error:
        return Verdict("failed", str(error)), None
    if problem := wrong_form(call.name, got, [torch.empty(COPY_STEPS), held_out]):
        return Verdict("failed", problem), None
    losses, copied = got[0], int((got[1] == held_out).all(dim=1).sum())
    if not losses.isfinite().all():
        return Verdict("failed", "In training its loss became NaN or infinite. Does an exp() overflow?"), losses
    said = (
        f"In {COPY_STEPS} steps your Transformer's loss went from {number(losses[0])} to {number(losses[-1], 3)}, "
        f"and it copies {copied} of {HELD_OUT} new sequences without a mistake."
    )
    if copied >= MIN_COPIED:
        return Verdict("passed", said), losses
    return Verdict("failed", f"{said} It needs {MIN_COPIED}. Does .detach() or .data cut the gradients?"), losses
