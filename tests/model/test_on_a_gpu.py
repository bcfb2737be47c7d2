"""Every family and analysis gives the CPU's numbers on a GPU: on a real one if there is any, and on a stand-in."""

import copy
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from benchmarks import gpu as benchmark
from bertviz_core.analysis import atlas_samples
from bertviz_core.analysis.neurons.corpus import fingerprint
from bertviz_core.analysis.neurons.index import index_neurons
from bertviz_core.analysis.progress import no_progress
from bertviz_core.analysis.question import TOKEN_TASKS, available_tasks
from bertviz_core.analysis.tasks import relevance, similarity
from bertviz_core.analysis.tasks.output_scoring import greedy_output
from bertviz_core.api.loading import load_by_name
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.checkpoints.loading import locate
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.exercises.catalogue import EXERCISES, SOLUTION
from bertviz_core.exercises.submission import from_source
from bertviz_core.exercises.workbench import Workbench
from bertviz_core.export.site.live.examples import example_packet
from bertviz_core.model.device import choose_device
from bertviz_core.server import cache, traces, upload_store
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.server.work_queue import BATCHED, QUEUE
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.ui import registry
from pages.atlas import syntax
from pages.context.words import WORDS, Word
from pages.model import overview, queued
from pages.model.checkpointed_flow import checkpointed_flow
from pages.neurons import top_texts
from pages.positions import relative, rotary
from pages.write.twins import run_twins
from tests import views
from tests.checkpoints.test_lora import save_adapter
from tests.sentence_folders import save_embedder
from tests.stand_in_gpu import CARD, CPU, StandInGpu
from tests.tiny_families import save_tiny
from tests.trainers import CORRECTED_ROWS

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


def chat_model(folder):
    save_tiny(folder, "LlamaForCausalLM")
    (folder / "chat_template.jinja").write_text("User: {{ messages[0].content }} Model:")


def embedder(folder):
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    save_embedder(folder, modes, [{"use_residual": True}, "normalize"], "the ", include_prompt=False)


