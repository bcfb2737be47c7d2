"""The page of decks, and what other pages predict for a class."""

import csv
import io
import re
import subprocess
import sys

import pytest
import torch
import transformers

from bertviz_core.cli import classroom
from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion, read_deck, write_deck
from bertviz_core.errors import DeckError
from bertviz_core.server.identity import visitor
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.training.scheduler import JobScheduler
from bertviz_core.ui import export_menu, predicting
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.registry import ROUTES
from pages.deck.editor import PAGES_WITH_PREDICTIONS
from pages.deck.links import is_view, parse_pasted
from tests import oracle, views
from tests.pages.test_training_views import trained

CHOICES = "Choices, one on each line"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """For decks and answers alone: the runs keep the folder that they first had."""
    for module in ("deck_store", "answers"):
        monkeypatch.setattr(f"bertviz_core.decks.{module}.home_folder", lambda: tmp_path / "home")


def deck_of(*links):
    return deck_store.add(Deck("Week 3", tuple(DeckStep(str(at), link, "secret") for at, link in enumerate(links, 1))))


def first(deck_id):
    return deck_store.load(deck_id).steps[0]


def rows(view):
    return next(part.data["rows"] for part in view.all(Picture) if part.key == "steps")


def test_a_visitor_and_the_projector_see_no_notes():
    deck_id = deck_of("/")
    view = views.run("deck", visitor(), open=deck_id)
    assert "private link" in view.notices
    assert len(view.parts) == 1
    view = views.run("deck")
    assert "secret" not in [control.value for control in views.controls(view).values()]
    assert views.controls(views.click(view, "Show my private notes"))["Private notes"].value == "secret"
    assert "secret" not in [control.value for control in views.controls(views.run("deck", present="true")).values()]


def test_decks_are_made_copied_renamed_and_deleted():
    view = views.click(views.click(views.run("deck"), "Copy the demo"), "Copy")
    assert list(views.controls(view)["Deck"].options["choices"].values()) == [
        "The 15-minute demo",
        "The 15-minute demo (2)",
    ]
    view, copy = views.enter(view, "The deck's title", "*Mine*"), view.settings.values["open"]
    assert deck_store.load(copy) == Deck("*Mine*", deck_store.load_shipped("demo").steps)
    view = views.click(views.click(view, "Delete"), "No, keep")
    assert (len(deck_store.ids()), "Yes, delete" in views.buttons(view)) == (2, False)
    view = views.click(views.click(view, "Delete"), "Yes, delete")
    assert deck_store.ids() == [view.settings.values["open"]] != [copy]


def test_a_file_becomes_a_new_deck_and_a_bad_one_changes_nothing():
    view = views.run("deck", open=(deck_id := deck_of("/", "/tokens")))
    content = export_menu.downloads(view)["Download JSON"].write()
    view = views.enter(view, "A deck's JSON file", [("cut.json", content[:40]), ("new.json", b'{"format": 2}')])
    assert ("damaged" in view.notices, "newer" in view.notices, deck_store.ids()) == (True, True, [deck_id])
    view = views.enter(view, "A deck's JSON file", [("whole.json", content)])
    assert view.settings.values["open"] != deck_id
    assert deck_store.load(view.settings.values["open"]).steps == deck_store.load(deck_id).steps


def test_a_damaged_stored_deck_can_be_downloaded(tmp_path):
    deck_id = deck_of("/")
    (tmp_path / "home" / "decks" / f"{deck_id}.json").write_bytes(b'{"format": 1, "ti')
    view = views.run("deck")
    assert "damaged" in views.errors(view)[0]
    assert export_menu.downloads(view)["Download JSON"].write() == b'{"format": 1, "ti'


def test_two_windows_do_not_undo_each_other():
    deck_id = deck_of("/", "/tokens")
    one, other = views.run("deck"), views.click(views.run("deck"), "Show my private notes")
    one = views.click(views.enter(one, "Title", "New"), "Move down")
    other = views.enter(other, "Private notes", "Later")
    assert [(step.title, step.notes) for step in deck_store.load(deck_id).steps] == [("2", "secret"), ("New", "Later")]
    one = views.click(one, "Remove")
    assert "Too late" in views.enter(other, "Private notes", "Too late").notices
    views.click(one, "Bring back “New”")
    assert [step.title for step in deck_store.load(deck_id).steps] == ["2", "New"]


