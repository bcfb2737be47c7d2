"""Questions about a file, and fine-tuning on pairs, in a browser."""

import io
import zipfile

import torch
from playwright.sync_api import expect

from tests import oracle
from tests.browser.test_finetune import upload
from tests.classifiers import texts
from tests.pages.finetune.test_finetune import their_model
from tests.text.files.test_files import delimited
from tests.training.test_finetune_pairs import TABLE


def test_pairs_are_trained_on_reopened_and_tried(user, tmp_path):
    user.open("/finetune", data="own", steps=4)
    upload(user, "pairs.tsv", f"{TABLE}24\tThe mill was sold.\tWho knows?\t-1\n")
    user.expect_alert("may be a class")
    user.settle().main.get_by_label("Meaning 1").click()
    user.page.get_by_role("option", name="no label").click()
    user.expect_reading("Read 24 pairs with 2 labels.")
    user.settle().click("Train")
    expect(user.main).to_contain_text("of 4 unseen rows right")
    user.page.reload()
    with user.page.expect_download() as download:
        user.settle().click("Download this run")
    zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())).extractall(tmp_path)
    model, tokenizer = their_model(next(tmp_path.rglob("config.json")).parent)

    user.click("Try a sentence").settle().type(first := "The barn was painted.")
    user.settle().type(second := "It is poor.", "Second sentence")
    with torch.no_grad():
        chance, label = model(**tokenizer(first, second, return_tensors="pt")).logits[0].softmax(-1).max(dim=0)
    expect(user.main).to_contain_text(f"It says {model.config.id2label[int(label)]}, with probability {chance:.3f}.")


def test_a_second_model_without_names_is_asked_about(user, tmp_path):
    oracle.save_random_bert(tmp_path / "nameless", "BertForSequenceClassification")
    rows = [(text, ("negative", "positive")[at % 2], "AB"[at > 5]) for at, text in enumerate(texts(12))]
    user.open("/data", view="models", against=str(tmp_path / "nameless")).click("Open that folder")
    user.settle().click("Use your own file")
    content = delimited([("text", "mood", "shop"), *rows]).encode()
    user.page.locator("input[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
    user.expect_alert("For model B: It is not clear")
    user.page.keyboard.press("Escape")
    for number in (1, 2):
        user.settle().main.get_by_label(f"Meaning {number}").locator("visible=true").first.click()
        user.page.get_by_role("option", name=f"LABEL_{number - 1}").click()
    user.expect_reading("fixes")
