"""Every view of every page, with every family of model."""

import pytest
import torch

from bertviz_core.ui.store import STORE
from tests import oracle, pages
from tests.checkpoints.test_families import save_random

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
    STORE.open(str(tmp_path)).done.wait()
    for path, views in pages.VIEWS.items():
        for settings in [] if path in TRAINING else views:
            test = pages.run(path, model=tmp_path, **settings)
            assert not test.error, (path, settings, pages.messages(test))
            assert "ignored" not in pages.messages(test)
            assert test.code or test.expander or "has no" in pages.messages(test) or path == "tasks", (path, settings)


def test_a_folder_that_was_saved_over_is_opened_again_with_a_notice(tmp_path):
    def shown(bias):
        model = oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
        model.classifier.weight.data.zero_()
        model.classifier.bias.data = torch.tensor([bias, 0.0])
        model.save_pretrained(tmp_path)
        STORE.open(str(tmp_path))
        page = pages.run("tasks", model=tmp_path, text="owls")
        return " ".join(part.proto.body for part in page.get("html")), pages.messages(page)

    reading, notices = shown(0.0)
    assert ("0.500" in reading, "saved over" in notices) == (True, False)
    reading, notices = shown(3.5)
    assert ("0.971" in reading, "saved over" in notices) == (True, True)