def test_the_list_tells_steps_of_one_page_apart():
    deck_of("/fill-mask?text=a+%5BMASK%5D", "/fill-mask?text=a+%5BMASK%5D&model=toy", "/data?view=shortcuts")
    assert [row["subtitle"] for row in rows(views.run("deck"))] == [
        "Fill the mask · a [MASK]",
        "Fill the mask · toy · a [MASK]",
        "Your data · shortcuts",
    ]


def test_a_question_can_hide_a_view_that_makes_no_prediction():
    deck_id, label = deck_of("/tokens?text=owls"), "Hide the view until the reveal"
    view = views.click(views.run("deck"), "A choice")
    for hide, link in (True, "/tokens?text=owls&guess=true"), (False, "/tokens?text=owls"):
        view = views.enter(view, label, hide)
        assert (first(deck_id).link, views.controls(view)[label].value) == (link, hide)
        assert presenting.hides_view(lecture.step_state(deck_id, first(deck_id).id), None) == hide


def test_a_question_is_saved_when_it_is_whole_and_a_change_of_kind_loses_nothing():
    deck_id = deck_of("/")
    view = views.enter(views.click(views.run("deck"), "A choice"), "Question for the class", "Who?")
    view = views.enter(view, CHOICES, "crow")
    assert ("from 2 to 8" in views.errors(view)[0], views.controls(view)[CHOICES].value) == (True, "crow")
    view = views.click(views.enter(view, CHOICES, "crow\n\n jug "), "A word")
    assert (first(deck_id).question, views.errors(view)) == (PollQuestion("Who?"), [])
    view = views.click(view, "No question")
    assert first(deck_id).question is None
    views.click(view, "A choice")
    assert first(deck_id).question == PollQuestion("Who?", ("crow", "jug"), "choice")


@pytest.mark.parametrize(
    ("pasted", "link"),
    [
        (
            " http://localhost:8501/fill-mask?text=a+b&present=true&deck=1-2&guess=true",
            "/fill-mask?text=a+b&guess=true",
        ),
        ("https://school.example/bert/?layer=2", "/?layer=2"),
        ("https://school.example/bert/tokens/", "/tokens"),
        ("http://localhost:8501", "/"),
        ("./tokens?text=http://a", "/tokens?text=http%3A%2F%2Fa"),
        ("tokens", "/tokens"),
    ],
)
def test_a_pasted_address_becomes_a_link(pasted, link):
    assert parse_pasted(pasted) == link


@pytest.mark.parametrize(
    "pasted", ["", "/deck", "/nothing", "https://a.example/?q=1", "javascript:1", "http://[", "a b"]
)
def test_anything_else_is_refused(pasted):
    with pytest.raises(DeckError, match="Copy link"):
        parse_pasted(pasted)


def test_a_step_says_what_it_lacks(tiny):
    models = ["bert-tiny", "nobody/nothing", "/no/such/folder", f"run:{'a' * 32}"]
    deck_of(*(f"/?model={name}" for name in models), "/later")
    found = rows(views.run("deck"))
    assert found[0]["problem"] == ""
    for row, words in zip(found[1:], ["download nobody/nothing", "folder", "Its run", "/later"], strict=True):
        assert words in row["problem"]
    assert found[-1]["present"] is None


def test_one_click_asks_for_the_prediction(tiny):
    deck_id = deck_of("/fill-mask?model=bert-tiny&guess=true", "/?model=bert-tiny&text=owls")
    views.click(views.run("deck"), "Ask for its prediction")
    assert first(deck_id).question == views.run("fill-mask", model="bert-tiny").prediction.question
    view = views.click(views.run("deck", step=deck_store.load(deck_id).steps[1].id), "Ask for its prediction")
    assert "makes no prediction" in view.notices


def test_the_answers_are_counted_put_away_and_deleted():
    deck_id = deck_store.add(Deck("A", (step := DeckStep("a", "/", question=PollQuestion("Which?")),)))
    lecture.go_to(deck_id, step.id)
    lecture.run_command("open")
    for voter, word in enumerate(["owl", "owl", "crow"]):
        answer_store().vote(lecture.current_step().rounds[0].id, str(voter), word)
    view = views.click(views.run("deck"), "Start afresh for a new class")
    assert ("3 answers in 1 round" in views.words(view), lecture.current_step().state) == (True, "waiting")
    table = csv.DictReader(io.StringIO(export_menu.downloads(view)["Answers as CSV"].write().decode("utf-8-sig")))
    assert {row["answer"]: row["count"] for row in table} == {"owl": "2", "crow": "1"}
    view = views.click(view, "Delete the answers")
    assert answer_store().all_rounds(deck_id)
    view = views.click(view, "Yes, delete")
    assert (answer_store().all_rounds(deck_id), deck_store.ids()) == ([], [deck_id])
    lecture.run_command("open")
    views.click(views.click(view, "Delete"), "Yes, delete")
    assert (answer_store().all_rounds(deck_id), deck_store.ids(), answer_store().position().deck) == ([], [], "")


