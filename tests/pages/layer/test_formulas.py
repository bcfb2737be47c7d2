"""The formulas that “Inside a layer” shows are turned into Python, and run against transformers' own activations."""

import re

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.layer_activations import LayerSwitches
from pages.layer.formulas import formulas
from pages.layer.steps import POST_NORM, PRE_NORM
from tests import oracle
from tests.checkpoints.families.test_families import save_random

LATEX = {
    r" = \\sum_h.*": "",
    r"\\hat\{(\w)\}": r"\1_hat",
    r"\\(?:text|mathrm)\{(\w+)\}": r"\1",
    r"\\sqrt\{([^{}]*)\}": r"(\1).sqrt()",
    r"\\frac\{([^{}]*)\}\{([^{}]*)\}": r"(\1) / (\2)",
    r"\\odot": "*",
    r"\\,": " @ ",
    r" \\qquad ": "\n",
    r"\\": "",
}
FUNCTIONS = {"mean": lambda x: x.mean(dim=0), "var": lambda x: x.var(dim=0, correction=0)}


def python_of(formula):
    for pattern, python in ({r"\\big": "", r"\^2": "**2", r"\\leftarrow": "="} | LATEX).items():
        formula = re.sub(pattern, python, formula)
    return formula


def lines_of(formula):
    return re.sub(r" ?\\(begin|end)\{gathered\} ?", "", formula).split(r" \\ ")


def turned(formula, vectors, speeds):
    """(heads, d, tokens) as the formula says. Where it leaves the slowing of a pair open, `speeds` must fit it."""
    _, rule, speed = lines_of(formula)
    d, tokens = vectors.shape[1:]
    theta = float(re.match(r"\\theta_i = ([\d.]+)\^\{-2i/d\}", speed)[1]) ** (-2 * torch.arange(d // 2) / d)
    if most := re.search(r"/ c_i .* at most (\d+)", speed):
        assert (theta / speeds).min() == pytest.approx(1)
        assert (theta / speeds).max() == pytest.approx(int(most[1]))
        theta = speeds
    gain, pair = re.fullmatch(r"\(a, b\) \\leftarrow (?:([\d.]+) \\times )?(.*)", rule).groups(1)
    known = dict(zip("ab", vectors.chunk(2, dim=1), strict=True)) | {"angle": theta[:, None] * torch.arange(tokens)}
    code = re.sub(r"\\(cos|sin) p\\theta_i", r"* angle.\1()", pair).replace(r"\;", "")
    return float(gain) * torch.cat(eval(code, known), dim=1)


def attention_by(formula, q, k, bias):
    scores, places = q.mT @ k, torch.arange(q.shape[-1])
    if r"\sqrt{d}" in formula:
        scores = scores / q.shape[1] ** 0.5
    if "+ B_j" in formula:
        scores = scores + bias(len(places), len(places))[0]
    if "is to the right" in formula:
        scores = scores.masked_fill(places > places[:, None], -torch.inf)
    if reach := re.search(r"more than (\d+) away", formula):
        scores = scores.masked_fill((places - places[:, None]).abs() > int(reach[1]), -torch.inf)
    return scores.softmax(dim=-1)


def gpt2(model):
    block, (q, k, v) = model.h[0], model.h[0].attn.c_attn.weight.T.chunk(3)
    linear = {"O": block.attn.c_proj, "1": block.mlp.c_fc, "2": block.mlp.c_proj}
    weights = {"Q": q, "K": k, "V": v} | {name: part.weight.T for name, part in linear.items()}
    biases = dict(zip("QKV", block.attn.c_attn.bias.chunk(3), strict=True)) | {n: p.bias for n, p in linear.items()}
    return weights, biases, (block.ln_1, block.ln_2), block.mlp.act


def bert(model):
    block = model.encoder.layer[0]
    own, after = block.attention.self, block.attention.output
    parts = (own.query, own.key, own.value, after.dense, block.intermediate.dense, block.output.dense)
    weights, biases = (
        {n: getattr(p, kind) for n, p in zip("QKVO12", parts, strict=True)} for kind in ("weight", "bias")
    )
    return weights, biases, (after.LayerNorm, block.output.LayerNorm), block.intermediate.intermediate_act_fn


@pytest.mark.parametrize(("family", "parts", "steps"), [("GPT2", gpt2, PRE_NORM), ("Bert", bert, POST_NORM)])
@torch.no_grad()
def test_the_formulas_in_order_compute_the_layer(tmp_path, family, parts, steps):
    save_random(tmp_path, family, f"{family}Model", half=False, bare=False)
    config, theirs = bv.load(str(tmp_path), "cpu").config, oracle.reference(str(tmp_path), f"{family}Model")[0]
    expected = theirs(torch.tensor([[7, 12, 9, 20]]), output_hidden_states=True, output_attentions=True)
    weights, biases, norms, activation = parts(theirs)
    shown = formulas(config, LayerSwitches())
    known = {"x": expected.hidden_states[0][0].T, "GELU": activation, **FUNCTIONS}  # a column for each token
    known |= {f"W_{name}": weights[name] for name in weights} | {f"b_{name}": biases[name][:, None] for name in biases}

    for step in steps[1:]:
        if step.name == "join":  # the steps inside a head are sums over tokens
            q, k, v = (known[name].unflatten(0, (config.heads, -1)) for name in "qkv")
            hidden = torch.ones(4, 4).triu(1).bool() & (r"-\infty" in shown["scores"])
            attention = (q.mT @ k / config.head_width**0.5).masked_fill(hidden, -torch.inf).softmax(dim=-1)
            torch.testing.assert_close(attention, expected.attentions[0][0])
            known["joined"] = (v @ attention.mT).flatten(0, 1)
        elif step.name not in ("scores", "softmax", "mix"):
            norm = norms[step.name.startswith("feed-forward")]
            known |= {"gamma": norm.weight[:, None], "beta": norm.bias[:, None], "epsilon": norm.eps}
            code = shown[step.name]
            for pattern, python in LATEX.items():
                code = re.sub(pattern, python, code)
            exec(code, known)
    torch.testing.assert_close(known["output"].T, expected.hidden_states[1][0], atol=1e-4, rtol=1e-4)


def test_the_formulas_follow_the_switches(tiny):
    plain, flipped = (
        formulas(tiny.config, switches) for switches in (LayerSwitches(), LayerSwitches(False, True, True))
    )
    assert [r"\sqrt{d}" in shown["scores"] for shown in (plain, flipped)] == [True, False]
    assert [r"-\infty" in shown["scores"] for shown in (plain, flipped)] == [False, True]
    assert ["W_Q" in shown["qkv"] for shown in (plain, flipped)] == [True, False]
