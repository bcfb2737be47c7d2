"""Folders whose files do not say all that their answers depend on: each is asked about, or its head refused."""

import json
import re
import shutil

import peft
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core import cli
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.server.model_store import MODEL_STORE
from tests import classifiers, oracle, views
from tests.random_folders import edit
from tests.sentence_folders import save_embedder
from tests.tiny_families import save_tiny

TEXT = "the owls hunt"
IDS = torch.tensor([[oracle.VOCABULARY.index(word) for word in f"[CLS] {TEXT} [SEP]".split()]])
SINGLE, MULTI = "single_label_classification", "multi_label_classification"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def answers(model):
    return model.classify(TEXT).set_index("label").probability.to_dict()


def opened(path, folder, **query):
    MODEL_STORE.open(str(folder)).done.wait()
    return views.run(path, model=folder, **query)


def save_adapter(base, folder, kind="BertForSequenceClassification", task="SEQ_CLS", **options):
    """On a base that tells NEGATIVE from POSITIVE."""
    oracle.save_random_bert(base, kind, id2label={0: "NEGATIVE", 1: "POSITIVE"})
    network = getattr(transformers, kind).from_pretrained(base, ignore_mismatched_sizes=True, **options)
    theirs = peft.get_peft_model(network, peft.LoraConfig(task_type=task))
    generator = torch.Generator().manual_seed(1)
    for parameter in (parameter for parameter in theirs.parameters() if parameter.requires_grad):
        parameter.data.normal_(std=0.3, generator=generator)
    theirs.save_pretrained(folder)
    return theirs.eval().requires_grad_(False)


@pytest.mark.parametrize("outputs", [2, 3])
def test_an_adapters_classifier_runs_once_its_outputs_are_explained(tmp_path, outputs):
    theirs = save_adapter(tmp_path / "base", adapter := tmp_path / "adapter", num_labels=outputs)
    logits, names = theirs(input_ids=IDS).logits[0], ["ham", "spam, mostly", "50%|50%"][:outputs]
    model = bv.load(adapter)
    assert model.trace(TEXT).attention.shape == (2, 3, 5, 5)
    for ask in (model.classify, lambda text: model.evaluate([text]), model.word_importance):
        with pytest.raises(bv.ExplorerError, match=f"how to read its {outputs} outputs") as refused:
            ask(TEXT)
    advised = re.findall(r"“(\|.+?)”", str(refused.value))
    assert sorted(answers(bv.load(f"{adapter}{advised[0]}{advised[-1]}"))) == list("abc"[:outputs])

    unnamed = {f"LABEL_{at}": share for at, share in enumerate(logits.softmax(dim=0).tolist())}
    assert answers(bv.load(f"{adapter}|problem_type={SINGLE}")) == pytest.approx(unnamed, abs=1e-5)
    model = bv.load(adapter, problem_type=MULTI, labels=names)
    assert answers(model) == pytest.approx(dict(zip(names, logits.sigmoid().tolist(), strict=True)), abs=1e-5)
    assert answers(bv.load(model.name)) == answers(model)
    assert bv.load(f"{adapter}|problem_type=regression").classify(TEXT).probability.isna().all()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("labels=a,b,c", "It has 2 outputs"),
        ("labels=a,a", "a name of its own"),
        ("problem_type=multi", f"must be one of {SINGLE}"),
        ("use=both", "must be model or adapter"),
        ("use=model", "no whole model. Leave out use=model"),
    ],
)
def test_an_answer_that_cannot_be_right(tmp_path, answer, cause):
    save_adapter(tmp_path / "base", adapter := tmp_path / "adapter")
    view = opened("tokens", f"{adapter}|{answer}")
    assert cause in views.errors(view)[0]
    assert "What do they mean?" in views.click(view, "Open it without my answers").notices


def test_a_config_beside_the_adapter_explains_it(tmp_path):
    labels = {0: "ham", 1: "spam"}
    theirs = save_adapter(tmp_path / "base", adapter := tmp_path / "adapter", id2label=labels, problem_type=MULTI)
    theirs.config.save_pretrained(adapter)
    expected = dict(zip(labels.values(), theirs(input_ids=IDS).logits[0].sigmoid().tolist(), strict=True))
    assert answers(bv.load(adapter)) == pytest.approx(expected, abs=1e-5)


def test_an_adapter_that_leaves_the_head_alone_keeps_its_labels(tmp_path):
    theirs = save_adapter(tmp_path / "base", adapter := tmp_path / "adapter", task=None)
    shares = theirs(input_ids=IDS).logits[0].softmax(dim=0).tolist()
    assert answers(bv.load(adapter)) == pytest.approx({"NEGATIVE": shares[0], "POSITIVE": shares[1]}, abs=1e-5)


def test_a_taggers_adapter_does_not_take_its_bases_tags(tmp_path):
    save_adapter(tmp_path / "base", adapter := tmp_path / "adapter", "BertForTokenClassification", "TOKEN_CLS")
    model = bv.load(adapter)
    assert (model.config.labels, "“|labels=O,B-PER,…”" in model.notes[-1]) == (("LABEL_0", "LABEL_1"), True)
    assert bv.load(f"{adapter}|labels=O,B-PER").config.labels == ("O", "B-PER")