def answered(question, *given):
    step = DeckStep("b", "/", question=question)
    lecture.go_to(deck_id := deck_store.add(Deck("A", (DeckStep("a", "/tokens"), step))), step.id)
    lecture.run_command("open")
    for voter, answer in enumerate(given):
        answer_store().vote(lecture.current_step().rounds[0].id, str(voter), answer)
    return views.run("deck", open=deck_id, step=step.id)


@pytest.mark.parametrize("given", [(), ("owl",), ("owl", "owl", "jug")])
def test_a_lecture_that_was_never_left_is_shown_beside_any_deck_and_can_be_ended(given):
    answered(PollQuestion("Which?"), *given)
    view, asked = views.run("deck", open=deck_of("/")), lecture.current_step().rounds[0].id
    told = f"A lecture is still on: “A”, at step 2 of 2. Its question is open to phones, and has {len(given)} answer"
    assert told in view.notices
    lecture.run_command("close")
    assert views.again(view).notices == "A lecture is still on: “A”, at step 2 of 2."
    lecture.run_command("reopen")
    assert (views.click(view, "End the lecture").notices, answer_store().count(asked)) == ("", len(given))
    with pytest.raises(DeckError, match="closed"):
        answer_store().vote(asked, "late", "owl")


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        (lambda view: views.enter(view, CHOICES, "crow\njug"), PollQuestion("Who?", ("crow", "jug"), "choice")),
        (lambda view: views.click(view, "A word"), PollQuestion("Who?")),
        (lambda view: views.click(view, "No question"), None),
    ],
)
def test_a_change_that_would_drop_the_classs_answers_asks_first(change, changed):
    view = change(answered(question := PollQuestion("Who?", ("corw", "jug"), "choice"), "corw", "jug", "jug"))
    assert "The class has given 3 answers to this question" in views.words(view)
    assert (lecture.current_step().step.question, lecture.current_step().state) == (question, "open")
    view = views.click(view, "No, keep it")
    assert (lecture.current_step().step.question, views.controls(view)[CHOICES].value) == (question, "corw\njug")
    view = views.click(views.enter(change(view), "Title", "Meanwhile"), "Yes, change it")
    assert (lecture.current_step().step.question, lecture.current_step().rounds) == (changed, [])
    assert b",corw,1," in export_menu.downloads(view)["Answers as CSV"].write()


def test_a_change_that_keeps_the_answers_is_saved_at_once():
    view = answered(PollQuestion("Who?", ("crow", "jug"), "choice"), "crow")
    views.enter(views.enter(view, CHOICES, "jug\ncrow"), "Question for the class", "Which?")
    assert lecture.current_step().step.question == PollQuestion("Which?", ("jug", "crow"), "choice")
    assert lecture.current_step().visible_tallies()[1].tally == {"crow": 1}
    views.enter(answered(PollQuestion("Who?", ("corw", "jug"), "choice")), CHOICES, "crow\njug")
    assert lecture.current_step().step.question.choices == ("crow", "jug")


def test_new_notes_stay_in_sight_while_they_are_written_and_not_after_a_reload():
    deck_store.add(Deck("A", (DeckStep("a", "/"),)))
    assert views.controls(views.enter(views.run("deck"), "Private notes", "Mine"))["Private notes"].value == "Mine"
    assert "Private notes" not in views.controls(views.run("deck"))


def test_a_damaged_deck_on_the_projector_can_be_ended_mended_and_loaded_again(tmp_path):
    deck_id = answered(PollQuestion("Which?")).settings.values["open"]
    path = tmp_path / "home" / "decks" / f"{deck_id}.json"
    path.write_text(path.read_text().replace('"steps"', '"slides"'))
    view = views.click(views.run("deck"), "End the lecture")
    assert ("still on" in view.notices, "Download its file to fix it" in view.notices) == (False, True)
    mended = export_menu.downloads(view)["Download JSON"].write().replace(b'"slides"', b'"steps"')
    assert [row["title"] for row in rows(views.enter(view, "A deck's JSON file", [("a.json", mended)]))] == ["a", "b"]


