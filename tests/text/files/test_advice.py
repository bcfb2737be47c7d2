"""What a message about a file advises is done here, as it is printed, and must work."""

import ast
import io
import json
import re
import shutil
import subprocess
import sys
from functools import cache

import pyarrow.parquet
import pytest

import bertviz_core as bv
from bertviz_core.cli import file_options, main
from bertviz_core.errors import ExplorerError
from bertviz_core.text.files import MAX_BYTES, read_corpus, read_labelled
from bertviz_core.text.files.passages import read_passages
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.text.files.treebank import read_treebank
from tests import oracle
from tests.random_folders import edit
from tests.text.files.test_columns_and_labels import PAIRS, class_label, flagged, parquet, with_labels
from tests.text.files.test_files import HEADED, ROWS, TABLES, delimited, json_lines, pasted, workbook, zipped

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SEVERAL, SCORES = "multi_label_classification", "regression"
TWO, THREE = ("Bad", "Good"), ("Bad", "So so", "Good")
ODD = "it's $HOME; `so` *"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    @cache
    def made(labels, problem_type=None):
        folder, names = tmp_path_factory.mktemp("model"), dict(enumerate(labels))
        oracle.save_random_bert(folder, "BertForSequenceClassification", id2label=names, problem_type=problem_type)
        return str(folder)

    return made


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "rows.txt").write_bytes(pasted(content)[0][1])
        return str(path)

    return save


def through_a_shell(typed):
    if not shutil.which("sh") or sys.platform == "win32":
        pytest.skip("the advice is quoted for this system's shell")
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {typed}"], capture_output=True, check=True).stdout
    return printed.decode().split("\0")[:-1]


def following(capsys, command, conditions):
    """Adds, for each question, the flags that are printed beside that condition. Returns the output at the end."""
    for condition in conditions:
        assert main(command) == 1
        offers = re.findall(r"^  (.*?)    \(if (.*)\)$", capsys.readouterr().err, re.MULTILINE)
        command = [*command, *through_a_shell(next(flags for flags, when in offers if condition in when))]
    assert main(command) == 0, capsys.readouterr().err
    return capsys.readouterr().out


def following_in_python(model, path, conditions):
    options = {}
    for condition in conditions:
        with pytest.raises(ExplorerError) as caught:
            model.evaluate(path, **options)
        offers = [way.split(" (if ") for way in str(caught.value).partition(" Pass ")[2].split("; or ")]
        call = ast.parse(f"f({next(typed for typed, when in offers if condition in when)})", mode="eval").body
        new = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        options |= new | {"labels": options.get("labels", {}) | new.get("labels", {})}
    return model.evaluate(path, **options).rows


UNNAMED = delimited(
    [("left side", "-right", "label"), *((a, f"{a} too", TWO[n % 2]) for n, (a, *_) in enumerate(PAIRS))]
)
TWO_LABELS = delimited([("text", "ann's", "bob"), *((a, n % 2, 1 - n % 2) for n, (a, *_) in enumerate(PAIRS))])
ONE_FLAG = delimited([("text", "ok", "day"), *((a, n % 2, f"May {n}") for n, (a, *_) in enumerate(PAIRS))])
STARS = "1 star, awful film\n0 stars if I could\n"


