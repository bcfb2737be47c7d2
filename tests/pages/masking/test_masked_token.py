import copy

import pytest
import torch

from pages.masking import masked_token
from tests import oracle
from tests.views import answer, buttons, click, enter, run

TEXT = "She plays the {} at the theatre."


def losses_of(*shown):
    """What transformers charges for "piano" when each of these tokens stands in its place."""
    model, tokenizer = oracle.reference(oracle.TINY)
    ids = tokenizer([TEXT.format("piano")] * len(shown), return_tensors="pt")["input_ids"]
    ids[:, 4] = torch.tensor(tokenizer.convert_tokens_to_ids(list(shown)))
    with torch.no_grad():
        guesses = model(ids).prediction_logits[:, 4].log_softmax(dim=-1)
    return (-guesses[:, tokenizer.convert_tokens_to_ids("piano")]).tolist()


def test_the_steps_are_those_of_sgd_on_transformers_head_and_leave_the_model_alone(tiny):
    before = copy.deepcopy(tiny.network.state_dict())
    found = masked_token.gradient_descent(tiny, tiny.tokenizer.encode(TEXT.format("piano")), 4)
    assert all(torch.equal(before[name], value) for name, value in tiny.network.state_dict().items())
    assert all(parameter.grad is None for parameter in tiny.network.parameters())

    model, tokenizer = oracle.reference(oracle.TINY)
    head = copy.deepcopy(model.cls.predictions).requires_grad_()
    parameters = [*head.transform.parameters(), head.decoder.bias]
    vector = oracle.outputs(oracle.TINY, TEXT.format("[MASK]"))[1].hidden_states[-1][:, 4]
    losses, piano = [], torch.tensor([tokenizer.convert_tokens_to_ids("piano")])
    for _ in found.losses:
        head.zero_grad()
        (loss := torch.nn.functional.cross_entropy(head(vector), piano)).backward()
        losses.append(loss.item())
        steepness = sum(float(parameter.grad.square().sum()) for parameter in parameters)
        torch.optim.SGD(parameters, lr=losses[-1] / 4 / steepness).step()
    assert found.losses == pytest.approx(losses, abs=2e-3)
    assert found.losses == sorted(found.losses, reverse=True)
    assert found.n_parameters == sum(parameter.numel() for parameter in parameters)


def test_the_page_opens_before_the_first_step_and_ends_after_the_last(tiny):
    view = run("masking", model="bert-tiny", text=TEXT.format("piano"), token=4)
    assert f"so the loss is {losses_of('[MASK]')[0]:.2f}" in view.reading
    for _ in range(masked_token.TRAINING_STEPS):
        view = click(view, "Take a gradient step")
    assert "After 12 steps" in view.reading
    assert "Take a gradient step" not in buttons(view)
    assert "The hidden token is “plays”" in enter(view, "The token to hide", 2).reading


def test_the_three_fates_stand_beside_the_toys_that_were_trained_each_way(tiny):
    view = run("masking", model="bert-tiny", view="fates", text=TEXT.format("piano"), token=4)
    table = view.tables["The loss in each case"]
    assert (table.shown[0], table.shown[2], table.shown.nunique()) == ("[MASK]", "piano", 3)
    losses = losses_of(*table.shown)
    assert table.loss.tolist() == pytest.approx(losses, abs=1e-3)
    assert view.reading.endswith(run("pretrain", part="split").reading)
    for label, loss in zip(("Masked", "Random", "Kept"), losses, strict=True):
        assert answer(view, 2, label)[1].right == (loss == max(losses))


@pytest.mark.parametrize("which", ["training", "fates"])
def test_special_tokens_are_never_hidden(tiny, which):
    assert "has no others" in run("masking", model="bert-tiny", view=which, text="[MASK]").notices
    view = run("masking", model="bert-tiny", view=which, token=0)
    assert "never hidden" in view.notices
    assert view.reading == run("masking", model="bert-tiny", view=which).reading
