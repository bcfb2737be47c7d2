"""The controls and settings that make one request."""

from collections.abc import Iterable
from functools import partial
from itertools import takewhile

from bertviz_core.analysis.writing import Request, read_prompt
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.model.sampling import SamplingParams
from bertviz_core.ui.parts import Box, Button
from bertviz_core.ui.sentences import text_notices
from bertviz_core.ui.settings import Number, Settings, within
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.write.writers import OF_THE_DRAW, OF_THE_TEXT, OF_THE_TOKENS

USUAL_LENGTH, MAX_LENGTH, MAX_PROMPT = 24, 60, 200  # tokens
MAX_SEED = 999_999
MODEL_NAMES = ("model", "writer")
TEXT_NAMES = ("text", "chat", "length", "picks", *OF_THE_DRAW)  # with the model, they decide what is written

Picks = tuple[tuple[int, int], ...]  # (step from 0, token id); a link counts its steps from 1


def spelled(picks: Iterable[tuple[int, int]]) -> str | None:
    return ",".join(f"{step + 1}-{token_id}" for step, token_id in picks) or None


def _picks(settings: Settings, vocab_size: int) -> Picks:
    def parse(value: str) -> Picks:
        pairs = [one.split("-") for one in value.split(",")]
        found = {within(1, MAX_LENGTH)(step) - 1: within(0, last)(token_id) for step, token_id in pairs}
        if len(found) < len(pairs):
            raise ValueError(value)
        return tuple(sorted(found.items()))

    last = vocab_size - 1
    expected = f"different steps up to {MAX_LENGTH}, each with a token's id up to {last}, such as 2-11,5-42"
    return settings.parsed("picks", (), parse, expected)


def _draw_anew(settings: Settings, vocab_size: int, name: str, value: object) -> None:
    """What the model drew may change, so a pick lasts only if nothing was drawn before it."""
    picks = _picks(settings, vocab_size)
    kept = [pick for _, pick in takewhile(lambda placed: placed[0] == placed[1][0], enumerate(picks))]
    settings.change(**dict.fromkeys(OF_THE_TOKENS) | {name: value, "picks": spelled(kept)})


def _sampling(view: View, model: Model, row: Box) -> SamplingParams:
    """A translation opens on the likeliest tokens, and any other text on a draw in which both cuts show."""
    settings, anew = view.settings, partial(_draw_anew, view.settings, model.config.vocab_size)

    def slider(label: str, name: str, default: Number, low: Number, high: Number, step: Number, on: bool) -> Number:
        value = settings.number(name, default, low, high)
        options = {"min_value": low, "max_value": high, "step": step, "disabled": not on, "width": 160}
        return view.control("slider", label, name, value, partial(anew, name), **options)

    with row:
        temperature = slider("Temperature", "temperature", 0.0 if model.network.decoder else 0.8, 0.0, 2.0, 0.05, True)
        top_k = slider("Top-k (0 keeps all)", "top_k", 6, 0, 50, 1, temperature > 0)
        top_p = slider("Top-p", "top_p", 0.9, 0.05, 1.0, 0.05, temperature > 0)
        seed = settings.number("seed", 0, 0, MAX_SEED)
        hint = "Write it with the next seed" if temperature else "At a temperature of 0 nothing is drawn"
        again = partial(anew, "seed", (seed + 1) % (MAX_SEED + 1))
        view.add(Button("Draw again", "Draw again", again, "" if temperature else "disabled", hint))
    if not temperature:
        return SamplingParams()
    return SamplingParams(temperature, top_k or None, top_p if top_p < 1 else None, seed)


def _chat_switch(view: View, model: Model) -> bool:
    settings = view.settings

    def switched(on: bool) -> None:
        settings.change(**dict.fromkeys(OF_THE_TEXT), chat=on)

    if model.chat:
        return view.control("switch", "Chat template", "chat", settings.flag("chat", True), switched)
    if settings.flag("chat"):
        settings.put(chat=None)
        settings.tell(f"{model.name} has no chat template, so it reads the text as typed.")
    return False


def _room(view: View, model: Model, text: str, chat: bool, length: int) -> int:
    """How many tokens it will write at most."""
    limit, typed = model.config.max_tokens, model.tokenizer.encode(text, truncate=True)
    most = min(MAX_PROMPT, limit if model.network.decoder else limit - 1)

    def check(count: int, counting: str = "") -> None:
        if count > most:
            raise TextError(
                f"The text has {count:,} tokens{counting}, and here {model.name} takes {most} at most. Shorten it."
            )

    check(len(typed) + typed.dropped)
    check(len(prompt := read_prompt(model, text, chat)), " with its template" * chat)
    text_notices(view, model, prompt)
    room = limit if model.network.decoder else limit - len(prompt)
    with view.group():
        if room < length:
            view.notice(f"{model.name} has room for only {counted(room, 'more token')}.")
    return min(length, room)


def request(view: View, model: Model, text: str, row: Box) -> Request:
    sampling = _sampling(view, model, row)
    with row:
        view.spacer()
        chat = _chat_switch(view, model)
    with view.further_settings():
        length = view.slider(f"Tokens to write, {MAX_LENGTH} at most", "length", USUAL_LENGTH, 1, MAX_LENGTH, width=400)
    room = _room(view, model, text, chat, length)
    return Request(text, room, sampling, chat, _picks(view.settings, model.config.vocab_size))
