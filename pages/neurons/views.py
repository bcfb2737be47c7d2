"""The lesson's views: the neurons behind an answer, whole layers switched off, and any neuron on its own."""

from functools import partial

import pandas as pd

from bertviz_core.analysis.neurons import gates
from bertviz_core.analysis.neurons.activations import neuron_activations
from bertviz_core.analysis.neurons.gates import Neuron, attribute_neurons, random_neurons
from bertviz_core.analysis.neurons.index import index_neurons
from bertviz_core.analysis.question import Question, answer_name, output_kind
from bertviz_core.api import Model
from bertviz_core.figures.base import bars, escaped
from bertviz_core.model.block import MLP
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box, Handler
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.question_controls import QuestionControls, as_python
from bertviz_core.wording import format_metric
from pages.neurons import panels, readings, switches
from pages.neurons.switches import NOTHING, SwitchedOff, neuron_key
from pages.neurons.top_texts import show_top_texts

LISTED = 5  # of the strongest neurons, and of random ones
TEXTS_BESIDE_ANSWER, TEXTS_ALONE = 8, 10
MAX_SEED = 10**6
EFFECT_FORMULA = r"a_i \to g_i\, a_i \qquad \text{effect}_i = \frac{\partial}{\partial g_i} \log \frac{p}{1 - p}"
IMPORT_RANDOM = f"from {gates.__name__} import random_neurons"


def ranked_neurons(model: Model, question: Question) -> pd.DataFrame:
    return attribute_neurons(model, question).table()


def neurons_in(table: pd.DataFrame) -> list[Neuron]:
    return list(zip(table.layer.tolist(), table.neuron.tolist(), strict=True))


def _seed(view: View) -> tuple[int, int]:
    """The seed of the random neurons, and the one for the next draw."""
    seed = view.settings.number("seed", 0, 0, MAX_SEED)
    return seed, (seed + 1) % MAX_SEED


def _layer_menu(view: View, model: Model, label: str, name: str, value: int, change: Handler, none: str) -> None:
    """0 stands for no layer. `label` holds a place for a layer's number."""
    choices = {0: none} | {layer: label.format(layer) for layer in range(1, model.config.layers + 1)}
    view.control("menu", none, name, value, change, choices=choices, label_visibility="collapsed", width=200)


def _explain_neurons(view: View, model: Model) -> None:
    view.heading("What a neuron is")
    view.explain(view.prose["What a neuron is"])
    view.formula(readings.formula(model.config))
    view.explain(readings.neuron_count(model))


def show_answer(view: View, model: Model, controls: QuestionControls, toolbar: Box) -> None:
    settings, config, (seed, next_seed) = view.settings, model.config, _seed(view)

    def list_within(layer: int) -> None:
        settings.change(within=layer or None, neuron=None, off=None, side=None)

    def switch_off_layer(layer: int) -> None:
        settings.change(off=layer or NOTHING)

    within = settings.number("within", 0, 0, config.layers)
    with toolbar:
        view.spacer()
        _layer_menu(view, model, "Neurons of layer {}", "within", within, list_within, "Neurons of any layer")
    question, subject, ranking = controls.explain("", ranked_neurons)
    view.guess_first(model, question)
    candidates = ranking[ranking.layer == within] if within else ranking
    top = neurons_in(candidates.head(min(LISTED, int((candidates.effect.to_numpy() > 0).sum()))))
    random = random_neurons(model, min(LISTED, len(ranking) - len(top)), seed, avoid=top)
    neuron = switches.chosen_neuron(settings, config, [*top, *random][0])
    off = switches.switched_off(settings, config, top[:1])
    answers = view.compute(switches.answers_without, model, question, off, seed)
    measure, count = output_kind(model, question).resolve_measure(), len(off.every_neuron(config))
    view.data("Neuron importance", candidates.head(100).reset_index(drop=True))
    view.data("Answers", answers)

    neuron_column, answer_column, text_column = view.columns(29, 27, 44)
    with neuron_column:
        title = f"Behind “{answer_name(model, question)}”" + (f" in layer {within}" if within else "")
        panels.neuron_list(view, ranking, title, top, random, neuron, off, measure)
    with answer_column:
        panels.answer_bars(view, answers, count, measure)
        with view.row("switch_buttons"):
            if top:
                view.button(f"Top {len(top)} off", {"off": SwitchedOff(frozenset(top))})
            view.button(f"Random {len(random)} off", {"off": SwitchedOff(frozenset(random))})
            view.button("All on", {"off": NOTHING}, "" if count else "disabled")
        whole = min(off.layers) if len(off.layers) == 1 and not off.neurons else 0
        _layer_menu(view, model, "All of layer {} off", "whole", whole, switch_off_layer, "Switch off a whole layer")
    view.read(readings.ablation_result(subject, answers, off, count, measure))
    later_reading, source_box = view.group(), view.group()
    with controls.toolbar:
        view.button("Draw other random neurons", {"seed": next_seed})
    _explain_neurons(view, model)
    show_prose(view, "How these neurons were found", "Most neurons have no clean meaning")

    with text_column:  # last, since it may have to wait for a pass over the corpus
        about_texts, text_lines = show_top_texts(view, model, neuron, TEXTS_BESIDE_ANSWER, source_box, question)
    with later_reading:
        view.read(about_texts)
    query = f".query('layer == {within}').reset_index(drop=True)" if within else ""
    view.python(
        model,
        IMPORT_RANDOM,
        as_python(model, question),
        f"print(model.neuron_importance(question){query}.head(100))",
        f"off = {off.in_python(config)}",
        "print(model.switch_off_neurons(question, off))",
        f"control = random_neurons(model, len(off), seed={seed}, avoid=off)",
        "print(model.switch_off_neurons(question, control).ablated[0])",
        *text_lines,
    )
    view.code(MLP, gates.neuron_gate_tap, attribute_neurons, neuron_activations, formula=EFFECT_FORMULA)


