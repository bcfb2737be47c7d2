"""Right solutions pass in any style, and every seeded bug is caught in its own exercise and no other."""

import pytest

from bertviz_core.exercises import bert, checker, starter
from bertviz_core.exercises.calls import perform
from bertviz_core.exercises.cases import Cases
from bertviz_core.exercises.catalogue import EXERCISES, SOLUTION
from bertviz_core.exercises.checker import check_exercises
from bertviz_core.exercises.masking_statistics import masking_problem
from bertviz_core.exercises.results import agrees
from bertviz_core.exercises.submission import from_source
from bertviz_core.exercises.usual_bugs import BUGS, with_bugs
from tests.exercises import other_styles

STUBS = starter.script()
OTHER = STUBS + other_styles.SOURCE
FINE = ("passed", "ready")


def verdicts(sandbox, source, seed=0):
    return check_exercises(sandbox, from_source(source), seed).verdicts


def judged_alone(sandbox, name, source):
    """As if no other exercise had been started."""
    unstarted = dict.fromkeys(EXERCISES, checker.Verdict("not started", ""))
    return checker.judge(sandbox, from_source(source), EXERCISES[name], unstarted, seed=1)


def test_the_stubs_are_not_started_and_give_no_solution_away(sandbox):
    assert {one.status for one in verdicts(sandbox, STUBS).values()} == {"not started"}
    assert "return " not in STUBS
    assert "does not define attention" in verdicts(sandbox, "")["attention"].message


