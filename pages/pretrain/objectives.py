"""Two views from the recordings: the MLM and NSP targets of one example, and what 80/10/10 masking gains."""

import pandas as pd

from bertviz_core.text.masking import mask_batch
from bertviz_core.text.nsp_pairs import build_nsp_pairs
from bertviz_core.training.run import baseline_scores, latest_metric
from bertviz_core.training.tasks.pretrain import PretrainTask
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.wording import counted, listed, reading
from pages.pretrain.figures import paired_accuracy_bars

RECORDINGS = {"80/10/10": "toy", "Always [MASK]": "always-mask"}
TESTS = {"masked_accuracy": "[MASK]", "mends_word": "a wrong word", "keeps_word": "the word itself"}


def show_example(view: View) -> None:
    job = recording(view, "toy")
    examples = [row for frame in job.run.frames for row in frame["batch"]]
    number = view.settings.number("example", 1, 1, len(examples))
    label, tokens = examples[number - 1]["title"], examples[number - 1]["tokens"]
    view.about["model"] = f"{job.title} (a recording)"
    view.explain(view.prose["Two questions"])

    colours, first_end = view.palette, [text for text, _, _ in tokens].index("[SEP]")
    fates = {"masked": colours.masked, "random": colours.random, "kept": colours.kept}
    rows = pd.DataFrame(
        [(text, "AB"[at > first_end], fate, note.partition(": ")[2]) for at, (text, note, fate) in enumerate(tokens)],
        columns=["shown", "segment", "fate", "answer"],
    )
    rows.loc[0, "answer"] = label
    row = [
        Chip(text, fate or segment, answer and f"→ {answer}", fates.get(fate, colours.chosen if answer else ""))
        for text, segment, fate, answer in rows.to_numpy().tolist()
    ]
    chips(view, row, "example", title := "One training example, and the answers that it asks for", height=400)
    view.data(title, rows)
    words = [f"“{word}”" for word in rows["answer"][1:] if word]
    view.read(
        reading(
            "MLM asks for {count}: {words}. NSP asks, at [CLS], whether B followed A, and the answer is {label}. "
            "The two losses are added, and one training step lowers their sum.",
            count=counted(len(words), "token"),
            words=listed(words, 9),
            label=label,
        )
    )
    view.button("Another example", {"part": "example", "example": number % len(examples) + 1})
    show_prose(view, "Why both at once?")
    view.code(PretrainTask.loss, build_nsp_pairs, mask_batch, formula=view.prose["Formula"])


def show_masking_comparison(view: View) -> None:
    mixed, always = runs = [recording(view, name).run for name in RECORDINGS.values()]
    scores = {
        name: {test: latest_metric(run, key) for key, test in TESTS.items()}
        for name, run in zip(RECORDINGS, runs, strict=True)
    }
    view.about["model"] = "Two toy BERTs (recordings)"
    view.explain(view.prose["Two toys"])
    view.chart(
        paired_accuracy_bars(scores, view.palette), "split", title := "Held-out words right, by what was in their place"
    )
    view.data(title, pd.DataFrame(scores).rename_axis("in the word's place").reset_index())
    view.read(
        reading(
            "Under a [MASK], 80/10/10 gets {masked_accuracy1} and always [MASK] {masked_accuracy2} (commonest token: "
            "{baseline}). They correct {mends_word1} and {mends_word2} of wrong words, and keep {keeps_word1} and "
            "{keeps_word2} of right ones. Just copying the input would correct none and keep all.",
            baseline=percentage(baseline_scores(mixed)["masked_accuracy"]),
            **{
                f"{key}{i}": percentage(latest_metric(run, key))
                for key in TESTS
                for i, run in ((1, mixed), (2, always))
            },
        )
    )
    side_by_side = {"part": "train", "view": None, "run": ",".join(RECORDINGS.values()), "score": "without_mask"}
    view.button("Open both recordings in the player", side_by_side)
    show_prose(view, "Why it matters")
    view.code(mask_batch, PretrainTask.scores)
