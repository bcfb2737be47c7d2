"""Every view of every page, with every family of model."""

import pytest
import torch

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui import export_menu
from bertviz_core.ui.parts import Code
from bertviz_core.ui.registry import ROUTES
from tests import oracle, views
from tests.checkpoints.families.test_families import save_random
from tests.tiny_families import save_tiny

TRAINING = ("copy-task", "pretrain", "finetune")


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        ("DistilBert", "DistilBertForSequenceClassification"),
        pytest.param("Roberta", "RobertaForMaskedLM", marks=pytest.mark.slow),
        ("GPT2", "GPT2LMHeadModel"),
        *(
            pytest.param(family, family + head, marks=pytest.mark.slow)
            for family in ("Bert", "Roberta", "GPT2")
            for head in ("Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")
        ),
    ],
)
def test_a_page_works_or_says_what_the_model_lacks(tmp_path, family, kind):
    save_random(tmp_path, family, kind, half=False, bare=False)
    drawn_pages(tmp_path)


def drawn_pages(folder):
    """The paths whose first view has a figure. Every view has one, or says why not."""
    MODEL_STORE.open(str(folder)).done.wait()
    drawn = set()
    for path in ROUTES.keys() - {*TRAINING, "deck"}:
        for settings in views.samples(path):
            if settings.get("view") == "causes":  # its example has more letters than these models have positions
                settings["text"] = "Owls hunt. Mice hide."
            view = views.run(path, model=folder, **settings)
            unnamed_tags = "does not say what its"  # a random tagger's are LABEL_0 and so on
            assert all(path == "data" and unnamed_tags in error for error in views.errors(view)), (path, settings)
            assert "ignored" not in view.notices
            assert view.figures or view.tables or view.notices, (path, settings)
            assert not set("Ġ▁") & set(view.reading + "".join(table.to_csv() for table in view.tables.values()))
            drawn |= {path} if view.figures and not settings else set()
    return drawn


ANY_MODEL = {"", "tokens", "atlas", "compare"}
OUR_OWN = ANY_MODEL | {"model", "layer", "positions", "neurons", "what-matters"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("kind", "settings", "pages"),
    [
        ("T5ForConditionalGeneration", {}, OUR_OWN | {"write"}),
        ("AlbertForMaskedLM", {}, ANY_MODEL | {"fill-mask"}),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("LlamaForCausalLM", {}, OUR_OWN | {"write", "fill-mask"}),
                ("Qwen3ForTokenClassification", {}, OUR_OWN | {"tasks"}),
                ("MistralForCausalLM", {"sliding_window": 4}, OUR_OWN | {"write"}),
                ("ModernBertForMaskedLM", {}, OUR_OWN | {"fill-mask", "masking"}),
                ("ModernBertForSequenceClassification", {"classifier_pooling": "mean"}, OUR_OWN | {"tasks"}),
                ("ElectraForMaskedLM", {}, OUR_OWN | {"fill-mask", "masking"}),
                ("XLMRobertaForQuestionAnswering", {}, OUR_OWN | {"tasks"}),
                ("MarianMTModel", {}, ANY_MODEL | {"write"}),
                ("GPTNeoXForCausalLM", {}, ANY_MODEL | {"write", "fill-mask"}),
                ("DebertaV2ForSequenceClassification", {}, ANY_MODEL | {"tasks"}),
                ("DebertaForTokenClassification", {}, ANY_MODEL | {"tasks"}),
                ("MPNetForQuestionAnswering", {}, ANY_MODEL | {"tasks"}),
            ]
        ),
    ],
)
def test_a_later_family_has_its_pages(tmp_path, kind, settings, pages):
    save_tiny(tmp_path, kind, **settings)
    assert pages <= drawn_pages(tmp_path)


@pytest.mark.parametrize("path", ROUTES)
def test_every_view_has_the_parts_of_a_page_and_can_be_taken_away(path, tiny):
    page = ROUTES[path].page
    assert page.prose_items("Terms") or path in ("glossary", "deck")
    assert page.prose.get("Intro") or not ROUTES[path].lesson
    for settings in views.samples(path):
        view = views.run(path, model="bert-tiny", **settings)
        if not view.figures:  # it waits for the user's own data, or a model with another head
            assert view.notices or views.words(view) or view.tables
            continue
        assert view.all(Code) or path == "compare", settings
        files = [file for file in export_menu.downloads(view).values() if file.name.endswith(".csv")]
        assert files, settings
        for file in files:
            content = file.name + file.write().decode("utf-8-sig")
            assert "model" not in view.about or view.about["model"] in content


def test_a_folder_that_was_saved_over_is_opened_again_with_a_notice(tmp_path):
    def shown(bias):
        model = oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
        model.classifier.weight.data.zero_()
        model.classifier.bias.data = torch.tensor([bias, 0.0])
        model.save_pretrained(tmp_path)
        MODEL_STORE.open(str(tmp_path))
        view = views.run("tasks", model=tmp_path, text="owls")
        return view.reading, view.notices

    reading, notices = shown(0.0)
    assert ("0.500" in reading, "saved over" in notices) == (True, False)
    reading, notices = shown(3.5)
    assert ("0.971" in reading, "saved over" in notices) == (True, True)