@pytest.mark.parametrize(
    ("model", "content", "conditions", "column", "expected"),
    [
        ([THREE], with_labels([1, 2, 3]), ["1 is Bad"], "label", THREE),
        ([THREE], with_labels([-1, 0, 1]), ["-1 is Bad"], "label", THREE),
        ([TWO], with_labels([-1, 0, 1]), ["no label"], "label", [None, *TWO]),
        ([TWO], with_labels([-1, 1]), ["“-1” is the class “Bad”", "“1” is the class “Good”"], "label", TWO),
        ([THREE], with_labels(["bad", ODD, "good"]), ["the class “So so”"], "label", THREE),
        ([("<=50K", ">50K")], with_labels(["a=b", ">50K"]), ["the class “<=50K”"], "label", ["<=50K", ">50K"]),
        ([("差", "好")], with_labels(["坏", "好"]), ["the class “差”"], "label", ["差", "好"]),
        ([TWO], with_labels(["x", "y"]), ["no row"], "label", [None, None]),
        ([("LABEL_0",)], with_labels(["ham", "yes"]), ["the class “no”"], "label", ["no", "yes"]),
        ([TWO], parquet([1, 0] * 3, class_label("neg", "pos")), ["neg is Bad"], "label", ["Good", "Bad"]),
        ([("a", "b", "c"), SEVERAL], flagged("a", "bb", "c"), ["“bb” is the class “b”"], "label", ["b", "a"]),
        ([("a", "b", "c"), SEVERAL], flagged("p", "q", "r"), ["p is a"], "label", ["b", "a"]),
        ([TWO], UNNAMED, ["the second text is “-right”"], "pair", [f"{PAIRS[0][0]} too"]),
        ([TWO], UNNAMED, ["“-right” and there is no"], "text", [f"{PAIRS[0][0]} too"]),
        ([TWO], "sentence2\tlabel\nan owl\t0\na jug\t1\n", ["no second text"], "text", ["an owl", "a jug"]),
        ([("LABEL_0",)], "asked\ttext\tlabel\nan owl?\tit is\t1\n", ["text is “asked”"], "pair", ["an owl?"]),
        ([TWO], TWO_LABELS, ["ann's"], "label", TWO),
        ([TWO], TWO_LABELS, ["there is no label"], "label", [None]),
        ([TWO], ONE_FLAG, ["“ok”"], "label", TWO),
        ([TWO], STARS, ["column 1"], "label", ["Good", "Bad"]),
        ([TWO], STARS, ["there is no label"], "text", STARS.splitlines()),
    ],
    ids=range(21),
)
def test_an_offer_works_as_printed(classifier, saved, capsys, model, content, conditions, column, expected):
    command = ["evaluate", path := saved(content), "--model", classifier(*model), "--json", "--no-shortcuts"]
    printed = json.loads(following(capsys, command, conditions))["answers"]
    rows = following_in_python(bv.load(classifier(*model), "cpu"), path, conditions)
    for found in ([row[column] for row in printed], json.loads(rows[column].to_json(orient="values"))):
        assert found[: len(expected)] == list(expected)


def test_the_second_model_reads_the_first_ones_columns_and_has_its_own_flags(classifier, saved, capsys):
    path = saved(
        delimited([("text", "mood", "shop"), *((a, TWO[n % 2], "AB"[n > 5]) for n, (a, *_) in enumerate(PAIRS))])
    )
    command = ["evaluate", path, "--model", classifier(TWO), "--against", classifier(("LABEL_0", "LABEL_1"))]
    conditions = ["“bad” is the class “LABEL_0”", "“good” is the class “LABEL_1”"]
    told = json.loads(following(capsys, [*command, "--json", "--no-shortcuts"], conditions))
    assert (told["labelled"], told["against"]["mended"], told["against"]["broke"]) == (12, 0, 0)  # the same weights


def test_a_meaning_that_the_model_lacks_is_replaced_by_the_offer(classifier, saved, capsys):
    command = ["evaluate", saved(with_labels(["pos", "bad"])), "--model", classifier(TWO), "--json", "--no-shortcuts"]
    assert main([*command, "--map", "pos"]) == 1
    assert "lacks a “=”" in capsys.readouterr().err
    told = json.loads(following(capsys, [*command, "--map", "pos=Godo"], ["the class “Good”"]))
    assert told["matched"] == {"bad": "Bad", "pos": "Good"}


