"""From BERT to chat models: how a model writes, how it is trained to, and how it learns to answer."""

from bertviz_core.analysis.interventions.input_attribution import Attribution
from bertviz_core.analysis.tasks.generation import Generation, GenerationRequest, generate, sample_step
from bertviz_core.api import Model
from bertviz_core.api.provenance import arguments_of
from bertviz_core.model.sampling import SamplingParams, sample_token
from bertviz_core.ui import predicting
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.lesson import choose_view
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.page import Page
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.sentences import notation_caption, refuse_if_too_long
from bertviz_core.ui.widgets.written import format_ids, token_links
from bertviz_core.wording import counted, listed, reading
from pages.write import causes, controls, models, tuning
from pages.write.checks import CHECKS
from pages.write.heads import show_heads
from pages.write.kv_cache import show_cache
from pages.write.sizes import show_sizes
from pages.write.steps import current_step, show_steps
from pages.write.training import show_training

GENERATION_VIEWS = {"steps": show_steps, "heads": show_heads}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Greedy decoding: does it repeat itself?": {"temperature": 0, "length": controls.MAX_LENGTH},
    "High temperature, no top-k or top-p: does it make sense?": {"temperature": 1.5, "top_k": 0, "top_p": 1},
    "Top-p alone: at which steps does it leave a choice?": {"temperature": 1, "top_k": 0, "top_p": 0.5},
}
FORMULA = r"""\begin{gathered}
p_i = \frac{e^{z_i / T}}{\sum_j e^{z_j / T}} \qquad
\text{chance}_i = \frac{p_i}{\sum_{j \in S} p_j} \text{ for } i \in S, \text{ and otherwise } 0 \\
z \text{: the logits, after the checkpoint's rules. } T \text{: the temperature; at 0 the largest takes all.} \\
S \text{: of the top-k likeliest tokens, the fewest that hold top-p of their sum}
\end{gathered}"""


def _show_picks(view: View, request: GenerationRequest, generation: Generation) -> None:
    """Name the tokens that the user picked, and offer to undo the last. Picks past the end are dropped."""
    settings, picks = view.settings, [pick for pick in request.picks if pick[0] < len(generation.steps)]
    if len(picks) < len(request.picks):
        settings.notify(f"The text ends at step {len(generation.steps)}, so the picks after that were dropped.")
        settings.put(picks=controls.format_picks(picks))
    if picks:
        named = [f"{generation.steps[at].chosen.token} at step {at + 1}" for at, _ in picks]
        view.about["picks"] = f"picked {listed(named, len(named))}"
        undone = {"picks": controls.format_picks(picks[:-1]), "step": picks[-1][0] + 1}
        view.button("↶ Undo my pick", dict.fromkeys(models.TOKEN_SETTINGS) | undone, tooltip=f"Take back {named[-1]}")


def _show_python(view: View, model: Model, request: GenerationRequest) -> None:
    text, length, sampling, chat, picks = request
    if picks:
        lines = [
            "from bertviz_core.analysis.tasks.generation import GenerationRequest, generate",
            "from bertviz_core.model.sampling import SamplingParams",
            f"written = generate(model, {request!r})",
        ]
    else:
        options = [f"{name}={value}" for name, value in vars(sampling).items() if sampling.temperature]
        if chat:
            options.append("chat=True")
        lines = [f"written = model.generate({', '.join([repr(text), str(length), *options])})"]
    view.python(model, *lines, "table = written.table()")


def _describe_sampling(sampling: SamplingParams) -> str:
    if not sampling.temperature:
        return "temperature 0"
    named = vars(sampling).items()
    return ", ".join(f"{name.replace('_', '-')} {value}" for name, value in named if value is not None)


def _prediction(view: View, model: Model, request: GenerationRequest, generation: Generation) -> Prediction:
    def probability_of(token_id: int) -> float:  # only for a word that a class has guessed
        picked = request._replace(max_new_tokens=1, picks=((0, token_id),))
        return view.compute(generate, model, picked).steps[0].chosen.probability

    continues = not (request.chat or model.network.decoder)
    return predicting.of_word(
        f"Which word does the model find likeliest to {'come next' if continues else 'start its answer'}?",
        [(one.token, one.probability) for one in generation.steps[0].candidates],
        model.tokenizer,
        probability_of,
        spaced=continues and not request.text[-1:].isspace(),
    )


