import pytest
from playwright.sync_api import expect

PAGE = "/neurons"


@pytest.mark.quick
def test_the_portugal_neuron_changes_the_real_answer(user):
    user.open(PAGE)
    user.expect_reading("“portuguese” falls from 0.932 to 0.666.")
    user.expect_reading("layer 8, neuron 842 is highest on “brazil”")
    expect(user.readings.first).to_be_in_viewport(ratio=1)
    switch = user.page.get_by_role("switch", name="Layer 8, neuron 842")
    switch.press("Space")
    user.expect_reading("With every neuron on, “portuguese” has probability 0.932.")
    expect(switch).to_be_checked()
    expect(switch).to_be_focused()
    user.settle().click("Top 5 off")
    user.expect_reading("falls from 0.932 to 0.181")
    user.settle().page.get_by_role("button", name="Layer 11, neuron 2506").click()
    user.expect_reading("layer 11, neuron 2506 is highest on")
    user.settle().page.go_back()
    user.expect_reading("layer 8, neuron 842 is highest on")


def test_a_file_replaces_the_corpus_and_its_text_stays_text(user, tiny):
    texts = ["Owls hunt <b>mice</b> at night.", "See ![x](/probe.png) now."]
    expected = tiny.top_activations(2, 9, texts)
    user.open(PAGE, model="bert-tiny", view="any", neuron="2-9", source="file")
    file = {"name": "mine.txt", "mimeType": "text/plain", "buffer": "\n\n".join(texts).encode()}
    user.page.locator("input[type=file]").set_input_files(file)
    user.expect_reading(f"In 2 texts, layer 2, neuron 9 is highest on “{expected.token[0]}”")
    user.settle().type("<i>Owls</i>", "Try a sentence on this neuron")
    expect(user.main.locator(".scored .text")).to_have_text([*expected.text, "<i>Owls</i>← tried"])
