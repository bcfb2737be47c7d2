"""The verdicts. They are made here, outside the child, by comparing what it returns with the solution's results."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

from bertviz_core.exercises import bert
from bertviz_core.exercises.calls import Call, perform
from bertviz_core.exercises.cases import solved_cases
from bertviz_core.exercises.catalogue import EXERCISES, Exercise
from bertviz_core.exercises.masking_statistics import masking_problem
from bertviz_core.exercises.results import WITH_GELU, agrees, described_input, difference, wrong_form
from bertviz_core.exercises.sandbox import CodeError, NotStartedError, Sandbox, StoppedError
from bertviz_core.exercises.submission import Submission
from bertviz_core.exercises.usual_bugs import also_right, buggy_versions
from bertviz_core.wording import listed

# A finale whose own code is right is "waiting" for other exercises, or "ready" to be run by finales.py.
Status = Literal["passed", "failed", "not started", "waiting", "ready"]
GIVEN_A_MODEL = ("train_step", "greedy_decode")
GRADIENT_TOLERANCE = 0.02  # as a share of its length; the two forms of GELU differ by a tenth of that


@dataclass(frozen=True)
class Verdict:
    status: Status
    message: str
    detail: str = ""  # the smallest input on which it goes wrong, and what the code printed
    was_stopped: bool = False  # at a limit, so it is no use to run it again for a picture

    @property
    def passed(self) -> bool:
        return self.status == "passed"


@dataclass(frozen=True)
class Report:
    verdicts: dict[str, Verdict]
    flags: list[str]
    seed: int
    problem: str = ""  # why nothing in the file could be run

    @property
    def passed(self) -> int:
        return sum(verdict.passed for verdict in self.verdicts.values())


def fresh_seed() -> int:
    return secrets.randbelow(10**9)


def lent_to(name: str, verdicts: Mapping[str, Verdict]) -> list[str]:
    """The names for which the solution stands in, so that one bug fails one exercise: earlier ones that do not pass."""
    earlier = list(EXERCISES)[: list(EXERCISES).index(name)]
    lent = [other for other in earlier if not verdicts[other].passed]
    return [*lent, "EncoderDecoder"] if name in GIVEN_A_MODEL else lent


def _usual_bug(name: str, results: Sequence[tuple[Call, Any]]) -> str:
    """The bug that explains all results, of which the first is wrong."""
    for message, namespace in buggy_versions(name):
        with suppress(RuntimeError, IndexError, ValueError):  # with that bug there would be no result
            # With the same bug, masking by −∞ can give NaN where masking by −1e9 gives numbers.
            if all(
                agrees(name, got, perform(namespace, call), where_finite=at > 0)
                for at, (call, got) in enumerate(results)
            ):
                return message
    return ""


def _detail(call: Call, numbers: str, printed: str) -> str:
    parts = [f"The smallest input that shows it:\n{described_input(call)}", numbers]
    return "\n".join(filter(None, [*parts, printed and f"Your code printed:\n{printed}"]))


def _unequal_lengths(call: Call) -> bool:
    pairs = [("q", "k"), ("x", "context"), ("x", "encoder_output")]
    return any(call.args[one].shape != call.args[other].shape for one, other in pairs if other in call.args)


def _gradient_problem(call: Call, got: Any) -> str:
    """The right numbers are of no use to training unless the right gradients flow back from them."""
    right, sizes = perform(vars(bert), call), [leaf.numel() for leaf in call.leaves.values()]
    if problem := wrong_form(call.name, got, right):
        return problem
    for name, yours, ours in zip(call.leaves, got.split(sizes), right.split(sizes), strict=True):
        if not yours.isfinite().all():
            return f"Its numbers are right, but the gradient of {name} is not finite. Look for 0 × ∞, √0 or log(0)."
        if (yours - ours).norm() > GRADIENT_TOLERANCE * ours.norm().clamp(min=0.1):
            what = "only a part of the gradient flows" if yours.any() else "no gradient flows"
            return (
                f"Its numbers are right, but {what} back to {name}, so a model could not learn through it. "
                "Look for .detach(), .data, .item(), torch.tensor(…) or torch.no_grad()."
            )
    return ""


def _compare(sandbox: Sandbox, submission: Submission, name: str, lent: list[str], seed: int) -> Verdict:
    cases = solved_cases(name, seed)
    for at, (call, right) in enumerate(cases):
        try:
            got = sandbox.run(submission, call, lent)
        except (NotStartedError, StoppedError):
            raise
        except CodeError as error:
            only_now = _unequal_lengths(call) and not any(_unequal_lengths(passed) for passed, _ in cases[:at])
            advice = " It works with as many keys as queries, but here their numbers differ." if only_now else ""
            return Verdict("failed", f"{error}{advice}", _detail(call, "", sandbox.printed))
        others = (perform(version, call) for version in also_right() if name in WITH_GELU)
        if any(agrees(name, got, result) for result in chain([right], others)):
            continue
        message, numbers = difference(name, got, right)
        detail, results = _detail(call, numbers, sandbox.printed), [(call, got)]
        for other, _ in cases[:at] + cases[at + 1 :]:
            try:
                results.append((other, sandbox.run(submission, other, lent)))
            except StoppedError:
                raise
            except CodeError:
                continue
        return Verdict("failed", _usual_bug(name, results) or message, detail)
    call = replace(cases[-1][0], backward=True)
    has_gradients = call.leaves and name not in GIVEN_A_MODEL
    problem = _gradient_problem(call, sandbox.run(submission, call, lent)) if has_gradients else ""
    return Verdict("failed", problem) if problem else Verdict("passed", "Passed.")


def judge(
    sandbox: Sandbox, submission: Submission, exercise: Exercise, verdicts: Mapping[str, Verdict], seed: int
) -> Verdict:
    name, lent = exercise.name, lent_to(exercise.name, verdicts)
    if name in submission.problems:
        return Verdict("failed", submission.problems[name], was_stopped=True)
    try:
        if name == "mask_tokens":
            problem = masking_problem(lambda call: sandbox.run(submission, call, lent), seed)
            verdict = Verdict("failed", problem) if problem else Verdict("passed", "Passed.")
        else:
            verdict = _compare(sandbox, submission, name, lent, seed)
    except NotStartedError as error:
        return Verdict("not started", str(error))
    except CodeError as error:
        return Verdict("failed", str(error), was_stopped=isinstance(error, StoppedError))
    borrowed = listed([other for other in lent if other in exercise.uses], limit=len(EXERCISES))
    if not verdict.passed:
        return verdict
    if not exercise.finale:
        return replace(verdict, message=f"Passed, with our {borrowed} in place of yours.") if borrowed else verdict
    if borrowed:
        return Verdict("waiting", f"Its own code is right. A finale runs on your code alone, so finish {borrowed}.")
    return Verdict("ready", "Its code is right on small inputs, and it is ready to run.")


def flags_for(sandbox: Sandbox, submission: Submission) -> list[str]:
    packages = sorted(submission.flagged_imports | sandbox.imported)
    return [f"It imports {package}, which holds the solutions." for package in packages]


def check_exercises(sandbox: Sandbox, submission: Submission, seed: int) -> Report:
    """Everything but the finales' long runs."""
    verdicts: dict[str, Verdict] = {}
    problems = set(map(submission.problems.get, EXERCISES))
    with sandbox.lock:
        try:
            if len(problems) == 1 and (problem := problems.pop()):
                return Report(dict.fromkeys(EXERCISES, Verdict("failed", problem, was_stopped=True)), [], seed, problem)
            sandbox.load(submission)
        except CodeError as error:
            verdicts = dict.fromkeys(EXERCISES, Verdict("failed", str(error), was_stopped=True))
            return Report(verdicts, flags_for(sandbox, submission), seed, str(error))
        flags = set(flags_for(sandbox, submission))
        for name, exercise in EXERCISES.items():
            verdicts[name] = judge(sandbox, submission, exercise, verdicts, seed)
        return Report(verdicts, sorted(flags.union(flags_for(sandbox, submission))), seed)
