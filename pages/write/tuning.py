"""Instruction tuning: a base model beside its twin, from the recording or on the user's own prompt."""

from functools import partial

import pandas as pd

from bertviz_core.checkpoints.catalogue import CHAT_BASE_MODEL, CHAT_MODEL
from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, token_axis
from bertviz_core.figures.spec import Figure
from bertviz_core.server.identity import Caller
from bertviz_core.server.permissions import open_model
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.parts import Button, ButtonGroup
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.sentences import NOTATION, refuse_if_too_long, single_sentence
from bertviz_core.viewer.palette import Palette
from pages.write import models, readings
from pages.write.controls import check_prompt
from pages.write.replies import show_replies
from pages.write.twins import EXAMPLES, MAX_NEW_TOKENS, Twins, load_recording, run_twins

NAMES = ("Base model", "Instruction-tuned")


def probability_bars(twins: Twins, palette: Palette) -> Figure:
    tokens, hover = twins.tuned.tokens, "%{x}<br>%{fullData.name}: <b>%{y:.3g}</b><extra></extra>"
    traces = [
        spec.bar(name=name, x=categories(tokens), y=probs, marker_color=colour, hovertemplate=hover)
        for name, probs, colour in zip(
            NAMES, (twins.base_probs, twins.tuned_probs), (palette.faint, palette.chosen), strict=True
        )
    ]
    titles = {"x_title": "The tokens of the tuned model's reply", "y_title": "Probability"}
    return chart(
        *traces, height=200 if len(tokens) < 14 else 250, xaxis=token_axis(tokens), yaxis_range=[0, 1], **titles
    )


def _go_live(settings: Settings, caller: Caller) -> None:
    for name in (CHAT_BASE_MODEL, CHAT_MODEL):
        open_model(caller, name)
    settings.change(live=True)


def _recorded(view: View, text: str) -> Twins:
    twins = load_recording().get(text) or load_recording()[EXAMPLES[0].text]
    view.about |= {"text": twins.prompt, "model": f"{CHAT_BASE_MODEL} and {CHAT_MODEL} (a recording)"}
    label = picker.with_download_size(view, "Run both on my prompt", CHAT_BASE_MODEL, CHAT_MODEL)
    with view.row():
        if twins.prompt == text:
            view.caption(f"A recording of {CHAT_BASE_MODEL} and its tuned twin, {CHAT_MODEL}, with greedy decoding.")
        elif label:
            view.notice("This is still the recording of an example. Your own prompt needs both models.")
            view.action(label, partial(_go_live, view.settings, view.caller), "primary")
        else:
            view.notice(
                f"This is still the recording of an example. Your own prompt needs {CHAT_BASE_MODEL} and {CHAT_MODEL}, "
                "which this server does not offer."
            )
    return twins


def _computed(view: View, text: str) -> Twins:
    picker.use_page_model(view, "tuned", CHAT_MODEL, "this view needs a pair of twins")
    tuned, base = picker.current_model(view, "tuned", CHAT_MODEL), picker.current_model(view, "base", CHAT_BASE_MODEL)
    count = min(MAX_NEW_TOKENS, check_prompt(view, tuned, text, chat=True))
    view.python(
        tuned,
        f"base = bv.load({base.name!r})",
        f"print(base.generate({text!r}, {count}).text)",
        f"reply = model.generate({text!r}, {count}, chat=True).text",
    )
    return view.compute_long("Writing with both models", run_twins, base, tuned, text, count)


def show_tuning(view: View) -> None:
    settings = view.settings
    is_live = settings.flag("live")
    if not is_live and settings.text("text") in models.EXAMPLE_TEXTS:  # it came along from another view
        settings.put(text=None)
    hint = "Type a question or an instruction and press Enter"
    text = single_sentence(view, EXAMPLES[0], models.TEXT_SETTINGS, model_examples_first=False, hint=hint)
    view.examples |= {one.text for one in EXAMPLES}
    with view.row():
        choose = partial(settings.change, **dict.fromkeys(models.TEXT_SETTINGS))
        buttons = [
            Button(
                f"example {one.label}",
                one.label,
                partial(choose, text=one.text),
                "pill chosen" if one.text == text else "pill",
            )
            for one in EXAMPLES
        ]
        view.add(ButtonGroup("examples", "Examples", buttons))
        view.spacer()
        choose_view(view, "write")
    refuse_if_too_long(text)
    twins = _computed(view, text) if is_live else _recorded(view, text)
    view.guess_first("twins", twins.prompt)

    replies = [
        (f"{NAMES[0]}: goes on with the text", twins.prompt, twins.base),
        (f"{NAMES[1]}: takes its turn", twins.templated, twins.tuned),
    ]
    show_replies(view, twins.prompt, replies, "The two replies", "replies")
    view.chart(probability_bars(twins, view.palette), "twins", "How likely each model finds the tuned reply")
    view.read(readings.tuning_effect(twins))
    if any(token.startswith("##") for token in twins.tuned.tokens):
        view.caption(NOTATION)
    columns = {"token": twins.tuned.tokens, "base": twins.base_probs, "instruction_tuned": twins.tuned_probs}
    view.data("The tuned reply's probabilities", pd.DataFrame(columns))
    texts = {"base": twins.base, "base in the chat template": twins.base_templated, "instruction-tuned": twins.tuned}
    rows = [(name, reply.text, reply.ended) for name, reply in texts.items()]
    view.data("Replies", pd.DataFrame(rows, columns=["model", "reply", "ended"]))
    show_prose(view, "From a base model to a chat model", "Is it only the template?")
    control = [(f"{NAMES[0]}, given the chat template", twins.templated, twins.base_templated)]
    show_replies(view, twins.prompt, control, "The base model in the chat template", "control")
    view.notes("How the twins are compared")
    view.code(run_twins)


def own_models(link: ParsedLink) -> list[str]:
    is_live = link.query.get("live", "").lower() in ("true", "1")
    return [link.model("tuned", CHAT_MODEL), link.model("base", CHAT_BASE_MODEL)] if is_live else []
