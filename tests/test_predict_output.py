import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hdenet import HdenetError, Predictor
from tests.running import DEMO, PENGUIN, cli, trained
from tests.tables import planted

COLUMNS = [
    "prediction",
    *(f"probability_{s}" for s in ("Adelie", "Chinstrap", "Gentoo")),
    "warnings",
]


@pytest.fixture
def penguins(tmp_path):
    frame = pd.DataFrame([PENGUIN | {"tag": "007"}, PENGUIN | {"tag": "008", "island": "Mars"}])
    frame.to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


def test_predict_prints_a_row_for_each_row_and_counts_its_warnings(penguins):
    result = cli("predict", DEMO, penguins)
    assert result.out.splitlines()[0] == ",".join(COLUMNS)
    assert result.table["warnings"].tolist() == ["", 'column "island": unknown category "Mars"']
    assert "1 of 2 rows" in result.err


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        (".csv", lambda path: pd.read_csv(path, dtype={"tag": str})),
        (".parquet", pd.read_parquet),
        (".jsonl", lambda path: pd.read_json(path, lines=True, dtype=False)),
    ],
)
def test_each_output_format_holds_the_same_table(penguins, suffix, read):
    out = penguins.with_name(f"out{suffix}")
    assert cli("predict", DEMO, penguins, "--out", out, "--keep", "tag").code == 0
    table = read(out)
    assert list(table) == ["tag", *COLUMNS]
    assert table["tag"].tolist() == ["007", "008"]
    expected = cli("predict", DEMO, penguins).table
    np.testing.assert_allclose(table[COLUMNS[1:4]], expected[COLUMNS[1:4]], atol=1e-6)


def test_kept_nanosecond_times_of_every_kind_reach_json_lines(tmp_path):
    instant = pa.timestamp("ns")
    kinds = {
        "at": (instant, 1001, "1970-01-01T00:00:00.000001"),
        "clock": (pa.time64("ns"), 1001, "00:00:00.000001"),
        "took": (pa.duration("ns"), 1001, "0:00:00.000001"),
        "visits": (pa.list_(instant), [1001], "1970-01-01T00:00:00.000001"),
        "order": (pa.struct([("at", instant)]), {"at": 1001}, "1970-01-01T00:00:00.000001"),
        "events": (pa.map_(pa.string(), instant), [("a", 1001)], "1970-01-01T00:00:00.000001"),
    }
    table = pa.Table.from_pylist([PENGUIN])
    for name, (kind, cell, _) in kinds.items():
        table = table.append_column(name, pa.array([cell], kind))
    pq.write_table(table, tmp_path / "in.parquet")
    command = [sys.executable, "-m", "hdenet", "predict", DEMO, "in.parquet", "--out", "out.jsonl"]
    subprocess.run([*command, *(f"--keep={name}" for name in kinds)], cwd=tmp_path, check=True)
    row = json.loads((tmp_path / "out.jsonl").read_text())
    for name, (_, _, expected) in kinds.items():
        assert expected in row[name]


@pytest.mark.parametrize("line_end", ["\r\n", "\n", "\r"])
def test_kept_cells_keep_their_line_ends(tmp_path, line_end):
    notes = ["one\r\ntwo", "one\ntwo", "one\rtwo"]
    frame = pd.DataFrame([PENGUIN | {"note": note} for note in notes])
    frame.to_csv(tmp_path / "in.csv", index=False, lineterminator=line_end, quoting=2)
    for name, read in (("out.parquet", pd.read_parquet), ("out.csv", pd.read_csv)):
        cli("predict", DEMO, tmp_path / "in.csv", "--keep", "note", "--out", tmp_path / name)
        assert read(tmp_path / name)["note"].tolist() == notes


@pytest.mark.parametrize(
    ("name", "bad_lines"),
    [
        ("in.csv", ["Dream,heavy,17.8,188,3300,,b", "Dream,39.5"]),
        ("in.jsonl", [json.dumps({"tag": "b"}), '{"island": ']),
    ],
)
def test_on_error_row_scores_the_good_rows_and_counts_the_bad(tmp_path, name, bad_lines):
    good = pd.DataFrame([PENGUIN | {"tag": "a"}] * 2)
    text = good.to_csv(index=False) if "csv" in name else good.to_json(orient="records", lines=True)
    *first, last = text.splitlines()
    (tmp_path / name).write_text("\n".join([*first, *bad_lines, last]))
    assert cli("predict", DEMO, tmp_path / name).code == 2
    result = cli("predict", DEMO, tmp_path / name, "--on-error", "row", "--keep", "tag")
    table = result.table
    assert table["prediction"].tolist() == ["Adelie", "", "", "Adelie"]
    assert table["tag"].tolist() == ["a", "b", "", "a"]
    assert [error[:11] for error in table["error"]] == ["", "row 2 (line", "row 3 (line", ""]
    assert result.err.splitlines()[-1].startswith("2 of 4 rows failed, as in row 2")


def test_a_table_without_rows_gives_only_the_header(tmp_path):
    (tmp_path / "in.csv").write_text(",".join(PENGUIN))
    assert cli("predict", DEMO, tmp_path / "in.csv").out == ",".join(COLUMNS) + "\n"
    assert Predictor(DEMO).predict_proba([]).shape == (0, 3)


def test_a_failed_run_leaves_the_old_output_and_the_input_is_never_overwritten(penguins):
    (out := penguins.with_name("out.csv")).write_text("old")
    assert cli("predict", DEMO, penguins, "--out", out, "--strict").code == 2
    assert out.read_text() == "old"
    assert "would overwrite" in cli("predict", DEMO, penguins, "--out", penguins).err
    assert len(list(out.parent.iterdir())) == 2


def test_text_that_a_spreadsheet_would_run_stays_text_and_numbers_are_untouched(tmp_path):
    notes = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "-5", "-1.5e-3", "+", "plain"]
    frame = planted(80).assign(y="=HYPERLINK(1)", **{"=note": notes * 10})
    frame.loc[:5, "y"] = "other"
    path = trained(frame, tmp_path, "y", quick=True)
    table = cli("predict", path, tmp_path / "model.csv", "--keep", "=note").table
    assert table["'=note"][:8].tolist() == [f"'{note}" for note in notes[:4]] + notes[4:]
    assert table["prediction"][10] == "'=HYPERLINK(1)"


def test_standard_input_streams_and_a_closed_pipe_is_no_error(penguins):
    header, row, _ = penguins.read_text().splitlines()
    command = f"{sys.executable} -m hdenet predict {DEMO} - | head -n 2"
    text = "\n".join([header, *[row] * 20_000])
    result = subprocess.run(command, shell=True, input=text, capture_output=True, text=True)
    assert result.stdout.splitlines()[1].startswith("Adelie,")
    assert "Error" not in result.stderr


def test_a_predictor_survives_pickling_and_names_what_it_cannot_take(models):
    predictor = pickle.loads(pickle.dumps(Predictor(DEMO)))
    assert predictor.predict([PENGUIN]).tolist() == ["Adelie"]
    with pytest.raises(HdenetError, match="put a single row in a list"):
        predictor.predict(PENGUIN)
    with pytest.raises(HdenetError, match="not ndarray"):
        predictor.predict(np.zeros((1, 6)))
    with pytest.raises(HdenetError, match="no probabilities"):
        Predictor(models / "amounts.onnx").predict_proba(planted(1))
