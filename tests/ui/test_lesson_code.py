"""The folded code is BERT in one file only for a model that computes as that file does."""

import pytest

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Code
from tests import views
from tests.checkpoints.families.test_families import save_random


@pytest.mark.parametrize(("path", "query"), [("", {}), ("layer", {"step": "input"}), ("tokens", {"view": "vectors"})])
def test_bert_gets_the_short_code_and_gpt_2_its_own(path, query, tiny, tmp_path):
    save_random(tmp_path, "GPT2", "GPT2LMHeadModel", half=False, bare=False)
    MODEL_STORE.open(str(tmp_path)).done.wait()
    short, own = (views.run(path, model=model, **query) for model in ("bert-tiny", tmp_path))
    assert "tap" not in short.all(Code)[0].source()
    assert "tap" in own.all(Code)[0].source()
