import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from bertviz_core.checkpoints.home import RECORDED
from tests.pages.finetune.test_finetune import ROWS, TOPICS, their_logits

MARKUP = "![x](/probe.png) $x$ <b>"


def upload(user, name, content):
    box = user.main.get_by_test_id("stFileUploaderDropzoneInput").first
    box.set_input_files({"name": name, "mimeType": "text/csv", "buffer": content.encode()})


def choose(user, menu, option):
    user.main.get_by_test_id("stSelectbox").filter(has_text=menu).get_by_role("combobox").click()
    user.page.get_by_role("option", name=option).click()


@pytest.mark.quick
def test_it_opens_on_the_recording(user):
    report = json.loads((RECORDED / "reviews" / "history.json").read_text())["report"]
    right = sum(row[truth] > 0.5 for row, truth in zip(report["probabilities"], report["truth"], strict=True))
    user.open("/finetune", weights="melted")
    user.expect_alert("melted")
    expect(user.main).to_contain_text(f"It gets {right} of {len(report['truth'])} unseen rows right")
    expect(user.main).to_contain_text("model-labelled")
    user.click("Try a sentence")
    user.expect_alert("no trained weights")


def test_an_uploaded_csv_is_corrected_trained_on_and_asked(user, tmp_path):
    lines = [f"{text};{topic.title()};{'AB'[number % 2]}" for number, (text, topic) in enumerate(ROWS)]
    user.open("/finetune", data="own", weights="frozen", steps=20)
    user.click("Train").expect_alert("no rows to train on yet")
    upload(user, "topics.csv", "\r\n".join(["\ufefftext;kind;shelf", *lines, f"{MARKUP};;A"]))
    user.expect_alert("the label is unclear")
    choose(user, "Label column", "2: kind")
    expect(user.main).to_contain_text("Read 60 rows with 3 labels.")
    user.expect_reading("Skipped 1, named below.")
    expect(user.main).to_contain_text("topics.csv, line 62: skipped, no label.")

    choose(user, "Rows", "Reviews")  # the upload box leaves the page, and the file must not
    expect(user.main).not_to_contain_text("Read 60 rows")
    choose(user, "Rows", "My own")
    expect(user.main).to_contain_text("Read 60 rows with 3 labels.")

    user.settle().click("Train")
    expect(user.main).to_contain_text("of 12 unseen rows right")
    user.click("How far the weights moved")
    expect(user.main).to_contain_text("The encoder moved by exactly 0.")
    with user.page.expect_download() as download:
        user.click("Download this run")
    zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())).extractall(tmp_path)
    folder = next(tmp_path.rglob("config.json")).parent

    user.click("Try a sentence")
    for text in ("More snow is coming.", MARKUP):
        user.settle().type(text)
        chance, label = their_logits(folder, [text])[0].softmax(-1).max(dim=0)
        expect(user.main).to_contain_text(f"It says {list(TOPICS)[label]}, with probability {chance:.3f}.")
    user.type(" ")
    user.expect_alert("nothing to read")


def test_pasted_rows_survive_a_refusal(user):
    user.open("/finetune", data="own")
    box, pasted = user.page.get_by_label("Or paste them"), "\n".join(f"{text}\t{label}" for text, label in ROWS[15:25])
    box.fill(pasted)
    box.blur()
    user.expect_alert("there are 10")
    expect(box).to_have_value(pasted)
    user.click("Train").expect_alert("cannot be trained on yet")
    assert "run" not in user.settle().query


def test_rows_that_were_pasted_without_enter_are_trained_on_and_return_after_a_reload(user):
    pasted = "\n".join(f"{text}\t{label}" for text, label in ROWS)
    user.open("/finetune", data="own", base="toy", steps=2).page.get_by_label("Or paste them").fill(pasted)
    user.click("Train").expect_reading("of 12 unseen rows right")
    assert "soup" not in user.page.url
    user.page.reload()
    user.expect_reading("of 12 unseen rows right")
    expect(user.page.get_by_label("Or paste them")).to_have_value(pasted)
    user.go_to("Tokens").go_to("Fine-tune").expect_reading("of 12 unseen rows right")
    expect(user.page.get_by_label("Or paste them")).to_have_value(pasted)


def test_one_button_trains_three_ways(user):
    user.open("/finetune", base="toy", steps=4, view="moved")
    user.click("Compare all three")
    expect(user.readings.filter(has_text="moved most")).to_have_count(2)
    expect(user.readings.filter(has_text="exactly 0")).to_have_count(1)
    assert len(user.query["run"].split(",")) == 3
