import pytest

from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import EXERCISES, definitions
from bertviz_core.exercises.submission import from_cells, read_submission
from bertviz_core.ui.registry import ROUTES


def test_every_definition_of_the_solution_is_an_exercise_in_its_order_with_a_lesson():
    assert list(definitions()) == list(EXERCISES)
    for name, exercise in EXERCISES.items():
        path, _, query = exercise.lesson.partition("?")
        lesson = ROUTES[path].lesson
        assert not query or query in {f"{lesson.setting}={view}" for view in lesson.views}
        assert set(exercise.uses) <= set(list(EXERCISES)[: list(EXERCISES).index(name)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_an_editor_saves_it(tmp_path, encoding, newline):
    (path := tmp_path / "my bert.py").write_text(starter.script(), encoding, newline=newline)
    assert read_submission(path).source == starter.script()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.ipynb", b"[1]", "not a Jupyter notebook"),
        ("a.docx", b"PK", "neither a .py file"),
        ("a.py", b"#" * 1_000_001, "limit of 1 MB"),
        ("a.py", b"(" * 5000, "SyntaxError"),
    ],
    ids=["notebook", "other", "large", "nested"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, content, words):
    (path := tmp_path / name).write_bytes(content)
    assert words in read_submission(path).problems["attention"]


def test_a_notebook_that_was_downloaded_as_a_script_is_read_as_a_notebook(tmp_path):
    cells = ["import bertviz_core as bv", "def attention(:", 'bv.check("attention")', "def causal_mask(n): return n"]
    (path := tmp_path / "a.py").write_text("\n\n# In[1]:\n".join([*cells, 'bv.check("causal_mask")']))
    submission = read_submission(path)
    assert (submission.source, list(submission.problems)) == (cells[-1], ["attention"])


def test_an_empty_file_has_no_problem(tmp_path):
    (path := tmp_path / "a.py").touch()
    assert not read_submission(path).problems


def test_of_a_notebook_only_the_last_definitions_and_what_they_use_are_taken():
    submission = from_cells(
        [
            "%matplotlib inline\nimport bertviz_core as bv\nimport nupmy as np",
            "def causal_mask(n):\n    return 'old'",
            "n = bv.load()\nprint(n)",
            "# mine\n@cache\ndef causal_mask(n):\n    return helper(n)",
            "from functools import cache\nimport numpy as np\nSTEP = 2\ndef helper(n):\n    return np.arange(n) * STEP",
            "def attention(q, k, v:\n    pass",
        ]
    )
    exec(submission.source, namespace := {})
    assert namespace["causal_mask"](3).tolist() == [0, 2, 4]
    assert not submission.flagged_imports
    last_line = len(submission.source.splitlines())
    assert submission.locate(last_line) == "line 4 of the cell with causal_mask, “return helper(n)”"
    assert list(submission.problems) == ["attention"]
    assert "SyntaxError in line 1 of its cell" in submission.problems["attention"]