def test_damaged_answers_are_named_once_and_the_deck_can_still_be_edited(tmp_path):
    deck_id = deck_of("/")
    (tmp_path / "home" / "answers.sqlite").write_bytes(b"no database" * 100)
    assert views.enter(views.run("deck"), "Title", "New").notices.count("Move that file away") == 1
    assert first(deck_id).title == "New"


def test_what_copy_link_gives_is_taken_for_every_view():
    for path in filter(is_view, ROUTES):
        for query in views.samples(path):
            link = presenting.view_link(path, query)
            assert parse_pasted(f"http://localhost:8501{link}") == link


@pytest.mark.parametrize(
    ("label", "wrong", "advice", "right"),
    [
        ("Title", "a" * 201, "may have 200 characters, and this has 201", "a" * 200),
        ("Link", "/tokens?txet=a", "Paste what Copy link gives", "http://localhost:8501/tokens?text=a"),
        ("Link", "/?text=" + "a" * 60_000, "Use a shorter text", "/?text=a"),
        ("Question for the class", " ", "Type the question", "Which?"),
        (CHOICES, "a\na", "Give from 2 to 8 choices, all different", "a\nb"),
    ],
    ids=lambda value: value[:12],
)
def test_a_refused_box_is_saved_once_its_advice_is_taken(label, wrong, advice, right):
    view = views.enter(answered(PollQuestion("Who?", ("crow", "jug"), "choice")), label, wrong)
    before = lecture.current_step().step
    assert advice in views.errors(view)[0]
    assert (views.errors(views.enter(view, label, right)), lecture.current_step().step == before) == ([], False)


@pytest.mark.parametrize(
    ("lacking", "advice", "mended"),
    [
        ("/later", "Change the link", "/tokens?model=toy"),
        (f"/?model=run:{'a' * 32}", "Its run is not on this computer", f"/copy-task?model=run:{'a' * 32}"),
    ],
)
def test_a_step_lacks_nothing_once_its_link_is_mended(lacking, advice, mended):
    deck_of(lacking)
    assert advice in (view := views.run("deck")).notices
    assert rows(views.enter(view, "Link", mended))[0]["problem"] == ""


