"""Work stays on the model's device, the quick routes give the same numbers, and a full GPU hands over to the CPU.

torch's "meta" device has shapes and no values. Mixing it with the CPU raises, and so does reading a value from it,
which is what would make a GPU wait. So these tests also count how often an analysis waits. test_on_a_gpu.py has another
stand-in, which keeps the values.
"""

import threading
from dataclasses import replace

import pandas as pd
import pytest
import torch

import bertviz_core as bv
from bertviz_core import api
from bertviz_core.analysis.evaluation import influence
from bertviz_core.analysis.interventions import ablation
from bertviz_core.analysis.interventions.activation_patching import ActivationPatcher
from bertviz_core.analysis.interventions.patching_pair import make_patching_pair
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.neurons.index import index_neurons
from bertviz_core.analysis.progress import no_progress
from bertviz_core.analysis.tasks.incremental_decoding import IncrementalDecoder
from bertviz_core.analysis.tasks.token_heads import batch_token_scores
from bertviz_core.cli import main
from bertviz_core.cli import train as train_command
from bertviz_core.model import device, fast_paths
from bertviz_core.model.tap import Recorder
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.training import run_files, worker
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.trainer import Trainer
from pages.write.twins import run_twins
from tests import views
from tests.tiny_families import save_tiny
from tests.trainers import CORRECTED_ROWS, CPU, curves, train

META = torch.device("meta")
TEXT = "The crow drank from the [MASK] and flew off."
RECIPES = [
    Recipe.preset("copy", steps=4),
    Recipe.preset("pretrain", steps=4),
    Recipe.preset("finetune", steps=4, base="toy"),
    Recipe.preset("finetune", steps=4, base="toy", weights="frozen"),
]


@pytest.mark.parametrize(
    ("recipe", "data"),
    [
        *(pytest.param(recipe, TrainingData(), id=recipe.title) for recipe in RECIPES),
        pytest.param(RECIPES[2], CORRECTED_ROWS, id="Train again"),
    ],
)
def test_a_training_step_stays_on_its_device_and_reads_nothing_back(recipe, data):
    trainer = make_trainer(TrainingRun(recipe, legend={"scores": []}), data, META)
    assert trainer.train_step().device == META
    assert {weight.grad.device for weight in trainer.trainable.values()} == {META}


def test_a_padded_batch_with_heads_off_stays_on_its_device():
    model = bv.load("toy", "cpu")
    model.network.to(META)
    inputs, on = [model.tokenizer.encode(text) for text in ("i am", "i like cricket")], torch.ones(2, 2, 4, device=META)
    hidden = model.run(inputs, ablation.head_mask_tap(on))
    assert model.network.lm_logits(hidden).device == META


@pytest.mark.parametrize("kind", ["MistralForCausalLM", "ModernBertForMaskedLM", "T5ForConditionalGeneration"])
def test_turns_distances_windows_and_the_cache_stay_on_their_device(tmp_path, kind):
    save_tiny(tmp_path, kind)
    model = bv.load(tmp_path, "cpu")
    model.network.to(META)
    hidden = model.run([model.tokenizer.encode(text) for text in ("owls", "the owls hunt")], Recorder())
    assert hidden.device == META
    if model.can_generate:
        pen = IncrementalDecoder(model, hidden[:1] if model.network.decoder else None)
        assert [pen.step(ids).device for ids in ([5, 6], [7])] == [META, META]


@pytest.fixture
def copies(monkeypatch):
    """The shape of each tensor that is copied from the meta device to the CPU, where it arrives as random numbers."""
    shapes = []

    def cpu(tensor):
        if not tensor.is_meta:
            return tensor
        shapes.append(tuple(tensor.shape))
        return torch.rand(tensor.shape, generator=torch.Generator().manual_seed(0)).to(tensor.dtype)

    monkeypatch.setattr(torch.Tensor, "cpu", cpu)
    monkeypatch.setattr(LoadedModel, "check_finite", lambda model, values: values)
    return shapes


def tiny_model(folder, kind, **settings):
    save_tiny(folder, kind, **settings)
    return bv.load(folder, "cpu")


BATCH = ["owls hunt a", "a owls hunt", "hunt a owls"]  # of one length
ONE_WAIT = {
    "words in context": ("BertModel", lambda model: model.contexts("owls", BATCH)),
    "top activations": ("ModernBertModel", lambda model: model.top_activations(2, 3, [BATCH[0]] * 3)),
    "neuron index": ("BertModel", lambda model: index_neurons(model, BATCH)),
    "attribution": ("MistralForCausalLM", lambda model: model.attribute("a owls hunt " * 4, [5, 6], "word")),
    "attribution in T5": ("T5ForConditionalGeneration", lambda model: model.attribute(BATCH[0], [5, 6], "word")),
    "tagging": (
        "BertForTokenClassification",
        lambda model: batch_token_scores(model, [model.tokenizer.encode(text) for text in BATCH], no_progress),
    ),
    "evaluation": ("BertForSequenceClassification", lambda model: model.evaluate(BATCH * 100)),
}


@pytest.mark.parametrize(("kind", "analyse"), ONE_WAIT.values(), ids=ONE_WAIT)
def test_an_analysis_of_many_texts_is_copied_to_the_cpu_at_once(tmp_path, copies, kind, analyse):
    (model := tiny_model(tmp_path, kind)).network.to(META)
    analyse(model)
    assert len(copies) == 1


