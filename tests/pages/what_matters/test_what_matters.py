"""Ablation and attribution, against transformers with hooks and against the formulas."""

import threading
import warnings

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

import bertviz_core as bv
from bertviz_core.analysis.interventions import ablation, cached_forward, path_integral, word_attribution
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.widgets import picker
from tests import oracle, views
from tests.checkpoints.families.test_families import save_random
from tests.paper import numbers, shows
from tests.tiny_families import save_tiny

TEXT = "The unflappable crow drank from the [MASK] and flew off."


def their_logits(name, kind, ids, off=(), **given):
    """One pass, with the (layer, head) pairs of `off` zeroed on their way into the output projection."""
    model, _ = oracle.reference(str(name), kind)
    names = ("attention.output.dense", "out_lin", "attn.c_proj")
    projections = [module for name, module in model.named_modules() if name.endswith(names)]

    def silence(head):
        def hook(module, inputs):
            parts = inputs[0].unflatten(-1, (model.config.num_attention_heads, -1)).clone()
            parts[..., head, :] = 0
            return parts.flatten(-2)

        return hook

    hooks = [projections[layer].register_forward_pre_hook(silence(head)) for layer, head in off]
    with torch.no_grad():
        result = model(torch.tensor([ids]), **given)
    for hook in hooks:
        hook.remove()
    return result


def run_on(folder, **query):
    MODEL_STORE.open(str(folder)).done.wait()
    return views.run("what-matters", model=folder, **query)


def one_at_a_time(model, read):
    layers, heads = model.config.layers, model.config.heads
    intact = read(())
    top = intact.argmax()
    return torch.tensor([[intact[top] - read([(i, j)])[top] for j in range(heads)] for i in range(layers)])


@pytest.mark.parametrize("name", [oracle.TINY, pytest.param(oracle.BASE, marks=pytest.mark.slow)])
def test_head_importance_matches_one_pass_a_head(name):
    model = bv.load(name, "cpu")
    encoded = model.tokenizer.encode(TEXT)
    at = encoded.tokens.index("[MASK]")
    expected = one_at_a_time(
        model, lambda off: their_logits(name, "BertForMaskedLM", encoded.ids, off).logits[0, at].softmax(-1)
    )
    assert expected.abs().max() > 0.005
    torch.testing.assert_close(model.head_importance(TEXT), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("family", "kind", "read"),
    [
        ("GPT2", "GPT2LMHeadModel", lambda result: result.logits[0, -1]),
        ("GPT2", "GPT2ForSequenceClassification", lambda result: result.logits[0]),
        ("Roberta", "RobertaForSequenceClassification", lambda result: result.logits[0]),
        ("DistilBert", "DistilBertForTokenClassification", lambda result: result.logits[0, 1]),
    ],
)
def test_every_kind_of_prediction(tmp_path, monkeypatch, family, kind, read):
    monkeypatch.setattr(cached_forward, "CPU_BATCH_TOKENS", 60)  # so that a layer takes more than one batch
    save_random(tmp_path, family, kind, half=False, bare=False)
    model = bv.load(tmp_path, "cpu")
    question = model.question("The crow flew.", "It was full.")
    ids = question.encode(model).ids
    expected = one_at_a_time(model, lambda off: read(their_logits(tmp_path, kind, ids, off)).softmax(-1))
    torch.testing.assert_close(model.head_importance(question), expected, atol=1e-4, rtol=0)


def test_several_heads_off_change_the_next_sentence_verdict_as_in_transformers(tiny):
    question, off = tiny.question("Owls hunt.", "Mice hide.", task="next-sentence", target="IsNext"), [(0, 1), (1, 0)]
    encoded = question.encode(tiny)
    segments = torch.tensor([encoded.segments])
    result = their_logits(oracle.TINY, "BertForPreTraining", encoded.ids, off, token_type_ids=segments)
    row = tiny.switch_off(question, off).iloc[0]
    assert row.answer == "IsNext"
    assert row.ablated == pytest.approx(result.seq_relationship_logits.softmax(-1)[0, 0].item(), abs=1e-4)
    assert row.intact == pytest.approx(tiny.next_sentence("Owls hunt.", "Mice hide."), abs=1e-5)


