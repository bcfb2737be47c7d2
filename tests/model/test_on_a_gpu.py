"""Every family and analysis gives the CPU's numbers on a GPU: on a real one if there is any, and on a stand-in."""

from contextlib import nullcontext
from functools import partial

import pandas as pd
import pytest
import torch
import transformers

from benchmarks import gpu as benchmark
from bertviz_core.analysis.neurons.index import index_neurons
from bertviz_core.analysis.progress import no_progress
from bertviz_core.analysis.question import TOKEN_TASKS, available_tasks
from bertviz_core.analysis.tasks import relevance, similarity
from bertviz_core.analysis.tasks.output_scoring import greedy_output
from bertviz_core.api.loading import load_by_name
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.checkpoints.loading import locate
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.model.device import choose_device
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.server.work_queue import QUEUE
from bertviz_core.ui import registry
from pages.model import overview
from pages.positions import relative, rotary
from tests import views
from tests.checkpoints.test_lora import save_adapter
from tests.sentence_folders import save_embedder
from tests.stand_in_gpu import CARD, CPU, StandInGpu
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXT, OTHER, LONG = "the owls hunt the", "the owls the the", "the owls hunt at night. " * 12
ROWS = "text,label\n" + "".join(f"owls hunt {'the ' * (n % 4)}{'a' * (n % 2)} {n},{n % 2}\n" for n in range(40))
SHORT = {"max_position_embeddings": 48}  # so that a long text needs windows


def kind(name, quick=False, **settings):
    save = partial(save_tiny, name=name, **settings)
    return pytest.param(save, id=name, marks=() if quick else pytest.mark.slow)


def adapter(folder):
    save_adapter(folder, "LlamaForCausalLM", target_modules=["q_proj", "down_proj"], use_dora=True)
    return folder / "adapter"


def embedder(folder):
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    save_embedder(folder, modes, [{"use_residual": True}, "normalize"], "the ", include_prompt=False)


NATIVE = [
    kind("BertForPreTraining"),
    kind("BertForSequenceClassification", num_labels=1),
    kind("DistilBertForSequenceClassification", quick=True),
    kind("RobertaForTokenClassification", **SHORT),
    kind("XLMRobertaForQuestionAnswering", **SHORT),
    kind("CamembertForMaskedLM"),
    kind("ElectraForMaskedLM"),
    kind("ModernBertForMaskedLM", local_attention=4),
    kind("ModernBertForSequenceClassification", classifier_pooling="mean"),
    kind("GPT2LMHeadModel"),
    kind("LlamaForCausalLM", rope_scaling={"rope_type": "dynamic", "factor": 2.0}),
    kind("MistralForCausalLM", quick=True, sliding_window=3),
    kind("Qwen2ForSequenceClassification", problem_type="multi_label_classification"),
    kind("Qwen3ForCausalLM"),
    kind("T5ForConditionalGeneration"),
]
MODELS = [
    *NATIVE,
    kind("AlbertForSequenceClassification", num_labels=1),
    kind("GPTNeoXForCausalLM"),
    pytest.param(adapter, marks=pytest.mark.slow),
    embedder,
]


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    """Its device, and what makes the context in which that exists."""
    return (CARD, StandInGpu) if request.param == "stand-in" else (choose_device(), nullcontext)


def saved(save, folder):
    return found if isinstance(found := save(folder), type(folder)) else folder


def on(device, folder):
    model = load_by_name(ModelName(str(folder)), device, locate)
    assert model.device.type == device.type
    return model


def explanations(model):
    task = available_tasks(model)[0]
    pair, token = OTHER * (task == "answer"), 2 if task in TOKEN_TASKS else None
    question = model.question(TEXT, pair, token=token)
    found = overview.query_flow(model, TEXT, pair, task, token, None)
    yield "heads", model.head_importance(question)
    yield "words", model.word_importance(question)
    yield "flow", model.flow(question).sort_values(["layer", "source", "target"], ignore_index=True)
    yield "cut", model.cut(question, [(1, 0, 1)])
    yield "neurons", model.neuron_importance(question).sort_values(["layer", "neuron"], ignore_index=True)
    yield "neurons off", model.switch_off_neurons(question, [(1, 0), (2, 3)])
    yield "top texts", model.top_activations(2, 3, [TEXT, LONG[:20]])[["activation"]]
    yield "neuron index", index_neurons(model, [TEXT, OTHER]).mean_peaks
    yield "overview", len([overview.make_overview(model, found), overview.outcome_with_cuts(model, found, [(1, 0, 1)])])
    yield "open layer", len(overview.layer_detail(model, found, 1, 1).steps)
    if model.network.lm_head:
        ending, words = " [MASK]" * (not model.is_causal_lm), ("a", "t")
        for by in ("head", "residual"):
            yield by, model.patch(f"a t a{ending}", f"t t a{ending}", *words, by)


