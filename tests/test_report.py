"""What the report says, on tables that could make it mislead."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdenet.model.compiled import CompiledModel
from hdenet.tables.frames import select_columns
from hdenet_training.report import drawing
from hdenet_training.report.responses import grid, responses
from tests.running import trained
from tests.tables import planted


def report(frame, folder, *options):
    path = trained(frame, folder, "y", "--report", folder / "r.html", *options)
    return path, (folder / "r.html").read_text()


def test_warnings_come_first_and_a_rare_class_gets_thresholds_and_weighted_counts(tmp_path):
    frame = planted(600, n_noise=22).drop(columns="amount")
    frame["y"], frame["w"] = frame["x"] > 1.2, np.resize([1, 9], 600)
    _, page = report(frame, tmp_path, "--weight", "w")
    first = page.partition("<h2>Scores")[0]
    assert "Read this first" in first
    assert "leak" in first
    for text in ("Precision against recall", "is weighted", "the first 20 of 24 columns"):
        assert text in page


def test_no_class_is_dropped_from_the_confusion_matrix(tmp_path):
    frame = planted(900)[["x", "colour"]]
    path = trained(
        frame.assign(y="k" + pd.qcut(frame["x"], 15, False).astype(str)),
        tmp_path,
        "y",
        "--report",
        tmp_path / "r.html",
        quick=True,
    )
    page = (tmp_path / "r.html").read_text()
    counts = re.findall(r'%\)">([\d,]+)<', page)
    assert "4 rarer classes" in page
    assert sum(map(int, counts)) == CompiledModel.open(path).card.validation.n_rows


def test_a_weekly_cycle_is_drawn_apart_from_a_flat_trend_and_amounts_in_full(tmp_path):
    days = pd.Series(pd.date_range("2021-01-01", periods=1000))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"day": days, "y": 1e6 * (2 + 3 * (days.dt.day_of_week == 5) + rng.normal(0, 0.1, 1000))}
    )
    path, page = report(frame, tmp_path, "--loss", "squared")
    model = CompiledModel.open(path)
    values = model.encoder.encode(select_columns(frame, ["day"])).values
    curves = {each.title: each.outputs[:, 0] / 1e6 for each in responses(model, values, 280, 0)}
    assert np.ptp(curves["day: trend"]) < 0.2
    assert curves["day: weekday"] == pytest.approx([2, 2, 2, 2, 2, 5, 2], abs=0.2)
    drawn = b"".join(map(base64.b64decode, re.findall(r'base64,([^"]+)', page))).decode()
    texts = re.findall(r">([^<>]+)</text>", drawn)
    assert "Sat" in texts or "Sun" in texts
    assert any(text.endswith(",000,000") for text in texts)
    assert not any(re.search(r"\de\d", text) for text in texts)


def test_a_curve_keeps_to_values_that_occur():
    assert grid(np.array([0.0, 1, 1, np.nan])).tolist() == [0, 1]
    cells = np.r_[np.arange(200.0), [1e6] * 10]
    assert set(grid(cells)) <= set(cells)
    assert 190 < grid(cells).max() < 200


@given(st.lists(st.text("ab ", min_size=1, max_size=60), min_size=1, max_size=8, unique=True))
def test_shortened_labels_stay_different(texts):
    assert len(set(drawing.labels(texts, 18))) == len(texts)
