"""A model writes, one token at a time."""

from bertviz_core.analysis.writing import Request, Written, choose, write
from bertviz_core.api import Model
from bertviz_core.model.sampling import SamplingParams, sample_token
from bertviz_core.ui import predicting
from bertviz_core.ui.page import Page
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.sentences import refuse_if_too_long
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, listed
from pages.write import asking, writers
from pages.write.heads import show_heads
from pages.write.steps import show_steps

VIEWS = {"steps": "Step by step", "heads": "Every head"}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Always take the likeliest token: does it repeat itself?": {"temperature": 0, "length": asking.MAX_LENGTH},
    "Heat it up and cut nothing: where does the sense end?": {"temperature": 1.5, "top_k": 0, "top_p": 1},
    "Top-p alone: at which steps does it leave a choice?": {"temperature": 1, "top_k": 0, "top_p": 0.5},
}
FORMULA = r"""\begin{gathered}
p_i = \frac{e^{z_i / T}}{\sum_j e^{z_j / T}} \qquad
\text{chance}_i = \frac{p_i}{\sum_{j \in S} p_j} \text{ for } i \in S, \text{ and otherwise } 0 \\
z \text{: the logits, after the checkpoint's rules. } T \text{: the temperature; at 0 the largest takes all.} \\
S \text{: of the top-k likeliest tokens, the fewest that hold top-p of their sum}
\end{gathered}"""


def _picks(view: View, request: Request, written: Written) -> None:
    """Say which tokens were the user's, with the way back. A pick that the text never reached is dropped."""
    settings, picks = view.settings, [pick for pick in request.picks if pick[0] < len(written.steps)]
    if len(picks) < len(request.picks):
        settings.tell(f"The text ends at step {len(written.steps)}, so the picks after that were dropped.")
        settings.put(picks=asking.spelled(picks))
    if picks:
        named = [f"{written.steps[at].chosen.token} at step {at + 1}" for at, _ in picks]
        view.about["picks"] = f"picked {listed(named, len(named))}"
        undone = {"picks": asking.spelled(picks[:-1]), "step": picks[-1][0] + 1}
        view.button("↶ Undo my pick", dict.fromkeys(writers.OF_THE_TOKENS) | undone, hint=f"Take back {named[-1]}")


def _python(view: View, model: Model, request: Request) -> None:
    text, length, sampling, chat, picks = request
    if picks:
        lines = [
            "from bertviz_core.analysis.writing import Request, write",
            "from bertviz_core.model.sampling import SamplingParams",
            f"written = write(model, {request!r})",
        ]
    else:
        options = [f"{name}={value}" for name, value in vars(sampling).items() if sampling.temperature]
        lines = [f"written = model.generate({', '.join([repr(text), str(length), *options, *['chat=True'] * chat])})"]
    view.python(model, *lines, "table = written.table()")


def _in_words(sampling: SamplingParams) -> str:
    if not sampling.temperature:
        return "temperature 0"
    named = vars(sampling).items()
    return ", ".join(f"{name.replace('_', '-')} {value}" for name, value in named if value is not None)


def _prediction(view: View, model: Model, request: Request, written: Written) -> Prediction:
    def probability_of(token_id: int) -> float:  # only for a word that a class has guessed
        picked = request._replace(max_new_tokens=1, picks=((0, token_id),))
        return view.compute(write, model, picked).steps[0].chosen.probability

    goes_on = not (request.chat or model.network.decoder)
    return predicting.word(
        f"Which word does the model find likeliest to {'come next' if goes_on else 'start its answer'}?",
        [(one.token, one.probability) for one in written.steps[0].candidates],
        model.tokenizer,
        probability_of,
        spaced=goes_on and not request.text[-1:].isspace(),
    )


def show(view: View) -> None:
    with view.row("text_row", "top"):
        box, menu = view.group("text_box"), view.row("writer")
    examples = view.row()
    model = writers.current_writer(view, menu)
    with box:
        text = writers.text_box(view, model)
    with examples:
        writers.example_buttons(view, model, text)
        view.spacer()
        which = view.choices("View", "view", VIEWS)
    with view.group() if which == "steps" else view.further_settings():  # the viewer needs the room
        controls = view.row("controls")
    kept = {name: value for name, value in view.settings.values.items() if name in ("writer", "chat")}
    view.try_this({label: kept | changes for label, changes in EXPERIMENTS.items()})
    view.notes("Keys and clicks", "What this does not tell you", longest=asking.MAX_LENGTH, prompt=asking.MAX_PROMPT)
    refuse_if_too_long(text)
    writers.order_hint(view, model, text)

    request = asking.request(view, model, text, controls)
    written = view.work("Writing", write, model, request)
    view.about["draw"] = _in_words(request.sampling) + ", chat template" * request.chat
    with controls:
        _picks(view, request, written)
    view.guess_first(model, text)
    view.prediction = _prediction(view, model, request, written)
    (show_steps if which == "steps" else show_heads)(view, model, request, written)
    view.data("Candidates at every step", written.table())
    length = counted(request.max_new_tokens, "token")
    view.heading("From scores to one token")
    view.explain(view.prose["From scores to one token"].format(length=length, longest=asking.MAX_LENGTH))
    if request.chat:
        view.explain(view.prose["A chat"])
    view.code(write, choose, SamplingParams, sample_token, formula=FORMULA)
    _python(view, model, request)


PAGE = Page(
    "How does a model write?",
    show,
    settings="view length temperature top_k top_p seed unit hide_special part",
    model_settings="writer chat picks step look target zoom",
    samples="view=heads&length=4",
)
