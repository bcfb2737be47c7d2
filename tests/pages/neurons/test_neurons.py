"""The lesson on neurons: its numbers against the API, its switches, and its sentences for any result."""

import math

import pandas as pd
import pytest
from torch.nn.modules.module import register_module_forward_pre_hook

from bertviz_core.errors import NotFiniteError
from bertviz_core.model.embeddings import Embeddings
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.widgets.question_controls import subject_of
from pages.neurons import readings
from pages.neurons.examples import LISBON
from pages.neurons.switches import SwitchedOff
from tests import snippets, views
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OWN = {"source": "text", "sentences": "The owls hunt. It was the crow. A jug was full."}
CUP, ONE = subject_of("word", "cup"), SwitchedOff(frozenset([(2, 7)]))


def picture(view, key):
    return next(part for part in view.all(Picture) if part.key == key)


def rows(view):
    return [row for group in picture(view, "neuron_list").data["groups"] for row in group["rows"]]


def press(view, action, key):
    picture(view, "neuron_list").on[action](key)
    return views.again(view)


def shown_texts(view):
    texts = picture(view, "text_activations").data["texts"]
    return [(text["name"], "".join(word["before"] + word["text"] for word in text["words"])) for text in texts]


def test_it_opens_on_the_portugal_neuron_and_no_neuron_takes_a_pass_over_the_corpus(base):
    batches = []

    def note(module, inputs):
        if isinstance(module, Embeddings):
            batches.append(len(inputs[0]))

    with register_module_forward_pre_hook(note):
        view = views.run("neurons", probe="We flew to Madrid.")
        other = press(views.run("neurons"), "choose", "11-2506")
    assert sum(batches) < 30
    assert "Without layer 8, neuron 842, “portuguese” falls from 0.932 to 0.666." in view.reading
    assert "With 1 random neuron off instead, it has 0.93" in view.reading
    assert "In 2,000 texts, layer 11, neuron 2506 is highest on" in other.reading
    *top, own, tried = shown_texts(view)
    assert any("Portugal" in text for _, text in top)
    assert (own[1], float(own[0]) > 2, float(tried[0]) < 0.5) == (LISBON.text, True, True)


def test_a_word_that_the_page_hid_is_not_shown_as_if_the_neuron_had_read_it(tiny):
    view = views.run("neurons", model="bert-tiny", text="Owls hunt mice.", token="3", probe="Owls hunt mice.", **OWN)
    assert [text for _, text in shown_texts(view)[-2:]] == ["Owls hunt [MASK].", "Owls hunt mice."]


def test_each_switch_changes_the_real_answer(tiny):
    def agrees(view, off):
        expected = tiny.switch_off_neurons(LISBON.text, off)
        pd.testing.assert_frame_equal(view.tables["Answers"][list(expected)], expected, rtol=1e-3)
        assert {row["key"] for row in rows(view) if not row["on"]} == {f"{a}-{b}" for a, b in off} & set(keys)

    view = views.run("neurons", model="bert-tiny", **OWN)
    keys = [row["key"] for row in rows(view)]
    neurons = [tuple(map(int, key.split("-"))) for key in keys]
    assert neurons[:5] == list(map(tuple, tiny.neuron_importance(LISBON.text).head(5)[["layer", "neuron"]].to_numpy()))
    agrees(view, neurons[:1])
    agrees(view := press(view, "toggle", keys[2]), [neurons[0], neurons[2]])
    agrees(view := press(view, "toggle", keys[0]), [neurons[2]])
    agrees(view := views.click(view, "Top 5 off"), neurons[:5])
    control = view.tables["Answers"].random[0]
    agrees(view := views.click(view, "Random 5 off"), neurons[5:])
    assert view.tables["Answers"].ablated[0] == pytest.approx(control, rel=1e-4)
    layer = neurons[0][0]
    agrees(view := views.enter(view, "Switch off a whole layer", layer), [(layer, n) for n in range(512)])
    agrees(view := press(view, "toggle", keys[0]), [])
    assert "With every neuron on" in view.reading


def test_a_link_can_name_a_layer_or_a_neuron_and_nonsense_is_reported(tiny):
    view = views.run("neurons", model="bert-tiny", within=1, neuron="2-0", **OWN)
    assert {row["key"][0] for row in rows(view)[:5]} == {"1"}
    assert [row["key"] for row in rows(view) if row["chosen"]] == ["2-0"]
    view = views.run("neurons", model="bert-tiny", neuron="8-842", off="1-512", within=3, **OWN)
    assert (view.notices.count("was ignored"), len(view.figures)) == (3, 3)


