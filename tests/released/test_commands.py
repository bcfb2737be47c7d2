"""The commands, flags and environment variables that the first release's docs show.

Do not update these when the docs change: scripts were written against them. tests/test_run_script.py covers run.py.
"""

import json
import re
import shutil

import numpy as np
import pytest
import torch

import bertviz_core as bv
from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.cli import main

COLUMNS = "--text-column --label-column --header --no-header"
FLAGS = {  # with the values that the docs list
    "": "--port --address --model --tokenizer --device --no-browser --classroom --offer --public-url",
    "download": "--all --deck",
    "attention": "--out --pair --model --device --layer --head --token --target --words --hide-special --part",
    "evaluate": f"--model --out --json --against --pair-column --map --first-label {COLUMNS}",
    "export": "--out",
    "read": f"--as corpus labelled passages treebank {COLUMNS}",
    "train": f"""copy reverse sort pretrain finetune --data --seed --steps --lr --device --out --json --model {COLUMNS}
        --size small medium full --positions sinusoidal learned none --direction both left-to-right
        --masking 80-10-10 always-mask --schedule joint mlm-first --weights all frozen random""",
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)  # which `train` changes


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0]
    assert set(FLAGS[command].split()) - set(re.findall(r"[\w-]+", usage)) == set()


def test_attention_writes_its_formats(tmp_path):
    flags = "--model toy --device cpu --layer 2 --head 1 --token 1 --target 5 --words --hide-special --part ab"
    for suffix in ("html", "svg", "csv", "npz"):
        assert main(["attention", "i like chess", "--pair", "i play", *flags.split(), "--out", f"a.{suffix}"]) == 0
        assert (tmp_path / f"a.{suffix}").stat().st_size
    names = "attention tokens segments model chosen chosen_rows chosen_columns chosen_title"
    with np.load("a.npz") as saved:
        assert set(names.split()) <= set(saved)


def test_evaluate_writes_its_formats(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("text,stars\nawful,1\nso so,3\ngreat,5\n")
    command = "evaluate rows.csv --model example-classifier --map 1=negative --map 5=positive --map 3="
    assert main([*command.split(), "--out", "report.html"]) == main([*command.split(), "--out", "out.csv"]) == 0
    assert "awful" in (tmp_path / "out.csv").read_text("utf-8")
    assert "<html" in (tmp_path / "report.html").read_text("utf-8")
    capsys.readouterr()
    assert main([*command.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["labelled"] == 2


@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("copy", "exact_match"),
        ("pretrain", "masked_accuracy masked_baseline nsp_accuracy"),
        ("finetune --model toy", "accuracy baseline"),
    ],
)
def test_train_prints_its_json(task, metrics, capsys):
    assert main(["train", *task.split(), "--steps", "1", "--device", "cpu", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {"steps", "loss", "train_seconds", "metrics"} <= set(printed)
    assert set(metrics.split()) <= set(printed["metrics"])


def test_the_variables_for_the_model_and_the_device(monkeypatch, capsys):
    monkeypatch.setenv("BERT_EXPLORER_MODEL", "toy")
    assert main(["attention", "i like chess", "--out", "a.npz"]) == 0
    with np.load("a.npz") as saved:
        assert saved["model"] == "toy"
    monkeypatch.setenv("BERT_EXPLORER_DEVICE", "abacus")
    assert main(["attention", "i like chess", "--out", "a.npz"]) == 1
    assert "abacus" in capsys.readouterr().err


def test_the_variable_for_the_public_url(monkeypatch, capsys):
    monkeypatch.setenv("BERT_EXPLORER_PUBLIC_URL", "nonsense")
    assert main(["--port", "70000"]) == 1  # the port is refused later, so that no server can start
    assert "nonsense" in capsys.readouterr().err


def test_the_variable_for_the_home_folder(tmp_path, monkeypatch):
    shutil.copytree(RECORDED / "toy", tmp_path / "runs" / (run_id := "a" * 32))
    with pytest.raises(bv.ExplorerError):
        bv.load(f"run:{run_id}", "cpu")
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    assert bv.load(f"run:{run_id}", "cpu").is_native
