import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.tasks import fill_mask
from bertviz_core.analysis.tasks.fill_mask import prediction_for, top_predictions
from bertviz_core.figures.predictions import prediction_bars
from bertviz_core.model.config import Config
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.text.mask_tokens import encode_with_masks, pick_word_to_mask, sentence_final_masks
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import switch_to
from bertviz_core.viewer.palette import LIGHT
from pages.fill_mask import checks, readings
from pages.fill_mask.cloze import (
    CRICKET,
    NO_CLUE,
    NO_STOP,
    PARIS,
    Cloze,
    logit_lens,
    probs_by_context,
    probs_by_position,
    reveal_steps,
    truncate_after,
)
from tests import oracle
from tests.checkpoints.families.test_families import save_random
from tests.made import TOKENIZER
from tests.views import again, answer, buttons, click, controls, enter, run, words


def expected(text, pair=None):
    """(tokens, vocab_size) probabilities from transformers."""
    return oracle.outputs(oracle.TINY, text, pair)[1].prediction_logits[0].softmax(dim=-1)


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=2e-3, atol=1e-7)


def test_several_masks_in_a_pair_match_transformers(tiny):
    text, pair = "The [MASK] flew to the [MASK].", "It was [MASK]."
    table, probabilities = tiny.fill_mask(text, pair, top_k=3), expected(text, pair)
    assert list(table) == ["position", "rank", "token", "probability"]
    assert table.position.tolist() == [2] * 3 + [6] * 3 + [11] * 3
    for position, rows in table.groupby("position"):
        values, ids = probabilities[position].topk(3)
        assert rows["rank"].tolist() == [1, 2, 3]
        assert rows.token.tolist() == oracle.reference(oracle.TINY)[1].convert_ids_to_tokens(ids)
        assert rows.probability.tolist() == pytest.approx(values.tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("example", "top"),
    [
        (PARIS, {"place": 0.531, "city": 0.316}),
        (CRICKET, {"sportsman": 0.098, "cricketer": 0.074}),
        (NO_CLUE, {"coward": 0.045}),
        (NO_STOP, {".": 0.944}),
    ],
)
def test_the_examples_say_what_was_measured_with_transformers(base, example, top):
    table = base.fill_mask(example.text, top_k=len(top))
    assert dict(zip(table.token, table.probability, strict=True)) == pytest.approx(top, abs=6e-4)


@pytest.mark.parametrize("spelling", ["[mask]", "[MASKED]", "<mask>", "___", "______", "[ Mask ]"])
def test_masks_as_people_type_them(tiny, spelling):
    ours = tiny.fill_mask(f"I am a {spelling}.", f"{spelling} too.")
    assert ours.equals(tiny.fill_mask("I am a [MASK].", "[MASK] too."))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("She wore a mask in __init__.", {}, "has no mask"),
        ("\u200b ", {}, "nothing to read"),
        (None, {}, "must be a string"),
        ("word " * 510 + "[MASK]", {}, "513 tokens"),
        ("A [MASK].", {"top_k": 0}, "top_k"),
    ],
    ids=["no mask", "empty", "no string", "too long", "top_k"],
)
def test_refusals_name_their_cause(tiny, text, options, message):
    with pytest.raises(bv.ExplorerError, match=message):
        tiny.fill_mask(text, **options)


def test_a_model_without_the_head_gives_no_scores(headless):
    with pytest.raises(bv.ExplorerError, match="no MLM head"):
        headless.fill_mask("A [MASK].")


def test_a_hidden_word_gets_a_mask_for_each_piece(tiny):
    found = probs_by_position(tiny, Cloze("The beekeeper saw a ___.", masked_words=(2,)))
    assert list(found) == [2, 3, 6]
    close(torch.stack(list(found.values())), expected("The [MASK] [MASK] saw a [MASK].")[[2, 3, 6]])