def test_chat_twins_wait_once_for_each_token_that_they_write_and_each_reply_that_they_score(tmp_path, copies):
    save_tiny(tmp_path, "LlamaForCausalLM")
    (tmp_path / "chat_template.jinja").write_text("User: {{ messages[0].content }} Model:")
    (model := bv.load(tmp_path, "cpu")).network.to(META)
    run_twins(model, model, "owls", 2)
    assert copies == [(model.config.vocab_size,)] * 6 + [(1, 2)] * 2


@pytest.mark.parametrize("by", ["head", "residual"])
def test_patching_stays_on_its_device_and_reads_nothing_back(tmp_path, by):
    model = tiny_model(tmp_path, "BertForMaskedLM")
    pair = make_patching_pair(model, "a t a [MASK]", "t t a [MASK]", "a", "t")
    model.network.to(META)
    assert ActivationPatcher(model, pair).logit_differences(by).device == META


def test_the_gradients_for_influence_stay_on_their_device_and_nothing_is_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr(influence, "PLACEHOLDERS", ())  # to tell one from a weight takes a read, before the first batch
    model = tiny_model(tmp_path, "BertForSequenceClassification")
    training = model.evaluate(pd.DataFrame({"text": BATCH, "label": [0, 1, 0]}))
    model.network.to(META)
    assert {part.device for part in influence.damped_diagonal(model, training).values()} == {META}


def test_the_quick_routes_give_the_same_numbers(base):
    inputs = [base.tokenizer.encode(text) for text in (TEXT, "Owls hunt.")]
    watched = base.run(inputs, Recorder())
    torch.testing.assert_close(base.run(inputs), watched, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        fast_paths.forward_summary(base.network, *base.collate(inputs)), watched[:, 0], atol=1e-4, rtol=0
    )
    layer, x = base.network.layers[0].mlp.up_proj, torch.randn(2, 5, 768)
    torch.testing.assert_close(layer(x), x @ layer.weight.T + layer.bias, atol=1e-4, rtol=0)


@pytest.mark.gpu
def test_traces_and_sweeps_on_a_gpu_match_the_cpu():
    here, there = bv.load("toy", "cpu"), bv.load("toy")
    text = "i am a [MASK] . i like playing cricket ."
    assert there.device != CPU
    torch.testing.assert_close(there.trace(text).attention, here.trace(text).attention, atol=1e-4, rtol=0)
    torch.testing.assert_close(there.head_importance(text), here.head_importance(text), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        there.profile([text]).heads, here.profile([text]).heads, atol=1e-4, rtol=0, equal_nan=True
    )


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.title)
def test_training_on_a_gpu_follows_the_cpu(recipe):
    frames = make_trainer(TrainingRun(recipe), TrainingData(), bv.load("toy").device).frames(recipe.steps)
    expected = [frame["loss"] for frame in train(recipe).run.frames]
    assert [frame["loss"] for frame in frames] == pytest.approx(expected, rel=1e-2)


def failing_once(real, after=0):
    calls = []

    def call(*args, **options):
        calls.append(args)
        if len(calls) == after + 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(*args, **options)

    return call


def test_a_model_that_does_not_fit_the_gpu_opens_on_the_cpu(monkeypatch):
    monkeypatch.setattr(api.loading, "prepare_for_inference", failing_once(api.loading.prepare_for_inference))
    with pytest.warns(UserWarning, match="runs on the CPU"):
        assert bv.load("toy").device == CPU


def test_a_page_whose_pass_fills_the_gpu_goes_on_on_the_cpu_and_says_so(monkeypatch):
    monkeypatch.setattr(MODEL_STORE, "_gpu_was_full", False)
    monkeypatch.setattr(api.Model, "trace", failing_once(api.Model.trace))
    view = views.run("layer", model="toy", text="i like chess and golf")
    assert "The GPU ran out of memory, so toy now runs on the CPU" in view.notices
    assert view.figures
    MODEL_STORE._entries.clear()


def test_training_that_fills_the_gpu_goes_on_from_its_last_save(monkeypatch, tmp_path, capsys):
    recipe, threads = replace(RECIPES[0], steps=8), torch.get_num_threads()
    run_files.write_run(tmp_path / "run", TrainingRun(recipe), TrainingData())
    order = {"folder": tmp_path / "run", "until": 8, "steps": 8, "restarts": [], "threads": 1}
    monkeypatch.setattr(worker, "send", lambda **event: None)
    monkeypatch.setattr(Trainer, "train_step", failing_once(Trainer.train_step, after=5))
    assert worker.run_command(order, CPU, threading.Event()) == ""
    run = run_files.read_run(tmp_path / "run")
    assert run.legend["notes"] == ["The GPU ran out of memory, so the CPU took over."]
    assert curves(run) == curves(train(recipe).run)

    monkeypatch.setattr(train_command, "make_trainer", failing_once(make_trainer))
    assert main(["train", "copy", "--steps", "2"]) == 0
    assert "starts again on the CPU" in capsys.readouterr().err
    torch.set_num_threads(threads)


def test_a_card_that_this_torch_has_no_kernels_for_is_passed_over(monkeypatch):
    def ones(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")

    monkeypatch.setattr(device, "available_devices", lambda: ["cuda:0", "cpu"])
    monkeypatch.setattr(device, "_why_unusable", device._why_unusable.__wrapped__)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.warns(UserWarning, match="cannot use cuda:0"):
        assert device.choose_device() == CPU
    with pytest.warns(UserWarning, match="cuda:0"), pytest.raises(bv.ExplorerError, match="no kernel image"):
        device.choose_device("cuda")
