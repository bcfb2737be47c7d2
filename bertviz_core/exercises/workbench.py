"""One student's work from check to check, on /build or in a notebook."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property

from bertviz_core.exercises.cases import solved_cases
from bertviz_core.exercises.catalogue import EXERCISES
from bertviz_core.exercises.checker import Report, check_exercises, fresh_seed
from bertviz_core.exercises.sandbox import Sandbox
from bertviz_core.exercises.submission import Submission


class Workbench:
    def __init__(self) -> None:
        self.sandbox = Sandbox()
        self.passed_finales: set[str] = set()  # when they were last run
        self.seed = fresh_seed()  # one for all saves, so that a failing input stays the same while it is mended
        for name in EXERCISES.keys() - {"mask_tokens"}:  # now, while the child starts, and not at a save
            solved_cases(name, self.seed)

    @cached_property
    def finale_sandbox(self) -> Sandbox:
        """Another process, so that a save can end a finale without costing the next check its warm child."""
        return Sandbox()

    def check(self, submission: Submission) -> "CheckedWork":
        return CheckedWork(self, submission, check_exercises(self.sandbox, submission, self.seed))


@dataclass(frozen=True, eq=False)
class CheckedWork:
    """One version of the student's code, with its verdicts. /build draws it."""

    workbench: Workbench
    submission: Submission
    report: Report
    key: str = field(default_factory=secrets.token_hex)  # for the cache of its pictures