def show_layers(view: View, model: Model, controls: QuestionControls) -> None:
    (seed, next_seed), config, palette = _seed(view), model.config, view.palette
    question, subject, values = controls.explain(
        "Switching off each layer", switches.answer_without_each_layer, str(seed)
    )
    measure, layers = output_kind(model, question).resolve_measure(), range(1, config.layers + 1)
    labels = ["All on", *(f"Layer {layer} off" for layer in layers), f"{config.ffn_width:,} random off"]
    colours = [palette.faint, *[palette.chosen] * config.layers, palette.random]
    figure = bars(labels, values, colours, f"{measure} of “{escaped(answer_name(model, question))}”")
    figure.update_traces(text=[format_metric(value, measure) for value in values])
    view.chart(figure.update_layout(height=56 + 21 * len(labels)), "layers", "The answer without each layer's neurons")
    view.read(readings.layers_result(subject, values, config.ffn_width, measure))
    view.data("Layers switched off", pd.DataFrame({"off": labels, measure: values.to_numpy()}))
    with controls.toolbar:
        view.button("Draw other random neurons", {"seed": next_seed})
    show_prose(view, "A whole layer off")
    view.python(
        model,
        "import pandas as pd",
        IMPORT_RANDOM,
        as_python(model, question),
        f"layers = [[(layer, n) for n in range({config.ffn_width})] for layer in range(1, {config.layers + 1})]",
        f"variants = [[], *layers, random_neurons(model, {config.ffn_width}, seed={seed})]",
        "values = pd.Series([model.switch_off_neurons(question, off).ablated[0] for off in variants])",
    )
    view.code(MLP, gates.neuron_gate_tap, switches.answer_without_each_layer)


def show_any_neuron(view: View, model: Model) -> None:
    settings, config, (seed, next_seed) = view.settings, model.config, _seed(view)
    default = random_neurons(model, 1, seed)[0]
    layer, index = neuron = switches.chosen_neuron(settings, config, default)

    def change(place: int, value: int) -> None:  # both boxes may have changed since the view was made
        now = list(switches.chosen_neuron(settings, config, default))
        now[place] = value
        settings.change(neuron=neuron_key((now[0], now[1])))

    texts, controls = view.columns(5, 3, gap="medium")
    with controls:
        with view.row(align="bottom"):
            layers = {"min_value": 1, "max_value": config.layers, "width": 130}
            view.control("number", "Layer", "neuron_layer", layer, partial(change, 0), **layers)
            indices = {"min_value": 0, "max_value": config.ffn_width - 1, "width": 150}
            view.control("number", "Neuron", "neuron_index", index, partial(change, 1), **indices)
            view.button("Another at random", {"seed": next_seed, "neuron": None}, "primary")
        source_box = view.group()
    later_reading = view.group()
    show_prose(view, "Most neurons have no clean meaning")
    with texts:
        about_texts, lines = show_top_texts(view, model, neuron, TEXTS_ALONE, source_box)
    with later_reading:
        view.read(about_texts)
    view.python(model, *lines)
    view.code(neuron_activations, index_neurons)
