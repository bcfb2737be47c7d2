"""Check yourself. The recording answers, whatever model is in the sidebar."""

from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import View
from bertviz_core.wording import joined, reading
from pages.copy_task.architectures import BERT, GPT, TOKENS, example_masks
from pages.copy_task.decoding import parse_symbols, target_sequence
from pages.copy_task.decoding_view import EXAMPLES, decode_with_run

SHORT = EXAMPLES["Only 7"]


def _judge_halfway(view: View) -> AnswerKey:
    frames = recording(view, "copy").run.frames
    frame = next((frame for frame in frames if frame["metrics"]["next_symbol"] > 0.5), frames[-1])
    single, whole = frame["metrics"]["next_symbol"], frame["metrics"]["exact_match"]
    evidence = reading(
        "At step {step} of the recording, {single} of next symbols are right, and {whole} of whole sequences.",
        step=frame["step"],
        single=percentage(single),
        whole=percentage(whole, 1),
    )
    reasons = (
        "One wrong symbol spoils a sequence, so a model can be well on its way while this score lies flat.",
        "The two are alike only if all the mistakes fall in the same few sequences.",
        "That cannot be: a sequence counts only if every one of its symbols is right.",
    )
    return AnswerKey([0 if whole < single / 2 else 1], [joined(evidence, reading(reason)) for reason in reasons])


def _judge_short_input(view: View) -> AnswerKey:
    job, typed = recording(view, "copy"), parse_symbols(SHORT)
    written = view.compute(decode_with_run, job.folder, job.run.step, typed).output
    evidence = reading("The recorded model writes {written}.", written=" ".join(written))
    reasons = (
        "For that it needs the rule “stop where the input stops”, and no example forced that rule on it.",
        "“Stop after ten” fitted every example too. Training finds some rule that fits, not always the one we meant.",
    )
    return AnswerKey(
        [int(written != target_sequence("copy", typed))], [joined(evidence, reading(text)) for text in reasons]
    )


def _judge_causal_mask(view: View) -> AnswerKey:
    masks = view.compute(example_masks)
    bert, gpt = (bool(masks[name][TOKENS[name].index("cat"), TOKENS[name].index("day")]) for name in (BERT, GPT))
    return AnswerKey(
        [index for index, holds in enumerate((bert and not gpt, gpt and not bert, bert and gpt)) if holds],
        (
            "BERT's answers are hidden behind [MASK], so it may look both ways. GPT's answers stand to the right.",
            "GPT is trained to guess what comes next, so it must not look there. BERT has no such rule.",
            "BERT may. But if GPT could look ahead, it would read the very tokens that it is meant to guess.",
        ),
    )


CHECKS = (
    Check(
        "In the recording, the share of next symbols that are right climbs past a half. How high is the share of "
        "whole sequences right at that moment?",
        ("Far lower", "About the same", "Higher"),
        _judge_halfway,
    ),
    Check(
        f"The recorded model was trained only on sequences of ten symbols. What does it do with these seven: {SHORT}?",
        ("It copies them", "It gets them wrong"),
        _judge_short_input,
    ),
    Check(
        "BERT is an encoder, and GPT a decoder. In “the cat naps all day long”, where may “cat” look at “day”?",
        ("Only in BERT", "Only in GPT", "In both"),
        _judge_causal_mask,
    ),
)
