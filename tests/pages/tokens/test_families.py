"""Tokens for other tokenizers, other embeddings and bridged models, against transformers."""

from functools import cache

import pytest
import tokenizers
import torch
import transformers

from bertviz_core.analysis.pretokenization import with_pretokenized_words
from bertviz_core.checkpoints.loading import locate
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.ui.parts import Code, Picture
from pages.tokens.tokenization import text_chunks
from tests.tiny_families import save_tiny
from tests.views import buttons, errors, run, words

TEXT = "Unflappable Zoë  isn't (12) 今🙂"
TINY = [
    *("LlamaForCausalLM", "Qwen3ForCausalLM", "ModernBertForMaskedLM", "T5ForConditionalGeneration"),
    *("ElectraForMaskedLM", "MarianMTModel"),
]
REAL = {
    "xlm-roberta-base": "FacebookAI/xlm-roberta-base",
    "t5-small": "google-t5/t5-small",
    "SmolLM2-135M-Instruct": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "ModernBERT-base": "answerdotai/ModernBERT-base",
    "albert/albert-base-v2": "albert/albert-base-v2",
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A class's name to its folder, our model and that of transformers."""

    @cache
    def save(name):
        theirs = save_tiny(folder := tmp_path_factory.mktemp(name), name).requires_grad_(False)
        (opening := MODEL_STORE.open(str(folder))).done.wait()
        return folder, opening.model, theirs

    return save


def check_every_view(name, source):
    ids = transformers.AutoTokenizer.from_pretrained(source)(TEXT)["input_ids"]
    view = run("tokens", model=name, text=TEXT)
    ladder = view.all(Picture)[0].data["runs"]
    assert view.tables["Tokens"]["id"].tolist() == ids
    assert [typed for one in ladder if (typed := "".join(one["typed"]).strip())] == TEXT.split()
    assert sum(count for one in ladder for _, count in one["words"]) == len(ids)
    views = [run("tokens", model=name, text=TEXT, token=token) for token in range(len(ids))]
    added = len(ids) - len(transformers.AutoTokenizer.from_pretrained(source).tokenize(TEXT))
    assert sum("is no word" in view.reading for view in views) == added
    views += [run("tokens", model=name, text=TEXT, view=which) for which in ("cuts", "vectors", "neighbours")]
    for view in views:
        assert not errors(view)
        drawn = [part.data if isinstance(part, Picture) else part.figure.to_dict() for part in view.figures]
        assert not {"Ġ", "▁"} & set(words(view) + str(drawn) + "".join(rows.to_csv() for rows in view.tables.values()))
    assert views[-3].tables["Three ways to cut"]["tokens"].tolist()[1:] == [
        len("".join(TEXT.split())),
        len(ids) - added,
    ]


@pytest.mark.parametrize("name", TINY)
def test_every_view_of_a_tiny_model(saved, name):
    check_every_view(saved(name)[0], saved(name)[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_every_view_of_a_real_model(name):
    locate(name)  # the server would ask before it downloads a model from outside the catalogue
    MODEL_STORE.open(name).done.wait()
    check_every_view(name, REAL[name])


def test_sentence_piece_splits_at_spaces_alone_even_if_its_normaliser_writes_them_as_bars(saved):
    usual = saved("LlamaForCausalLM")[1].tokenizer
    pipeline, steps = tokenizers.Tokenizer.from_str(usual.pipeline.to_str()), tokenizers.normalizers
    pipeline.pre_tokenizer, pipeline.normalizer = None, steps.Sequence([steps.Prepend("▁"), steps.Replace(" ", "▁")])
    for tokenizer in (usual, Tokenizer(pipeline, 100, usual.special), saved("T5ForConditionalGeneration")[1].tokenizer):
        found = text_chunks(tokenizer, with_pretokenized_words(tokenizer, tokenizer.encode("Zoë isn't (12)")))
        assert [word for one in found for word, _ in one.words if word] == ["Zoë", "isn't", "(12)"]


def test_a_lone_space_is_no_word_and_an_unknown_letter_ends_none(saved):
    view = run("tokens", model=saved("T5ForConditionalGeneration")[0], text="the naïve hid", view="cuts")
    assert view.tables["Three ways to cut"]["tokens"][0] == 3


@pytest.mark.parametrize(
    ("name", "steps", "says", "formula"),
    [
        ("LlamaForCausalLM", "tokens", "no RMSNorm here", r"x = T_{\text{id}}"),
        ("ModernBertForMaskedLM", "tokens output", "No position embedding is added", r"s = T_{\text{id}} \qquad x"),
        ("ElectraForMaskedLM", "tokens positions segments sum narrow output", "16 numbers to the 24", "x = W n"),
    ],
)
def test_the_last_step_is_what_enters_the_first_layer(saved, name, steps, says, formula):
    folder, model, theirs = saved(name)
    view = run("tokens", model=folder, text="Owls hunt", view="vectors", token=2, dimension=15)
    table = view.tables["The chosen token's vectors"]
    ids = torch.tensor([model.tokenizer.encode("Owls hunt").ids])
    expected = theirs(ids, output_hidden_states=True).hidden_states[0][0, 2]
    assert list(table)[1:] == steps.split()
    assert table.iloc[:, -1].tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    assert says in view.reading
    assert formula in view.all(Code)[0].formula
    assert ("beta" in view.all(Code)[0].formula) == any("Norm.bias" in key for key in theirs.state_dict())
    assert any("fades away" in label for label in buttons(view)) == ("positions" in steps)
    if "narrow" in steps:
        assert f"turns into {theirs.electra.embeddings(ids)[0, 2, 15]:.3f}" in view.reading.replace("−", "-")


@pytest.mark.parametrize("name", ["MarianMTModel", "T5ForConditionalGeneration"])
def test_neighbours_keep_their_space_and_leave_out_special_tokens(saved, name):
    folder, _, theirs = saved(name)
    tokenizer, table = transformers.AutoTokenizer.from_pretrained(folder), theirs.get_input_embeddings().weight
    own = tokenizer("the")["input_ids"][0]
    others = sorted(set(tokenizer.get_vocab().values()) - {own, *tokenizer.all_special_ids})
    best = torch.cosine_similarity(table[others], table[own][None]).topk(10)
    found = run("tokens", model=folder, text="the", view="neighbours", token=0).tables["Neighbours"]
    spelled = tokenizer.convert_ids_to_tokens([others[at] for at in best.indices])
    assert found["token"].tolist() == [token.replace("▁", "␣") for token in spelled]
    assert found["cosine"].tolist() == pytest.approx(best.values.tolist(), abs=1e-5)


def test_a_bridged_model_claims_nothing_about_its_inside(saved):
    folder = saved("MarianMTModel")[0]
    assert not run("tokens", model=folder).all(Picture)[0].data["knowsSegments"]
    view = run("tokens", model=folder, view="vectors")
    assert "runs through transformers" in view.notices
    assert not view.figures