@pytest.mark.parametrize(
    ("content", "condition", "last"),
    [
        (with_labels([0, 1, -1]), "no label", {"text": "row 1 of some", "label": "1"}),
        (with_labels([0, 1, -1]), "the class", {"text": "row 2 of some", "label": "-1"}),
        (UNNAMED, "second text is", {"text": PAIRS[-1][0], "pair": f"{PAIRS[-1][0]} too", "label": "good"}),
        (TWO_LABELS, "ann's", {"text": PAIRS[-1][0], "label": "1"}),
        (STARS, "column 1", {"text": "stars if I could", "label": "0"}),
    ],
    ids=range(5),
)
def test_an_offer_works_for_read(saved, capsys, content, condition, last):
    printed = following(capsys, ["read", saved(content), "--as", "labelled"], [condition])
    assert json.loads(printed.splitlines()[-1]) == last


def test_an_offer_works_for_train(saved, capsys):
    command = ["train", "finetune", "--data", saved(with_labels([0, 1, -1] * 10)), "--model", "toy", "--steps", "1"]
    assert "On 4 held-out rows" in following(capsys, command, ["no label"])


def test_on_windows_an_offer_stands_in_double_quotes(saved, capsys, monkeypatch):
    monkeypatch.setattr(file_options, "sys", type("Windows", (), {"platform": "win32"}))
    assert main(["read", saved(UNNAMED), "--as", "labelled"]) == 1
    assert '--text-column "left side" --pair-column=-right ' in capsys.readouterr().err


@pytest.mark.parametrize("command", ["read {} --as labelled", "train finetune --data {}", "evaluate {}"])
def test_every_option_that_is_named_is_one_of_the_command(capsys, command):
    with pytest.raises(SystemExit):
        main([command.split()[0], "--help"])
    assert set(re.findall(r"--[\w-]+", file_options.OPTIONS)) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("read {file} --as corpus --header", "Leave them out", "read {file} --as corpus"),
        ("read {file} --as corpus --header", "--as labelled", "read {file} --as labelled --header"),
        ("read {file}x --as corpus", "Check the path", "read {file} --as corpus"),
        ("read {file} --as labelled --text-column x", "It has column 1", "read {file} --as labelled --text-column 1"),
        ("train copy --steps 1 --weights all", "Leave it out", "train copy --steps 1"),
        ("train copy --steps 1 --pair-column 2", "Leave them out", "train copy --steps 1"),
        (
            "{evaluate} --text-column 1 --label-column 1",
            "different ones",
            "{evaluate} --text-column 1 --label-column 2",
        ),
        ("{evaluate} --out {file}.json", "use --json", "{evaluate} --json"),
        ("{evaluate} --out {file}/no/a.csv", "Choose another place", "{evaluate} --out {file}.csv"),
    ],
)
def test_advice_on_a_command(classifier, saved, capsys, wrong, advice, right):
    file = saved(TABLES["csv"])
    evaluate = f"evaluate {file} --no-shortcuts --model {classifier(('negative', 'positive'))}"
    assert main(wrong.format(file=file, evaluate=evaluate).split()) == 1
    assert advice in capsys.readouterr().err
    assert main(right.format(file=file, evaluate=evaluate).split()) == 0


def word(number, head, relation="dep"):
    return f"{number}\towls\t_\t_\t_\t_\t{head}\t{relation}\t_\t_\n"


WIDE = [(*row, *"x" * MAX_COLUMNS) for row in HEADED]
PARSED = word(1, 2) + word(2, 0)
STORED = parquet([1, 0] * 3, class_label("neg", "pos"))