def _show_links(view: View, model: Model, request: GenerationRequest, generation: Generation) -> None:
    """To the pages that test causes. Until the user stops on a step, they are about the first."""
    step = current_step(view, generation) or 1
    lead = int(bool(model.network.decoder) and model.generation_config.forced_bos_id is not None)
    with view.row():
        if output := generation.ids[lead : -1 if generation.ended else None]:
            changes = {"view": "causes", "text": request.text, "written": format_ids(output), "words": None}
            view.button("Which input caused this output?", changes)
        token_links(
            view, model, request.text, request.chat, generation.ids[:step], generation.steps[step - 1].chosen.token
        )


def _model_and_text(view: View, which: str) -> tuple[Model, str]:
    with view.row("text_row", "top"):
        box, menu = view.group("text_box"), view.row("writer")
    examples = view.row()
    model = models.current_generator(view, menu)
    with box:
        text = models.text_box(view, model)
    with view.further_settings() if which == "heads" else examples:  # the viewer needs the room
        models.example_buttons(view, model, text)
    with examples:
        view.spacer()
        choose_view(view, "write")
    refuse_if_too_long(text)
    return model, text


def _show_generation(view: View, model: Model, text: str, which: str) -> None:
    with view.group() if which == "steps" else view.further_settings():
        control_row = view.row("controls")
    kept = {name: value for name, value in view.settings.values.items() if name in ("writer", "chat")}
    view.try_this({label: kept | changes for label, changes in EXPERIMENTS.items()})
    view.notes(
        "Keys and clicks", "What this does not tell you", longest=controls.MAX_LENGTH, prompt=controls.MAX_PROMPT
    )
    models.task_prefix_hint(view, model, text)

    request = controls.request_controls(view, model, text, control_row)
    generation = view.compute_long("Writing", generate, model, request)
    view.about["draw"] = _describe_sampling(request.sampling) + (", chat template" if request.chat else "")
    with control_row:
        _show_picks(view, request, generation)
    view.guess_first(model, text)
    view.prediction = _prediction(view, model, request, generation)
    GENERATION_VIEWS[which](view, model, request, generation)
    _show_links(view, model, request, generation)
    notation_caption(view, model, [*generation.prompt.labels, *generation.table().token])
    view.data("Candidates at every step", generation.table())
    length = counted(request.max_new_tokens, "token")
    view.heading("From scores to one token")
    view.explain(view.prose["From scores to one token"].format(length=length, longest=controls.MAX_LENGTH))
    if request.chat:
        view.explain(view.prose["A chat"])
    view.code(generate, sample_step, SamplingParams, sample_token, formula=FORMULA)
    _show_python(view, model, request)


def show(view: View) -> None:
    which = view.settings.choice("view", list(LESSONS["write"].views))
    if which == "chat":
        return tuning.show_tuning(view)
    if which == "causes":
        return causes.show_causes(view)
    if which == "sizes":
        return show_sizes(view)
    model, text = _model_and_text(view, which)
    if which in GENERATION_VIEWS:
        return _show_generation(view, model, text, which)
    return (show_training if which == "training" else show_cache)(view, model, text)


def _show_result(view: View, generation: Generation) -> None:
    model, request = arguments_of(generation)
    view.about |= {"model": model.name, "text": request.text}
    which = view.choices("View", "view", {name: LESSONS["write"].views[name] for name in GENERATION_VIEWS})
    view.read(reading("The model wrote “{text}”.", text=generation.text))
    GENERATION_VIEWS[which](view, model, request, generation)
    notation_caption(view, model, [*generation.prompt.labels, *generation.table().token])
    view.data("Candidates at every step", generation.table())


def _own_models(link: ParsedLink) -> list[str]:
    which = link.query.get("view")
    return [] if which == "sizes" else tuning.own_models(link) if which == "chat" else models.own_models(link)


PAGE = Page(
    "From BERT to chat models",
    show,
    uses_sidebar_model=False,
    own_models=_own_models,
    results={Generation: _show_result, Attribution: causes.show_result},
    settings="view length temperature top_k top_p seed unit hide_special part cache live base output",
    model_settings="writer tuned chat picks step look target zoom written words sentence",
    sample_queries="view=heads&length=4 view=training view=cache view=chat view=sizes view=causes&length=2",
    minimap="layers answer",
    checks=CHECKS,
)
