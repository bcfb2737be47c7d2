"""The Pre-train page, and its models on the other pages."""

import json

import pytest
from playwright.sync_api import expect

from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.ui.registry import ROUTES
from tests import oracle
from tests.browser.driving import running_app

TOY = RECORDED / "toy"
DOCUMENTS = "\n\n".join(
    f"Owls hunt mice near barn {barn} at night. They sleep in oak {barn} by day. ![x](/probe.png) <b> $x$ is odd."
    for barn in range(20)
)


def wait_for_training(user, runs=1):
    player = user.page.get_by_test_id("training-player")
    user.page.wait_for_function("new URLSearchParams(location.search).has('run')")
    expect(player).to_have_attribute("data-status", ",".join(["finished"] * runs), timeout=240_000)
    return user.query["run"].split(",")


def upload(user, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    user.main.locator("input[type=file]").set_input_files(file)


@pytest.mark.quick
def test_it_opens_on_the_recording_and_the_stories_can_be_read(user):
    user.open("/pretrain").click("Skip to the end")
    frames = json.loads((TOY / "history.json").read_text())["frames"]
    flat = max(frame["step"] for frame in frames if frame["metrics"]["nsp_accuracy"] < 0.6)
    user.expect_reading(f"{frames[-1]['metrics']['masked_accuracy']:.0%} of held-out masked words")
    user.expect_reading(f"flat until step {flat:,}")
    chance = oracle.outputs(TOY, "I am a [MASK].", "I like playing cricket.")[1].prediction_logits[0, 4].softmax(-1)
    expect(user.main.locator(".example [data-mark=right]").first).to_contain_text(f"cricketer{chance.max():.2f}")

    user.open("/pretrain", view="stories", stories="held-out", story=150)
    expect(user.main.get_by_label("Story 150", exact=True)).to_contain_text("role")
    expect(user.alerts).to_have_count(0)


def test_an_experiment_trains_two_models_and_reads_their_scores(user):
    user.open("/pretrain", steps=4).click("80/10/10 or always [MASK]?")
    mixed, always = (
        user.page.request.get(f"{user.url}/runs/{run}/frames").json() for run in wait_for_training(user, 2)
    )
    first, second = (f"{run['frames'][-1]['metrics']['without_mask']:.0%}" for run in (mixed, always))
    user.expect_reading(f"80/10/10 gets {first} and always [MASK] {second} (copying the input: ")
    assert mixed["frames"][0]["metrics"] == always["frames"][0]["metrics"]
    fates = [
        {token[2] for frame in run["frames"] for row in frame["batch"] for token in row["tokens"]} - {""}
        for run in (mixed, always)
    ]
    assert fates[0] > fates[1] == {"masked"}


def test_own_documents_survive_a_refusal_and_their_model_works_on_other_pages(user):
    user.open("/pretrain", steps=3, corpus="own").click("Train")
    user.expect_alert("no documents to train on yet")
    upload(user, "short.txt", b"Owls hunt. Mice hide.\n\n* * *\n\nCats nap. Dogs bark.")
    user.expect_alert("too little text")
    expect(user.main).to_contain_text("short.txt, line 3: skipped, no words")
    user.click("Train on these documents").expect_alert("no documents to train on yet")
    assert "run" not in user.settle().query
    upload(user, "![x](probe.png).pdf", b"%PDF-1.7")
    user.expect_alert("is a PDF")
    user.page.get_by_role("button", name="Remove ![x](probe.png).pdf").click()
    user.expect_alert("too little text")
    user.page.get_by_label("Or paste text").fill(DOCUMENTS)
    user.page.get_by_label("Or paste text").press("Control+Enter")
    user.expect_reading("Documents: 22. Sentences: 64.")

    user.go_to("Positions").go_to("Pre-train").click("Your documents")
    user.expect_reading("Documents: 22.")
    expect(user.page.get_by_label("Or paste text")).to_have_value(DOCUMENTS)
    user.type("3", "Steps")
    user.expect_query(steps="3")
    user.click("Train on these documents")
    (run,) = wait_for_training(user)
    user.expect_reading("After 3 steps")
    expect(user.page.get_by_test_id("training-player")).to_contain_text("held-out documents")

    user.go_to("Attention").pick_model("Pre-train")  # the newest run comes first
    user.expect_query(model=f"run:{run}")
    expect(user.viewer).to_contain_text("[CLS]")
    box = user.page.get_by_label("Sentence", exact=True)
    expect(box).not_to_have_value("The crow flew to the jug because it was thirsty.")
    assert box.input_value().startswith(("Owls hunt", "Cats nap"))
    for title in ("Fill the mask", "Next sentence"):
        user.go_to(title)
        expect(user.main.locator(".js-plotly-plot").first).to_be_visible()
        expect(user.page.get_by_test_id("stAlertContentError")).to_have_count(0)


@pytest.mark.parametrize(
    "route",
    [route for route in ROUTES.values() if route.path not in ("copy-task", "pretrain", "finetune", "deck")],
    ids=lambda route: route.title,
)
def test_every_page_opens_on_the_toy(user, route):
    user.open(f"/{route.path}", model="toy")
    expect(
        user.main.locator("canvas, .js-plotly-plot, .chip, .ladder, .whole, .words, .panel, dl").first
    ).to_be_visible()
    expect(user.page.get_by_test_id("stAlertContentError")).to_have_count(0)
    if route.path != "context":  # its labelled uses are fixed texts, and the page says what the toy cannot spell
        expect(user.alerts.filter(has_text="cannot spell")).to_have_count(0)


def test_with_no_network_and_no_cache_it_starts_on_the_toy(visit, fake_hub, folder, tmp_path):
    fake_hub.folders[oracle.BASE] = folder
    fake_hub.answering.clear()
    with running_app(env=fake_hub.environment(tmp_path / "cache")) as url:
        user = visit(url).open()
        user.expect_alert("so this is the built-in toy")
        expect(user.viewer).to_contain_text("cricketer")
        user.click("Words it knows")
        expect(user.page.get_by_test_id("stPopoverBody")).to_contain_text("violin violinist")
        user.page.keyboard.press("Escape")

        fake_hub.answering.set()
        user.click("Try again")
        expect(user.viewer).to_contain_text("crow")
        expect(user.page.get_by_test_id("stSidebar")).to_contain_text("2 × 3 heads")
        expect(user.alerts.filter(has_text="built-in toy")).to_have_count(0)