def far_future():
    """A Parquet file with a date that Python cannot hold."""
    dates = pyarrow.array([2**30] * 2, pyarrow.date32())
    table = pyarrow.table({"text": ["an owl", "a jug"], "label": [0, 1], "day": dates})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("read", "wrong", "advice", "right"),
    [
        (read_labelled, "one\ntwo\n", "a tab, comma or semicolon", ["one\ta\ntwo\tb", "one,a\ntwo,b", "one;a\ntwo;b"]),
        (read_labelled, "text,label\n", "Add the rows", [TABLES["csv"]]),
        (read_labelled, delimited(ROWS[::2]), "Add rows with another label", [delimited(ROWS)]),
        (read_labelled, STARS, "add a column of labels", ["1 star, awful film\ta\n0 stars if I could\tb\n"]),
        (read_labelled, b"%PDF-1.7", "UTF-8 text, CSV or xlsx", [TABLES["raw tabs"], TABLES["csv"], workbook(HEADED)]),
        (read_labelled, delimited(WIDE), "Keep only the text and the label", [delimited(HEADED)]),
        (read_labelled, zipped({}), "may hold 1 to", [zipped({"a.csv": TABLES["csv"]})]),
        (read_labelled, TABLES["xlsx"][:900], "Save it as", [TABLES["xlsx"]]),
        (read_corpus, lambda: b"A b. " * (MAX_BYTES // 5 + 1), "Use a part", [b"A b. " * 50]),
        (read_corpus, "One sentence.", "at least two", ["One sentence. And one more."]),
        (
            read_corpus,
            json_lines([{"q": "A b.", "r": "C d."}] * 2),
            "“text”, or a pair's “text” and “pair”",
            [json_lines([{"text": "A b.", name: "C d."}] * 2) for name in ("r", "pair")],
        ),
        (read_passages, "...\n", "a file of text", ["Owls hunt."]),
        (read_treebank, "1\towls\n", "ten columns between tabs", [PARSED]),
        (read_treebank, word(1, 3) + word(3, 0), "count 1, 2, 3", [PARSED]),
        (read_treebank, word(1, "x") + word(2, 0), "a word's ID, or 0", [PARSED]),
        (read_labelled, STORED[:60], "Download or save it again", [STORED]),
        (read_labelled, far_future(), "unreadable value. Keep only the text and the label", [STORED]),
        (
            read_labelled,
            zipped({"[Content_Types].xml": "<", "xl/a": ""}),
            "as xlsx or CSV",
            [workbook(HEADED), TABLES["csv"]],
        ),
        (read_treebank, STORED, "is a table, not a treebank", [PARSED]),
        (read_treebank, word(1, 2, "a b") + word(2, 0), "the DEPREL one name", [PARSED]),
        (
            read_treebank,
            "".join(word(1, 2, f"r{n}") + word(2, 0) for n in range(301)),
            "column is DEPREL",
            [PARSED * 301],
        ),
        (read_treebank, word(1, 5) + word(2, 0), "Fix it", [PARSED]),
        (read_treebank, word(1, "_", "_") + word(2, "_", "_"), "HEAD and DEPREL filled", [PARSED]),
        (
            read_treebank,
            "# global.columns = ID FORM\n",
            "must include ID, FORM, HEAD, DEPREL",
            ["# global.columns = ID FORM HEAD DEPREL\n1\towls\t2\tdep\n2\thunt\t0\troot\n"],
        ),
    ],
    ids=range(24),
)
def test_advice_on_a_file(read, wrong, advice, right):
    with pytest.raises(ExplorerError, match=advice):
        read(pasted(wrong() if callable(wrong) else wrong))
    for content in right:
        assert next(iter(vars(read(pasted(content))).values()))


def test_advice_on_json_and_on_skipped_rows():
    objects = [{"text": text, "label": label} for text, label in ROWS]
    with pytest.raises(ExplorerError, match="one whole object on each line"):
        read_labelled([("a.jsonl", "\n".join(json.dumps(one, indent=1) for one in objects).encode())])
    assert len(read_labelled([("a.jsonl", json_lines(objects).encode())]).texts) == len(ROWS)
    start = "text,label\none,a\ntwo,b\n"
    assert "Put the text in double quotes" in " ".join(read_labelled(pasted(f"{start}so, so,c\n")).notes)
    assert read_labelled(pasted(f'{start}"so, so",c\n')).texts[-1] == "so, so"


@pytest.mark.parametrize(
    ("model", "wrong", "advice", "right", "truth"),
    [
        ([("LABEL_0",), SCORES], "score\nowls\t3,500", "3500 or 3.500", "score\nowls\t3500", [3500]),
        ([("LABEL_0",), SCORES], "score\nowls\t3,500", "3500 or 3.500", "score\nowls\t3.500", [3.5]),
        ([("LABEL_0",), SCORES], "label\nowls\tgood", "a column of numbers", "label\nowls\t2", [2]),
        ([("joy", "fear"), SCORES], "label\nowls\t2", "a column with its name", "fear\tjoy\nowls\t2\t1", [1, 2]),
        ([("joy", "fear"), SCORES], "label\nowls\t2", "all in one cell", "label\nowls\t1, 2", [1, 2]),
        ([("a", "b", "c"), SEVERAL], "a\tb\tc\nowls\tx\t0\t0", "or yes or no", "a\tb\tc\nowls\tyes\tno\t1", [1, 0, 1]),
    ],
)
def test_advice_on_a_label(classifier, saved, model, wrong, advice, right, truth):
    loaded = bv.load(classifier(*model), "cpu")
    with pytest.raises(ExplorerError, match=advice):
        loaded.evaluate(saved(f"text\t{wrong}"))
    assert loaded.evaluate(saved(f"text\t{right}")).targets.tolist() == [truth]


def test_a_column_is_not_named_in_a_file_of_one(classifier, saved):
    model, path = bv.load(classifier(TWO), "cpu"), saved("owls hunt\na jug\n")
    with pytest.raises(ExplorerError, match="Name no column"):
        model.evaluate(path, label=2)
    assert len(model.evaluate(path)) == 2


@pytest.mark.parametrize(
    "command",
    [
        "evaluate {file} --model {model} --no-shortcuts --out {file}.csv",
        "read {file} --as labelled",
        "train finetune --data {file} --model toy --steps 1",
        "attention 好 --model {model} --out {file}好.html",
    ],
)
def test_output_that_windows_redirects_spells_any_label(classifier, saved, monkeypatch, command):
    """There, a redirected stream has the system's code page."""
    written = io.BytesIO()
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(written, "cp1252", write_through=True))
    assert main(command.format(file=saved(with_labels(["差", "好"] * 10)), model=classifier(("差", "好"))).split()) == 0
    assert "好" in written.getvalue().decode()


