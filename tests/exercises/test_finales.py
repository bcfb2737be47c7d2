import pytest

from bertviz_core.errors import TextError
from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import SOLUTION
from bertviz_core.exercises.finales import LISBON, copy_finale, fill_mask_finale
from bertviz_core.exercises.submission import from_source
from tests import oracle
from tests.exercises import other_styles

OTHER = from_source(starter.script() + other_styles.SOURCE)


def test_the_students_bert_gives_the_answer_of_transformers(sandbox, tiny):
    tokens, result = oracle.outputs(oracle.TINY, LISBON)
    verdict, probs = fill_mask_finale(sandbox, from_source(SOLUTION), tiny, LISBON)
    assert verdict.passed
    assert (probs - result.prediction_logits[0, tokens.index("[MASK]")].softmax(-1)).abs().max() < 1e-5
    with pytest.raises(TextError, match="Put \\[MASK\\]"):
        fill_mask_finale(sandbox, OTHER, tiny, "No mask here.")


def test_nothing_of_ours_stands_in_for_the_students_code(sandbox, tiny):
    verdict, _ = fill_mask_finale(sandbox, from_source(SOLUTION.replace(" / math.sqrt(q.shape[-1])", "")), tiny, LISBON)
    assert verdict.status == "failed"
    assert "Ours gives" in verdict.message


@pytest.mark.slow
def test_bert_base_speaks_portuguese(sandbox, base):
    assert fill_mask_finale(sandbox, from_source(SOLUTION), base, LISBON)[0].message.endswith("portuguese 0.932.")
    assert fill_mask_finale(sandbox, OTHER, base, LISBON)[0].passed


@pytest.mark.slow
def test_the_students_transformer_learns_to_copy(sandbox):
    verdict, losses = copy_finale(sandbox, OTHER, 1)
    assert verdict.passed
    assert losses[0] > 2 > 0.02 > losses[-1]


def test_a_change_in_place_that_only_training_minds_is_explained(sandbox):
    source = SOLUTION.replace("scores.softmax(dim=-1)", "scores.exp()\n    weights /= weights.sum(-1, keepdim=True)")
    verdict, _ = copy_finale(sandbox, from_source(source), 0)
    assert "“loss.backward()”, because a tensor that they need was changed in place" in verdict.message


@pytest.mark.slow
def test_a_transformer_that_does_not_learn_fails(sandbox):
    verdict, _ = copy_finale(sandbox, from_source(SOLUTION.replace("self.output(x)", "self.output(x.detach())")), 0)
    assert (verdict.status, "cut the gradients" in verdict.message) == ("failed", True)
