"""Random folders against transformers: each gives the same ids, attention, logits and probabilities, or is refused."""

import json

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.tasks import token_heads
from tests.random_folders import KINDS, save_drawn

QUICK = 5 * len(KINDS)
INPUTS = [
    ("The Owls hunt 東京 Café covid, xCovid<e1> <m>.", None),
    ("Owls covid", "It was the crow."),
    ("a<pad>b [PAD] [MASK] <mask> c<|endoftext|>", None),
    ("owls hunt the crow. " * 30 + "It was", None),
]


def their_logits(result, kind):
    if "Question" in kind:
        return torch.stack([result.start_logits, result.end_logits], dim=-1)[0]
    return (result.prediction_logits if "PreTraining" in kind else result.logits)[0]


def our_logits(model, kind, encoded):
    network, hidden = model.network, model.run([encoded])
    if "Sequence" in kind:
        return network.sequence_logits(hidden[:, [model.pooling_position(encoded)]])[0]
    heads = {"Token": network.token_logits, "Question": network.qa_logits, "NextSentence": network.nsp_logits}
    return next((head for name, head in heads.items() if name in kind), network.lm_logits)(hidden)[0]


def check_what_is_shown(model, theirs, tokenizer, kind):
    """The probabilities of the Python calls, which the pages show, against those of transformers' pipelines."""
    text, pair = INPUTS[1]
    if "Sequence" in kind:
        for text in (INPUTS[0][0], INPUTS[2][0]):
            expected = transformers.pipeline("text-classification", theirs, tokenizer=tokenizer)(text, top_k=None)
            table = model.classify(text).set_index("label")
            regression = theirs.config.problem_type == "regression"
            assert table.probability.isna().all() == regression
            shown = table.logit if regression else table.probability
            assert shown.to_dict() == pytest.approx({row["label"]: row["score"] for row in expected}, abs=1e-4)
    elif "MaskedLM" in kind:
        text = f"the owls {tokenizer.mask_token} it."
        expected = transformers.pipeline("fill-mask", theirs, tokenizer=tokenizer)(text)
        assert model.fill_mask(text).probability.tolist() == pytest.approx([row["score"] for row in expected], abs=1e-4)
    elif "NextSentence" in kind or "PreTraining" in kind:
        result = theirs(**tokenizer(text, pair, return_tensors="pt"))
        logits = result.seq_relationship_logits if "PreTraining" in kind else result.logits
        assert model.next_sentence(text, pair) == pytest.approx(float(logits.softmax(-1)[0, 0]), abs=1e-4)
    elif "Token" in kind:
        expected = theirs(**tokenizer(text, return_tensors="pt")).logits[0].softmax(-1)
        shown = token_heads.token_scores(model, model.tokenizer.encode(text)).probabilities
        torch.testing.assert_close(shown.float(), expected, atol=1e-4, rtol=0)
    elif "Question" in kind:
        result = theirs(**tokenizer(text, pair, return_tensors="pt"))
        for row in model.answer(text, pair).itertuples():
            ends = result.start_logits[0, row.first_token] + result.end_logits[0, row.last_token]
            best = model.answer(text, pair).iloc[0]
            top = result.start_logits[0, best.first_token] + result.end_logits[0, best.last_token]
            assert row.probability / best.probability == pytest.approx(float((ends - top).exp()), rel=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "seed", [*range(QUICK), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(QUICK, 8 * QUICK))]
)
@torch.no_grad()
def test_a_random_folder_agrees_or_is_refused_by_name(tmp_path, seed):
    drawn = save_drawn(tmp_path, seed)
    for key, value in drawn.refused.items():
        with pytest.raises(bv.ExplorerError, match=f"{key} to “{json.dumps(value).strip(chr(34))}”"):
            bv.load(tmp_path, "cpu")
        return
    model = bv.load(tmp_path, "cpu")  # an ordinary folder must open
    assert model.is_native != drawn.bridged
    theirs = getattr(transformers, drawn.kind).from_pretrained(tmp_path, attn_implementation="eager").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    headless = drawn.bridged and drawn.kind.endswith(("PreTraining", "NextSentencePrediction"))
    assert ("NSP head cannot be reached" in " ".join(model.notes)) == headless
    for text, pair in INPUTS:
        longest = min(tokenizer.model_max_length, model.config.max_tokens) if pair is None else None
        given = tokenizer(text, pair, return_tensors="pt", truncation=pair is None, max_length=longest)
        trace = model.trace(text, pair, truncate=pair is None)
        assert trace.encoded.ids == given["input_ids"][0].tolist()
        expected = theirs(**given, output_attentions=True)
        torch.testing.assert_close(trace.attention, torch.cat(expected.attentions), atol=1e-5, rtol=0)
        if drawn.kind != f"{drawn.family}Model" and not headless:
            ours = our_logits(model, drawn.kind, trace.encoded)
            torch.testing.assert_close(ours, their_logits(expected, drawn.kind), atol=1e-4, rtol=0)
    if not headless:
        check_what_is_shown(model, theirs, tokenizer, drawn.kind)