def test_a_file_takes_the_corpus_place_and_a_long_text_shows_its_peak(tiny):
    long = " ".join(["the"] * 40 + ["owls hunt at night"] + ["the"] * 40) + "."
    view = views.run("neurons", model="bert-tiny", view="any", source="file")
    view = views.enter(view, "Text, JSON Lines, a table or a treebank", [("a.txt", f"Who won?\n\n{long}".encode())])
    view = views.enter(views.enter(view, "Layer", 2), "Neuron", 9)
    expected = tiny.top_activations(2, 9, ["Who won?", long])
    pd.testing.assert_frame_equal(view.tables["Top texts"], expected, atol=1e-4)
    excerpt = next(text for text in picture(view, "text_activations").data["texts"] if len(text["words"]) > 5)
    scores = [float(word["hover"][1].split()[-1].replace("−", "-")) for word in excerpt["words"] if "fill" in word]
    assert (len(scores), max(scores)) == (22, pytest.approx(expected.set_index("text").activation[long], abs=1e-3))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("BertForPreTraining", {"off": "1-3,2", "within": 2, "seed": 4}),
        ("BertForPreTraining", {"view": "layers"}),
        ("LlamaForCausalLM", {"side": "low"}),
        pytest.param("T5ForConditionalGeneration", {}, marks=pytest.mark.slow),
        pytest.param("BertForTokenClassification", {"token": 2}, marks=pytest.mark.slow),
        pytest.param("BertForQuestionAnswering", {}, marks=pytest.mark.slow),
        ("BertModel", {}),
    ],
)
def test_the_snippet_prints_the_pages_numbers(tmp_path, kind, settings):
    save_tiny(tmp_path, kind)
    MODEL_STORE.open(str(tmp_path)).done.wait()
    text = {} if "Answering" in kind else {"text": "the owls hunt the [MASK]"}
    view = views.run("neurons", model=tmp_path, **OWN, **text, **settings)
    assert not views.errors(view)
    printed = snippets.printed(snippets.snippet(view))
    assert snippets.missing_from(printed, view.reading) == []
    means = {"Mean": pd.DataFrame({"mean": [one for one in printed[-2:] if isinstance(one, float)]})}
    snippets.check(printed, snippets.exported(view) | means)


@pytest.mark.parametrize(
    ("intact", "ablated", "measure", "expected"),
    [
        ([0.6, 0.3], [0.5, 0.4], "probability", "Without layer 2, neuron 7, “cup” falls from 0.600 to 0.500. With"),
        ([0.6, 0.3], [0.2, 0.7], "probability", "falls from 0.600 to 0.200, and “mug” wins."),
        ([0.6, 0.3], [0.4, 0.4], "probability", "falls from 0.600 to 0.400. With"),
        ([0.1, 0.8], [0.2, 0.7], "probability", "rises from 0.100 to 0.200. With"),
        ([0.6, 0.3], [0.60001, 0.3], "probability", "“cup” stays at 0.600."),
        ([-1.0, -2.0], [-3.0, 1.0], "score", "the score of “cup” falls from −1.000 to −3.000. With"),
    ],
)
def test_the_reading_of_an_ablation(intact, ablated, measure, expected):
    answers = pd.DataFrame({"answer": ["cup", "mug"], "intact": intact, "ablated": ablated, "random": intact})
    assert expected in str(readings.ablation_result(CUP, answers, ONE, 1, measure))
    with pytest.raises(NotFiniteError):
        readings.ablation_result(CUP, answers.assign(random=math.nan), ONE, 1, measure)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([0.4, 0.1], "neurons of layer 2: “cup” falls from 0.500 to 0.100."),
        ([0.1, 0.1], "any one of layers 1 and 2:"),
        ([0.5, 0.7], "No single layer is needed"),
        ([0.6, 0.7], "No single layer is needed"),
    ],
)
def test_the_reading_of_whole_layers(layers, expected):
    values = pd.Series([0.5, *layers, 0.45], ["intact", 1, 2, "random"])
    assert expected in str(readings.layers_result(CUP, values, 40, "probability"))


@pytest.mark.parametrize(
    ("peaks", "mean", "lowest", "expected"),
    [
        ([3.0, 1.0], 2.0, False, "is highest on “owl”, at 3.00. The average text reaches 2.00."),
        ([3.0, 3.0], 1.0, False, "is highest on “owl” and “{jug}”"),
        ([-3.0, -1.0], -2.0, True, "is lowest on “owl”, at −3.00."),
        ([0.0, 0.0], 0.0, False, "none stands out"),
    ],
)
def test_the_reading_of_the_top_texts(peaks, mean, lowest, expected):
    table = pd.DataFrame({"token": ["owl", "{jug}"], "activation": peaks})
    assert expected in str(readings.top_text((1, 2), table, mean, 9, lowest))
