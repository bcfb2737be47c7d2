"""The whole-model page, without a browser."""

from dataclasses import asdict, replace

import pytest
import torch
import transformers

from bertviz_core.server.model_store import MODEL_STORE
from pages.model import overview, readings, story
from pages.model.overview_types import Outcome, ScoredAnswer
from pages.model.recording import EXAMPLES, load_recording
from tests import oracle, snippets, views
from tests.tiny_families import save_tiny

LISBON = EXAMPLES[0].text


def click(view, **what):
    view.figures[0].on["click"](what)
    return views.again(view)


def test_cuts_change_the_answer_stand_in_the_link_and_can_be_undone(tiny):
    view = click(click(views.run("model", model="bert-tiny"), cut="2-4-11"), cut="1-10-11")
    assert view.settings.values["cut"] == "2-4-11,1-10-11"
    expected = tiny.cut(LISBON, [(2, 4, 11), (1, 10, 11)]).set_index("answer")
    shown = view.tables["Answers"].set_index("name").loc[expected.index[0]]
    assert shown.tolist() == pytest.approx(expected.iloc[0].tolist(), abs=1e-5)
    assert view.reading.startswith("With 2 links cut")
    assert click(view, cut="1-10-11").settings.values["cut"] == "2-4-11,1-10-11"
    assert click(view, restore="1-10-11").settings.values["cut"] == "2-4-11"
    view = click(view, cut="1-10-11")
    assert click(view, undo="last").settings.values["cut"] == "2-4-11"
    assert "cut" not in views.enter(view, "Sentence", "Owls [MASK].").settings.values


def test_a_click_on_the_last_texts_picture_cuts_nothing(tiny):
    view = views.run("model", model="bert-tiny")
    views.controls(view)["Sentence"].on_change("Owls hunt [MASK] at night, and sleep all through the long day.")
    assert "cut" not in click(view, cut="2-4-11").settings.values


def test_without_a_mask_it_hides_a_word_and_offers_the_others(tiny):
    view = views.enter(views.run("model", model="bert-tiny", text="Zookeepers feed owls."), "The word to hide", 1)
    assert view.figures[0].data["tokens"] == ["[CLS]", "[MASK]", "feed", "owls", ".", "[SEP]"]
    assert view.tables["Answers"].name[0] == tiny.fill_mask("[MASK] feed owls.").token[0]


def test_a_pair_gets_the_next_sentence_verdict(tiny):
    answers = views.run("model", model="bert-tiny", text="Owls hunt.", pair="Mice hide.").tables["Answers"]
    assert answers.set_index("name").intact["IsNext"] == pytest.approx(tiny.next_sentence("Owls hunt.", "Mice hide."))


def test_a_model_with_no_head_says_so_and_offers_one(tmp_path, base):
    oracle.save_random_bert(tmp_path, "BertModel")
    MODEL_STORE.open(str(tmp_path)).done.wait()
    view = views.run("model", model=tmp_path)
    assert "has no head" in view.notices
    assert "Use bert-base-uncased" in views.buttons(view)


def test_an_opened_layer_shows_the_models_own_vectors_and_leads_to_that_links_head(tiny):
    opened = views.run("model", model="bert-tiny", link="2-4-11", open=2).figures[0].data["opened"]
    result = oracle.outputs(oracle.TINY, LISBON)[1]
    for step, vectors in zip((0, -1), result.hidden_states[1:], strict=True):
        assert opened["steps"][step]["strip"] == pytest.approx(vectors[0, 11, :16].tolist(), rel=6e-3, abs=1e-4)
    head = int(result.attentions[1][0, :, 11, 4].argmax()) + 1
    heads, arithmetic, neurons = (link["href"] for link in opened["links"].values())
    assert all(f"layer=2&head={head}&token=11&target=4" in link for link in (heads, arithmetic))
    assert neurons.endswith("task=word&token=11&within=2")


def test_the_lisbon_story_has_five_stages_and_the_snippet_prints_a_cuts_figures(tiny):
    found = load_recording()[LISBON]
    stages = story.stages(found, found.outcome)
    assert [stage.layers for stage in stages] == [0, 1, 11, 12, 12]
    assert "“[MASK]” looks at “lisbon”" in stages[3].caption
    assert "from 0.932 to 0.201" in stages[3].caption
    view = views.run("model", model="bert-tiny", cut="2-4-11")
    assert snippets.unprinted_figures(view.reading, snippets.snippet(view)) == []


