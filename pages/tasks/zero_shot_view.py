"""Labels of the user's own, judged by an NLI model, with the words behind each."""

import pandas as pd

from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.tasks import zero_shot
from bertviz_core.analysis.tasks.zero_shot import ZeroShotRequest
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import predicting
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.scored_text import ColourScale, scored_text, words_of
from bertviz_core.ui.widgets.sentences import text_notices
from pages.tasks import figures, readings

LABELS = "travel, cooking, sport"
MAX_LABELS = figures.MAX_BARS
VISITOR_TOKENS = 30_000  # in all the passes that leave out a word, on a server that others share


def _request(view: View, text: str) -> ZeroShotRequest:
    with view.row(align="bottom"):
        labels = zero_shot.parse_labels(view.text_box("Labels, with commas between them", "labels", LABELS))
        template = view.text_box("Hypothesis, with {} for the label", "hypothesis", zero_shot.TEMPLATE, width=260)
        multi_label = view.switch("Several may hold", "multi_label")
    if len(labels) > MAX_LABELS:
        raise TextError(
            f"There are {len(labels)} labels, and this page takes {MAX_LABELS}. In Python there is no limit."
        )
    return ZeroShotRequest(text, labels, template, multi_label)


def _show_words(view: View, encoded: Encoded, labels: pd.Series, words: pd.DataFrame) -> None:
    scale = ColourScale.signed("without it, the label's log-odds fall by", words.fall, view.palette)
    firsts, texts = [first for first, *_ in encoded.word_positions], {}
    for label in labels:
        falls = words[words.label == label].set_index("position").fall.reindex(firsts)
        texts[label] = [word for word in words_of(encoded, falls, scale) if not word.segment]
    scored_text(view, texts, "words", "The words behind each label", numbered=1)
    view.data("Words", words)


def zero_shot_view(view: View, model: Model, text: str) -> None:
    request = _request(view, text)
    pairs = zero_shot.encode_pairs(model, request)
    encoded = max(pairs, key=lambda pair: len(pair) + pair.dropped)
    text_notices(view, model, encoded, explains_notation=False)
    view.guess_first(model, request)
    table, _ = view.compute_long("Judging each label", zero_shot.zero_shot, model, request)
    view.prediction = predicting.of_label(predicting.LABEL_QUESTION, zip(table.label, table.probability, strict=True))
    view.read(readings.zero_shot_labels(table, request.judges_each_alone))
    left, right = view.columns(1, 2)
    with left:
        view.chart(figures.label_bars(table, OutputKind.SOFTMAX, view.palette), "labels", "Each label's probability")
    view.data("Labels", table)
    arguments = ", ".join(map(repr, (text, list(request.labels), request.hypothesis_template, request.multi_label)))
    lines = [f"labels = model.zero_shot({arguments})"]
    with right:
        if not view.caller.is_owner and len(encoded) ** 2 * len(pairs) > VISITOR_TOKENS:
            view.notice("On a shared server, the words behind each label need a shorter text or fewer labels.")
        else:
            words, _ = view.compute_long("Leaving out each word", zero_shot.zero_shot_words, model, request)
            _show_words(view, encoded, table.label, words)
            lines = [f"print(model.zero_shot_words({arguments}))", *lines]
    view.explain(view.prose["Zero-shot labels"])
    view.python(model, *lines)
    view.code(zero_shot.label_log_odds, zero_shot.zero_shot_words)