def test_the_app_asks_what_the_outputs_mean_and_the_link_keeps_the_answer(tmp_path, capsys):
    theirs = save_adapter(tmp_path / "base", adapter := tmp_path / "adapter")
    view = opened("tasks", adapter, text=TEXT)
    assert "which has 2 outputs" in view.notices
    view = views.click(views.enter(view, "Their names, in order (optional)", "spam"), "Scores (regression)")
    assert "Give each a name of its own" in views.words(view)
    view = views.enter(view, "Their names, in order (optional)", "ham, spam")
    view = views.click(view, "Any number of labels (sigmoid)")
    name = view.settings.values["model"]
    assert name == view.about["model"] == f"{adapter}|problem_type={MULTI}|labels=ham,spam"
    expected = dict(zip(["ham", "spam"], theirs(input_ids=IDS).logits[0].sigmoid().tolist(), strict=True))
    assert answers(MODEL_STORE.peek(name)) == pytest.approx(expected, abs=1e-5)

    rows = classifiers.write_csv(tmp_path / "rows.csv", [("text", "label"), (TEXT, "ham"), ("the crow", "spam")])
    assert cli.main(["evaluate", str(rows), "--model", str(adapter)]) == 1
    assert f"|problem_type={SINGLE}" in capsys.readouterr().err
    assert cli.main(["evaluate", str(rows), "--model", f"{adapter}|problem_type={SINGLE}|labels=ham,spam"]) == 0


@pytest.fixture
def both(tmp_path):
    """An adapter, then another whole model, in one folder. With what each says."""
    adapted = save_adapter(tmp_path / "base", folder := tmp_path / "both")
    whole = oracle.save_random_bert(folder, "BertForSequenceClassification", seed=5, id2label={0: "no", 1: "yes"})
    with torch.no_grad():
        first, second = (one(input_ids=IDS).logits[0].softmax(dim=0).tolist() for one in (whole.eval(), adapted))
    return folder, {"no": first[0], "yes": first[1]}, {"LABEL_0": second[0], "LABEL_1": second[1]}


@pytest.mark.parametrize("on_the_hub", [False, True])
def test_a_model_and_an_adapter_in_one_folder(both, own_hub, on_the_hub):
    folder, whole, adapted = both
    own_hub.folders["test/both"] = folder
    name = "test/both" if on_the_hub else folder
    for offline in (False, True):
        own_hub.go_offline(offline)
        with pytest.raises(bv.ExplorerError, match="both a whole model and a LoRA adapter"):
            bv.load(name)
        assert answers(bv.load(name, use="model")) == pytest.approx(whole, abs=1e-5)
        assert answers(bv.load(f"{name}|use=adapter", problem_type=SINGLE)) == pytest.approx(adapted, abs=1e-5)
    assert cli.main(["download", f"{name}|use=model"]) == 0


@pytest.mark.slow
def test_the_app_asks_which_of_the_two(both):
    folder, whole, adapted = both
    view = views.click(opened("tasks", folder), "The whole model")
    assert answers(MODEL_STORE.peek(view.about["model"])) == pytest.approx(whole, abs=1e-5)
    view = views.click(views.click(opened("tasks", folder), "The adapter, on its base"), "One label is right (softmax)")
    assert answers(MODEL_STORE.peek(view.about["model"])) == pytest.approx(adapted, abs=1e-5)


def test_an_adapter_that_was_saved_into_its_base(tmp_path):
    theirs = save_adapter(tmp_path, tmp_path)
    found = answers(bv.load(tmp_path, use="adapter", problem_type=SINGLE))
    assert found["LABEL_1"] == pytest.approx(theirs(input_ids=IDS).logits[0].softmax(dim=0)[1].item(), abs=1e-5)


def test_an_adapters_config_without_its_weights_is_no_adapter(both):
    folder, whole, _ = both
    (folder / "adapter_model.safetensors").unlink()
    assert answers(bv.load(folder)) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("labels", [[], ["a, b", "c|use=model"], ["%2C", "100%", "好"]])
@pytest.mark.parametrize("tokenizer", ["", "a/b", "runs/lr=0.2"])
def test_a_name_keeps_any_labels(labels, tokenizer):
    name = ModelName("runs/lr=0.1", tokenizer, "adapter", MULTI, tuple(labels))
    assert ModelName.parse(str(name)) == name


def own_class(family, core, *layers):
    """A classifier that pools by the mean. It keeps the standard model under the name `core`."""

    class MeanPooled(getattr(transformers, f"{family}PreTrainedModel")):
        def __init__(self, config):
            super().__init__(config)
            self.add_module(core, getattr(transformers, f"{family}Model")(config))
            for name in layers:
                self.add_module(name, torch.nn.Linear(config.hidden_size, 2))
            self.post_init()

    return MeanPooled