@pytest.mark.parametrize(
    ("effects", "said"),
    [
        ({(8, 4): 2, (3, 1): -5, (12, 2): 9}, "the one that helps the answer most works on “lisbon” in layer 8."),
        ({(2, 1): 1, (9, 4): 1}, "squares, one that helps the answer most works on “she” in layer 2."),
        ({(5, 5): -1}, "do the same. Early guesses"),
    ],
)
def test_the_story_names_the_feed_forward_step_that_helps_most_if_any_does(effects, said):
    mlp_effects = [[effects.get((layer, at), 0) for at in range(14)] for layer in range(1, 13)]
    found = replace(load_recording()[LISBON], mlp_effects=mlp_effects)
    assert said in story.stages(found, found.outcome)[2].caption


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_that_writes_is_not_explained_as_bert(tmp_path):
    save_tiny(tmp_path, "LlamaForCausalLM")
    MODEL_STORE.open(str(tmp_path)).done.wait()
    view = views.run("model", model=tmp_path)
    assert views.controls(view)["Sentence"].value == "She moved to Lisbon, so she learned to speak"
    assert "not BERT" in views.words(view)
    assert "those before it" in view.figures[0].data["stages"][1].caption


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "kind", ["LlamaForCausalLM", pytest.param("T5ForConditionalGeneration", marks=pytest.mark.slow)]
)
def test_it_follows_a_token_that_the_model_wrote(tmp_path, kind):
    theirs = save_tiny(tmp_path, kind)
    MODEL_STORE.open(str(tmp_path)).done.wait()
    view = views.run("model", model=tmp_path, text="Owls hunt", written="20-30-40", open=1)
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path)("Owls hunt").input_ids
    if theirs.config.is_encoder_decoder:
        logits = theirs(torch.tensor([ids]), decoder_input_ids=torch.tensor([[0, 20, 30]])).logits
    else:
        logits = theirs(torch.tensor([[*ids, 20, 30]])).logits
    (followed,) = (answer for answer in view.figures[0].data["answers"] if answer["number"] == 40)
    assert followed["value"] == pytest.approx(logits[0, -1].softmax(dim=-1)[40].item(), rel=1e-3)
    assert snippets.unprinted_figures(view.reading, snippets.snippet(view)) == []
    assert "written" not in views.enter(view, "Sentence", "Owls").settings.values


def outcome(*values, followed=0):
    top = [ScoredAnswer(number, "abc"[number], value) for number, value in enumerate(values)]
    return Outcome(top[followed], sorted(top, key=lambda one: -one.value), list(values), [])


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ((0.6, 0.4), (0.3, 0.7), "“a” falls from 0.600 to 0.300, and “b” wins."),
        ((0.6, 0.4), (0.9, 0.1), "“a” rises from 0.600 to 0.900."),
        ((0.6, 0.4), (0.6, 0.4), "“a” stays at 0.600."),
        ((0.6, 0.4), (0.5, 0.5), "“a” falls from 0.600 to 0.500."),
        ((0.99999, 0.00001), (0.99996, 0.00004), "“a” falls from 0.99999 to 0.99996."),
        ((0.60002, 0.4), (0.60001, 0.4), "“a” falls from 0.60002 to 0.60001."),
    ],
)
def test_what_a_cut_does_is_said_truly(before, after, said):
    assert str(readings.cut_effect(load_recording()[LISBON], outcome(*before), outcome(*after))) == said


def test_the_reading_holds_for_ties_zeros_wrong_answers_scores_and_links_against():
    found = load_recording()[LISBON]
    assert "cannot choose between “a” and “b”" in str(readings.answer(found, outcome(0.5, 0.5)))
    assert "where a person would say “b”" in str(readings.answer(found, outcome(0.6, 0.4), "b"))
    assert "The curves are for “b”" in str(readings.answer(found, outcome(0.6, 0.4, followed=1)))
    assert str(readings.answer(replace(found, is_score=True), outcome(-2.0))) == "It gives a −2.000."
    for effects, said in (((0, 0), "No link"), ((1, -2), "The strongest"), ((2, 2), "One of the strongest")):
        by_layer = [(layer, 1, 2, effect) for layer, effect in enumerate(effects, start=1)]
        assert said in str(readings.strongest_link(replace(found, by_layer=by_layer)))


@pytest.mark.parametrize("estimate", [-2.0, 2.0])
@pytest.mark.parametrize(("without", "against"), [(0.7, True), (0.6, False), (0.5, False)])
def test_the_side_of_the_strongest_link_is_that_of_its_cut_whatever_the_estimate(estimate, without, against):
    cut = {"outcome": outcome(0.6, 0.4), "without_featured": outcome(without, 1 - without)}
    found = replace(load_recording()[LISBON], by_layer=[(1, 1, 2, estimate)], **cut)
    assert ("works against the answer" in str(readings.strongest_link(found))) == against


def leaves(value):
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else None
    return [value] if inside is None else [leaf for item in inside for leaf in leaves(item)]


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.label)
def test_the_recording_is_what_the_model_says(base, example):
    live = overview.make_overview(base, overview.query_flow(base, example.text, "", "word", None, None))
    expected = [pytest.approx(x, rel=1e-2, abs=1e-4) if isinstance(x, float) else x for x in leaves(asdict(live))]
    assert leaves(asdict(load_recording()[example.text])) == expected


def test_the_card_says_when_the_exact_cut_contradicts_the_estimate():
    said = [
        readings.link_card(load_recording()[LISBON], effect, outcome(0.6, 0.4), outcome(0.55, 0.45), False)
        for effect in (1, -1, 0)
    ]
    assert ["Yet without it" in card for card in said] == [False, True, False]
    assert said[0] == "This link supports “a”: without it, the probability falls from 0.600 to 0.550."
    assert "does not move" in said[2]