def test_any_words_rank_is_its_place_in_the_sorted_vocabulary(tiny):
    probabilities = probs_by_position(tiny, Cloze(NO_CLUE.text))[4]
    order = expected(NO_CLUE.text)[4].argsort(descending=True).tolist()
    for word in ("Cricketer", " man ", "##ing"):
        (token_id,) = fill_mask.token_ids_of(tiny.tokenizer, word)
        guess = fill_mask.prediction_for(tiny.tokenizer, probabilities, token_id)
        assert (guess.token, guess.rank) == (word.strip().lower(), order.index(token_id) + 1)


def test_revealing_words_is_the_same_as_typing_them(tiny):
    cloze = Cloze("I am a [MASK] now.", "A beekeeper came")
    typed = {
        (0, False): ("I am a [MASK]", None),
        (0, True): ("I am a [MASK].", None),
        (1, True): ("I am a [MASK] now.", None),
        (2, True): ("I am a [MASK] now.", None),
        (3, False): ("I am a [MASK] now.", "A"),
        (4, True): ("I am a [MASK] now.", "A beekeeper."),
        (5, True): ("I am a [MASK] now.", "A beekeeper came"),
    }
    for (count, stop), texts in typed.items():
        close(probs_by_context(tiny, cloze, 4, tuple(range(6)), stop)[count], expected(*texts)[4])


def test_a_long_text_gets_few_reveal_steps(tiny):
    encoded = Cloze("word " * 400 + "[MASK] " + "word " * 100).encode(tiny.tokenizer)
    steps = reveal_steps(encoded, 401)
    assert 0 < sum(len(truncate_after(tiny.tokenizer, encoded, 401, step, True)) for step in steps) < 1_600


def test_each_layer_is_read_by_the_same_head(tiny):
    hidden = torch.cat(oracle.outputs(oracle.TINY, CRICKET.text)[1].hidden_states)[:, 4]
    with torch.no_grad():
        theirs = oracle.reference(oracle.TINY)[0].cls.predictions(hidden).softmax(dim=-1)
    close(logit_lens(tiny, Cloze(CRICKET.text), 4), theirs)


@pytest.mark.parametrize(
    ("text", "closing"), [("I am a ___", [4]), ("I am a ___.", []), ("[CLS] a ___ [SEP] ___ b [SEP]", [2])]
)
def test_a_mask_that_ends_a_sentence_is_noticed(tiny, text, closing):
    assert sentence_final_masks(tiny.tokenizer, encode_with_masks(tiny.tokenizer, text)) == closing


@pytest.mark.parametrize(
    ("text", "word"), [("The unflappable crows flew because of thunder", 3), ("a", 1), ("🙂", 1), ("[PAD]", None)]
)
def test_the_word_that_is_hidden_as_an_example(tiny, text, word):
    assert pick_word_to_mask(tiny.tokenizer.encode(text)) == word


def test_a_followed_word_gets_a_bar_however_low_it_ranks():
    top = [
        fill_mask.TokenPrediction(rank, token, 0.4 / rank, rank) for rank, token in enumerate(["<", "1", "c"], start=1)
    ]
    figure = prediction_bars(top, fill_mask.TokenPrediction(9, "owl", 0.000032, 1382), LIGHT)
    figure = oracle.checked(figure)
    assert figure.layout.yaxis.ticktext == ("&lt;", "1", "<b>owl</b>")
    assert figure.data[0].text[-1] == "<b>0.000032, rank 1,382</b>"


def row(**logits):
    return torch.tensor([float(logits.get(token, 0)) for token in oracle.VOCABULARY]).softmax(dim=0)