@pytest.mark.parametrize(
    "source",
    [
        SOLUTION,
        OTHER,
        OTHER + other_styles.FUSED_ATTENTION + other_styles.ONE_HEAD_AT_A_TIME + other_styles.EXACT_COUNTS,
        OTHER + other_styles.BERNOULLI,
    ],
    ids=["ours", "other", "fused", "bernoulli"],
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_a_right_solution_passes_in_any_style(sandbox, source, seed):
    assert {name: one for name, one in verdicts(sandbox, source, seed).items() if one.status not in FINE} == {}


def test_a_table_from_numpy_passes(sandbox):
    assert verdicts(sandbox, STUBS + other_styles.NUMPY_POSITIONS)["sinusoidal_positions"].passed


LABEL = "labels[row][at] = inputs[row][at]"
SEEDED = [  # the exercise, a change to the other style, and words of the verdict
    ("attention", "F.softmax(logits, 3)", "F.softmax(logits, 2)", "wrong axis"),
    ("attention", "F.softmax(logits, 3)", "F.softmax(logits, 1)", "wrong axis"),
    ("attention", " * q.size(3) ** -0.5", "", "√d is missing"),
    ("attention", "** -0.5", "** -1", "by d, and not by √d"),
    ("attention", "where(mask,", "where(~mask,", "inverted"),
    ("attention", "tensor(-1e9)", "tensor(0.0)", "set to 0"),
    ("attention", "logits = torch.where", "torch.where", "ignored"),
    ("attention", "probs, v), probs", "probs, v), logits", "scores are returned"),
    ("attention", "probs, v), probs", "probs, v)", "must return two tensors"),
    ("attention", "** -0.5", "** -0.5 * 1.01", "wrong numbers in its weights"),
    ("attention", "F.softmax(logits, 3)", "F.softmax(logits, 3) * 0 / 0", "NaN"),
    ("causal_mask", "tril(0)", "triu(1)", "inverted"),
    ("causal_mask", "tril(0)", "triu(0)", "transposed"),
    ("causal_mask", "tril(0)", "tril(-1)", "diagonal"),
    ("causal_mask", "tril(0).bool()", "tril(0)", "must hold booleans"),
    ("padding_mask", "at < int", "at >= int", "inverted"),
    ("padding_mask", "at < int", "at <= int", "off by one"),
    ("padding_mask", ".view(-1, 1, 1, length)", "", "(1, 2). It must be (1, 1, 1, 2)"),
    ("MultiHeadAttention", "-1, self.heads, d).permute(0, 2, 1, 3)", "self.heads, -1, d)", "split without a transpose"),
    ("MultiHeadAttention", ".permute(0, 2, 1, 3)", "", "split without a transpose"),
    ("MultiHeadAttention", "out.permute(0, 2, 1, 3)", "out", "joined without a transpose"),
    ("MultiHeadAttention", "v, mask=mask)[0]", "v)[0]", "mask is ignored"),
    ("MultiHeadAttention", "self.output(out.", "(out.", "output projection"),
    ("MultiHeadAttention", "self.key(context), self.value(context)", "self.key(x), self.value(x)", "from the context"),
    ("MultiHeadAttention", "self.value(context)", "self.key(context)", "made by the keys' layer"),
    ("sinusoidal_positions", "torch.sin(pos * rates)", "torch.sin(pos * rates * 2)", "wrong numbers"),
    ("sinusoidal_positions", "    return table", "    return table.view(length, -1, 2).flip(2).flatten(1)", "swapped"),
    (
        "sinusoidal_positions",
        "    return table",
        "    return torch.cat([table[:, ::2], table[:, 1::2]], 1)",
        "alternate",
    ),
    ("sinusoidal_positions", "arange(0, width, 2)", "arange(width // 2)", "must be 2i / width"),
    ("sinusoidal_positions", "10000.0", "1000.0", "wrong numbers"),
    ("Embeddings", " + self.segments(segment_ids)", "", "segment embeddings are missing"),
    ("Embeddings", "self.norm(total)", "total", "norm is missing"),
    ("FeedForward", 'F.gelu(self.up_proj(x), approximate="tanh")', "self.up_proj(x).relu()", "ReLU"),
    ("FeedForward", 'F.gelu(self.up_proj(x), approximate="tanh")', "F.silu(self.up_proj(x))", "wrong numbers"),
    ("Block", "mask=mask) + x)", "mask=mask))", "residual is missing around attention"),
    ("Block", " + attended)", ")", "residual is missing around the feed-forward"),
    (
        "Block",
        "self.mlp_norm(self.mlp(attended) + attended)",
        "attended + self.mlp(self.mlp_norm(attended))",
        "wrong place",
    ),
    ("Block", "mask=mask) + x)", "mask=mask)) + x", "norm is in the wrong place around attention"),
    ("Block", " + attended)", " + x)", "wrong numbers"),
    ("Block", "self.attention(x, context=x, mask=mask) + x", "x.add_(self.attention(x, x, mask))", "in place"),
    ("mask_tokens", "RATE = 0.15", "RATE = 1.0", "not all tokens"),
    ("mask_tokens", "RATE = 0.15", "RATE = 0.12", "12.0% of the tokens"),
    ("mask_tokens", " if not flag]", "]", "Special tokens are masked"),
    (
        "mask_tokens",
        f"{LABEL}\n            if rng.random() < 0.8:",
        f"if rng.random() < 0.8:\n                {LABEL}",
        "[MASK] alone",
    ),
    ("mask_tokens", "rng.random() < 0.5", "rng.random() < 0.1", "half of them"),
    ("mask_tokens", "rng.random() < 0.8", "True", "100% become [MASK]"),
    ("mask_tokens", LABEL, "labels[row][at] = mask_id", "original id"),
    ("mask_tokens", "rng.randrange(vocab_size)", "7", "hardly vary"),
    ("mask_tokens", "rng.randrange(vocab_size)", "rng.randrange(2 * vocab_size)", "outside the vocabulary"),
    (
        "mask_tokens",
        "rng.sample(candidates, max(1, round(RATE * len(candidates))))",
        "candidates[:30]",
        "same positions",
    ),
    ("mask_tokens", "generator=generator)))\n    inputs", "generator=generator)) * 0)\n    inputs", "set no seed"),
    ("mask_tokens", "[[-100] * ids.shape[1] for _ in ids]", "ids.tolist()", "Every token has a label"),
    ("PretrainingHeads", ", self.bias)", ")", "bias is missing"),
    ("PretrainingHeads", "hidden[:, 0, :]", "hidden[:, -1, :]", "[CLS] is the first"),
    ("PretrainingHeads", ".tanh()", "", "tanh is missing"),
    ("pretraining_loss", "surprise.mean()", "surprise.sum()", "summed"),
    ("pretraining_loss", "surprise.mean()", "surprise.sum() / labels.numel()", "Only the chosen ones"),
    ("pretraining_loss", "labels != -100", "labels > 0", "wrong numbers"),
    ("Bert", "(x, visible)", "(x)", "padding mask is not passed"),
    ("DecoderBlock", ", causal_mask(y.size(1))[None, None]", "", "causal mask is missing"),
    ("DecoderBlock", "(y, memory, None)", "(y, y, None)", "never reads the encoder"),
    ("DecoderBlock", "(y + self.cross_attention", "(self.cross_attention", "residual is missing around cross"),
    ("train_step", "    optimizer.zero_grad()\n", "", "pile up"),
    ("train_step", "    optimizer.step()\n", "", "never change"),
    ("train_step", "model(source, shifted)", "model(source, target)", "unshifted"),
    ("train_step", "    return loss\n", "", "must return the loss"),
    ("greedy_decode", "[:, at].max", "[:, 0].max", "first position"),
    ("greedy_decode", "out[:, : at + 1])[:, at]", "out[:, at : at + 1])[:, 0]", "only the newest"),
    ("greedy_decode", "return out[:, 1:]", "return out", "begins with start_id"),
    ("MultiHeadAttention", "-1, self.heads, d)", "x.shape[1], self.heads, d)", "here their numbers differ"),
    ("Bert", "(x, visible)", "(x, lengths)", "inside our Block, so look at what this line gives it"),
    ("EncoderDecoder", " + sinusoidal_positions(ids.size(1), self.width)", "", "gets no positions"),
]


def with_bug(old, new):
    assert old in other_styles.SOURCE
    return STUBS + other_styles.SOURCE.replace(old, new)


@pytest.mark.parametrize(("name", "old", "new", "words"), SEEDED, ids=[f"{bug[0]}: {bug[3]}" for bug in SEEDED])
def test_a_seeded_bug_is_caught_and_named(sandbox, name, old, new, words):
    verdict = judged_alone(sandbox, name, with_bug(old, new))
    assert verdict.status == "failed"
    assert words in verdict.message


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        pytest.param(*bug, marks=() if at in (2, 34) else pytest.mark.slow, id=str(at))
        for at, bug in enumerate(SEEDED)
        if at % 4 == 2 and "inside our" not in bug[-1]  # here the parts that pass are the student's own
    ],
)
def test_one_bug_fails_one_exercise(sandbox, name, old, new, words):
    found = verdicts(sandbox, with_bug(old, new), seed=2)
    assert [other for other, one in found.items() if one.status == "failed"] == [name]
    assert words in found[name].message
    for finale in ("Bert", "EncoderDecoder"):
        assert (found[finale].status == "waiting") == (name in EXERCISES[finale].uses)