def analyses(model, file):
    """All that this model can do, by name."""
    tasks, config = available_tasks(model), model.config
    yield "trace", model.trace(TEXT).attention
    yield "profile", model.profile([TEXT, LONG[:40]]).heads
    yield "contexts", model.contexts("owls", [TEXT, LONG[:40]]).vectors
    yield "compare", model.compare(TEXT, OTHER).change
    yield "induction", model.induction_scores()
    yield "similarity", model.similarity(TEXT, OTHER).pairs
    yield "unrelated", similarity.unrelated_cosines(model, TEXT)
    if model.is_native and tasks:
        yield from explanations(model)
    if model.is_native and config.positions == "rotary":
        yield "turns", len([rotary.shifted_scores(model, model.tokenizer.encode(TEXT), 0, 0, 2, 1)])
    if model.is_native and config.positions == "relative":
        yield "distances", len(relative.distance_biases(model))
    if model.can_generate:
        yield "written", (written := model.generate(TEXT, 4)).table()
        yield "its trace", written.trace.attention
        yield "sampled", model.generate(TEXT, 3, temperature=1, top_k=5, top_p=0.9).ids
        yield "attribution", model.attribute(f"{TEXT}. {OTHER}", [5, 6]).effects
        yield "greedy", greedy_output(model, [5, 6], 3)
    if model.can_generate and model.is_native:
        yield (
            "whole target",
            model.head_importance(model.question(TEXT, written=[5], target=[6, 7]), measure="log-odds"),
        )
    if tasks and not model.is_native and model.tokenizer.mask_id is not None and "answer" not in tasks:
        yield "occlusion", model.word_importance(model.question(TEXT, token=2 if tasks[0] in TOKEN_TASKS else None))
    if "tag" in tasks:
        yield "windows", model.entities(LONG)
        tags = {at: f"B-{at}" for at in range(len(config.labels))}
        yield "tagged rows", model.evaluate([TEXT, LONG], labels=tags).rows
    if "answer" in tasks:
        yield "windows", model.answer("owls", LONG)
        yield "answered rows", model.evaluate(pd.DataFrame({"question": "owls", "context": [TEXT, LONG]})).rows
    if "label" in tasks:
        labelled = config.problem_type is None and len(config.labels) > 1
        yield "rows", (result := model.evaluate(file, label="label" if labelled else "none")).rows
        if labelled:
            yield "shortcuts", result.shortcuts()
        if labelled and model.is_native:
            pushes = model.influence(TEXT, 0, result).sort_values("row").influence
            yield "influence", torch.tensor((pushes / pushes.abs().max()).tolist())
    if relevance.is_cross_encoder(model):
        yield "relevance", model.relevance(TEXT, OTHER).words


def assert_same(there, here):
    assert there.keys() == here.keys()
    for name, expected in here.items():
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(there[name], expected, atol=2e-3, rtol=1e-2, obj=name)
        else:
            torch.testing.assert_close(there[name], expected, atol=2e-3, rtol=1e-2, equal_nan=True, msg=name)


@pytest.mark.parametrize("save", MODELS)
def test_analyses(save, gpu, tmp_path):
    (device, context), folder = gpu, saved(save, tmp_path / "model")
    (file := tmp_path / "rows.csv").write_text(ROWS)
    here = dict(analyses(on(CPU, folder), file))
    with context():
        assert_same(dict(analyses(on(device, folder), file)), here)


def in_this_thread(work, args, long, *others):
    return work(*args, progress=no_progress) if long else work(*args)


def pages(model, monkeypatch):
    """The tables of every view that takes a model."""
    MODEL_STORE.open(model.name).done.wait()
    monkeypatch.setattr(MODEL_STORE.get(model.name), "model", model)
    monkeypatch.setattr(QUEUE, "result", in_this_thread)
    found = {}
    for path, route in registry.ROUTES.items():
        for settings in views.samples(path) if path not in ("copy-task", "pretrain", "finetune", "deck") else ():
            own = dict.fromkeys(
                {"model", "tuned", "writer", "against"} & {"model", *route.page.setting_names}, model.name
            )
            view = registry.view(path, settings | own)
            found |= {f"/{path} {settings} {title}": table for title, table in view.tables.items()}
    return found


@pytest.mark.slow
@pytest.mark.parametrize("save", [*(NATIVE[at] for at in (0, 1, 2, 3, 4, 7, 11, 14)), embedder])
def test_pages(save, gpu, tmp_path, monkeypatch):
    (device, context), folder = gpu, saved(save, tmp_path)
    here = pages(on(CPU, folder), monkeypatch)
    assert len(here) > 10
    with context():
        assert_same(pages(on(device, folder), monkeypatch), here)


def test_no_native_family_is_left_out():
    kinds = {getattr(transformers, case.id).config_class.model_type for case in NATIVE}
    assert kinds == set(FAMILIES)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: x.masked_fill(torch.tensor([True, False]), 0),
        lambda x: torch.cat([x, x.cpu()]),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.nn.Linear(2, 2)(x),
        lambda x: x.numpy(),
        lambda x: x.double(),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_would(mistake):
    with StandInGpu():
        x = torch.ones(2, device=CARD)
        assert (x[torch.tensor([0])] * torch.tensor(2.0)).cpu().double().numpy() == [2]
        with pytest.raises((RuntimeError, TypeError), match=r"same device|stand-in"):
            mistake(x)


@pytest.mark.slow
def test_the_benchmark_runs_and_both_of_its_sides_agree(capsys):
    benchmark.main(["--small", "--steps", "2", "--rows", "40", "--repeats", "1"])
    printed = capsys.readouterr().out
    assert [printed.count(work) for work in ("Trace", "Importance", "Patching", "Evaluating", "2 steps")] == [
        3,
        1,
        1,
        1,
        3,
    ]