def test_guesses_that_tie_or_saturate():
    owls, even, both = oracle.VOCABULARY.index("owls"), row(), row(owls=3, crow=3)
    assert "no favourite: each of its 65 tokens has probability 0.015" in str(
        readings.top_prediction(TOKENIZER, even, owls)
    )
    assert "“owls” ranks 1 of 65 (tied with 1 other)" in str(readings.top_prediction(TOKENIZER, both, owls))
    sure = str(readings.top_prediction(TOKENIZER, row(crow=14, owls=-1), owls))
    assert sure == "The top prediction is “crow”, with probability 0.9999. “owls” ranks 65 of 65, with 0.00000031."
    assert "stays at rank 1 (tied with 1 other)" in str(readings.both_sides(TOKENIZER, even, both, owls, 0))
    top, its = top_predictions(TOKENIZER, even, 1)[0], prediction_for(TOKENIZER, even, owls)
    assert "ranks “owls” 1 (tied with 64 others)" in str(readings.beside_gpt(even, top, its, even, its))

    def layers(*rows):
        return str(readings.logit_lens(TOKENIZER, torch.stack(rows), owls))

    assert "No prediction leads in the end" in layers(even, both)
    assert "“owls” starts at rank 1 (tied with 64 others) and leads from layer 2" in layers(even, both, row(owls=1))
    assert "“crow” leads from the input on. “owls” starts and ends at rank 2." in layers(*[row(crow=2, owls=1)] * 2)


def test_the_guess_formula_names_the_models_own_parts():
    own = readings.formula(Config(activation="relu", tie_embeddings=False), is_generative=False)
    assert [part in own for part in ("ReLU", "U^", "GELU", "embeddings")] == [True, True, False, False]


def page(**query):
    return run("fill-mask", model="bert-tiny", **query)


def click_word(view, number):
    view.all(Picture)[0].on["click"](number)
    return again(view)


def test_the_exported_guesses_are_transformers(tiny):
    table = page(text="The [MASK] flew.", word="owl").tables["The likeliest tokens"]
    theirs = expected("The [MASK] flew.")[2]
    assert table.token_id[:10].tolist() == theirs.topk(10).indices.tolist()
    assert "owl" in table.token.tolist()
    close(torch.tensor(table.probability), theirs[table.token_id.tolist()].double())


def test_each_exported_step_of_the_reveal_is_the_cut_text(tiny):
    view = page(text="The [MASK] flew home", view="sides", stop=False)
    for count, _, token_id, probability in view.tables["Probabilities as words are revealed"][
        ["words revealed", "token", "token_id", "probability"]
    ].itertuples(index=False):
        text = " ".join(["The [MASK]", "flew", "home"][: count + 1])
        assert probability == pytest.approx(expected(text)[2, token_id].item(), rel=2e-3)


def test_hidden_words_and_the_chosen_mask_end_with_their_text_and_their_model(tiny):
    def chosen():
        return page(text="the dog chased the other dog.", hide="3,6", mask=2, reveal=1, word="cat")

    typed, example, other = enter(chosen(), "Sentence", "a b c d e f g"), click(chosen(), "Paris"), chosen()
    switch_to(other.settings, other.model_settings, "toy")
    assert [set(view.settings.values) - {"model", "text"} for view in (typed, example, other)] == [
        {"word"},
        set(),
        {"word"},
    ]


def test_a_click_on_a_word_that_was_just_typed_over_hides_nothing(tiny):
    view = page(text="the dog chased the other dog.", hide=3)
    assert click_word(view, 6).settings.values["hide"] == "3,6"
    controls(view)["Sentence"].on_change("Owls hunt mice in the dark.")
    assert "hide" not in click_word(view, 6).settings


def test_a_full_stop_keeps_the_hidden_words_and_what_was_just_typed(tiny):
    view = click(page(text="I am a [MASK]", pair="Owls hunt mice.", hide=7), "Add a full stop")
    assert view.about == {"text": "I am a [MASK].", "pair": "Owls hunt mice.", "model": "bert-tiny", "masked": "hunt"}
    view = page(text="I am a [MASK]")
    controls(view)["Sentence"].on_change("She is a [MASK]")
    assert click(view, "Add a full stop").settings.values["text"] == "She is a [MASK]."


def test_a_blank_sentence_leaves_the_ways_on(tiny):
    view = enter(page(), "Sentence", " ")
    assert "nothing to read" in view.notices
    assert {"Paris", "2. Bidirectional or left only", "Take the clue away: where is “cricketer” now?"} <= set(
        buttons(view)
    )


def test_no_guess_shows_before_the_room_has_guessed(tiny):
    view = page(present=True, guess=True)
    assert not view.reading
    assert not view.tables
    assert not any(chip["below"] for chip in view.all(Picture)[0].data["chips"])
    assert click(view, "What will the model say? Guess, then click").reading == page().reading