def test_pruning_starts_intact_and_every_order_ends_alike(tiny):
    question = tiny.question(TEXT)
    table = ablation.pruning_curves(tiny, question, tiny.head_importance(question))
    assert table[table.heads_off == 0].probability.tolist() == pytest.approx(
        [tiny.fill_mask(TEXT).probability[0]] * 3, 1e-4
    )
    assert table[table.heads_off == 4].probability.std() < 1e-7
    first = table[(table.heads_off == 1) & (table.order == "Most needed first")].probability.item()
    assert table.probability[0] - first == pytest.approx(tiny.head_importance(TEXT).max().item(), abs=1e-5)


@pytest.mark.parametrize("measure", ["probability", "log-odds"])
def test_integrated_gradients_are_complete(tiny, measure):
    question = tiny.question(TEXT)
    ids = question.encode(tiny).ids
    blank = [ids[0], *[tiny.tokenizer.mask_id] * (len(ids) - 2), ids[-1]]

    def score(ids):
        p = their_logits(oracle.TINY, "BertForMaskedLM", ids).logits[0, question.position].softmax(-1)[question.target]
        return float(p if measure == "probability" else p.logit())

    total = tiny.word_importance(question, measure).integrated_gradients.sum()
    assert total == pytest.approx(score(ids) - score(blank), rel=0.02)


def test_integrated_gradients_from_zeros_are_finite_where_the_gradient_at_zero_overflows(tmp_path, monkeypatch):
    """With no position vector and no bias, zeros stay zeros, and each RMSNorm multiplies the gradient by 1,000."""
    monkeypatch.setattr(path_integral, "MAX_STEPS", 25)
    theirs = save_tiny(tmp_path, "Qwen3ForCausalLM", num_hidden_layers=12)
    model = bv.load(tmp_path, "cpu")
    question = model.question("The crow flew to the")
    ids = torch.tensor([question.encode(model).ids])
    real = theirs.get_input_embeddings()(ids).detach()
    zeros = torch.zeros_like(real).requires_grad_()
    ends = [theirs(inputs_embeds=one).logits[0, -1].softmax(-1)[question.target] for one in (zeros, real)]
    assert not torch.autograd.grad(ends[0], zeros)[0].isfinite().all()

    with warnings.catch_warnings(action="ignore"):
        table = model.word_importance(question).query("compared")
    assert np.isfinite(table[[*word_attribution.ATTENTION_METHODS, *word_attribution.PERTURBATION_METHODS]]).all(
        axis=None
    )
    said = run_on(tmp_path, text=question.text, view="words").reading
    total, moved, gap = numbers(said[said.index("The gradients sum") :])[:3]
    assert shows(total, table.integrated_gradients.sum())
    assert shows(moved, (ends[1] - ends[0]).item())
    assert float(gap) == pytest.approx(
        100 * abs(table.integrated_gradients.sum() / (ends[1] - ends[0]).item() - 1), abs=0.11
    )


@pytest.mark.slow
def test_integrated_gradients_are_complete_in_a_real_model_without_position_vectors():
    model = bv.load("HuggingFaceTB/SmolLM2-135M-Instruct", "cpu")
    table = model.word_importance("The capital of France is").set_index("word").query("compared")
    top = model.fill_mask("The capital of France is [MASK]").probability[0]
    assert table.integrated_gradients.sum(skipna=False) == pytest.approx(top - 1 / model.config.vocab_size, rel=0.01)


