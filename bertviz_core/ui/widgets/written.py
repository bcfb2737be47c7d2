"""A token that a model wrote, as the prediction that another page explains.

The link holds the prompt as `text`, and as `written` the output's ids up to that token. Ids are exact, where a text
could be cut into other tokens than those that were written.
"""

from collections.abc import Sequence

from bertviz_core.analysis.question import Written
from bertviz_core.analysis.tasks.generation import MAX_NEW_TOKENS
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.ui.settings import Settings, range_parser
from bertviz_core.ui.view import View

WRITTEN_SETTINGS = ("written", "chat")  # they belong to one text and one model


def format_ids(ids: Sequence[int]) -> str:
    return "-".join(map(str, ids))


def written_ids(settings: Settings, model: Model) -> tuple[int, ...]:
    def parse(value: str) -> tuple[int, ...]:
        if not model.can_generate or len(ids := value.split("-")) > MAX_NEW_TOKENS:
            raise ValueError(value)
        return tuple(map(range_parser(0, model.config.vocab_size - 1), ids))

    return settings.parsed("written", (), parse, "the ids of tokens that this model can write, such as 13-290")


def written_token(view: View, model: Model) -> tuple[Written, int] | None:
    """What was written before the link's token, and that token's id. None if the link names no such token."""
    if "written" not in view.settings or not (ids := written_ids(view.settings, model)):
        return None
    before, chat = ids[:-1], model.chat is not None and view.settings.flag("chat")
    so_far = model.tokenizer.pipeline.decode(list(before), skip_special_tokens=False)
    place = f"after {quoted(so_far.strip() or so_far, 60)}" if before else "at its start"
    with view.row():
        view.caption(f"This is about the model's output, {place}{', in its chat template' if chat else ''}.")
        view.button("Ask about the text alone", dict.fromkeys([*WRITTEN_SETTINGS, *view.text_settings]), "pill")
    return Written(before, chat), ids[-1]


def token_links(view: View, model: Model, text: str, chat: bool, ids: Sequence[int], label: str) -> None:
    """Links that explain the last of `ids`, as far as the model can be opened. `label` is that token's."""
    link = {"model": model.name, "text": text, "pair": "", "written": format_ids(ids), "chat": chat or None}
    if model.is_native:
        view.link(f"What {quoted(label, 20)} rests on", "what-matters", **link)
        view.link("Its links in the whole model", "model", **link)
    elif model.is_causal_lm:
        view.link(f"What {quoted(label, 20)} rests on", "what-matters", view="words", **link)
