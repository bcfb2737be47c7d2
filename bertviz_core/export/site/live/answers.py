"""What the page shows of a model's heads. The exported graph and the examples both get it here."""

from torch import Tensor

from bertviz_core.analysis.outputs import classifier_output
from bertviz_core.analysis.tasks.next_sentence import is_next_probability
from bertviz_core.model.config import REGRESSION
from bertviz_core.model.transformer import Transformer

TOP_K = 5


def answers(network: Transformer, hidden: Tensor, mask_positions: Tensor) -> dict[str, Tensor]:
    """From one text's (1, tokens, width) hidden states. A head that the model lacks has no entry."""
    found = {}
    if network.lm_head:
        probs = network.lm_logits(hidden[0, mask_positions]).softmax(dim=-1)
        found["guess_probs"], found["guess_ids"] = probs.topk(TOP_K)  # (masks, TOP_K) each
    if network.nsp_head and network.pooler:
        found["is_next"] = is_next_probability(network.nsp_logits(hidden).cpu()).float()
    if network.sequence_head and network.config.problem_type != REGRESSION:
        found["label_probs"] = classifier_output(network.config).probabilities(network.sequence_logits(hidden)[0])
    return found
