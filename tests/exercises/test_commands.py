"""`bert-explorer exercises`, `check` and `--watch`."""

import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

from bertviz_core.cli import main
from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import EXERCISES, SOLUTION


def command(*arguments):
    try:
        return main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code


def solved_notebook(change=str):
    notebook = json.loads(starter.notebook())
    solutions = {exercise.stub.strip(): change(exercise.solution) for exercise in EXERCISES.values()}
    for cell in notebook["cells"]:
        cell["source"] = solutions.get("".join(cell["source"]), cell["source"])
    return json.dumps(notebook)


def test_the_exercises_are_written_once_and_never_over_a_students_work(tmp_path, capsys):
    folder = tmp_path / "new" / "work"
    assert command("exercises", folder) == 0
    (folder / "my_bert.py").write_text("mine")
    (folder / "my_bert.ipynb").unlink()
    assert command("exercises", folder) == 0
    assert (folder / "my_bert.py").read_text() == "mine"
    assert (folder / "my_bert.ipynb").read_text("utf-8") == starter.notebook()
    assert "Kept" in capsys.readouterr().out
    assert command("exercises", folder / "my_bert.py") == 1


def test_json_names_every_exercise_and_the_exit_code_says_that_some_fail(tmp_path, capsys):
    (path := tmp_path / "a.py").write_text(starter.script() + EXERCISES["attention"].solution, "utf-8")
    assert command("check", path, "--json") == 1
    exercises = json.loads(capsys.readouterr().out)["exercises"]
    assert list(exercises) == list(EXERCISES)
    assert [name for name, one in exercises.items() if one["passed"]] == ["attention"]
    assert exercises["causal_mask"]["message"] == "Not started."


@pytest.mark.slow
def test_the_solution_passes_with_both_finales(tmp_path, capsys):
    (path := tmp_path / "a.py").write_text(SOLUTION, "utf-8")
    assert command("check", path, "--text", "The capital of France is [MASK].") == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "with paris 0.4" in said
    assert "16 of 16 pass." in said


@pytest.mark.slow
def test_hints_come_one_at_a_time_for_the_first_failure(tmp_path, capsys):
    (path := tmp_path / "a.py").write_text(
        starter.script() + "def causal_mask(n): return torch.ones(n, n) > 0", "utf-8"
    )
    command("check", path, "--hint", 2)
    said = capsys.readouterr().out
    assert (said.count("Hint "), "Hint 2 of 2: Compare a row" in said) == (1, True)


@pytest.mark.slow
def test_the_details_and_hints_of_a_later_exercise_can_be_asked_for(tmp_path, capsys):
    wrong = "def causal_mask(n): return torch.ones(n, n) > 0\ndef padding_mask(lengths, length): return lengths"
    (path := tmp_path / "a.py").write_text(starter.script() + wrong, "utf-8")
    command("check", path, "--exercise", "padding_mask", "--hint", 1)
    before, after = capsys.readouterr().out.split("(padding_mask)")
    assert ("smallest input" in before, "smallest input" in after) == (False, True)
    assert EXERCISES["padding_mask"].hint(1) in " ".join(after.split())
    assert "--exercise causal_mask" in after


@pytest.mark.slow
def test_a_class_is_marked_and_a_broken_file_stops_nothing(tmp_path, monkeypatch):
    files = {
        "=crash.py": "import os\nos._exit(0)",
        "copied.py": "from bertviz_core.exercises.bert import attention",
        "notebook.ipynb": solved_notebook(lambda code: code.replace("angles.sin()", "angles.cos()")),
        "syntax.py": "def attention(",
    }
    monkeypatch.chdir(tmp_path)
    for name, content in files.items():
        (tmp_path / name).write_text(content, "utf-8")
    assert command("check", "*.*", "absent.py", "--out", "marks.csv", "--model", "bert-tiny") == 1
    marks = pd.read_csv("marks.csv", index_col="file", keep_default_na=False)
    assert marks.passed.to_dict() == {
        "'=crash.py": 0,
        "copied.py": 1,
        "notebook.ipynb": 14,
        "syntax.py": 0,
        "absent.py": 0,
    }
    assert [file for file, flags in marks["flags"].items() if flags] == ["copied.py"]
    assert (marks.Bert["notebook.ipynb"], marks.sinusoidal_positions["notebook.ipynb"]) == (1, 0)
    assert "SyntaxError in line 1" in marks.notes["syntax.py"]


def test_a_folder_gives_a_row_for_each_hand_in_and_none_for_what_tools_leave(tmp_path, monkeypatch):
    marked = ["[a] ö.PY", "b_1_file/deep/my_bert.ipynb", "b_1_file/my_bert.py", "c_2_file/report.pdf", "d.py.txt"]
    left_out = [".DS_Store", "__MACOSX/._a.py", "b_1_file/.ipynb_checkpoints/a.ipynb", "b_1_file/report.pdf"]
    for name in [*marked, *left_out, "b_1_file/env/pyvenv.cfg", "b_1_file/env/lib/a.py", "marks.csv"]:
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("(")
    monkeypatch.chdir(tmp_path)
    assert command("check", "in", "--out", "in/marks.csv") == 1
    marks = pd.read_csv("in/marks.csv")
    assert list(map(Path, marks.file)) == [Path("in", name.removesuffix("/report.pdf")) for name in marked]
    words = ["SyntaxError", "not a Jupyter notebook", "SyntaxError", "holds no .py file", "neither a .py file"]
    assert all(word in note for word, note in zip(words, marks.notes, strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_no_utf8_costs_no_marks(tmp_path):
    (tmp_path / os.fsdecode("Müller.pdf".encode("latin-1"))).touch()
    assert command("check", tmp_path, "--out", tmp_path / "marks.csv") == 1
    assert [Path(file).name for file in pd.read_csv(tmp_path / "marks.csv").file] == ["M?ller.pdf"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "a.py", "--out", "b.py"], "must end in .csv"),
        (["--watch", "absent.py"], "There is no file"),
        (["--watch", "a.py", "--classroom"], "runs nobody's code"),
    ],
)
def test_a_wrong_command_is_refused_at_once(arguments, words, capsys):
    assert command(*arguments) == 1
    assert words in capsys.readouterr().err
