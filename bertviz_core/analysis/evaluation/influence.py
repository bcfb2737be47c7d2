"""Which training rows push a classifier towards a mistake: influence functions (Koh and Liang 2017), estimated.

A row's margin says how far the model is from getting it wrong. Training on a row moves the weights along the gradient
of its margin, so its influence on a mistake is minus the dot product of their two gradients. As in Adam, each weight's
part is divided by its mean squared gradient. That diagonal stands in for the Hessian.

No training row needs a gradient of its own. The weights take one step along the mistake's divided gradient, and one
forward pass shows how that moves every row's margin. For a tiny step that is the dot product. A larger one finds more
wrong labels: a row that the model has learned by heart has hardly any gradient until the weights have moved a little.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.batching import length_sorted_batches
from bertviz_core.analysis.evaluation.evaluate import DataSource, Evaluation, as_files, evaluate, evaluate_file
from bertviz_core.analysis.evaluation.predictions import NO_LABELS, Predictions
from bertviz_core.analysis.evaluation.scoring import TextPair, clip_text, score_texts
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.classification import batch_logits
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.checkpoints.loading import prepare_for_inference
from bertviz_core.errors import EmptyTextError, ExplorerError
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.files.column_roles import ColumnsError
from bertviz_core.text.files.label_mapping import LabelMapping, LabelsError, names_of
from bertviz_core.text.files.rows import FileRows

DAMPING = 0.1  # times the mean of all mean squared gradients, added to each
STEP = 1.0  # in logits: how far the gradient predicts the step to raise the mistakes' mean margin
SCORE_STEP = 0.25  # a regression's score moves by that times this share of its error
MAX_OVERSHOOT, MAX_HALVINGS = 1.5, 12
MAX_SAMPLE = 4096  # training rows from which the mean squared gradients are estimated
MIN_BATCHES = 64  # each batch is one draw of that estimate, so a small file gets small batches
BATCH_TOKENS = 768
PLACEHOLDERS = {name for family in FAMILIES.values() for name in family.zero_tensors}  # no weights, if they are zero

Weights = dict[str, Tensor]

# For each model, what was computed from its last training file, under that file's digest.
_last_predictions: WeakKeyDictionary[LoadedModel, tuple[bytes, Predictions]] = WeakKeyDictionary()
_last_diagonal: WeakKeyDictionary[LoadedModel, tuple[bytes, Weights]] = WeakKeyDictionary()


def margin_weights(predictions: Predictions) -> np.ndarray:
    """(rows, labels): the gradient of each row's margin with respect to its logits. A row without a label has zeros.

    The margin is the label's logit minus its best rival's. Where labels do not compete, it is the sum of the logits,
    each signed by its target. For a score it is minus half the squared error.
    """
    targets, logits = predictions.targets, predictions.logits
    if predictions.output is not OutputKind.SOFTMAX:
        return np.nan_to_num(targets - logits if predictions.is_regression else 2 * targets - 1)
    rivals = np.where(targets == 1, -np.inf, logits).argmax(axis=1)
    return np.nan_to_num(targets - (np.arange(logits.shape[1]) == rivals[:, None]))


def _with_weights(model: LoadedModel, weights: Weights) -> LoadedModel:
    """A classifier of the same shape. The model itself is shared, so it gets neither gradients nor a step."""
    with torch.device("meta"):
        network = Transformer(model.config, ["sequence_head", *(["pooler"] if model.network.pooler else [])])
    own = model.network.state_dict() | weights
    network.load_state_dict({name: own[name] for name in network.state_dict()}, assign=True)
    return replace(model, network=network)


def _encode(model: LoadedModel, text: str, pair: str) -> Encoded:
    return model.tokenizer.encode(clip_text(model, text), clip_text(model, pair), truncate=True)


def _gradients(
    model: LoadedModel, texts: Sequence[TextPair], coefficients: np.ndarray, max_rows: int, progress: Progress
) -> Iterator[Weights]:
    """For each batch, the gradient of Σ coefficients × logits."""
    twin, done = _with_weights(model, {}), 0
    weights = {name: w for name, w in twin.network.named_parameters() if name not in PLACEHOLDERS or w.any()}
    inputs = [_encode(model, *both) for both in texts]
    for batch in length_sorted_batches(inputs, BATCH_TOKENS, max_rows):
        progress(done, len(inputs))
        with torch.enable_grad():
            logits = batch_logits(twin, [inputs[at] for at in batch])
            found = torch.autograd.grad(logits, list(weights.values()), torch.tensor(coefficients[batch]).to(logits))
        yield dict(zip(weights, found, strict=True))
        done += len(batch)


def damped_diagonal(model: LoadedModel, training: Predictions, progress: Progress = no_progress) -> Weights:
    """Each weight's mean squared gradient over the training rows, plus the damping.

    The margins of a batch are summed with random signs. The square of that sum's gradient is, on average, the sum of
    the rows' squares, so one backward pass serves them all.
    """
    rng = np.random.default_rng(0)
    sample = rng.permutation(np.flatnonzero(training.labelled))[:MAX_SAMPLE]
    separate = 1 if training.output is OutputKind.SOFTMAX else len(training.labels)
    signed = margin_weights(training)[sample] * rng.choice([-1, 1], (len(sample), separate))
    texts, sums = [training.texts[at] for at in sample], Weights()
    for gradient in _gradients(model, texts, signed, max(1, len(sample) // MIN_BATCHES), progress):
        sums = sums or {name: torch.zeros_like(part) for name, part in gradient.items()}
        for name, part in gradient.items():
            sums[name].addcmul_(part, part)
    mean = torch.stack([part.sum() for part in sums.values()]).sum() / sum(map(torch.numel, sums.values()))
    damping = torch.where(mean == 0, 1.0, DAMPING * mean)  # a regression that fits every row exactly has no gradient
    return {name: (part.add_(damping) / len(sample)).bfloat16() for name, part in sums.items()}  # half the memory


def _kept_diagonal(model: LoadedModel, training: Predictions, progress: Progress) -> Weights:
    digest = hashlib.sha256(ascii(training.texts).encode() + training.targets.tobytes()).digest()
    if (kept := _last_diagonal.get(model)) is None or kept[0] != digest:
        kept = _last_diagonal[model] = digest, damped_diagonal(model, training, progress)
    return kept[1]


def _take_step(
    model: LoadedModel, direction: Weights, slope: float, mistakes: Predictions, asked: np.ndarray
) -> tuple[LoadedModel, float]:
    """A classifier that has moved along `direction`, which it uses up, and how far.

    A confident mistake has a tiny gradient, which asks for a step that would flip every row. So the step is halved
    until the mistakes' margins rise by about as much as was meant.
    """
    rise = STEP * (SCORE_STEP * np.square(asked).sum() if mistakes.is_regression else asked.any(axis=1).sum())
    step, weights = float(rise / slope), model.network.state_dict()
    moved = _with_weights(model, {name: part.mul_(step).add_(weights[name]) for name, part in direction.items()})
    for _ in range(MAX_HALVINGS):
        if 0 <= (asked * (score_texts(moved, mistakes.texts).logits - mistakes.logits)).sum() <= MAX_OVERSHOOT * rise:
            break
        step /= 2
        for name, part in direction.items():
            part.lerp_(weights[name], 0.5)
    prepare_for_inference(moved.network, model.device)
    return moved, step


def influence(
    model: LoadedModel, mistakes: Predictions, training: Predictions, progress: Progress = no_progress
) -> np.ndarray:
    """For each training row, how far it pushes the `mistakes` away from their labels, summed. NaN without a label."""
    model.require_native()
    if not training.labelled.any():
        raise ExplorerError("No training row has a label. Give the file with the labels that the model was trained on.")
    asked, theirs = margin_weights(mistakes), margin_weights(training)
    if mistakes.output is OutputKind.SIGMOID and (wrong := asked * mistakes.logits < 0).any():
        asked = asked * wrong  # the labels that it gets right are no part of the mistake
    if mistakes.output is not OutputKind.SOFTMAX:
        theirs = theirs * asked.any(axis=0)

    diagonal = _kept_diagonal(model, training, progress)
    gradients = _gradients(model, mistakes.texts, asked, len(mistakes), progress)
    gradient = next(gradients)
    for more in gradients:
        gradient = {name: gradient[name] + part for name, part in more.items()}
    direction = {name: part / diagonal[name] for name, part in gradient.items()}
    slope = float(sum(gradient.pop(name).flatten() @ part.flatten() for name, part in direction.items()))
    model.check_finite(torch.tensor(slope))
    if not slope:
        return np.where(training.labelled, 0.0, np.nan)

    moved, step = _take_step(model, direction, slope, mistakes, asked)
    change = score_texts(moved, training.texts, progress).logits.astype(float) - training.logits
    return np.where(training.labelled, -(theirs * change).sum(axis=1) / step, np.nan)


def influence_table(training: Predictions, values: np.ndarray) -> pd.DataFrame:
    """The labelled rows, from the one that most pushes away from the right label: text, label, influence, row."""
    table = training.rows.filter(["text", "pair", "label"]).assign(influence=values, row=training.inputs.row)
    return table.dropna(subset="influence").sort_values("influence", ascending=False, kind="stable", ignore_index=True)


def _training_predictions(model: LoadedModel, train: DataSource | Evaluation) -> Predictions:
    if isinstance(train, Evaluation):
        if train.classifier is not model:
            raise ExplorerError("That evaluation is another model's. Evaluate the training rows with this one.")
        return train
    digest = hashlib.sha256(ascii(as_files(train)).encode()).digest()
    if (kept := _last_predictions.get(model)) is None or kept[0] != digest:
        try:
            found = evaluate_file(model, train)
        except (ColumnsError, LabelsError) as error:
            error.args = (f"{error} They go to evaluate(), whose result influence() takes as train.", *error.args[1:])
            raise
        # Without its reference to the model, which would keep the model alive.
        plain = Predictions(**{field.name: getattr(found, field.name) for field in fields(Predictions)})
        kept = _last_predictions[model] = digest, plain
    return kept[1]


def _mistakes(model: LoadedModel, text: Any, pair: Any, label: Any, training: Predictions) -> Predictions:
    """A label is the model's name or index for it, or is spelled as in the training file."""
    texts = [text] if isinstance(text, str) else list(text)

    def for_each(given: Any, what: str) -> list[Any]:
        if isinstance(text, str) or not pd.api.types.is_list_like(given):
            return [given] * len(texts)
        if len(given := list(given)) != len(texts):
            raise ExplorerError(f"Give one {what} for all the texts, or one for each of the {len(texts):,}.")
        return given

    if not texts:
        raise EmptyTextError("There is no text. Give one that the model gets wrong, or a list of them.")
    pairs = [one or "" for one in for_each(pair, "second text")]
    for both in zip(texts, pairs, strict=True):
        _encode(model, *both)  # refuses an empty text
    cells = [json.dumps(list(one)) if pd.api.types.is_list_like(one) else str(one) for one in for_each(label, "label")]
    cells = ["" if cell == NO_LABELS else cell for cell in cells]
    table = pd.DataFrame({"text": texts, "pair": pairs, "": cells}, pd.RangeIndex(1, len(texts) + 1, name="row"))
    rows = FileRows(table[["text", "pair"]], table[[""]], table[[]], [], None)
    found = evaluate(model, rows, LabelMapping(tuple(training.label_map.items()), first=0))
    if not found.labelled.all():
        raise ExplorerError(f"Each text needs its right label. The model has {names_of(model.config.labels)}.")
    return found


def influence_on(model: LoadedModel, text: Any, label: Any, train: DataSource | Evaluation, pair: Any) -> pd.DataFrame:
    """`Model.influence`."""
    model.require_native()
    training = _training_predictions(model, train)
    return influence_table(training, influence(model, _mistakes(model, text, pair, label, training), training))
