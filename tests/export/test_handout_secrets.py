"""What a handout keeps from its reader: an answer until it is asked for, and the teacher's folders for good."""

import re
import shutil

import pytest

from bertviz_core.decks.deck import PollQuestion
from bertviz_core.export.redaction import without_paths
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui import registry
from tests.checkpoints.test_lora import save_adapter
from tests.handouts import every_view, everything_in, handout, step
from tests.oracle import save_random_bert
from tests.stored_runs import jobs, stored

pytestmark = pytest.mark.usefixtures(jobs.__name__)


def in_sight(file):
    return re.sub("<[^>]*>", "", file.partition('id="step-1"')[2].partition("</main>")[0].partition("<details")[0])


def test_a_slider_with_two_handles_is_its_label():
    assert "Of those: 70% masked, 20% random, 10% kept</p>" in handout(
        step("masking", model="toy", view="draw", split="70-20-10")
    )


@pytest.mark.parametrize(
    ("asks", "is_folded"), [({"question": PollQuestion("Which word?")}, True), ({"guess": "true"}, True), ({}, False)]
)
def test_an_answer_is_folded_and_the_text_is_not(asks, is_folded):
    link = {"model": "toy", "text": "i like playing [MASK] ."}
    answer = registry.view("fill-mask", link).reading.partition(". ")[0]
    said = in_sight(handout(step("fill-mask", **link, **asks)))
    assert link["text"] in said
    assert (answer in said) is not is_folded


def test_a_word_that_was_hidden_by_a_click_is_folded_too():
    said = in_sight(handout(step("model", model="toy", text="i like playing chess .", hide=3, guess="true")))
    assert "i like" in said
    assert not all(word in said for word in ("like", "playing", "chess"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("merged into /home/ann/My Models/base.", "merged into base."),
        ("“~/exam 2/bert” and “C:\\Users\\Ann Lee\\bert”", "“bert” and “bert”"),
        ("from \\\\school\\share\\bert (/srv/x)", "from bert (x)"),
        *((text, text) for text in ["80/10/10 and/or org/name", "on /layer or 1/2", "https://example.org/a/b"]),
    ],
)
def test_a_message_keeps_only_a_paths_last_name(message, expected):
    assert without_paths(message) == expected


@pytest.fixture
def private(tmp_path):
    return tmp_path / "Ann's exam é" / ("far away " * 10).strip()


def leaks(file, tmp_path):
    return re.findall(f".{{0,60}}(?:s exam |far away|{re.escape(tmp_path.name)}).{{0,30}}", everything_in(file))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["adapter", "steps", "lent tokenizer"])
def test_no_view_gives_away_a_folder(kind, private, tmp_path, base, tiny):
    if kind == "adapter":
        save_adapter(private, "BertForPreTraining", "BertForSequenceClassification", task_type="SEQ_CLS")
        name = str(shutil.move(private / "adapter", tmp_path / "elsewhere"))
    else:
        for number in (20, 150):
            save_random_bert(private / "trainer" / f"checkpoint-{number}")
        save_random_bert(private / "lender")
        name = f"{private / 'trainer'}" + (f"|{private / 'lender'}" if kind == "lent tokenizer" else "")
    MODEL_STORE.open(name).done.wait()
    assert MODEL_STORE.peek(name)
    as_second = [step("compare", model="toy", sides="models", against=name), step("data", tuned=name)]
    assert not leaks(handout(*every_view(model=name), *as_second, step("tasks", tuned=name)), tmp_path)


@pytest.mark.slow
def test_a_run_does_not_name_the_folder_that_it_started_from(private, tmp_path, jobs):
    save_random_bert(private / "start")
    run_id = stored(jobs.home, base=str(private / "start"))
    jobs.get(run_id).run.problem = f"“{private / 'gone'}” is not there."
    file = handout(step("finetune", run=run_id), step("", model=f"run:{run_id}"))
    assert "Start from: start" in file
    assert not leaks(file, tmp_path)