def test_the_questions_are_judged_as_transformers_would(tiny):
    tokenizer = oracle.reference(oracle.TINY)[1]
    word = tokenizer.convert_tokens_to_ids(checks.WORD)
    before, after = (float(expected(text)[4, word]) for text in (checks.WITHOUT_CLUE, checks.WITH_CLUE))
    reason = answer(page(), 1, "It rises" if after > before else "It falls")[1]
    assert reason.right
    assert [float(value) for value in reason.reading.values.values()] == pytest.approx([before, after], abs=1e-3)
    top = tokenizer.convert_ids_to_tokens(int(expected(checks.UNFINISHED)[4].argmax()))
    reason = answer(page(), 2, "A punctuation mark")[1]
    assert (reason.right, reason.reading.values["top"]) == (not top.isalnum(), top)


def test_on_the_default_model_the_questions_clue_helps(base):
    assert answer(run("fill-mask"), 1, "It rises")[1].right


@pytest.fixture
def writer(tmp_path):
    save_random(tmp_path, "GPT2", "GPT2LMHeadModel", half=False, bare=False)
    (opening := MODEL_STORE.open(str(tmp_path))).done.wait()
    return opening.model


def test_many_passes_are_one_long_job(tiny, writer, monkeypatch):
    jobs, work = [], View.compute_long
    monkeypatch.setattr(View, "compute_long", lambda view, *args: jobs.append(args[1].__name__) or work(view, *args))

    def long_jobs(**query):
        jobs.clear()
        assert run("fill-mask", **query).reading
        return jobs

    many = {"text": "a ___ b ___ c ___ d ___ e", "mask": 4}
    assert long_jobs(model="bert-tiny", **many) == long_jobs(model=writer.name, text="a ___ b") == []
    assert long_jobs(model="bert-tiny", view="sides") == ["probs_by_context"]
    assert long_jobs(model="bert-tiny", view="gpt", writer=writer.name, **many)[0] == "next_token_probs"
    assert long_jobs(model=writer.name, view="layers", **many) == ["probs_by_position"]


def test_a_writer_reports_each_pass_and_need_not_repeat_them(writer):
    cloze, heard = Cloze("a ___ b ___ c ___"), []
    found = probs_by_position(writer, cloze, lambda *progress: heard.append(progress))
    assert heard == [(0, 3), (1, 3), (2, 3)]
    written = tuple(int(row.argmax()) for row in found.values())
    for position, row in found.items():
        rows = logit_lens(writer, cloze, position, written)
        assert torch.equal(rows, logit_lens(writer, cloze, position))
        close(rows[-1], row)


@torch.no_grad()
def test_a_word_of_several_tokens_gets_their_product_from_gpt_2(tiny):
    MODEL_STORE.open("distilgpt2").done.wait()
    theirs = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    ids = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")("I am a cricketer").input_ids
    probs = theirs(torch.tensor([ids])).logits[0, 2:-1].softmax(dim=-1)
    expected = float(probs[range(len(probs)), ids[3:]].prod())
    view = run("fill-mask", model="bert-tiny", view="gpt")
    first = view.tables["The likeliest tokens"].query("token == 'cricketer'").iloc[0]
    assert (first.input, first.probability) == ("distilgpt2: trained left to right", pytest.approx(expected, rel=1e-3))
    assert f"in {len(probs)} tokens" in view.reading
    assert first["rank"] == pytest.approx(1 + int((probs[0] > expected).sum()), abs=2)
    assert f"would rank {first['rank']:,}" in view.reading


def test_a_model_that_marks_spaces_is_told_whose_the_hashes_are(tiny):
    MODEL_STORE.open("distilgpt2").done.wait()
    for model, text, said in (
        ("distilgpt2", "Unflappable", True),
        ("distilgpt2", "The cat", False),
        ("bert-tiny", "Unflappable", False),
    ):
        assert ("this app's mark" in words(run("fill-mask", model=model, text=f"{text} ___"))) == said