CUTS = [  # the exercise, a change to its solution that leaves its numbers right, and words of the verdict
    ("attention", "weights @ v", "weights.detach() @ v", "no gradient flows back to q"),
    ("attention", "weights @ v", "weights @ v.data", "no gradient flows back to v"),
    ("attention", "def attention", "@torch.no_grad()\ndef attention", "no gradient flows back to q"),
    ("attention", "scores.softmax(dim=-1)", "scores.softmax(dim=-1).square().sqrt()", "gradient of q is not finite"),
    ("attention", "scores.softmax(dim=-1)", "scores.exp()\n    weights /= weights.sum(-1, keepdim=True)", "in place"),
    ("MultiHeadAttention", "self.key(context)", "self.key(context).detach()", "part of the gradient flows back to con"),
    ("Embeddings", "self.positions(positions)", "self.positions.weight.data[positions]", "back to positions.weight"),
    ("FeedForward", "self.up_proj(x)", "self.up_proj(x.detach())", "no gradient flows back to x"),
    ("Block", "x + self.mlp(x)", "x.detach() + self.mlp(x)", "part of the gradient flows back to x"),
    ("PretrainingHeads", "embeddings.T", "embeddings.detach().T", "no gradient flows back to embeddings"),
    ("pretraining_loss", "mlm_loss + nsp_loss", "(mlm_loss + nsp_loss).item()", "no gradient flows back to mlm_logits"),
    ("pretraining_loss", "mlm_loss + nsp_loss", "torch.tensor([mlm_loss, nsp_loss]).sum()", "no gradient flows"),
    ("pretraining_loss", "+ nsp_loss", "+ nsp_loss.item()", "no gradient flows back to nsp_logits"),
    ("Bert", "tokens.weight", "tokens.weight.detach()", "part of the gradient flows back to embeddings.tokens.weight"),
    ("DecoderBlock", "(x, encoder_output)", "(x, encoder_output.detach())", "no gradient flows back to encoder_output"),
    ("EncoderDecoder", "block(x, encoded)", "block(x, encoded.detach())", "back to tokens.weight"),
]


