"""What the app asks before it opens a model, and that the link keeps the answers."""

import pytest
from playwright.sync_api import expect

from tests import oracle
from tests.browser.driving import running_app
from tests.browser.test_models import open_other
from tests.checkpoints.test_unclear_folders import MULTI, save_adapter
from tests.fake_hub import COMMIT


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_folders_questions_and_a_newer_commit(visit, fake_hub, folder, tmp_path):
    save_adapter(tmp_path / "base", both := tmp_path / "spam")
    oracle.save_random_bert(both, "BertForSequenceClassification", seed=5)
    with running_app("--model", "test/small", env=fake_hub.environment(tmp_path / "cache")) as url:
        user = visit(url).open("/tasks", model=both, text="the owls hunt")
        user.click("Open that folder")
        user.expect_alert("holds both a whole model and a LoRA adapter")
        user.click("The adapter, on its base")
        user.expect_alert("What do they mean?")
        user.page.get_by_label("Their names, in order").press_sequentially("ham, junk")  # and no Enter
        user.click("Any number of labels (sigmoid)")
        user.expect_query(model=f"{both}|use=adapter|problem_type={MULTI}|labels=ham,junk")
        user.page.reload()
        expect(user.page.get_by_text("junk", exact=True).first).to_be_visible()

        fake_hub.folders["test/mine"] = folder
        user.open(model="toy")
        open_other(user, "test/mine")
        user.click("Download it (under 1 MB)")
        expect(user.viewer).to_be_visible()
        oracle.save_random_bert(folder, seed=1)
        fake_hub.commit = "2" * 40
        open_other(user, "test/mine ")
        user.expect_alert("The hub has a newer commit of test/mine")
        user.click("Keep the older one")
        user.expect_query(model=f"test/mine@{COMMIT}")
        expect(user.viewer).to_be_visible()
