"""The Copy task page, and the player that all three training pages share."""

import pytest
from playwright.sync_api import expect

from bertviz_core.training.recipe import Recipe
from tests.trainers import train


def player(user):
    return user.page.get_by_test_id("training-player")


def frames(user, run):
    return user.page.request.get(f"{user.url}/runs/{run}/frames").json()["frames"]


def test_the_recording_replays_and_decodes_sequences_it_never_met(user):
    user.open("/copy-task")
    expect(player(user)).to_have_attribute("data-step", "240")
    user.click("Reset")
    user.click("Step")
    expect(player(user)).to_have_attribute("data-step", "4")
    user.page.get_by_label("Step to show").fill("121")
    expect(player(user)).to_have_attribute("data-step", "120")

    expect(user.main).to_contain_text("it writes 5 5 6 6 1 2 3 4 7 10 end, which is right")
    user.click("Step through it")
    expect(user.main).to_contain_text("For symbol 1 of its output, cross-attention looks most at symbol 1")
    for button, reason in (("Only 7", "not 7"), ("As many as 15", "not 15"), ("With a 42", "“42” is read as")):
        user.click(button)
        expect(user.main).to_contain_text(reason)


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
    user.click("Load a run")
    user.page.locator("input[type=file]").set_input_files(tmp_path / "run.zip")
    user.page.wait_for_function("new URLSearchParams(location.search).has('run')")
    assert user.query["run"] != run
    assert frames(user, user.query["run"]) == trained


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
