import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch

from hdenet import Predictor
from hdenet_training.network.optimization import HybridOptimizer
from tests.running import PENGUINS, cli, inspect, train, trained
from tests.tables import planted

TABLE = planted(400).drop(columns="amount")


def test_the_paper_preset_learns_three_species_and_says_how_to_serve_them(tmp_path):
    penguins = pd.read_csv(PENGUINS)
    held_out = penguins.sample(frac=0.25, random_state=0)
    path, result = train(penguins.drop(held_out.index), tmp_path, "species", "--preset", "paper")
    held_out.to_csv(tmp_path / "test.csv", index=False)

    assert "Training on" in result.err
    assert re.search(
        r"validation +majority-class baseline\n +accuracy +[\d.]+ ± [\d.]+ +0\.4", result.out
    )
    assert result.out.endswith(f"hdenet serve {path}\n")
    assert cli("evaluate", path, tmp_path / "test.csv", "--json").json["accuracy"] > 0.95


def test_a_seed_repeats_the_file_exactly(tmp_path):
    first = trained(TABLE, tmp_path, "y", "--seed", "1").read_bytes()
    torch.rand(3)
    assert trained(TABLE, tmp_path, "y", "--seed", "1").read_bytes() == first
    other = Predictor(trained(TABLE, tmp_path, "y", "--seed", "2"))
    assert not np.allclose(other.predict_proba(TABLE), Predictor(first).predict_proba(TABLE))


def test_a_model_is_replaced_only_with_force_and_only_on_success(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    (out := tmp_path / "m.onnx").write_text("old")
    refused = cli("train", tmp_path / "t.csv", "--target", "y", "--out", out)
    failed = cli("train", tmp_path / "t.csv", "--target", "z", "--out", out, "--force")

    assert (refused.code, failed.code) == (2, 2)
    assert "--force" in refused.err
    assert "will be replaced" in failed.err
    assert out.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "t.csv"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,a,y\n1,2,u\n", [], 'duplicate column names: "a"'),
        ("a,b,y\n1,2,u\n3,v\n", [], "line 3 is a ragged row"),
        ("a,b,y\n1,2,u\n3,4,5,v\n", [], "line 3 is a ragged row"),
        ("a,b,y,\n1,2,u,\n1,2,u,\n3,v,\n", [], "line 4 is a ragged row"),
        ('a,y\n1,"u\n2,v\n3,v\n', [], "line 2 opens a quote"),
        ('a,y\n1,u\n2,"v', [], "line 3 opens a quote"),
        ('a,b,y\n1,"x,u\n2,x,v\n3,x,u\n4,12",v\n', [], "line 2 opens a quote"),
        ('a,b,y\n0.5,"1,2",u\n0.7,"2,3",v\n', [], "--categorical b"),
        ("a,y\n23-03-25,u\n24-01-05,v\n", [], "could start or end with the year"),
        ('a,y\n"1,5",u\n2,v\n', ["--decimal", "."], "not a number with the decimal mark ."),
        ('{"columns": [], "data": [[]]}', [], "absent"),
        ("a,y\n1,u\n2,u\n", [], 'only one class, "u"'),
        ("a,y\n", [], "no rows"),
        ("", [], "empty"),
        ("a,y\n1,\n2,\n", [], "no row has a label"),
        ("a,yy\n1,u\n2,v\n", [], 'the nearest name is "yy"'),
        ("a,the y\n1,u\n2,v\n", [], 'column "y": is absent'),
        ("a,b\n1,u\n2,y\n3,u\n", [], 'column "y": is absent'),
        ("a,y\n1,u\n1,v\n", [], "no column is left"),
        ("a,y\n1,u\n2,v\n", ["--ignore", "b"], 'column "b": is absent'),
        ("a,y\n1,u\n2,v\n", ["--numerical", "a", "--categorical", "a"], "given to both"),
        ("a,y\n1,u\n2,v\n", ["--positive", "w"], '--positive must be one of "u", "v"'),
        ("a,y\n1,u\n2,v\n", ["--threshold", "1.5"], "between 0 and 1"),
        ("a,y\n1,u\n2,v\n", ["--task", "regression"], 'expected a number, got "u"'),
        ("a,w,y\n1,1,u\n2,-1,v\n", ["--weight", "w"], 'row 2 (line 3), column "w"'),
        ("a,s,y\n1,train,u\n2,dev,v\n", ["--split", "s"], 'train, val or test, got "dev"'),
        ("a,y\n1,u\n2,v\n3,w\n", ["--max-classes", "2"], "3 classes; the limit is 2"),
        ("a,b,y\n1,2,u\n", ["--max-columns", "2"], "3 columns; the limit is 2"),
        ("a,y\n1,u\n", ["--encoding", "klingon"], "unknown encoding"),
        ("a,y\n1,u\n2,v\n", ["--timezone", "Mars/Base"], "unknown time zone"),
        ("\0\1\2\3", [], "not a table"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(tmp_path, text, options, cause):
    (tmp_path / "t.csv").write_text(text)
    path, result = train(tmp_path / "t.csv", tmp_path, "y", *options)
    assert result.code == 2
    assert cause in result.err
    assert not path.exists()


def test_a_report_is_replaced_only_with_force(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    (report := tmp_path / "r.html").write_text("old")
    options = ("--target", "y", "--out", tmp_path / "m.onnx", "--report", report)
    refused = cli("train", tmp_path / "t.csv", *options)
    assert (refused.code, report.read_text()) == (2, "old")
    assert "r.html exists; pass --force" in refused.err


def test_slow_first_steps_do_not_use_up_the_time_limit(tmp_path, monkeypatch):
    """On a made-up clock, which only the optimiser's set-up moves."""
    now, set_up = [0.0], HybridOptimizer.__init__

    def slowly(*arguments):
        now[0] += 1000
        set_up(*arguments)

    monkeypatch.setattr(HybridOptimizer, "__init__", slowly)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    limited = trained(TABLE, tmp_path, "y", "--time-limit", "1").read_bytes()
    assert limited == trained(TABLE, tmp_path, "y").read_bytes()


def test_rows_without_a_label_are_skipped_and_counted(tmp_path):
    path, result = train(
        TABLE.assign(y=TABLE["y"].mask(TABLE.index < 7)), tmp_path, "y", quick=True
    )
    assert "Skipped 7 of 400 rows" in result.err
    assert inspect(path)["n_rows"] == 393


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "0", "1.0", "NA"], [0, 1]),
        (["10", "2", "-1"], [-1, 2, 10]),
        (["TRUE", "false", "True"], [False, True]),
        (["Yes", "No", "Yes", " yes"], ["No", "Yes"]),
        (["yes", "no", "NA", "\\N"], ["no", "yes"]),
        (["EU", "NA"], ["EU", "NA"]),
        (["01", "02"], ["01", "02"]),
        (["a", "A", "None"], ["A", "None", "a"]),
    ],
)
def test_labels_keep_their_type(tmp_path, cells, classes):
    path = trained(TABLE.assign(y=np.resize(cells, 400)), tmp_path, "y", quick=True)
    assert repr(inspect(path)["classes"]) == repr(classes)
    assert type(Predictor(path).predict(TABLE).tolist()[0]) is type(classes[0])


