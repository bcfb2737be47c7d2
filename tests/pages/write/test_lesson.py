"""The lesson's own views: training, the KV cache, the twins and the sizes."""

from dataclasses import replace

import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CATALOGUE, CHAT_BASE_MODEL, CHAT_MODEL
from bertviz_core.server import host
from bertviz_core.server.identity import visitor
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.widgets import model_sizes
from bertviz_core.ui.widgets.sentences import NOTATION
from pages.write import readings, twins
from tests import views
from tests.pages.write.writers import TEXT
from tests.tiny_families import save_tiny


def test_the_losses_are_those_of_transformers(writers):
    writer, text = writers["decoder"], f"{TEXT}, and the owls sleep by day"
    view, ids = writer.view(view="training", text=text), torch.tensor([writer.tokenizer(text).input_ids])
    table, theirs = view.tables["Next-token losses"], writer.theirs(ids, labels=ids)
    assert table.loss.mean() == pytest.approx(theirs.loss.item(), abs=1e-4)
    assert f"{ids.shape[1] - 1} predictions, with a mean loss of {theirs.loss.item():.2f}" in view.reading
    stairs, words = view.figures[0].data["stairs"], view.figures[1].data["texts"][0]["words"]
    assert [(stair["seen"], stair["following"]) for stair in stairs] == list(enumerate(table.token[:11], 1))
    assert "".join(word["before"] + word["text"] for word in words).endswith(text)
    assert "has an encoder too" in writers["t5"].view(view="training").notices


def test_the_cache_counts_the_tokens_that_the_model_is_given(writers):
    writer, given = writers["decoder"], []
    model = MODEL_STORE.get(str(writer.folder)).model
    with model.network.embeddings.register_forward_hook(lambda _, ids, __: given.append(ids[0].shape[1])):
        view = writer.view(view="cache")
    table = view.tables["Steps with and without the cache"]
    assert table.computed_with_cache.tolist() == given[: len(table)]
    assert table.computed_without.tolist() == table.computed_with_cache.cumsum().tolist()
    assert table.probability_with_cache.tolist() == pytest.approx(table.probability_without.tolist(), abs=1e-5)
    assert [stair["seen"] - stair["cached"] for stair in view.figures[0].data["stairs"]][1:] == [1] * (len(table) - 1)
    assert not any(stair["cached"] for stair in views.enter(view, "Use the cache", False).figures[0].data["stairs"])


@pytest.mark.parametrize("name", ["steps", "heads", "training", "cache"])
def test_the_page_says_once_whose_mark_the_hashes_are(writers, name):
    assert views.words(writers["decoder"].view(view=name, text="Owls zig")).count(NOTATION) == 1


def test_the_recording_says_so_and_needs_no_model(monkeypatch):
    assert list(twins.load_recording()) == [example.text for example in twins.EXAMPLES]
    view = views.run("write", view="chat")
    assert ("A recording" in views.words(view), view.acquired_models) == (True, [])
    assert ROUTES["write"].page.own_models(ParsedLink({"view": "chat"}, "toy", None)) == []
    own = views.enter(view, "Sentence", "Why is the sea salty?")
    assert ("still the recording" in own.notices, own.about["text"]) == (True, twins.EXAMPLES[0].text)
    assert any(label.startswith("Run both on my prompt") for label in views.buttons(own))
    monkeypatch.setattr(host, "class_models", lambda: ["toy"])
    shared = views.run("write", visitor(), view="chat", text="Why is the sea salty?")
    assert "does not offer" in shared.notices
    assert not views.run("write", visitor(), view="chat", live=True).figures


@torch.no_grad()
def check_twins(found, base, tuned, tokenizer, count):
    def reply(model, ids):
        return model.generate(torch.tensor([ids]), max_new_tokens=count, do_sample=False)[0, len(ids) :].tolist()

    def probs(model, ids, output):
        return (
            model(torch.tensor([ids + output])).logits[0, len(ids) - 1 : -1].softmax(dim=1)[range(len(output)), output]
        )

    templated = tokenizer.apply_chat_template([{"role": "user", "content": found.prompt}], add_generation_prompt=True)[
        "input_ids"
    ]
    runs = [
        (found.base, base, tokenizer(found.prompt).input_ids),
        (found.base_templated, base, templated),
        (found.tuned, tuned, templated),
    ]
    for ours, model, prompt in runs:
        ids = reply(model, prompt)
        assert ours.text == tokenizer.backend_tokenizer.decode(ids[: len(ids) - ours.ended], False)
    assert found.tuned_probs == pytest.approx(probs(tuned, templated, ids).tolist(), abs=1e-3)
    ids[-1] = base.config.eos_token_id if found.tuned.ended else ids[-1]
    assert found.base_probs == pytest.approx(
        probs(base, tokenizer(f"{found.prompt}\n").input_ids, ids).tolist(), abs=1e-3
    )


def test_an_own_prompt_runs_through_both_twins(writers, tmp_path):
    tuned, base = writers["decoder"], save_tiny(tmp_path, "LlamaForCausalLM", seed=1)
    MODEL_STORE.open(str(tmp_path)).done.wait()
    found = twins.run_twins(bv.load(tmp_path, "cpu"), bv.load(tuned.folder, "cpu"), TEXT, twins.MAX_NEW_TOKENS)
    check_twins(found, base, tuned.theirs, tuned.tokenizer, twins.MAX_NEW_TOKENS)
    link = {"view": "chat", "live": True, "text": TEXT, "tuned": tuned.folder, "base": tmp_path}
    view = views.run("write", **link)
    assert view.tables["Replies"].reply.tolist() == [found.base.text, found.base_templated.text, found.tuned.text]
    assert "recording" not in views.words(view)
    assert "no twins" in views.run("write", **link | {"base": writers["t5"].folder}).notices


@pytest.mark.slow
def test_the_recording_is_what_transformers_writes():
    repos = [CATALOGUE[name].repo for name in (CHAT_BASE_MODEL, CHAT_MODEL)]
    base, tuned = (transformers.AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32) for repo in repos)
    for found in twins.load_recording().values():
        check_twins(found, base, tuned, transformers.AutoTokenizer.from_pretrained(repos[1]), twins.MAX_NEW_TOKENS)


def test_readings_hold_when_nothing_differs():
    recorded = next(iter(twins.load_recording().values()))
    assert "6 of the tuned reply's 8 tokens. The twin gains most on the end token" in str(
        readings.tuning_effect(recorded)
    )
    assert "at least as likely" in str(readings.tuning_effect(replace(recorded, base_probs=recorded.tuned_probs)))
    tied = pd.DataFrame({"token": ["a", "b"], "probability": 1.0, "loss": 0.0})
    assert "“a” and 1 other token, at 1.000" in str(readings.training_loss(tied, 3))
    assert "hardest" not in str(readings.training_loss(tied[:1], 3))


@pytest.mark.parametrize("link", [("write", "sizes"), ("layer", "models")])
def test_both_size_charts_reach_todays_models_with_their_sources(link):
    view = views.run(link[0], view=link[1], model="toy")
    table = view.tables["Published sizes"].set_index("model")
    assert table.year.is_monotonic_increasing
    assert table.source.str.len().min() > 20
    assert table.parameters["BERT-Base"] == round(109_482_240, -7)
    assert "Kimi K2 has about 9,100 times" in view.reading
    assert model_sizes.in_words(table.parameters["GPT-2"]) == "1.5 billion"
