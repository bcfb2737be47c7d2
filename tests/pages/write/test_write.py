"""/write, with tiny random writers, against transformers."""

import io

import numpy as np
import pytest
import torch
import transformers

from bertviz_core.analysis.tasks.generation import GenerationStep, TokenCandidate
from bertviz_core.model.config import Config
from bertviz_core.model.sampling import SamplingParams
from bertviz_core.server import host
from bertviz_core.server.identity import visitor
from bertviz_core.ui import export_menu
from bertviz_core.ui.parts import Code, Link, Text
from pages.attention.formula import formula
from pages.write import readings
from pages.write.step_attention import StepAttention
from tests import views
from tests.pages.write.writers import KINDS, TEXT, sent, written_ids

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


def report(view, step, pick=None, **changes):
    data = sent(view)
    told = {"id": data["id"], "visit": data["visit"], "serial": data["serial"] + 1, "step": step, "pick": pick}
    view.figures[0].on_state["report"](told | changes)
    return views.again(view)


@pytest.mark.parametrize("kind", KINDS)
def test_candidates_cuts_and_tints_are_those_of_transformers(writers, kind):
    writer = writers[kind]
    view = writer.view(temperature=0.5, top_k=5, top_p=0.7, look=2)
    ids, cuts = written_ids(view), set()
    for index, step in enumerate(sent(view)["steps"][:4]):  # Marian's rules force its last token
        logits, looks = writer.after(ids[:index])
        after_k = transformers.TopKLogitsWarper(5)(None, logits[None] / 0.5)
        after_p = transformers.TopPLogitsWarper(0.7)(None, after_k)
        columns = torch.stack([logits, logits / 0.5, after_p[0]]).softmax(dim=1).T
        *rows, others = step["rows"]
        shown = [row["id"] for row in rows]
        assert shown == logits.topk(8).indices.tolist()
        assert np.allclose([row["values"] for row in rows], columns[shown], atol=1e-4)
        assert np.allclose(others["values"], columns.index_fill(0, torch.tensor(shown), 0).sum(dim=0), atol=1e-4)
        for row in rows:
            in_k, in_p = (bool(scores[0, row["id"]].isfinite()) for scores in (after_k, after_p))
            assert row["cut"] == ("" if in_p else "cut by top-p" if in_k else "cut by top-k")
            cuts.add(row["cut"])
        assert np.allclose(step["weights"], looks[1].mean(dim=0), atol=1e-3)
    assert len(cuts) == 3
    assert "of layer 2" in sent(view)["averaged"]


def test_a_rule_of_the_checkpoint_is_named(writers):
    last = sent(writers["marian"].view(length=2))["steps"][-1]
    assert {row["cut"] for row in last["rows"][:-1] if not row["written"]} == {"cut by rules"}
    assert "Its own rules pass over" in (said := "".join(last["reading"]))
    assert "end token" in said


def test_a_pick_is_written_and_followed_and_can_be_undone(writers):
    writer = writers["decoder"]
    before = written_ids(view := writer.view(temperature=0))
    other = sent(view)["steps"][1]["rows"][3]["id"]
    assert "picks" not in report(view, 2, other, id="of another text").settings
    view = report(views.again(view), 2, other)
    assert (view.settings.values["picks"], view.settings.values["step"]) == (f"2-{other}", "2")
    assert written_ids(view)[:3] == [before[0], other, int(writer.after([before[0], other])[0].argmax())]
    assert "".join(sent(view)["steps"][1]["reading"]).startswith("You chose")

    exec(view.all(Code)[-1].source(), names := {})
    assert names["table"].equals(view.tables["Candidates at every step"])
    assert written_ids(views.click(view, "↶ Undo my pick")) == before


def test_picks_end_with_what_they_were_made_in(writers):
    def picked():
        return writers["decoder"].view(picks="1-30,3-31", step=3)

    assert views.click(picked(), "Sample again").settings.values["picks"] == "1-30"
    assert report(picked(), 2, 32).settings.values["picks"] == "1-30,2-32"
    for label, value in (("Sentence", "The crow"), ("Chat template", True)):
        assert not {"picks", "step"} & set(views.enter(picked(), label, value).settings.values)
    assert "picks" not in views.enter(picked(), "The model that writes", str(writers["t5"].folder)).settings


@pytest.mark.parametrize("picks", ["1", "0-3", "1-99999", "61-3", "1-3,1-4", "1--3", "a-b", "9-3"])
def test_a_links_wrong_picks_are_reported(writers, picks):
    view = writers["decoder"].view(picks=picks)
    assert "picks" in view.notices
    assert "picks" not in view.settings
    assert not any(step["picked"] for step in sent(view)["steps"])


def test_a_seed_repeats_and_the_python_gives_the_same(writers):
    view = writers["decoder"].view(temperature=2, top_k=0, top_p=1, seed=7, chat="true")
    exec(view.all(Code)[-1].source(), names := {})
    assert names["written"].ids == written_ids(view) != written_ids(views.click(view, "Sample again"))


