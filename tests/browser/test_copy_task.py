"""The Copy task page, and the player that all three training pages share."""

import csv

import pytest
from playwright.sync_api import expect

from bertviz_core.training.recipe import Recipe
from tests.trainers import train


def player(user):
    return user.page.get_by_test_id("training-player")


def frames(user, run):
    return user.page.request.get(f"{user.url}/runs/{run}/frames").json()["frames"]


def test_the_recording_waits_at_its_start_until_it_is_played_or_skipped(user):
    expect(player(user.open("/copy-task"))).to_have_attribute("data-step", "0")
    expect(player(user).locator(".transport").get_by_role("button")).to_have_text(["Play the recording"])
    user.click("Skip to the end").expect_reading("At step 240")
    expect(player(user)).to_have_attribute("data-step", "240")
    user.page.go_back()
    user.expect_reading("At its start")
    expect(player(user)).to_have_attribute("data-step", "0")

    user.click("Play the recording").click("Pause")
    expect(user.main).not_to_contain_text("At step 240")
    user.page.get_by_label("Pace").select_option("No delay")
    user.click("Play").expect_reading("At step 240")
    user.expect_query(part="watch", ending="true")
    user.click("Only 7").expect_reading("not 7")
    expect(player(user)).to_have_attribute("data-step", "240")


def test_the_recording_replays_and_decodes_sequences_it_never_met(user):
    user.open("/copy-task", ending="true")
    expect(player(user)).to_have_attribute("data-step", "240")
    user.click("Reset")
    user.click("Step")
    expect(player(user)).to_have_attribute("data-step", "4")
    user.page.get_by_label("Step to show").fill("121")
    expect(player(user)).to_have_attribute("data-step", "120")
    note = player(user).get_by_text("shows step 120. The rest of the page is about the latest weights, of step 240.")
    expect(note).to_be_visible()
    player(user).evaluate("node => { node.dataset.mark = 'the same node' }")

    expect(user.main).to_contain_text("it writes 5 5 6 6 1 2 3 4 7 10 end, which is right")
    user.click("Step through it")
    expect(user.main).to_contain_text("For symbol 1 of its output, cross-attention looks most at symbol 1")
    for button, reason in (("Only 7", "not 7"), ("As many as 15", "not 15"), ("With a 42", "“42” is read as")):
        user.click(button)
        expect(user.main).to_contain_text(reason)
    expect(player(user.settle())).to_have_attribute("data-mark", "the same node")

    drawing = user.export("The training player", "SVG").path().read_text("utf-8")
    assert all(part in drawing for part in (">120<", "<image", "a recording"))
    assert ">Reset<" not in drawing
    assert user.export("The training player", "PNG").path().read_bytes().startswith(b"\x89PNG")
    rows = csv.DictReader(user.export("Training history", "CSV").path().read_text("utf-8-sig").splitlines())
    assert [float(row["loss"]) for row in rows] == [frame["loss"] for frame in frames(user, "copy")]
    user.page.get_by_label("Step to show").fill("240")
    expect(player(user).locator(".note")).to_be_hidden()


def test_a_run_is_paused_left_reloaded_downloaded_and_loaded(user, tmp_path):
    user.open("/copy-task", task="reverse", steps=5000).click("Train")
    expect(player(user)).to_have_attribute("data-status", "running")
    expect(player(user)).not_to_have_attribute("data-step", "0")
    run = user.query["run"]
    user.go_to("Positions").go_to("Copy task").expect_query(run=run)
    user.page.reload()
    expect(player(user)).to_have_attribute("data-playing", "true")
    user.click("Pause")
    expect(player(user)).to_have_attribute("data-status", "paused")
    trained = frames(user, run)
    assert trained[1]["loss"] == train(Recipe.preset("reverse", steps=5000), until=83).run.frames[1]["loss"]

    with user.page.expect_download() as download:
        user.click("Download this run")
    download.value.save_as(tmp_path / "run.zip")
    user.click("Close it")
    user.expect_query(run=None)
    user.settle().click("Load a run")
    user.page.locator("input[type=file]").set_input_files(tmp_path / "run.zip")
    user.page.wait_for_function("new URLSearchParams(location.search).has('run')")
    assert user.query["run"] != run
    assert frames(user, user.query["run"]) == trained

    user.page.keyboard.press("Escape")
    user.settle().click("Rename").type("Backwards", "The run's name")
    expect(user.main.get_by_test_id("stDataFrame")).to_contain_text("Backwards (")
    user.page.keyboard.press("Escape")
    user.settle().click("Delete").click("Delete it for good").expect_query(run=None)
    expect(user.main.get_by_test_id("stDataFrame")).not_to_contain_text("Backwards (")


@pytest.mark.quick
def test_one_button_trains_with_and_without_positions(user):
    user.open("/copy-task").click("With and without positions")
    expect(player(user)).to_have_attribute("data-status", "finished,finished")
    with_them, without = (frames(user, run)[-1]["metrics"]["exact_match"] for run in user.query["run"].split(","))
    assert with_them >= 0.99
    assert without < 0.01
    user.expect_reading(f"{with_them:.1%}")
    user.click("Close them")
    user.expect_query(run=None)


def test_the_highest_learning_rate_blows_up_with_a_reason(user):
    user.open("/copy-task").click("The highest learning rate: is it faster?")
    user.expect_alert("Training blew up")
    expect(player(user)).to_have_attribute("data-status", "stopped")
    expect(player(user).locator("button.main")).to_have_text("Replay")


def test_a_double_click_on_train_starts_one_run_of_the_typed_steps(user):
    user.open("/copy-task", steps=2, seed=4321).page.get_by_label("Steps", exact=True).fill("3")
    box = user.main.get_by_role("button", name="Train", exact=True).bounding_box()
    for _ in range(2):
        user.page.mouse.click(box["x"] + 10, box["y"] + 10)
        user.page.wait_for_timeout(150)
    expect(player(user)).to_contain_text("Step 3 of 3")
    user.expect_reading("At step 3")
    rows = csv.DictReader(user.export("Your runs", "CSV").path().read_text("utf-8-sig").splitlines())
    assert [row["Steps"] for row in rows if "seed 4321" in row["Run"]] == ["3 of 3"]


def test_the_sidebar_leads_here_in_one_step_of_history(user):
    before = user.open("/tokens", model="toy", text="Owls hunt").page.evaluate("history.length")
    expect(player(user.go_to("Copy task"))).to_be_visible()
    assert user.page.evaluate("history.length") == min(50, before + 1)  # a browser keeps no more
    user.page.go_back()
    expect(user.page.get_by_label("Sentence", exact=True)).to_have_value("Owls hunt")
    user.expect_query(text="Owls hunt")


def test_on_a_phone_the_player_comes_into_view_after_train(user):
    user.page.set_viewport_size({"width": 390, "height": 700})
    pause = player(user.open("/finetune", data="own", base="toy", steps=2)).locator("button.main")
    user.page.get_by_label("Or paste them").fill("\n".join(f"film number {n}\t{'ab'[n % 2]}" for n in range(20)))
    user.main.evaluate("main => main.scrollTo(0, 0)")
    expect(pause).not_to_be_in_viewport()
    user.click("Train")
    user.expect_reading("of 4 unseen rows right")
    expect(pause).to_be_in_viewport()
