"""Two views from the recordings: the MLM and NSP targets of one example, and what 80/10/10 masking gains."""

import pandas as pd

from bertviz_core.exercises import bert
from bertviz_core.text.nsp_pairs import build_nsp_pairs
from bertviz_core.training.tasks.pretrain import PretrainTask
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.masking_comparison import RECORDINGS, masking_comparison
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.wording import counted, listed, reading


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
    view.code(build_nsp_pairs, bert.mask_tokens, bert.pretraining_loss, formula=view.prose["Formula"])


def show_masking_comparison(view: View) -> None:
    view.about["model"] = "Two toy BERTs (recordings)"
    view.explain(view.prose["Two toys"])
    view.read(masking_comparison(view, 290))
    side_by_side = {"part": "train", "view": None, "run": ",".join(RECORDINGS.values()), "score": "without_mask"}
    view.button("Open both recordings in the player", side_by_side)
    show_prose(view, "Why it matters")
    view.code(bert.mask_tokens, PretrainTask.scores)
