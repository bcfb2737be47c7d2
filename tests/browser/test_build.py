from playwright.sync_api import expect

from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import EXERCISES

RIGHT = starter.script() + EXERCISES["attention"].solution


def test_a_student_watches_their_file_and_each_save_is_judged_and_drawn(app, visit, tmp_path):
    (path := tmp_path / "my_bert.py").write_text(starter.script(), "utf-8")
    user = visit(app).open("/build")
    user.page.get_by_label("Your file").fill(str(path))
    try:
        user.click("Watch this file").expect_reading("Not started.")

        path.write_text(RIGHT.replace("softmax(dim=-1)", "softmax(dim=-2)"), "utf-8")
        user.expect_reading("wrong axis")
        user.expect_reading("Yours differs in")
        expect(user.main.locator(".js-plotly-plot")).to_have_count(3)

        user.go_to("Glossary").page.go_back()
        user.expect_reading("wrong axis")
        (draft := tmp_path / "draft").write_text(RIGHT, "utf-8")
        draft.replace(path)  # as many editors save
        user.expect_reading("yours equals the right one")
        expect(user.page.get_by_role("button", name="✓ Attention")).to_be_visible()
        assert user.query["exercise"] == "attention"

        for _ in range(3):  # the watching script reports the stop, just as the page takes that script away
            user.settle().click("Stop watching").page.get_by_label("Your file").fill(str(tmp_path))
            user.click("Watch this file").expect_reading("Passed.")
    finally:
        user.settle().click("Stop watching").page.get_by_label("Your file").wait_for()
