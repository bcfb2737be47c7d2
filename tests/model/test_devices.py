"""Work stays on the model's device, the quick routes give the same numbers, and a full GPU hands over to the CPU.

torch's "meta" device has shapes and no values. Mixing it with the CPU raises, and so does reading a value from it,
which is what would make a GPU wait. The analyses do read values, so test_on_a_gpu.py has another stand-in for them.
"""

import threading
from dataclasses import replace

import pytest
import torch

import bertviz_core as bv
from bertviz_core import api
from bertviz_core.analysis.interventions import ablation
from bertviz_core.analysis.tasks.incremental_decoding import IncrementalDecoder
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
from tests import views
from tests.tiny_families import save_tiny
from tests.trainers import CPU, curves, train

META = torch.device("meta")
TEXT = "The crow drank from the [MASK] and flew off."
RECIPES = [
    Recipe.preset("copy", steps=4),
    Recipe.preset("pretrain", steps=4),
    Recipe.preset("finetune", steps=4, base="toy"),
    Recipe.preset("finetune", steps=4, base="toy", weights="frozen"),
]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.title)
def test_a_training_step_stays_on_its_device_and_reads_nothing_back(recipe):
    trainer = make_trainer(TrainingRun(recipe, legend={"scores": []}), TrainingData(), META)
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
