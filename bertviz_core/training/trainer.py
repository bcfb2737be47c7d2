"""The one training loop. A task supplies the network, the loss and the scores."""

import copy
import math
import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from bertviz_core.errors import RunError
from bertviz_core.training.run import DIVERGED, Json, TrainingRun
from bertviz_core.training.tasks.base import TrainingTask

DIVERGENCE_FACTOR = 4  # times the loss of the untrained network


class DivergenceError(RunError):
    """The loss diverged. The trainer is back at its last good frame."""


class Trainer:
    def __init__(self, task: TrainingTask, run: TrainingRun) -> None:
        self.task, self.run, self.step = task, run, run.step
        self.trainable = {name: weight for name, weight in task.network.named_parameters() if weight.requires_grad}
        matrices = [weight for weight in self.trainable.values() if weight.dim() > 1]
        rest = [weight for weight in self.trainable.values() if weight.dim() == 1]  # biases and norms do not decay
        groups = [{"params": matrices, "weight_decay": task.weight_decay}, {"params": rest, "weight_decay": 0.0}]
        self.fused = task.device.type in ("cpu", "cuda")  # all weights in one kernel, and not one each
        self.optimizer = torch.optim.AdamW(groups, betas=task.betas, fused=self.fused)

    def train_step(self) -> Tensor:
        """One gradient step: compute a batch's loss, backpropagate, and let AdamW update the weights."""
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate()
        loss = self.task.loss(self.step)
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.trainable.values(), max_norm=1.0, foreach=self.fused)
        self.optimizer.step()
        self.step += 1
        return loss.detach()

    def learning_rate(self) -> float:
        """Linear warm-up, then constant, then linear decay."""
        first, last = self.run.recipe.stage_bounds(self.step)
        warmup = (self.step - first + 1) / min(self.task.warmup_steps, (last - first) / 4)
        decay = (last - self.step) / (self.task.decay_fraction * (last - first)) if self.task.decay_fraction else 1
        return self.run.recipe.lr * min(1, warmup, decay)

    def frames(self, until: int, should_stop: Callable[[], bool] = lambda: False) -> Iterator[Json]:
        """Train up to step `until`, adding frames to the run as it goes. It always ends on a frame."""
        run = self.run
        if not run.frames:
            with torch.no_grad():
                untrained = self.task.loss(0).item()
            yield self._record_frame(untrained, 0.0)
        while self.step < min(until, run.recipe.steps) and not should_stop():
            snapshot = copy.deepcopy((self.trainable, self.optimizer.state_dict()))
            started = time.perf_counter()
            goal = min(until, run.recipe.steps, (self.step // run.recipe.frame_every + 1) * run.recipe.frame_every)
            loss = self.train_step()
            while self.step < goal and not should_stop():
                loss = self.train_step()
            value = loss.item()  # the only time that a GPU is waited for
            seconds = run.frames[-1]["seconds"] + time.perf_counter() - started
            finite = bool(torch.stack([weight.isfinite().all() for weight in self.trainable.values()]).all())
            if not (finite and value < DIVERGENCE_FACTOR * run.frames[0]["loss"]):
                raise self._roll_back(snapshot, value)
            yield self._record_frame(value, seconds)

    def _record_frame(self, loss: float, seconds: float) -> Json:
        with torch.no_grad():
            evaluation = self.task.evaluate(self.step, self.run.frames[-1] if self.run.frames else None)
        self.run.frames.append({"step": self.step, "seconds": round(seconds, 3), "loss": loss, **evaluation})
        return self.run.frames[-1]

    def _roll_back(self, snapshot: tuple[dict[str, torch.nn.Parameter], Json], loss: float) -> DivergenceError:
        failed_at, self.step = self.step, self.run.step
        self.task.network.load_state_dict(snapshot[0], strict=False)
        self.optimizer.load_state_dict(snapshot[1])
        became = f"the loss rose from {self.run.frames[0]['loss']:.2f} to {loss:,.5g}"
        if not DIVERGENCE_FACTOR * self.run.frames[0]["loss"] <= loss < math.inf:
            became = "the numbers had overflowed"
        return DivergenceError(
            f"{DIVERGED}: by step {failed_at} {became}. A learning rate of {self.run.recipe.lr:g} takes "
            f"steps so large that they overshoot. The last good state is step {self.step}; try a lower rate."
        )

    def optimizer_state(self) -> dict[str, Tensor]:
        """Adam's running averages by weight name, with which a resumed run goes on exactly as it would have."""
        state = self.optimizer.state
        return {f"adam/{name}/{key}": x for name, w in self.trainable.items() for key, x in state.get(w, {}).items()}

    def load_optimizer_state(self, saved: dict[str, Tensor]) -> None:
        for name, weight in self.trainable.items():
            state = {key: saved.get(f"adam/{name}/{key}") for key in ("step", "exp_avg", "exp_avg_sq")}
            if all(x is None for x in state.values()):  # it has had no gradient yet
                continue
            if any(x is None or x.shape != (() if key == "step" else weight.shape) for key, x in state.items()):
                raise RunError("The run's optimiser state does not fit its weights, so it cannot be trained further.")
            self.optimizer.state[weight] = {key: x.to(weight).clone() for key, x in state.items() if x is not None}