def test_gradients_that_miss_the_change_are_a_warning(tiny, monkeypatch):
    monkeypatch.setattr(path_integral, "TOLERANCE", 0)
    monkeypatch.setattr(path_integral, "MAX_STEPS", 17)
    with pytest.warns(UserWarning, match="17 steps could not follow") as caught:
        table = tiny.word_importance(TEXT)
    assert f"sum to {table.integrated_gradients.sum():.4g}" in str(caught[0].message)


def test_occlusion_blanks_all_the_pieces_of_one_word(tiny):
    question = tiny.question(TEXT)
    encoded = question.encode(tiny)
    pieces = encoded.word_positions[2]
    blanked = [tiny.tokenizer.mask_id if at in pieces else token for at, token in enumerate(encoded.ids)]
    whole, without = (
        their_logits(oracle.TINY, "BertForMaskedLM", ids).logits[0, question.position].softmax(-1)[question.target]
        for ids in (encoded.ids, blanked)
    )
    row = tiny.word_importance(question).iloc[2]
    assert (row.word, len(pieces) > 1) == ("unflappable", True)
    assert row.occlusion == pytest.approx(float(whole - without), abs=1e-5)


def test_the_attention_methods_follow_their_formulas(tiny):
    question = tiny.question(TEXT)
    looks, at = word_attribution.attention_attributions(tiny, question), question.position
    tokens, result = oracle.outputs(oracle.TINY, TEXT)
    first, last = (layer[0].mean(0) for layer in result.attentions)
    eye = torch.eye(len(tokens))
    torch.testing.assert_close(looks.attention, last[at])
    torch.testing.assert_close(looks.rollout, ((last + eye) / 2 @ ((first + eye) / 2))[at])

    theirs = oracle.reference(oracle.TINY, "BertForPreTraining")[0].bert.encoder.layer[1].attention
    values = theirs.self.value(result.hidden_states[1][0])
    handed = (result.attentions[1][0, :, at].T.repeat_interleave(64, dim=1) * values) @ theirs.output.dense.weight.T
    torch.testing.assert_close(looks.norm_weighted, handed.norm(dim=-1) / handed.norm(dim=-1).sum())


def test_a_target_of_several_pieces_is_followed_by_its_first_and_says_so(tiny):
    pieces = oracle.reference(oracle.TINY)[1]("zookeeper", add_special_tokens=False).input_ids
    with pytest.warns(UserWarning, match="“zookeeper” has 2, so this follows its first, “zoo”"):
        assert tiny.question("I am a [MASK].", target="zookeeper").target == pieces[0]
    page = views.run("what-matters", model="bert-tiny", text="I am a [MASK].", answer="zookeeper")
    assert "follows its first, “zoo”" in page.notices


@pytest.mark.parametrize(
    ("text", "pair"),
    [("<mask> crow.", None), ("It <mask> crow.", None), ("It (<mask> crow)", None), ("It was.", "<mask> crow.")],
)
def test_roberta_follows_the_token_that_the_filled_text_would_have(tmp_path, text, pair):
    save_random(tmp_path, "Roberta", "RobertaForMaskedLM", half=False, bare=False)
    model, tokenizer = bv.load(tmp_path, "cpu"), oracle.reference(str(tmp_path), "RobertaForMaskedLM")[1]
    with warnings.catch_warnings(action="ignore"):  # in this small vocabulary, the word may have several pieces
        question = model.question(text, pair, target="The")
    filled = tokenizer(*(part.replace("<mask>", "The") for part in (text, pair) if part)).input_ids
    assert question.target == filled[question.position]


def test_refusals_name_the_cause(tiny, headless):
    for cause, call in {
        "no mask": lambda: tiny.head_importance("Owls hunt."),
        "no head": lambda: headless.head_importance(TEXT),
        "There is no head": lambda: tiny.switch_off(TEXT, [(2, 0)]),
        "not one token": lambda: tiny.question(TEXT, target=10**6),
        "cannot spell": lambda: tiny.question(TEXT, target="🙂"),
        "measure must be": lambda: tiny.head_importance(TEXT, measure="joy"),
    }.items():
        with pytest.raises(bv.ExplorerError, match=cause):
            call()


