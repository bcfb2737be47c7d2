"""A word's contextual embeddings, against the hidden states of transformers."""

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.errors import ExplorerError
from bertviz_core.text.words import find_word
from tests import oracle
from tests.tiny_families import save_tiny

TEXTS = ["The Owls hunt at night.", "It was the crow.", "Owls, and more owls, sleep by day!", "The growls of a dog."]
USES = [(0, 4), (2, 0), (2, 15)]  # the text, and the character at which the word starts


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "kind",
    [
        "BertModel",
        "GPT2LMHeadModel",
        *(
            pytest.param(kind, marks=pytest.mark.slow)
            for kind in [
                "DistilBertForMaskedLM",
                "RobertaForMaskedLM",
                "XLMRobertaForMaskedLM",
                "CamembertForMaskedLM",
                "ElectraForMaskedLM",
                "ModernBertForMaskedLM",
                "LlamaForCausalLM",
                "MistralForCausalLM",
                "Qwen2ForCausalLM",
                "Qwen3ForCausalLM",
                "T5ForConditionalGeneration",
                "AlbertForMaskedLM",
            ]
        ),
    ],
)
def test_a_use_is_the_mean_of_its_pieces_hidden_states(tmp_path, kind):
    reference, tokenizer = save_tiny(tmp_path, kind), transformers.AutoTokenizer.from_pretrained(tmp_path)
    backbone = reference.get_encoder() if reference.config.is_encoder_decoder else reference.base_model
    uses = bv.load(str(tmp_path), "cpu").contexts("owls", TEXTS)
    assert uses.texts == [TEXTS[text] for text, _ in USES]
    assert uses.spans == [(start, start + 4) for _, start in USES]
    for at, (text, start) in enumerate(USES):
        inputs = tokenizer(TEXTS[text], return_offsets_mapping=True)
        pieces = [
            position
            for position, (left, right) in enumerate(inputs.offset_mapping)
            if left < start + 4 and right > start and inputs.tokens()[position] not in ("▁", "Ġ")
        ]
        with torch.no_grad():
            hidden = torch.cat(backbone(torch.tensor([inputs.input_ids]), output_hidden_states=True).hidden_states)
        torch.testing.assert_close(uses.vectors[:, at], hidden[:, pieces].mean(dim=1), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("word", "text", "found"),
    [
        ("bank", "Bank, banks, riverbank, BANK's bank2 (bank)", ["Bank", "BANK", "bank"]),
        (" New  York ", "new\nyork, not New Yorkers", ["new\nyork"]),
        ("café", "cafe\u0301, cafe, CAFÉ", ["cafe\u0301", "CAFÉ"]),
        ("cafe", "cafe\u0301", []),
        ("银行", "我去银行了，银色", ["银行"]),
        ("a.c", "abc a.c", ["a.c"]),
    ],
)
def test_a_use_is_the_whole_word_in_any_case(word, text, found):
    assert [text[start:end] for start, end in find_word(word, text)] == found


def test_a_word_of_several_pieces_from_a_string_a_file_or_a_stream(tiny, tmp_path):
    first, second = "An unflappable owl sat there.", "She stayed unflappable."
    (file := tmp_path / "notes.txt").write_text(text := f"{first} Nothing here. {second}")
    tokens, result = oracle.outputs(oracle.TINY, second)
    for texts in (text, file, [file], iter([first, second]), [(first, second)]):
        uses = tiny.contexts("Unflappable", texts)
        assert uses.texts == [first, second]
        assert uses.tokens[1] == tokens[3:-2] != tokens[3:4]
        torch.testing.assert_close(uses.vectors[:, 1], torch.cat(result.hidden_states)[:, 3:-2].mean(dim=1))
    expected = torch.cosine_similarity(uses.vectors[:, 0], uses.vectors[:, 1], dim=-1)
    torch.testing.assert_close(uses.cosines()[:, 0, 1], expected)


def test_an_absent_word_has_no_uses_and_no_word_is_refused(tiny):
    uses = tiny.contexts("heron", TEXTS)
    assert (uses.texts, uses.vectors.shape, uses.cosines().shape, len(uses.table())) == ([], (3, 0, 128), (3, 0, 0), 0)
    with pytest.raises(ExplorerError, match="no word to look for"):
        tiny.contexts(" ", TEXTS)


def test_a_use_beyond_the_models_length_is_still_read(tiny):
    uses = tiny.contexts("heron", ["owls hunt " * 3000 + "a heron waits " + "mice hide " * 300])
    assert (uses.tokens, uses.spans) == ([["heron"]], [(30_002, 30_007)])
