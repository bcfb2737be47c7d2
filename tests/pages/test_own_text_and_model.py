"""What changes on the pages once the text or the model is the user's own."""

import json

import pytest

import bertviz_core as bv
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import ButtonGroup
from tests import views
from tests.oracle import save_random_bert

EXAMPLES_OWN = {
    "": "Join the pieces into words",
    "compare": "Thirsty or full: which head notices?",
    "fill-mask": "Take the clue away: where is “cricketer” now?",
    "next-sentence": "Can full stops change the answer?",
}


def opened(folder, **options):
    save_random_bert(folder, **options)
    MODEL_STORE.open(str(folder)).done.wait()
    return str(folder)


@pytest.mark.parametrize(("path", "experiment"), EXAMPLES_OWN.items())
def test_the_examples_experiments_give_way(path, experiment, tmp_path, tiny):
    view = views.run(path, model="bert-tiny")
    assert experiment in views.buttons(views.click(view, experiment))
    for example in (button for group in view.all(ButtonGroup) if group.key == "examples" for button in group.buttons):
        example.on_click()
        assert experiment in views.buttons(views.again(view)), example.label
    assert experiment not in views.buttons(own := views.run(path, model="bert-tiny", text="Owls hunt at [MASK]."))
    assert experiment in views.buttons(views.click(own, "Back to the example"))
    assert experiment not in views.buttons(views.run(path, model=opened(tmp_path)))


def test_an_experiment_for_any_text_stays():
    assert "Average all heads of the first layer" in views.buttons(views.run("", model="toy", text="owls hunt"))


def with_config(folder, **more):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | more))


@pytest.mark.parametrize(
    ("card", "name_or_path", "base"),
    [
        ("---\nbase_model: google/bert_uncased_L-2_H-128_A-2\n---\n", "someone/else", "bert-tiny"),
        ("---\nbase_model:\n- distilbert/distilgpt2\n---\n", "", "distilgpt2"),
        ("---\nbase_model: [a/b, c/d]\n---\n", "", ""),
        ("---\n: [\n---\n", "bert-base-cased", "bert-base-cased"),
        ("No front matter.", "/a/folder/on/another/computer", ""),
        ("", "ITSELF", ""),
        ("", None, ""),
    ],
)
def test_the_base_is_read_from_the_model_card_or_the_config(card, name_or_path, base, folder):
    (folder / "README.md").write_text(card)
    with_config(folder, _name_or_path=f"{folder}/." if name_or_path == "ITSELF" else name_or_path)
    assert bv.load(folder, "cpu").base == base


def test_compare_sets_a_model_against_its_base(tmp_path):
    base, tuned = opened(tmp_path / "base"), tmp_path / "tuned"
    save_random_bert(tuned, seed=1)
    with_config(tuned, _name_or_path=base)
    MODEL_STORE.open(str(tuned)).done.wait()
    assert views.run("compare", model=tuned, sides="models").about["second model"] == base
    assert "Before and after fine-tuning: base and tuned" in views.buttons(views.run("compare", model=tuned))
    assert not [label for label in views.buttons(views.run("compare", model=base)) if "fine-tuning" in label]
