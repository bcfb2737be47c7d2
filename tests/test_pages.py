"""Every view of every page, with every family of model."""

import pytest

from bertviz_core.ui.store import STORE
from tests import pages
from tests.test_families import save_random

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