@pytest.mark.parametrize(("name", "old", "new", "words"), CUTS, ids=[f"{cut[0]}: {cut[3]}" for cut in CUTS])
def test_the_right_numbers_with_a_wrong_gradient_fail(sandbox, name, old, new, words):
    verdict = judged_alone(sandbox, name, STUBS + EXERCISES[name].solution.replace(old, new))
    assert (verdict.status, words in verdict.message) == ("failed", True), verdict


@pytest.mark.parametrize(
    ("old", "new"),
    [("@ v, weights", "@ v, weights.detach()"), ("scores.softmax", "(scores - scores.max().detach()).softmax")],
)
def test_a_detach_that_changes_no_gradient_passes(sandbox, old, new):
    assert old in (solution := EXERCISES["attention"].solution)
    assert judged_alone(sandbox, "attention", STUBS + solution.replace(old, new)).passed


@pytest.mark.parametrize("draw", ["chosen = ", "draw = ", "random_ids = "])
def test_a_masking_in_which_any_draw_ignores_the_generator_fails(sandbox, draw):
    lines = EXERCISES["mask_tokens"].solution.splitlines(keepends=True)
    source = "".join(line.replace(", generator=generator", "") if draw in line else line for line in lines)
    assert "Give every draw the generator" in judged_alone(sandbox, "mask_tokens", STUBS + source).message


def test_an_exception_in_code_that_passes_names_the_line_that_called_it(sandbox):
    found = verdicts(sandbox, SOLUTION.replace("self.attention(x, x, mask)", "self.attention(x, mask)"))
    assert found["MultiHeadAttention"].passed
    assert "self.attention(x, mask))”, where the mistake may lie" in found["Block"].message


def test_a_transpose_of_all_axes_is_explained(sandbox):
    verdict = judged_alone(sandbox, "attention", SOLUTION.replace("k.transpose(-2, -1)", "k.T"))
    assert ".T reverses all axes" in verdict.message


def test_the_smallest_input_is_shown_with_its_shapes(sandbox):
    source = STUBS + "def padding_mask(lengths, length): return lengths"
    assert "lengths of shape (1,) = [1]\nlength = 2" in verdicts(sandbox, source)["padding_mask"].detail


def test_a_pass_says_whose_code_stood_in(sandbox):
    found = verdicts(sandbox, STUBS + EXERCISES["Block"].solution + EXERCISES["FeedForward"].solution)
    assert found["Block"].message == "Passed, with our attention and MultiHeadAttention in place of yours."
    assert found["attention"].status == found["MultiHeadAttention"].status == "not started"


def test_an_unknown_bug_shows_the_smallest_input_that_differs(sandbox):
    source = "import torch\ndef causal_mask(n):\n    print('n is', n)\n    return torch.ones(n, n).tril().triu(-1) > 0"
    assert verdicts(sandbox, source)["causal_mask"].detail.splitlines() == [
        "The smallest input that shows it:",
        "length = 3",
        "your result = [[True, False, False], [True, True, False], [False, True, True]]",
        "the right result = [[True, False, False], [True, True, False], [True, True, True]]",
        "Your code printed:",
        "n is 3",
    ]


def test_the_inputs_follow_the_seed_so_that_no_answer_can_be_stored():
    first, same, other = (Cases(seed).of("attention")[0].args["q"] for seed in (1, 1, 2))
    assert first.equal(same)
    assert not first.equal(other)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_every_usual_bug_changes_the_solution_and_shows_on_the_cases(seed):
    def shows(name, namespace, call):
        try:
            return not agrees(name, perform(namespace, call), perform(vars(bert), call))
        except RuntimeError:
            return False

    for name, bugs in BUGS.items():
        calls = Cases(seed).of(name)
        for bug in bugs:
            assert any(shows(name, with_bugs(name, (bug,)), call) for call in calls), (name, bug)


@pytest.mark.slow
def test_a_right_masking_never_fails_by_chance():
    assert not any(masking_problem(lambda call: perform(vars(bert), call), seed) for seed in range(200))
