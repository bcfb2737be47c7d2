"""Zero-shot labels against transformers' pipeline, in Python and on Tasks."""

import math

import pytest
import transformers

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CATALOGUE, NLI_MODEL
from bertviz_core.server import host
from bertviz_core.server.identity import visitor
from bertviz_core.server.model_store import MODEL_STORE
from tests import views
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXT, LABELS = "owls hunt at night", ["the crow", "a jug", "owls"]
KINDS = {
    "BertForSequenceClassification": ["contradiction", "neutral", "entailment"],
    "RobertaForSequenceClassification": ["ENTAILMENT", "NEUTRAL", "CONTRADICTION"],
    "BartForSequenceClassification": ["contradiction", "neutral", "entailment"],
    "AlbertForSequenceClassification": ["entailment", "not_entailment"],
}


@pytest.fixture(scope="module", params=KINDS)
def both(request, tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("nli"), KINDS[request.param]
    labels = {"id2label": dict(enumerate(names)), "label2id": {name: at for at, name in enumerate(names)}}
    theirs = save_tiny(folder, request.param, **labels)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_max_length=80)
    tokenizer.save_pretrained(folder)
    return bv.load(folder, "cpu"), transformers.pipeline("zero-shot-classification", theirs, tokenizer=tokenizer)


def agree(table, theirs):
    assert dict(zip(table.label, table.probability, strict=True)) == pytest.approx(
        dict(zip(theirs["labels"], theirs["scores"], strict=True)), abs=1e-5
    )
    assert table.probability.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("text", "labels", "options"),
    [
        (TEXT, LABELS, {}),
        (TEXT, "a jug, owls", {"multi_label": True, "hypothesis_template": "it was {}"}),
        (TEXT, ["owls"], {}),
        (f"{TEXT} " * 40, LABELS, {}),
    ],
)
def test_the_probabilities_are_the_pipelines(both, text, labels, options):
    agree(both[0].zero_shot(text, labels, **options), both[1](text, labels, **options))


def test_a_words_fall_is_that_of_the_text_without_it(both):
    def odds(text):
        found = both[1](text, LABELS)
        return {label: math.log(p / (1 - p)) for label, p in zip(found["labels"], found["scores"], strict=True)}

    words, whole, without = both[0].zero_shot_words(TEXT, LABELS), odds(TEXT), odds("owls at night")
    assert words.word.unique().tolist() == TEXT.split()
    assert words[words.word == "hunt"].fall.tolist() == pytest.approx(
        [whole[one] - without[one] for one in LABELS], abs=1e-4
    )


def test_the_page_shows_them_and_refuses_what_it_cannot_judge(both, monkeypatch):
    MODEL_STORE.open(name := both[0].name).done.wait()
    link = {"task": "zero-shot", "model": name, "text": TEXT, "labels": ",".join(LABELS)}
    view = views.run("tasks", **link)
    agree(view.tables["Labels"], theirs := both[1](TEXT, LABELS))
    assert f"“{theirs['labels'][0]}” fits best, at {theirs['scores'][0]:.3f}" in view.reading
    assert [text["name"] for text in view.figures[1].data["texts"]] == theirs["labels"]
    for changes, message in (
        ({"labels": " , "}, "no labels"),
        ({"hypothesis": "no place"}, "needs {}"),
        ({"labels": "a " * 60}, "too little room"),
        ({"labels": ",".join("abcdefghi")}, "takes 8"),
        ({"text": " "}, "nothing to read"),
    ):
        assert message in views.run("tasks", **link | changes).notices
    monkeypatch.setattr(host, "class_models", lambda: [name])
    shared = views.run("tasks", visitor(), **link | {"text": f"{TEXT} " * 40, "labels": ",".join("abcdefgh")})
    assert ("shared server" in shared.notices, list(shared.tables)) == (True, ["Labels"])


def test_another_classifier_is_refused(tmp_path):
    save_tiny(tmp_path, "BertForSequenceClassification")
    with pytest.raises(bv.ExplorerError, match="no NLI model"):
        bv.load(tmp_path, "cpu").zero_shot(TEXT, LABELS)


@pytest.mark.slow
def test_the_default_model_agrees_with_the_pipeline():
    text, labels = "We missed the train to Porto and slept at the station.", ["travel", "cooking", "sport"]
    table = bv.load(NLI_MODEL, "cpu").zero_shot(text, labels)
    agree(
        table, transformers.pipeline("zero-shot-classification", CATALOGUE[NLI_MODEL].repo, device="cpu")(text, labels)
    )
    assert table.label[0] == "travel"
