"""The class code, as students and a teacher meet it."""

import os
import re

import segno
from playwright.sync_api import expect

from bertviz_core.decks import lecture
from bertviz_core.ui.lecture import presenting
from tests.browser.driving import running_app
from tests.rooms import present

OPTIONS = ("--classroom", "--class-code", "--address=127.0.0.1", "--model=toy", "--offer=toy", "--device=cpu")


def test_a_class_is_joined_by_scanning_or_typing_and_its_code_can_be_changed(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    with running_app(*OPTIONS, env=dict(os.environ)) as url:
        link, code = re.search(r"join at (\S+code=(\w+))", url.log.read_text("utf-8")).groups()
        phone, laptop, teacher = visit(url, 390, 800), visit(url), visit(url)
        present()
        phone.page.goto(link)
        phone.click("crow")
        expect(phone.page.locator("#own")).to_contain_text("Your answer: “crow”")

        laptop.page.goto(f"{url}/tokens?text=i+like+chess")
        laptop.type("nonsense", "Class code")
        expect(laptop.page.get_by_role("alert")).to_contain_text("not this class’s code")
        laptop.type(code.lower(), "Class code")
        expect(laptop.page.get_by_label("Sentence", exact=True)).to_have_value("i like chess")
        laptop.settle().click("Join")
        expect(laptop.page.get_by_role("dialog")).to_contain_text(f"Class code {code}")
        expect(laptop.page.get_by_text("Change the code")).to_have_count(0)
        laptop.page.keyboard.press("Escape")

        here = lecture.current_step()
        teacher.page.goto(f"{url}/join?token={(tmp_path / 'teacher-key').read_text()}")
        teacher.page.goto(f"{url}/{presenting.step_url(here.deck_id, here.step)}")
        shown = teacher.page.locator(".poll .code")
        expect(shown).to_contain_text(code)
        qr_code = segno.make(link, micro=False).svg_data_uri(border=2, light="#fff")
        expect(shown.locator("img")).to_have_attribute("src", qr_code)
        teacher.settle().main.get_by_role("button", name="Join", exact=True).click()
        teacher.page.get_by_text("Change the code").click()
        teacher.click("Make a new code")
        expect(dialog := teacher.page.get_by_role("dialog")).not_to_contain_text(code)
        expect(dialog).to_contain_text(new := (tmp_path / "class-code").read_text())
        teacher.page.keyboard.press("Escape")
        expect(shown).to_contain_text(new)

        phone.type(new, "Class code")
        expect(phone.page.locator("#own")).to_contain_text("Your answer: “crow”")
        laptop.type("i like cats")
        laptop.type(new, "Class code")
        expect(laptop.main.locator("h1")).to_be_visible()
        assert "/tokens" in laptop.page.url
        for user in (phone, laptop, teacher):
            user.page.goto("about:blank")