def test_the_templates_tokens_are_marked(writers):
    writer = writers["decoder"]
    data = sent(writer.view(chat="true"))
    theirs = writer.tokenizer.apply_chat_template([{"role": "user", "content": TEXT}], add_generation_prompt=True)
    assert len(data["prompt"]) == len(theirs["input_ids"] if hasattr(theirs, "keys") else theirs)
    own = "".join(label for label, added in zip(data["prompt"], data["template"], strict=True) if not added)
    assert own.replace("##", "").replace("␣", "") == TEXT.replace(" ", "")
    assert not any(sent(writer.view())["template"])
    assert "no chat template" in writers["t5"].view(chat="true").notices


def test_limits_are_said(writers):
    writer = writers["decoder"]
    assert "129 at most" in views.errors(writer.view(text="a " * 140))[0]
    assert "room for only 2 more tokens" in writer.view(text=" ".join("a" * 127)).notices
    assert "from 1 to 60" in writer.view(length=61).notices
    assert "ends at step 5" in writer.view(step=9).notices


@pytest.mark.parametrize("kind", ["t5", "marian"])
def test_the_exports_hold_cross_attention_and_say_so(writers, kind):
    writer = writers[kind]
    ids, last = written_ids(writer.view()), len(writer.after([])[1])
    view = writer.view(view="heads", layer=last, head=2)
    assert not view.settings.notices
    files = {
        file.name.rpartition(".")[2]: file for title, file in export_menu.downloads(view).items() if "step" not in title
    }
    arrays = np.load(io.BytesIO(files.pop("npz").write()))
    theirs = torch.stack([writer.after(ids[:index])[1] for index in range(len(ids))], dim=2)
    assert np.allclose(arrays["attention"], theirs, atol=1e-4)
    assert np.allclose(arrays["chosen"], theirs[-1, 1], atol=1e-4)
    assert arrays["kind"] == "cross-attention"
    assert set(files) == {"svg", "csv", "html"}
    assert all(b"cross-attention" in file.write()[:1000].lower() for file in files.values())


def test_a_t5_is_offered_an_order_for_a_bare_text(writers):
    view = views.click(writers["t5"].view(), "Ask for German")
    assert view.about["text"] == f"translate English to German: {TEXT}"
    assert "Ask for German" not in views.buttons(view) | views.buttons(writers["marian"].view())


def test_a_model_that_cannot_write_gives_way_or_says_so(writers, tiny):
    view = views.run("write", model="bert-tiny", writer=writers["t5"].folder, length=2)
    assert view.about["model"] == str(writers["t5"].folder)
    assert "cannot write" in views.run("write", writer="bert-tiny").notices


def test_a_class_gets_only_its_own_writers(writers, monkeypatch):
    monkeypatch.setattr(host, "is_class", lambda: True)
    monkeypatch.setattr(host, "class_models", lambda: [str(writers["t5"].folder)])
    view = views.run("write", visitor(), model=writers["t5"].folder, length=2)
    assert view.figures
    assert list(views.controls(view)["The model that writes"].options["choices"]) == [str(writers["t5"].folder)]
    assert not [label for label in views.buttons(view) if "GPT" in label or "SmolLM2" in label]
    assert not views.run("write", visitor(), writer=writers["decoder"].folder).figures


def test_readings_hold_for_ties_and_a_sink():
    tied = [
        TokenCandidate(at, token, 1, 0.5, 1.0 - at, 1.0 - at, False, "temperature" * at)
        for at, token in enumerate("ab")
    ]
    assert "tied for likeliest" in str(readings.token_choice(GenerationStep(tied[0], tied, 1, False), SamplingParams()))
    said = str(readings.attention_summary(StepAttention([0.6, 0.2, 0.2], 0), ["x", "y", "z"]))
    assert said == "Apart from “x”, it looked most at “y” and 1 other token (20% each)."


def test_attention_names_the_encoder_and_has_each_models_formula(writers):
    shown = {kind: views.run("", model=writer.folder, text=TEXT) for kind, writer in writers.items()}
    assert [kind for kind, view in shown.items() if "write" in [link.path for link in view.all(Link)]] == [
        "t5",
        "marian",
    ]
    formulas = {kind: next(one.text for one in view.all(Text) if one.kind == "formula") for kind, view in shown.items()}
    assert r"\left(QK^\top + B\right)" in formulas["t5"]
    assert r"\frac{R(Q)\,R(K)^\top}{\sqrt{d}} + M" in formulas["decoder"]
    assert "may differ" in formulas["marian"]
    windows = Config(sliding_layers=(1,), sliding_window=4)
    assert [r"|i - j| \le 4" in formula(windows, layer, True) for layer in (1, 2)] == [False, True]