def test_a_class_has_a_steps_model_once_it_is_offered(folder, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_CLASS_MODELS", "toy")
    deck_of(f"/?model={folder}", "/?model=nobody/nothing")
    assert all("Start the class with --offer" in row["problem"] for row in rows(views.run("deck")))
    classroom.prepare("toy", [str(folder)])
    assert rows(views.run("deck"))[0]["problem"] == ""


@pytest.mark.slow
def test_a_step_has_its_model_after_the_command_that_it_names(fake_hub, tmp_path, monkeypatch):
    environment = fake_hub.environment(tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache" / "hub"))
    deck_of("/?model=test/small")
    command = re.search("“bert-explorer (.+)”", rows(views.run("deck"))[0]["problem"])[1].split()
    subprocess.run([sys.executable, "-m", "bertviz_core", *command], env=environment, check=True)
    assert rows(views.run("deck"))[0]["problem"] == ""


def test_a_view_without_a_prediction_has_one_with_a_pinned_token():
    deck_id = deck_of(link := "/?model=toy&text=i+like+chess")
    view = views.click(views.run("deck"), "Ask for its prediction")
    assert "a pinned token" in view.notices
    views.click(views.enter(view, "Link", f"{link}&token=2"), "Ask for its prediction")
    assert "“like”" in first(deck_id).question.text


def test_the_counts_on_the_page_are_those_of_the_decks():
    said = views.words(views.run("deck"))
    for name in deck_store.SHIPPED_NAMES:
        text = (deck_store.SHIPPED / f"{name}.json").read_text("utf-8")
        steps, questions = text.count('"link":'), text.count('"question":')
        assert f"{steps} steps, {questions} with a question" in said
    deck_of("/", "/", "/")
    said = views.words(views.click(views.click(views.run("deck"), "Move down"), "Remove"))
    assert ("Step 2 of 2" in said, "1 removed step" in said) == (True, True)


def predicted(path, **query):
    prediction = views.run(path, **query).prediction
    assert path in PAGES_WITH_PREDICTIONS
    assert read_deck(write_deck(Deck("", (DeckStep("", "/", question=prediction.question),)))).steps[0].question == (
        prediction.question
    )
    return prediction


def by_transformers(kind, name, *texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        logits = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(name)(
            **tokenizer(*texts, return_tensors="pt")
        )
    return tokenizer, logits.logits[0].softmax(dim=-1)


def test_attention_predicts_where_the_pinned_token_looks(tiny):
    text = "The owl saw the mouse and then it flew away."
    weights = oracle.attention(oracle.TINY, text)[1][1, 0, 8]
    found = predicted("", model="bert-tiny", text=text, layer=2, head=1, token=8)
    names = ["[CLS]", "the (token 1)", "owl", "saw", "the (token 4)", *text[:-1].split()[4:], ".", "[SEP]"]
    assert [found.value(name) for name in names] == pytest.approx(weights.tolist(), abs=1e-5)
    assert list(found.question.choices) == [names[at] for at in sorted(weights.topk(8).indices.tolist())]
    assert (found.measure, found.value("cat")) == ("attention weight", None)


@pytest.mark.parametrize("path", ["fill-mask", "model"])
def test_a_mask_predicts_any_word_of_one_token(path, tiny):
    tokenizer, chances = by_transformers("MaskedLM", oracle.TINY, "Owls hunt [MASK] at night.")
    query = {"text": "Owls hunt mice at night.", "hide": 3}
    found = predicted(path, model="bert-tiny", **query)
    assert next(iter(found.top)) == tokenizer.convert_ids_to_tokens(int(chances[3].argmax()))
    assert found.value("piano") == pytest.approx(float(chances[3, tokenizer.vocab["piano"]]), rel=1e-3)
    assert [found.value(word) for word in ("unflappable", "two words", "🦉", "")] == [None] * 4
    assert found.texts[0] == "Owls hunt [MASK] at night."


def test_a_cut_changes_the_whole_models_prediction(tiny):
    query = {"model": "bert-tiny", "text": "Owls hunt [MASK] at night."}
    intact, cut = predicted("model", **query), predicted("model", **query, cut="1-2-3,2-2-3")
    word = next(iter(cut.top))
    assert cut.value_of_other(word) == pytest.approx(cut.top[word]) != pytest.approx(intact.value(word))


@pytest.mark.parametrize("path", ["next-sentence", "model"])
def test_a_pair_predicts_a_verdict(path, tiny):
    chances = by_transformers("NextSentencePrediction", oracle.TINY, "Owls hunt.", "Tax is due.")[1]
    found = predicted(path, model="bert-tiny", text="Owls hunt.", pair="Tax is due.")
    assert found.question.choices == ("IsNext", "NotNext")
    assert [*map(found.value, found.question.choices)] == pytest.approx(chances.tolist(), abs=1e-4)


@pytest.mark.parametrize("path", ["tasks", "model"])
def test_a_classifier_predicts_a_label(path, tmp_path):
    oracle.save_random_bert(folder := tmp_path / "model", "BertForSequenceClassification")
    MODEL_STORE.open(str(folder)).done.wait()
    found = predicted(path, model=folder, text="owls")
    chances = by_transformers("SequenceClassification", folder, "owls")[1]
    assert [*map(found.value, found.question.choices)] == pytest.approx(chances.tolist(), abs=1e-4)


def test_many_and_long_labels_still_make_a_question():
    found = predicting.of_label("?", [("x" * 200 + str(at), at / 100) for at in range(12)])
    assert len({choice for choice in found.question.choices if len(choice) <= 100}) == 8
    assert sorted(map(found.value, found.question.choices)) == [at / 100 for at in range(4, 12)]
    assert predicting.of_label("?", [("only", 1.0)]) is None


@pytest.mark.slow
def test_writing_predicts_the_next_word_in_its_likeliest_spelling():
    tokenizer, chances = by_transformers("CausalLM", "distilbert/distilgpt2", "She flew to")
    for path in ("write", "model"):
        found = predicted(path, model="distilgpt2", text="She flew to")
        assert next(iter(found.top.values())) == pytest.approx(float(chances[-1].max()), rel=1e-3)
        assert found.value("oslo") == pytest.approx(float(chances[-1, tokenizer.vocab["ĠOslo"]]), rel=1e-3)


@pytest.mark.slow
def test_a_fine_tuned_run_predicts_a_label(tmp_path, monkeypatch, request):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    request.addfinalizer((jobs := JobScheduler(tmp_path / "runs", "cpu", workers=1)).close)
    for module in ("server.runs", "ui.training.launch"):
        monkeypatch.setattr(f"bertviz_core.{module}.jobs", lambda: jobs)
    view, job = trained(views.run("finetune", base="toy", steps=2, part="train"))
    found = predicted("finetune", **view.settings.values | {"view": "sentence", "text": "i like chess"})
    chances = by_transformers("SequenceClassification", job.folder, "i like chess")[1]
    assert [*map(found.value, found.question.choices)] == pytest.approx(chances.tolist(), abs=1e-4)