NATIVE = [
    kind("BertForPreTraining"),
    kind("BertForSequenceClassification", num_labels=1),
    kind("DistilBertForSequenceClassification", quick=True, id2label={0: "contradiction", 1: "entailment"}),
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
    pytest.param(chat_model, marks=pytest.mark.slow),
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
    yield "fingerprint", list(bytes.fromhex(fingerprint(model)))
    yield "overview", len([overview.make_overview(model, found), overview.outcome_with_cuts(model, found, [(1, 0, 1)])])
    yield "open layer", len(overview.layer_detail(model, found, 1, 1).steps)
    query, link = (TEXT, pair, task, token, None), (1, 0, 1)
    yield (
        "batched overviews",
        len(BATCHED[queued.compute_overview]([(model, query), (model, (f"{OTHER} a", *query[1:]))])),
    )
    yield "checkpointed flow", checkpointed_flow(model, question).effects
    yield "a link's best head", queued.compute_best_head(model, query, link)
    yield "answers after a cut", queued.compute_probs(model, query, (link,))
    if task == "label" and len(model.config.labels) > 1:
        yield "patched labels", model.patch("a t a", "t t a", *model.config.labels)
    if model.network.lm_head:
        ending, words = " [MASK]" * (not model.is_causal_lm), ("a", "t")
        for by in ("head", "residual"):
            yield by, model.patch(f"a t a{ending}", f"t t a{ending}", *words, by)


def analyses(model, file):
    """All that this model can do, by name."""
    tasks, config = available_tasks(model), model.config
    yield "trace", model.trace(TEXT).attention
    yield "batched traces", BATCHED[traces.trace_text]([(model, TEXT, ""), (model, LONG[:40], "")])[0].attention
    yield "profile", model.profile([TEXT, LONG[:40]]).heads
    yield "contexts", model.contexts("owls", [TEXT, LONG[:40]]).vectors
    yield "compare", model.compare(TEXT, OTHER).change
    yield "two models", model.compare(TEXT, replace(model, network=copy.copy(model.network))).change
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
    if model.chat:
        yield "twins", (twins := run_twins(model, model, TEXT, 3)).tuned_probs + twins.base_probs
        yield "chat attribution", model.attribute(TEXT, by="word", chat=True, max_new_tokens=2).effects
    if model.is_native and not (config.causal or model.can_generate):
        yield "site's example", bool(example_packet(model, "", model.tokenizer.encode(TEXT)))
    if "entailment" in config.labels:
        yield "zero-shot", model.zero_shot(TEXT, "owls, the")
        yield "its words", model.zero_shot_words(TEXT, "owls, the")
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


@pytest.fixture
def in_this_thread(monkeypatch):
    """The stand-in holds in one thread, so the queue's work is done there."""

    def result(work, args, long, *others):
        return cache.cached(work)(*args, **{"progress": no_progress} if long else {})

    monkeypatch.setattr(QUEUE, "result", result)


@pytest.fixture
def short_corpora(monkeypatch):
    """A tiny vocabulary spells them letter by letter. Their first texts take the same steps as the rest."""
    treebank = atlas_samples.sample_treebank()[:3]
    monkeypatch.setattr(top_texts, "corpus_sentences", lambda: (TEXT, OTHER, LONG[:40]))
    monkeypatch.setattr(atlas_samples, "SAMPLE_TEXT", atlas_samples.SAMPLE_TEXT[:2])
    monkeypatch.setattr(syntax, "sample_treebank", lambda: treebank)
    for name, word in WORDS.items():
        monkeypatch.setitem(WORDS, name, Word(word.example, {sense: uses[:2] for sense, uses in word.senses.items()}))


def links(model):
    """The path and settings of every view that takes a model, with this one in each place."""
    rows = upload_store.put(Caller(OWNER), (("rows.csv", ROWS.encode()),))
    shorter = {
        "write": {"length": 3},
        "data": {"files": rows, "train": rows} if model.network.sequence_head else {},
    }
    for path, route in registry.ROUTES.items():
        own = dict.fromkeys({"model", "tuned", "writer", "against"} & {"model", *route.page.setting_names}, model.name)
        answered = {"checked": "1" * len(route.page.checks)} if route.page.checks else {}
        if path not in ("copy-task", "pretrain", "deck"):
            for settings in views.samples(path) if path != "finetune" else [{"part": "kept", "base": model.name}]:
                yield path, shorter.get(path, {}) | settings | own | answered


def pages(model):
    found = {}
    with MODEL_STORE.lent(model.name, model):
        for path, settings in links(model):
            tables = registry.view(path, settings).tables
            found |= {f"/{path} {settings} {title}": table for title, table in tables.items()}
    return found


@pytest.mark.slow
@pytest.mark.usefixtures("in_this_thread", "short_corpora")
@pytest.mark.parametrize("save", MODELS)
def test_pages(save, gpu, tmp_path):
    (device, context), folder = gpu, saved(save, tmp_path)
    here = pages(on(CPU, folder))
    assert len(here) > 10
    with context():
        assert_same(pages(on(device, folder)), here)


def shown_results(model, file):
    if model.can_generate:
        results = [model.generate(TEXT, 3), model.attribute(f"{TEXT}. {OTHER}", [5, 6])]
    else:
        results = [rows := model.evaluate(file), rows.against(model.evaluate(file)), model.similarity(TEXT, OTHER)]
    assert bv.show(model.trace(TEXT))._repr_html_()
    shown = [*map(bv.show, results), bv.show(model.compare(TEXT, OTHER)), bv.show("layer", model=model, text=TEXT)]
    return {f"{at} {title}": table for at, one in enumerate(shown) for title, table in one.tables.items()}


@pytest.mark.slow
@pytest.mark.usefixtures("in_this_thread")
@pytest.mark.parametrize("save", [NATIVE[2], NATIVE[11]])
def test_a_notebook_shows_results(save, gpu, tmp_path):
    (device, context), folder = gpu, saved(save, tmp_path / "model")
    (file := tmp_path / "rows.csv").write_text(ROWS)
    here = shown_results(on(CPU, folder), file)
    assert len(here) > 3
    with context():
        assert_same(shown_results(on(device, folder), file), here)


@pytest.mark.slow
@pytest.mark.usefixtures("in_this_thread")
def test_the_exercises_get_the_weights_of_a_model_on_a_gpu(gpu, tmp_path):
    (device, context), workbench = gpu, Workbench()
    save_tiny(tmp_path, "BertForPreTraining")
    with workbench.sandbox, workbench.finale_sandbox:
        work = workbench.check(from_source(SOLUTION))
        with context():
            model, names = on(device, tmp_path), EXERCISES.keys() - {"EncoderDecoder", "train_step", "greedy_decode"}
            readings = {name: bv.show(work, exercise=name, model=model).reading for name in names}
    assert "your BERT answers" in readings.pop("Bert")
    assert "Bert" in workbench.passed_finales
    assert {name for name, reading in readings.items() if not reading.startswith("Passed.")} == set()


def test_the_site_exports_a_model_on_a_gpu_from_the_cpu(gpu, tmp_path):
    from bertviz_core.export.site.live.network import ExportedNetwork  # it needs the optional packages

    (device, context), inputs = gpu, (torch.arange(5, 10), torch.zeros(5, dtype=torch.long), torch.arange(2))
    save_tiny(tmp_path, "BertForPreTraining")
    here = ExportedNetwork(on(CPU, tmp_path).network)(*inputs)
    with context():
        assert_same(ExportedNetwork(on(device, tmp_path).network)(*inputs), here)


def trained(recipe, data, device, folder):
    """With a pause in the middle, for which it is saved and opened again."""
    trainer = make_trainer(TrainingRun(recipe), data, device)
    list(trainer.frames(1))
    run_files.write_run(folder, trainer.run, data, trainer)
    trainer = make_trainer(run_files.read_run(folder), data, device, folder)
    list(trainer.frames(recipe.steps))
    run_files.write_run(folder, trainer.run, data, trainer)
    return [frame["loss"] for frame in run_files.read_run(folder).frames]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "data"),
    [
        pytest.param(Recipe.preset("copy", steps=2), TrainingData(), id="copy"),
        pytest.param(Recipe.preset("pretrain", steps=2), TrainingData(), id="pretrain"),
        pytest.param(Recipe.preset("finetune", steps=2, base="toy"), CORRECTED_ROWS, id="retrain"),
        pytest.param(Recipe.preset("finetune", steps=2, base="toy", weights="frozen"), CORRECTED_ROWS, id="frozen"),
    ],
)
def test_a_run_is_trained_scored_saved_and_resumed(recipe, data, gpu, tmp_path):
    (device, context), here = gpu, trained(recipe, data, CPU, tmp_path / "here")
    with context():
        assert trained(recipe, data, device, tmp_path / "there") == pytest.approx(here, rel=1e-2)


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
        lambda x: torch.rand(2, generator=torch.Generator(), device=x.device),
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
    works = {
        "Trace": 3,
        "Importance": 1,
        "Patching": 1,
        "Attribution": 1,
        "Evaluating": 1,
        "Influence": 1,
        "2 steps": 3,
    }
    assert {work: printed.count(work) for work in works} == works
