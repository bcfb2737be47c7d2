"""A fine-tuned classifier's prediction for one text, and the effect of leaving out each word."""

from dataclasses import dataclass

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.tasks.classification import label_logits, leave_one_word_out
from bertviz_core.errors import MissingHeadError
from bertviz_core.text.encoded import Encoded

MAX_LEAVE_ONE_OUT_TOKENS = 64  # of a text whose words `classify` leaves out, since each costs a pass through the model


@dataclass(frozen=True)
class Classification:
    encoded: Encoded
    probabilities: dict[str, float]  # by label
    leave_one_out: list[tuple[str, float]]  # each word, and the top label's probability without it; empty for long text

    @property
    def label(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def probability(self) -> float:
        return self.probabilities[self.label]


def classify(model: LoadedModel, text: str, pair: str = "") -> Classification:
    """The probability of each label, and what leaving out each word does to the likeliest."""
    if (output := classifier_output(model.config)) is OutputKind.REGRESSION:
        raise MissingHeadError(f"{model.name} gives a score and chooses no label. Tasks and `Model.classify` show it.")
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    words = list(leave_one_word_out(encoded)) if len(encoded) <= MAX_LEAVE_ONE_OUT_TOKENS else []
    words = words if len(words) > 1 else []
    probs = output.probabilities(label_logits(model, [encoded, *(shorter for _, _, shorter in words)]))
    after = probs[1:, probs[0].argmax()].tolist()
    return Classification(
        encoded,
        dict(zip(model.config.labels, probs[0].tolist(), strict=True)),
        [(word, probability) for (_, word, _), probability in zip(words, after, strict=True)],
    )