def test_digits_that_a_typed_file_calls_text_stay_text(tmp_path):
    TABLE.assign(y=np.resize(["1", "2"], 400)).to_parquet(tmp_path / "t.parquet")
    assert inspect(trained(tmp_path / "t.parquet", tmp_path, "y", quick=True))["classes"] == [
        "1",
        "2",
    ]


def test_the_task_is_announced_and_can_be_overridden(tmp_path):
    stars = TABLE.assign(y=np.resize([1, 2, 3, 4, 5], 400))
    assert "Task: classification" in train(stars, tmp_path, "y", quick=True)[1].err
    assert (
        "Task: regression" in train(stars, tmp_path, "y", "--task", "regression", quick=True)[1].err
    )
    assert "Task: regression" in train(TABLE, tmp_path, "x", quick=True)[1].err


def test_a_regression_keeps_its_precision_around_a_large_mean(models):
    fresh = planted(300, seed=1)
    errors = Predictor(models / "amounts.onnx").predict(fresh) - fresh["amount"]
    assert np.sqrt(np.mean(errors**2)) < 22  # the noise is 10, and the target's spread 245


def test_weights_decide_between_contradicting_rows(tmp_path):
    frame = TABLE[["x"]].assign(y=np.resize(["a", "b"], 400), w=np.resize([9, 1], 400))
    predictor = Predictor(trained(frame, tmp_path, "y", "--weight", "w"))
    assert predictor.predict_proba(frame[["x"]])[:, 0].mean() == pytest.approx(0.9, abs=0.04)


def test_the_rarer_class_is_positive_and_its_threshold_decides_the_label(tmp_path):
    frame = TABLE.assign(y=np.where(TABLE["x"] + TABLE["noise0"] > 1.7, "fraud", "ok"))
    path, result = train(frame.drop(columns="noise0"), tmp_path, "y", "--threshold", "0.15")
    scored = cli("predict", path, tmp_path / "model.csv").table

    assert re.search(r"threshold +precision +recall", result.out)
    assert scored["probability_fraud"].between(0.15, 0.5).any()
    assert ((scored["prediction"] == "fraud") == (scored["probability_fraud"] >= 0.15)).all()
    assert Predictor(path).predict(frame).tolist() == scored["prediction"].tolist()
    chosen = inspect(trained(frame, tmp_path, "y", "--positive", "ok", quick=True))
    assert chosen["classes"][chosen["target"]["positive"]] == "ok"


def test_a_tiny_table_with_a_class_of_one_row_trains(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2, 3, 7, 8, 9, 20], "y": list("aaabbbc")})
    assert Predictor(trained(frame, tmp_path, "y")).classes == ["a", "b", "c"]


def test_the_best_preset_compiles_its_blend_into_one_graph(tmp_path):
    path = trained(TABLE, tmp_path, "y", "--preset", "best", "--time-limit", "6")
    fresh = planted(500, seed=1)
    assert np.mean(Predictor(path).predict(fresh) == fresh["y"]) > 0.88
    assert "search" in inspect(path)["validation"]["method"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_an_absent_gpu_is_an_error(tmp_path):
    assert "no usable GPU" in train(TABLE, tmp_path, "y", "--device", "cuda")[1].err


def test_without_the_extra_training_names_its_install_command():
    script = "import sys; sys.modules['torch'] = None; from hdenet.cli.main import main; main()"
    arguments = ["train", "t.csv", "--target", "y", "--out", "m.onnx"]
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert 'pip install ".[train]"' in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the setting is GNU OpenMP's")
def test_torch_starts_with_threads_that_soon_give_up_a_busy_core():
    script = "from hdenet_training import HDENetClassifier"
    env = {"OMP_DISPLAY_ENV": "verbose"}
    shown = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown.stderr)) == {"3000"}
