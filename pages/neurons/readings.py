"""The lesson's computed sentences. Each holds for a rise, a tie and a zero too."""

import pandas as pd

from bertviz_core.analysis.neurons.gates import Neuron
from bertviz_core.analysis.outputs import SCORE
from bertviz_core.api import Model
from bertviz_core.model.config import Config
from bertviz_core.wording import (
    Reading,
    activation_name,
    argmax_ties,
    counted,
    format_metric,
    joined,
    listed,
    number,
    percent,
    reading,
    require_finite,
)
from pages.neurons.switches import SwitchedOff


def neuron_name(neuron: Neuron) -> str:
    return f"layer {neuron[0]}, neuron {neuron[1]}"


def _what_is_off(off: SwitchedOff, count: int) -> str:
    if count == len(off.neurons) == 1:
        return neuron_name(*off.neurons)
    if off.neurons:
        return counted(count, "neuron")
    layers = listed([str(layer) for layer in sorted(off.layers)], 6)
    return f"the {counted(count, 'neuron')} of layer{'s' if len(off.layers) > 1 else ''} {layers}"


def _change(before: float, after: float, measure: str) -> Reading:
    old, new = format_metric(before, measure), format_metric(after, measure)
    verb = "stays at {old}" if old == new else f"{'falls' if after < before else 'rises'} from {{old}} to {{new}}"
    return reading(verb, old=old, new=new)


def _measured(subject: Reading, measure: str) -> Reading:
    return joined(reading("the score of" if measure == SCORE else ""), subject)


def ablation_result(subject: Reading, answers: pd.DataFrame, off: SwitchedOff, count: int, measure: str) -> Reading:
    """`answers` is from `answers_without`, with the target first."""
    require_finite(answers.intact, answers.ablated, answers.random)
    target = answers.iloc[0]
    if not count:
        has = reading(f"has {measure} {{old}}.", old=format_metric(target.intact, measure))
        return joined(reading("With every neuron on,"), subject, has)
    change, winners = _change(target.intact, target.ablated, measure), argmax_ties(answers.ablated)
    overtaken = measure != SCORE and 0 in argmax_ties(answers.intact) and 0 not in winners and len(winners) == 1
    ending = (", and “{winner}” wins." if overtaken else ".") + " With {random_count} off instead, it has {random}."
    rest = reading(
        change.template + ending,
        **change.values,
        winner=answers.answer[winners[0]],
        random_count=counted(count, "random neuron"),
        random=format_metric(target.random, measure),
    )
    return joined(reading("Without {off},", off=_what_is_off(off, count)), _measured(subject, measure), rest)


def layers_result(subject: Reading, values: pd.Series, width: int, measure: str) -> Reading:
    """`values` is from `answer_without_each_layer`."""
    require_finite(values)
    layers, intact = values.drop(["intact", "random"]), format_metric(values["intact"], measure)
    control = reading(
        "With {count} off, as many as a layer has, it has {random}.",
        count=counted(width, "random neuron"),
        random=format_metric(values["random"], measure),
    )
    if layers.min() > values["intact"] or format_metric(layers.min(), measure) == intact:
        start = reading("No single layer is needed: without any one's neurons,")
        return joined(start, _measured(subject, measure), reading("stays at {old} or above.", old=intact), control)
    lowest = [str(layer) for layer in layers.index[argmax_ties(-layers)]]
    which = "layer {layers}" if len(lowest) == 1 else "any one of layers {layers}"
    start = reading(f"The largest fall comes without the neurons of {which}:", layers=listed(lowest))
    change = _change(values["intact"], layers.min(), measure)
    return joined(start, _measured(subject, measure), reading(change.template + ".", **change.values), control)


def top_text(neuron: Neuron, table: pd.DataFrame, mean_peak: float, texts: int, lowest: bool) -> Reading:
    """`table` holds the top texts, the strongest first."""
    require_finite(table.activation, mean_peak)
    side, peak = "lowest" if lowest else "highest", number(table.activation[0])
    values = {"neuron": neuron_name(neuron), "texts": counted(texts, "text"), "peak": peak}
    if texts > 1 and peak == number(mean_peak):
        return reading(f"Over {{texts}}, none stands out for {{neuron}}: its {side} activation is {{peak}}.", **values)
    tokens = dict.fromkeys(table.token[argmax_ties(-table.activation if lowest else table.activation)])
    template = f"In {{texts}}, {{neuron}} is {side} on {{tokens}}, at {{peak}}."
    template += " The average text reaches {mean}." if texts > 1 else ""
    return reading(template, tokens=listed([f"“{token}”" for token in tokens]), mean=number(mean_peak), **values)


def neuron_count(model: Model) -> str:
    config, network = model.config, model.network
    weights = {name: weight.numel() for name, weight in network.layers.named_parameters()}
    total = sum(weight.numel() for module in network.backbone for weight in module.parameters())
    share = percent(sum(size for name, size in weights.items() if ".mlp." in name) / total)
    owner = "This model's encoder" if network.decoder else "This model"
    return (
        f"{owner} has {counted(config.layers * config.ffn_width, 'neuron')}, {config.ffn_width:,} in each layer. "
        f"Its feed-forward networks hold {share} of the parameters in its embeddings and layers."
        + (" The decoder's neurons are not shown here, and always stay on." if network.decoder else "")
        + (" Its neurons are gated: each is a product of two such terms, and may be negative." if config.gated else "")
    )


def formula(config: Config) -> str:
    bias, name = ("", "") if "mlp" in config.no_bias else (" + b_i", " + c"), activation_name(config.activation)
    neuron = rf"\operatorname{{{name}}}(w_i \cdot x{bias[0]})"
    neuron += rf"\,(u_i \cdot x{bias[0].replace('b_i', 'd_i')})" if config.gated else ""
    return rf"a_i = {neuron} \qquad \text{{output}} = \sum_i a_i\, v_i{bias[1]}"