def threads_that_run_a_model(**query):
    found = set()
    with register_module_forward_pre_hook(lambda *_: found.add(threading.current_thread().name)):
        assert views.run("what-matters", model="bert-tiny", **query).reading
    return found


@pytest.mark.parametrize("view", ["heads", "pruning", "words"])
@pytest.mark.parametrize("query", [{}, {"answer": "cat"}, {"task": "next-sentence", "pair": "Yes."}])
def test_the_model_runs_only_in_the_one_long_job(view, query):
    query = query | {"view": view, "text": f"The {view} of {len(str(query))} [MASK]."}
    assert threads_that_run_a_model(**query) == {"queue-long"}
    assert not threads_that_run_a_model(**query)


def test_heads_go_off_without_a_new_sweep_and_pruning_shares_it(monkeypatch):
    text = "Sweep this [MASK] once."
    threads_that_run_a_model(text=text)
    assert not threads_that_run_a_model(text=text, measure="log-odds")
    assert threads_that_run_a_model(text=text, off="1-1") == {"queue-short"}
    monkeypatch.setattr(cached_forward, "Recorder", None)  # every sweep starts with one
    assert threads_that_run_a_model(text=text, view="pruning")


def with_model(view, name):
    """As the sidebar's menu does it."""
    picker.switch_to(view.settings, view.model_settings, name)
    return views.again(view)


def test_a_new_model_starts_with_every_head_on():
    view = views.run("what-matters", model="bert-tiny", text="I am a [MASK].")
    view = views.click(view, "Switch off the first layer")
    assert "with 2 heads off" in view.reading
    view = with_model(view, "toy")
    assert "off" not in view.settings
    assert "Click a head" in view.reading


def test_a_label_ends_with_its_model_and_with_its_task(tmp_path, monkeypatch, tiny):
    oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
    monkeypatch.setenv("BERT_EXPLORER_MODEL", str(tmp_path))
    view = views.enter(views.run("what-matters", text="owls [MASK]"), "Answer to follow", "LABEL_1")
    assert view.reading.startswith("“LABEL_1”")
    view = with_model(view, "bert-tiny")
    assert view.reading.startswith(f"“{tiny.fill_mask('owls [MASK]').token[0]}”")
    assert not view.notices

    view = views.run("what-matters", model="bert-tiny", text="Owls [MASK].", pair="Yes.", task="next-sentence")
    view = views.enter(views.enter(view, "Answer to follow", "NotNext"), "Prediction", "word")
    assert "answer" not in view.settings
    assert not view.notices


@pytest.mark.parametrize(("path", "query"), [("what-matters", {}), ("atlas", {"source": "text"})])
def test_cancelled_work_offers_no_earlier_result(path, query):
    view = views.run(path, model="bert-tiny", **query)
    assert view.tables
    view = views.enter(view, "Sentences" if query else "Sentence", "Mice [MASK] at dusk.")
    view.memory["cancelled"] = view.settings.change_count  # what the frame's Cancel does
    view = views.again(view)
    assert "Cancelled" in view.notices
    assert (view.tables, view.reading) == ({}, "")
    assert all(figure.key == "chips_asked" for figure in view.figures)
    assert views.click(view, "Start again").reading


def test_a_click_on_a_layer_toggles_all_its_heads():
    view = views.run("what-matters", model="bert-tiny", off="2-1")
    (grid,) = [picture for picture in view.all(Picture) if picture.key == "head_grid"]
    for place, off in (([1, 0], "1-1,1-2,2-1"), ([9, 1], "1-1,1-2,2-1"), ([1, 0], "2-1"), ([2, 1], None)):
        grid.on["click"](place)
        assert view.settings.values.get("off") == off
