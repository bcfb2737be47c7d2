"""The controls and settings that make one generation request."""

from collections.abc import Iterable
from functools import partial
from itertools import takewhile

from bertviz_core.analysis.tasks.generation import GenerationRequest, encode_prompt
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.model.sampling import SamplingParams
from bertviz_core.ui.parts import Box, Button
from bertviz_core.ui.settings import Number, Settings, range_parser
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.wording import counted
from pages.write.models import SAMPLING_SETTINGS, TEXT_SETTINGS, TOKEN_SETTINGS

DEFAULT_LENGTH, MAX_LENGTH, MAX_PROMPT = 24, 60, 200  # tokens
MAX_SEED = 999_999
MODEL_SETTINGS = ("model", "writer")
GENERATION_SETTINGS = (
    "text",
    "chat",
    "length",
    "picks",
    *SAMPLING_SETTINGS,
)  # with the model, they decide what is written

Picks = tuple[tuple[int, int], ...]  # (step from 0, token id); a link counts its steps from 1


def format_picks(picks: Iterable[tuple[int, int]]) -> str | None:
    return ",".join(f"{step + 1}-{token_id}" for step, token_id in picks) or None


def _parse_picks(settings: Settings, vocab_size: int) -> Picks:
    def parse(value: str) -> Picks:
        pairs = [one.split("-") for one in value.split(",")]
        by_step = {range_parser(1, MAX_LENGTH)(step) - 1: range_parser(0, last)(token_id) for step, token_id in pairs}
        if len(by_step) < len(pairs):
            raise ValueError(value)
        return tuple(sorted(by_step.items()))

    last = vocab_size - 1
    expected = f"different steps up to {MAX_LENGTH}, each with a token's id up to {last}, such as 2-11,5-42"
    return settings.parsed("picks", (), parse, expected)


def _resample(settings: Settings, vocab_size: int, name: str, value: object) -> None:
    """Change a sampling setting. That changes the sampled tokens, so only the picks before the first are kept."""
    picks = _parse_picks(settings, vocab_size)
    kept = [pick for _, pick in takewhile(lambda placed: placed[0] == placed[1][0], enumerate(picks))]
    settings.change(**dict.fromkeys(TOKEN_SETTINGS) | {name: value, "picks": format_picks(kept)})


def _sampling_controls(view: View, model: Model, row: Box) -> SamplingParams:
    """An encoder-decoder starts with greedy decoding. Other models start with both top-k and top-p at work."""
    settings, resample = view.settings, partial(_resample, view.settings, model.config.vocab_size)

    def slider(
        label: str, name: str, default: Number, low: Number, high: Number, step: Number, enabled: bool
    ) -> Number:
        value = settings.number(name, default, low, high)
        options = {"min_value": low, "max_value": high, "step": step, "disabled": not enabled, "width": 160}
        return view.control("slider", label, name, value, partial(resample, name), **options)

    with row:
        temperature = slider("Temperature", "temperature", 0.0 if model.network.decoder else 0.8, 0.0, 2.0, 0.05, True)
        top_k = slider("Top-k (0 keeps all)", "top_k", 6, 0, 50, 1, temperature > 0)
        top_p = slider("Top-p", "top_p", 0.9, 0.05, 1.0, 0.05, temperature > 0)
        seed = settings.number("seed", 0, 0, MAX_SEED)
        hint = (
            "Write it with the next seed"
            if temperature
            else "A temperature of 0 is greedy decoding: nothing is sampled"
        )
        again = partial(resample, "seed", (seed + 1) % (MAX_SEED + 1))
        view.add(Button("Sample again", "Sample again", again, "" if temperature else "disabled", hint))
    if not temperature:
        return SamplingParams()
    return SamplingParams(temperature, top_k or None, top_p if top_p < 1 else None, seed)


def chat_switch(view: View, model: Model) -> bool:
    settings = view.settings

    def switched(on: bool) -> None:
        settings.change(**dict.fromkeys(TEXT_SETTINGS), chat=on)

    if model.chat:
        return view.control("switch", "Chat template", "chat", settings.flag("chat", True), switched)
    if settings.flag("chat"):
        settings.put(chat=None)
        settings.notify(f"{model.name} has no chat template, so it reads the text as typed.")
    return False


def check_prompt(view: View, model: Model, text: str, chat: bool) -> int:
    """Refuse a prompt that is too long. Returns for how many more tokens the model has room."""
    limit, typed = model.config.max_tokens, model.tokenizer.encode(text, truncate=True)
    max_prompt = min(MAX_PROMPT, limit if model.network.decoder else limit - 1)

    def check(count: int, counting: str = "") -> None:
        if count > max_prompt:
            raise TextError(
                f"The text has {count:,} tokens{counting}, and here {model.name} takes {max_prompt} at most. "
                "Shorten it."
            )

    check(len(typed) + typed.dropped)
    check(len(prompt := encode_prompt(model, text, chat)), " with its template" if chat else "")
    text_notices(view, model, prompt, explains_notation=False)
    return limit if model.network.decoder else limit - len(prompt)


def _max_new_tokens(view: View, model: Model, text: str, chat: bool, length: int) -> int:
    """`length`, or less if the model's context has no room for that many."""
    room = check_prompt(view, model, text, chat)
    with view.group():
        if room < length:
            view.notice(f"{model.name} has room for only {counted(room, 'more token')}.")
    return min(length, room)


def request_controls(view: View, model: Model, text: str, row: Box) -> GenerationRequest:
    sampling = _sampling_controls(view, model, row)
    with row:
        view.spacer()
        chat = chat_switch(view, model)
    with view.further_settings():
        length = view.slider(
            f"Tokens to write, {MAX_LENGTH} at most", "length", DEFAULT_LENGTH, 1, MAX_LENGTH, width=400
        )
    max_new_tokens = _max_new_tokens(view, model, text, chat, length)
    return GenerationRequest(text, max_new_tokens, sampling, chat, _parse_picks(view.settings, model.config.vocab_size))
