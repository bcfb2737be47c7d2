"""Which input caused which output, and the way from a written token to the pages that explain it."""

import math
from dataclasses import replace

import pytest
import torch

import bertviz_core as bv
from bertviz_core.server import host
from bertviz_core.server.identity import visitor
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Link
from pages.write import readings
from tests import snippets, views
from tests.pages.write.writers import sent, written_ids
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXT, OUTPUT = "Owls hunt at night. The jug was full. Is it so?", "The crow flew"


def causes(writer, **query):
    return writer.view(**{"view": "causes", "text": TEXT, "output": OUTPUT} | query)


def choose(view, words, sentence=None):
    view.figures[0].on["choose"]({"words": words, "sentence": sentence})
    return views.again(view)


@pytest.mark.parametrize("kind", ["decoder", "t5", "marian"])
def test_a_selection_and_a_sentence_give_the_numbers_of_the_python(writers, kind):
    view = choose(causes(writers[kind]), [0, 2], 1)
    assert (view.settings.values["words"], view.settings.values["sentence"]) == ("1,3", "2")
    data, table = sent(view), view.tables["Effects by sentence"]
    assert [word["text"] for word in data["words"]] == OUTPUT.split()
    assert [span["text"] for span in data["inner"]] == ["The ", "jug ", "was ", "full. "]
    assert [sum(span["effects"][::2]) for span in data["spans"]] == pytest.approx(table.effect.tolist(), abs=1e-4)
    assert "“The … flew”" in view.reading
    printed = snippets.printed(snippets.snippet(view))
    assert printed[0].equals(view.tables["Effects by word, within the sentence"])
    assert printed[-1].equals(table)
    assert not snippets.missing_from(printed, view.reading)
    assert not {"words", "sentence"} & set(views.enter(view, "Input", "Owls sleep.").settings.values)


def test_what_was_sampled_is_explained_token_for_token(writers):
    steps = writers["decoder"].view(text=TEXT, temperature=2, top_k=0, top_p=1, chat="true")
    view = views.click(steps, "Which input caused this output?")
    table, steps = view.tables["Effects on each token"], steps.tables["Candidates at every step"]
    theirs = steps.probability[steps.written].tolist()
    assert table.log_probability[table.start == 0].map(math.exp).tolist() == pytest.approx(theirs, rel=1e-3)
    assert "written" not in views.enter(view, "Output", "owls").settings
    assert "The model's output" in sent(views.enter(view, "Output", ""))["heading"]


@pytest.mark.parametrize("kind", ["decoder", "t5"])
@pytest.mark.parametrize("path", ["what-matters", "model"])
def test_one_click_explains_any_written_token(writers, kind, path):
    steps = writers[kind].view(text=TEXT, temperature=2, top_k=0, top_p=1, step=3, chat=kind == "decoder")
    (link,) = (link for link in steps.all(Link) if link.path == path)
    (row,) = (row for row in sent(steps)["steps"][2]["rows"] if row["written"])
    view = views.run(path, **{name: value for name, value in link.settings.items() if value})
    assert view.figures
    assert not view.settings.notices
    names = {}
    exec(snippets.snippet(view).partition(snippets.PICTURE)[0], names)
    question = names["question"]
    assert (*question.written.ids, question.target) == tuple(written_ids(steps)[:3])
    assert names["model"].cut(question, []).intact[0] == pytest.approx(row["values"][0], rel=1e-3)
    assert "written" not in views.enter(view, "Sentence", "Owls hunt").settings


def test_a_visitor_has_stated_limits_and_the_owner_has_not(writers, monkeypatch):
    name = str(writers["t5"].folder)
    monkeypatch.setattr(host, "class_models", lambda: [name])
    link = {"view": "causes", "model": name, "text": TEXT, "output": OUTPUT}
    assert views.run("write", visitor(), **link).figures
    for changes, limit in (({"text": "a " * 400}, 300), ({"text": "a\n" * 41}, 40), ({"output": "a " * 61}, 60)):
        assert f"the limit is {limit}." in views.errors(views.run("write", visitor(), **link | changes))[0]
    long_sentence = views.run("write", visitor(), **link | {"text": "a " * 41, "sentence": 1})
    assert ("41 words to delete" in long_sentence.notices, bool(long_sentence.figures)) == (True, True)
    assert views.run("write", **link | {"text": "a " * 400}).figures


def test_a_bridged_classifier_opens_on_occlusion(tmp_path):
    save_tiny(tmp_path, "AlbertForSequenceClassification")
    MODEL_STORE.open(str(tmp_path)).done.wait()
    view = views.run("what-matters", model=tmp_path, text="owls hunt at night")
    assert snippets.printed(snippets.snippet(view))[-1].equals(view.tables["Word importance"])
    assert "By occlusion" in view.reading
    refused = views.click(view, "Ablation")
    assert "runs through transformers" in refused.notices
    assert views.click(refused, "Which words does its answer rest on?").figures


@pytest.mark.parametrize(
    ("effects", "start", "said"),
    [
        ([0, 0, 0], -1, "0.368. Deleting no single sentence halves that"),
        ([-0.9, -0.5, 0.6], -1, "Deleting no single sentence halves that"),
        ([0, 2, 0], -1, "Without “The jug was full.” it falls to 0.050. No other sentence halves it."),
        ([2, 2, 0], -1, "falls to 0.050, and as far without 1 other sentence. No other"),
        ([1, 2, 0], -1, "half or more without 1 other sentence."),
        ([1, 2, 1], -900, "of e^−900. Without “The jug was full.” it falls to e^−902. It also falls"),
    ],
)
def test_the_reading_holds_for_any_result(writers, effects, start, said):
    found = MODEL_STORE.get(str(writers["decoder"].folder)).model.attribute(TEXT, [20])
    found = replace(found, log_probs=torch.tensor([float(start)]), effects=torch.tensor(effects).float()[:, None])
    assert said in str(readings.strongest_cause(found, [0], "x"))
    with pytest.raises(bv.ExplorerError, match="not finite"):
        readings.strongest_cause(replace(found, effects=found.effects * math.nan), [0], "x")


def test_both_results_draw_in_a_notebook_as_they_are(writers):
    model = bv.load(writers["decoder"].folder, "cpu")
    found = model.attribute(TEXT, OUTPUT, by="word")
    assert f"Without “{found.table().span[int(found.table().effect.argmax())].strip()}”" in repr(bv.show(found))
    assert "bert-explorer-cell" in bv.show(model.generate(TEXT, 70), step=2)._repr_html_()
