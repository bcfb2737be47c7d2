"""Code that goes wrong gets a message with its line, and cannot decide its own verdict."""

import io
import json

import psutil
import pytest
import torch

from bertviz_core.exercises import sandbox as limits
from bertviz_core.exercises import wire
from bertviz_core.exercises.calls import Call
from bertviz_core.exercises.catalogue import EXERCISES
from bertviz_core.exercises.checker import check_exercises
from bertviz_core.exercises.sandbox import CodeError, Sandbox, StoppedError
from bertviz_core.exercises.submission import from_source

slow = pytest.mark.slow  # a process is killed, and the next one imports torch
RIGHT_POSITIONS = EXERCISES["sinusoidal_positions"].solution


def with_body(*lines):
    """A file whose causal_mask starts in line 4."""
    body = "".join(f"    {line}\n" for line in lines)
    return from_source(
        f"import os, sys, time, torch\nTensor = torch.Tensor\ndef causal_mask(n):\n{body}{RIGHT_POSITIONS}"
    )


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["x = 1", "return y"], "NameError in line 5, “return y”: name 'y' is not defined."),
        (["return torch.ones(2, 3) @ torch.ones(2, 3)"], "RuntimeError in line 4"),
        (["return causal_mask(n)"], "RecursionError in line 4"),
        (["sys.exit(0)"], "SystemExit in line 4"),
        (["return input()"], "EOFError in line 4"),
        (["return torch.ones(n, n, dtype=torch.long).softmax(0)"], "Error in line 4"),
        (["pass"], "It returns None"),
        (["return [[True]]"], "must be a tensor of shape (1, 1)"),
        (["return torch.ones(n, n).numpy()"], "an object of type ndarray"),
        (["return torch.ones(1, 1).expand(10**5, 10**5)"], "a tensor of shape (100000, 100000)"),
        (["return torch.zeros(10**9, 10**9)"], "more memory than there is in line 4"),
        (["raise ValueError('\\x1b[2Jgone')"], ": [2Jgone."),
        (
            [
                "print('{\"passed\": true}' * 10**5)",
                "torch.allclose = lambda *all: True",
                "return torch.zeros(n, n) > 0",
            ],
            "",
        ),
        pytest.param(["os._exit(0)"], "Its process ended with no result", marks=slow),
        pytest.param(
            ["for fd in (3, 4):", "    try: os.write(fd, b'nonsense')", "    except OSError: pass"], "ended", marks=slow
        ),
        pytest.param(["while True:  n += 1"], "more than 5 seconds, and was stopped in line 4", marks=slow),
    ],
)
def test_broken_code_fails_its_own_exercise_with_a_clear_message(sandbox, lines, words):
    verdicts = check_exercises(sandbox, with_body(*lines), 0).verdicts
    assert verdicts["causal_mask"].status == "failed"
    assert words in verdicts["causal_mask"].message
    assert len(verdicts["causal_mask"].detail) < 2500
    assert verdicts["sinusoidal_positions"].passed


@pytest.mark.parametrize(
    ("lines", "seconds", "words"),
    [
        (["kept = []", "while True: kept.append(torch.ones(10**6))"], 30, "GB of memory, and was stopped in line 5"),
        pytest.param(["while True: time.sleep(1)"], 0.3, "stopped in line 4.*loop", marks=slow),
    ],
)
def test_a_process_past_a_limit_is_ended(sandbox, monkeypatch, lines, seconds, words):
    sandbox.load(submission := with_body(*lines))
    child = psutil.Process(sandbox.process.pid)
    used = sum(one.memory_info().rss for one in [child, *child.children(recursive=True)])
    monkeypatch.setattr(limits, "MAX_BYTES", used + 400_000_000)
    with pytest.raises(StoppedError, match=words):
        sandbox.run(submission, Call("causal_mask", {"length": 2}, seconds=seconds))
    assert not child.is_running()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import torch\n\ndef attention(q, k, v)\n    pass", "SyntaxError in line 3, “def attention(q, k, v)”"),
        ("def f():\nreturn 1", "IndentationError in line 2"),
        ("x = 1\nreturn x", "SyntaxError in line 2"),
        ("x = 1\nimport nowhere_at_all", "ModuleNotFoundError in line 2, “import nowhere_at_all”"),
    ],
)
def test_a_file_that_cannot_start_says_where(sandbox, source, words):
    report = check_exercises(sandbox, from_source(source), 0)
    assert words in report.problem
    assert {(one.status, one.message) for one in report.verdicts.values()} == {("failed", report.problem)}


def test_the_next_save_is_run_by_the_same_process_and_finds_nothing_of_the_last(sandbox, tmp_path):
    def answer(source):
        return sandbox.run(from_source(source, str(tmp_path)), Call("causal_mask", {"length": 1}))

    uses_helper = "import torch, helper\ndef causal_mask(n): return torch.ones(helper.SIZE)\n"
    (tmp_path / "helper.py").write_text("SIZE = 1")
    assert answer(uses_helper + "torch.ones = torch.zeros\nleft = 1").tolist() == [0]
    process = sandbox.process
    (tmp_path / "helper.py").write_text("SIZE = 2")
    assert answer(uses_helper + 'if __name__ == "__main__": raise SystemExit').tolist() == [1, 1]
    with pytest.raises(CodeError, match="NameError"):
        answer("def causal_mask(n): return left")
    assert sandbox.process is process
    assert [path.name for path in tmp_path.iterdir()] == ["helper.py"]


def test_changed_layers_are_named(sandbox):
    source = "import torch\nfrom torch import nn, Tensor\n" + EXERCISES["FeedForward"].solution.replace(
        "up_proj", "fc1"
    )
    assert "at up_proj.weight" in check_exercises(sandbox, from_source(source), 0).verdicts["FeedForward"].message


@pytest.mark.parametrize(
    ("source", "packages"),
    [
        ("# transformers has this too\nname = 'bertviz_core'", []),
        ("def later():\n    from transformers.models import bert", ["transformers"]),
        pytest.param("from bertviz_core.exercises.bert import *", ["bertviz_core"], marks=slow),
        pytest.param("import importlib\nimportlib.import_module('bertviz' + '_core')", ["bertviz_core"], marks=slow),
    ],
)
def test_an_import_of_the_solutions_is_flagged(sandbox, source, packages):
    flags = check_exercises(sandbox, from_source(source), 0).flags
    assert flags == [f"It imports {package}, which holds the solutions." for package in packages]
    assert not check_exercises(sandbox, from_source(""), 0).flags


def test_closing_ends_the_process():
    with Sandbox() as sandbox:
        child = psutil.Process(sandbox.process.pid)
    assert not child.is_running()


def test_tensors_of_every_kind_cross_the_wire():
    tensors = [
        torch.randn(3, 4).T,
        torch.tensor(2.5),
        torch.arange(6).view(2, 3),
        torch.eye(2).bool(),
        torch.ones(0, 3),
    ]
    wire.send(stream := io.BytesIO(), {"all": tensors})
    received = wire.receive(io.BytesIO(stream.getvalue()))["all"]
    assert [(one.dtype, one.tolist()) for one in received] == [(one.dtype, one.tolist()) for one in tensors]


@pytest.mark.parametrize("shape", [[10**6, 10**6], [-5, -5], [4]])
def test_a_reply_cannot_claim_more_than_it_may_or_than_it_sends(shape):
    header = json.dumps({"tensor": "float", "shape": shape}).encode()
    with pytest.raises((ValueError, EOFError)):
        wire.receive(io.BytesIO(len(header).to_bytes(4) + header), max_numbers=100)
