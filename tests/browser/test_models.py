"""Getting a model: the first start, the picker, links and folders."""

from playwright.sync_api import expect

from tests.browser.driving import running_app
from tests.oracle import BASE


def open_other(user, name):
    user.pick_model("Another id or folder")
    user.type(str(name), "Hub id or folder")


def test_the_first_start_shows_the_download_and_a_link_starts_none(visit, fake_hub, folder, tmp_path):
    fake_hub.folders[BASE] = folder
    fake_hub.sending_weights.clear()
    with running_app(env=fake_hub.environment(tmp_path / "cache")) as url:
        user = visit(url)
        user.page.goto(url)
        expect(user.page.locator(".waiting")).to_contain_text("Downloading bert-base-uncased: 0 of 0 MB")
        expect(user.page.get_by_label("Sentence", exact=True)).to_be_visible()
        fake_hub.sending_weights.set()
        expect(user.viewer).to_be_visible()

        fake_hub.requests.clear()
        user.open(model="bert-large-uncased")
        expect(user.page.get_by_role("button", name="Download it (1,345 MB)")).to_be_visible()
        user.open(model="test/small", text="the crow", layer=2, head=3).expect_alert("neither downloaded nor open")
        assert fake_hub.requests == []
        user.click("Open it")
        user.click("Download it (under 1 MB)")
        user.expect_drawn("4:2:3")

        open_other(user, "test/smal")
        user.expect_alert("no public model with that id")


def test_without_a_network_it_says_what_to_do_and_can_try_again(visit, fake_hub, folder, tmp_path):
    fake_hub.answering.clear()
    with running_app("--model", "test/small", env=fake_hub.environment(tmp_path / "cache")) as url:
        user = visit(url).open()
        user.expect_alert("cannot be reached. Connect to the internet")
        fake_hub.answering.set()
        user.click("Try again")
        expect(user.viewer).to_be_visible()


def test_the_picker_lists_sizes_and_the_head_ends_with_its_model(user):
    user.open(layer=9, head=11).expect_drawn("13:9:11")
    expect(user.page.get_by_test_id("stSidebar")).to_contain_text("12 × 12 heads · CPU")
    user.page.get_by_test_id("stSidebar").get_by_role("combobox").click()
    sizes = ["Base", "Cased · 436 MB", "Multilingual · 714 MB", "Large · 1,345 MB", "Tiny · 18 MB"]
    expect(user.page.get_by_role("option")).to_contain_text(sizes)
    user.page.get_by_role("option", name="Tiny · 18").click()
    user.expect_query(model="bert-tiny", layer=None, head=None)
    user.open(model="bert-tiny", layer=9, head=11).expect_drawn("13:2:2")
    user.expect_alert("bert-tiny has no layer 9")
    user.expect_query(model="bert-tiny", layer="2", head="2")


def test_a_linked_folder_opens_only_on_a_click_and_a_broken_one_is_explained(user, folder):
    vocabulary = (folder / "vocab.txt").read_text()
    (folder / "vocab.txt").unlink()
    user.open(model=folder, text="the crow").expect_alert("If it is a folder of yours")
    user.click("Open that folder")
    user.expect_alert("saved without its tokenizer")
    (folder / "vocab.txt").write_text(vocabulary)
    user.click("Try again")
    expect(user.viewer.locator(".chip")).to_have_text(["[CLS]", "the", "crow", "[SEP]"])

    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:5000])
    open_other(user, folder)
    user.expect_alert("model.safetensors is cut off")


def test_a_models_name_is_never_markup(user):
    user.open(model="![x](/probe.png) `<b>$x$").expect_alert("“![x](/probe.png) `<b>$x$”")
    user.click("Use the default model")
    user.expect_drawn("13:9:11")
