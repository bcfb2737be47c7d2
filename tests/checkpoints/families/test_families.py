"""DistilBERT, RoBERTa and GPT-2, and the task heads of every family, against transformers."""

import pytest
import tokenizers
import torch
import transformers

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CATALOGUE
from tests import oracle

TEXTS = ["The unflappable crow flew.", "Zoë  isn't 今天 🙂!\nNo."]
PAIRS = ["It was full.", "Why?"]
HEADS = ["Model", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"]
SHAPE = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}
SHAPES = {
    "Bert": SHAPE,
    "Roberta": SHAPE | {"max_position_embeddings": 130, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
    "DistilBert": {"dim": 24, "n_layers": 2, "n_heads": 3, "hidden_dim": 40},
    "GPT2": {"n_embd": 24, "n_layer": 2, "n_head": 3, "n_positions": 128, "pad_token_id": 0},
}


def our_logits(network, kind, hidden, lengths):
    if "Sequence" in kind:
        return network.sequence_logits(hidden, lengths=lengths)
    if "Token" in kind or "Question" in kind:
        return network.token_logits(hidden) if "Token" in kind else network.qa_logits(hidden)
    return network.lm_logits(hidden)


def check(name, kind):
    model, (theirs, tokenizer) = bv.load(name, "cpu"), oracle.reference(str(name), kind)
    cases = [*((text, None) for text in TEXTS), *zip(TEXTS, PAIRS, strict=True)]
    inputs = [model.tokenizer.encode(*case) for case in cases]
    batch = model.collate(inputs)
    hidden = model.run(inputs)
    for row, (text, pair) in enumerate(cases):
        given = tokenizer(text, pair, return_tensors="pt", return_offsets_mapping=True)
        assert inputs[row].spans == list(map(tuple, given.pop("offset_mapping")[0].tolist()))
        if not kind.startswith("Bert"):
            given.pop("token_type_ids", None)
        with torch.no_grad():
            expected = theirs(**given, output_attentions=True, output_hidden_states=True)
        trace = model.trace(text, pair)
        assert trace.encoded.ids == given["input_ids"][0].tolist()
        torch.testing.assert_close(trace.attention, torch.cat(expected.attentions), atol=1e-4, rtol=0)
        torch.testing.assert_close(trace.hidden, torch.cat(expected.hidden_states), atol=1e-4, rtol=1e-4)
        if not kind.endswith("Model") or "LMHead" in kind:
            ours = our_logits(model.network, kind, hidden[row : row + 1], batch.lengths[row : row + 1])
            logits = (
                torch.stack([expected.start_logits, expected.end_logits], -1) if "Question" in kind else expected.logits
            )
            torch.testing.assert_close(ours[:, : logits.shape[1]], logits, atol=1e-3, rtol=0)
    return model


def save_random(folder, family, kind, half, bare):
    """With `bare`, the tokenizer is only its vocabulary files."""
    folder.mkdir(exist_ok=True)
    if family in ("Roberta", "GPT2"):
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"] if family == "Roberta" else ["<|endoftext|>"]
        pairs = tokenizers.ByteLevelBPETokenizer()
        pairs.train_from_iterator(TEXTS[:1] + PAIRS, 290, 1, False, special)
        pairs.save_model(str(folder))
        size = pairs.get_vocab_size()
    else:
        (folder / "vocab.txt").write_text("\n".join(oracle.VOCABULARY))
        size = len(oracle.VOCABULARY)
    model = getattr(transformers, kind)(
        getattr(transformers, f"{family}Config")(
            vocab_size=size, num_labels=2 if "Question" in kind else 3, **SHAPES[family]
        )
    )
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter.data.normal_(std=0.3, generator=generator)
    (model.half() if half else model).save_pretrained(folder, max_shard_size="20KB" if half else "1GB")
    if not bare:
        transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)


@pytest.mark.parametrize("half_in_shards", [False, True])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", SHAPES)
def test_saved_folders(tmp_path, family, head, half_in_shards):
    kind = (family + head).replace("GPT2ForMaskedLM", "GPT2LMHeadModel")
    save_random(tmp_path, family, kind, half=half_in_shards, bare=half_in_shards)
    network = check(tmp_path, kind).network
    assert (network.sequence_head is not None, network.token_head is not None) == ("Sequence" in head, "Token" in head)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("distilgpt2", "GPT2LMHeadModel"),
        pytest.param("roberta-base", "RobertaForMaskedLM", marks=pytest.mark.slow),
        pytest.param("gpt2", "GPT2LMHeadModel", marks=pytest.mark.slow),
        pytest.param("distilbert-base-uncased", "DistilBertForMaskedLM", marks=pytest.mark.slow),
        pytest.param("bert-base-NER", "BertForTokenClassification", marks=pytest.mark.slow),
        pytest.param("distilbert-base-cased-distilled-squad", "DistilBertForQuestionAnswering", marks=pytest.mark.slow),
        pytest.param(
            "distilbert-base-uncased-finetuned-sst-2-english",
            "DistilBertForSequenceClassification",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_public_checkpoints(name, kind):
    check(CATALOGUE[name].repo, kind)


@pytest.mark.parametrize(("family", "frame"), [("Roberta", ["<s>", "</s>", "</s>", "</s>"]), ("GPT2", [])])
def test_byte_level_words_are_readable_and_merge(tmp_path, family, frame):
    save_random(tmp_path, family, f"{family}Model", half=False, bare=True)
    model = bv.load(tmp_path)
    trace = model.trace("beekeeper", "Zoë 🙂 crow")
    assert not [label for label in trace.tokens + trace.encoded.labels if "Ġ" in label or "Ã" in label]
    words = trace.by_word()
    assert words.tokens == [*frame[:1], "beekeeper", *frame[1:3], "Zoë", "🙂", "crow", *frame[3:]]
    assert [trace.encoded.segments[first] for first, *_ in trace.encoded.word_positions].count(0) == 1 + len(frame) // 2
    torch.testing.assert_close(words.attention.sum(-1), torch.ones(2, 3, len(words.tokens)))
    for nothing in ("", " \n", "\u200b"):
        with pytest.raises(bv.ExplorerError, match="Type a sentence"):
            model.trace(nothing)