@pytest.mark.parametrize(
    ("family", "core", "layer"),
    [
        ("Bert", "bert", "classifier"),
        ("Bert", "encoder", "head"),
        ("GPT2", "transformer", "value"),
        pytest.param("Albert", "albert", "classifier", marks=pytest.mark.slow),
    ],
)
def test_a_class_of_the_users_own_shows_its_attention_and_its_head_is_refused(tmp_path, family, core, layer):
    standard = save_tiny(tmp_path, f"{family}Model")
    own = own_class(family, core, layer)(standard.config)
    own.get_submodule(core).load_state_dict(standard.state_dict())
    own.save_pretrained(tmp_path)
    for model in (bv.load(tmp_path, "cpu"), bv.load(own, "cpu", tokenizer=tmp_path)):
        ids = torch.tensor([model.tokenizer.encode(TEXT).ids])
        expected = torch.cat(standard(ids, output_attentions=True).attentions).detach()
        torch.testing.assert_close(model.trace(TEXT).attention, expected)
        for ask in (model.classify, model.entities, model.generate, lambda text, model=model: model.evaluate([text])):
            with pytest.raises(bv.ExplorerError, match="class “MeanPooled”"):
                ask(TEXT)


def test_a_subclass_that_computes_as_the_standard_one_can_say_so(tmp_path):
    theirs = classifiers.save_classifier(tmp_path, "two")
    edit(tmp_path / "config.json", architectures=["WeightedBertForSequenceClassification"])
    view = opened("data", tmp_path)
    assert "class “WeightedBertForSequenceClassification”" in views.words(view)
    with pytest.raises(bv.ExplorerError, match=r"set architectures in its config\.json"):
        bv.load(tmp_path).classify(TEXT)
    edit(tmp_path / "config.json", architectures=["BertForSequenceClassification"])
    assert answers(bv.load(tmp_path))["Good"] == pytest.approx(theirs(IDS).logits[0].softmax(dim=0)[1].item(), abs=1e-4)


@pytest.mark.parametrize("name", ["TFBertForSequenceClassification", "MegatronBertForSequenceClassification"])
def test_a_class_that_transformers_has_or_had_is_not_the_users_own(tmp_path, name):
    classifiers.save_classifier(tmp_path, "two")
    edit(tmp_path / "config.json", architectures=[name])
    assert set(answers(bv.load(tmp_path))) == {"Bad", "Good"}


def test_an_adapter_on_a_class_of_the_users_own(tmp_path):
    save_adapter(tmp_path / "base", adapter := tmp_path / "adapter", task=None)
    edit(adapter / "adapter_config.json", auto_mapping={"base_model_class": "Mine", "parent_library": "__main__"})
    with pytest.raises(bv.ExplorerError, match="class “Mine”"):
        bv.load(adapter).classify(TEXT)


def test_setfit_is_named_and_its_pickle_never_read(tmp_path):
    save_embedder(folder := tmp_path / "setfit")
    shutil.copytree(folder, tmp_path / "plain")
    (folder / "model_head.pkl").write_bytes(b"no pickle at all")
    model = bv.load(folder)
    for ask in (model.classify, lambda text: model.evaluate([text]), model.word_importance):
        with pytest.raises(bv.ExplorerError, match=r"SetFit model.* pickle .* never read"):
            ask(TEXT)
    assert model.similarity(TEXT, "a crow").score == bv.load(tmp_path / "plain").similarity(TEXT, "a crow").score
    for view in (opened("data", folder), views.run("data", tuned=folder), views.run("tasks", tuned=folder)):
        assert "SetFit" in views.words(view)
        assert "Fine-tune one" not in views.words(view)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{% if tools is not none %}TOOLS {% endif %}{% if documents is not none %}DOCS {% endif %}hi", "hi"),
        ("{{ messages[0].content }}{{ eot_token }}", "owls<|eot|>"),
    ],
)
def test_a_chat_template_has_the_variables_that_transformers_gives_it(tmp_path, template, expected):
    network = save_tiny(tmp_path, "GPT2LMHeadModel")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path, extra_special_tokens={"eot_token": "<|eot|>"})
    theirs.chat_template = template
    theirs.save_pretrained(tmp_path)
    chat = [{"role": "user", "content": "owls"}]
    assert theirs.apply_chat_template(chat, add_generation_prompt=True, tokenize=False) == expected
    for model in (bv.load(tmp_path), bv.load(network, tokenizer=theirs)):
        assert model.generate("owls", 1, chat=True).prompt.ids == theirs.apply_chat_template(chat)["input_ids"]


def test_a_template_that_transformers_refuses_is_refused(tmp_path):
    save_tiny(tmp_path, "GPT2LMHeadModel")
    options = json.loads((path := tmp_path / "tokenizer_config.json").read_text())
    path.write_text(json.dumps(options | {"chat_template": "{% set kept = namespace(_hidden=1) %}hi"}))
    with pytest.raises(bv.ExplorerError, match=r"chat template fails.*Write without it"):
        (model := bv.load(tmp_path)).generate("owls", 1, chat=True)
    assert len(model.generate("owls", 1).ids) == 1