def test_a_file_of_tagged_words_is_saved_as_sentences(classifier, tmp_path):
    model = bv.load(classifier(TWO), "cpu")
    (tmp_path / "tags.conll").write_text("owls B-X\nhunt O\n\na O\njug B-X\n")
    with pytest.raises(ExplorerError, match=r"CoNLL file.*as \.txt, one on each line, or as \.csv"):
        model.evaluate(tmp_path / "tags.conll")
    for name, content in {"a.txt": "owls hunt\na jug\n", "a.csv": "text,label\nowls hunt,good\na jug,bad\n"}.items():
        (tmp_path / name).write_text(content)
        assert model.evaluate(tmp_path / name).rows.text.tolist() == ["owls hunt", "a jug"]


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.parametrize(
    ("config", "note", "status"),
    [({"auto_map": {"AutoModel": "own.Model"}}, "never run", 0), ({"architectures": ["Mine"]}, "is not run", 1)],
)
def test_evaluate_says_a_models_note_once(classifier, saved, tmp_path, capsys, recwarn, config, note, status):
    shutil.copytree(classifier(TWO), tmp_path / "model")
    edit(tmp_path / "model" / "config.json", **config)
    assert main(["evaluate", saved(with_labels(TWO)), "--model", str(tmp_path / "model"), "--no-shortcuts"]) == status
    assert " ".join([*capsys.readouterr(), *(str(warning.message) for warning in recwarn)]).count(note) == 1
