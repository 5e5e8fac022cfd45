"""The benchmark's tables and their splits."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split


@dataclass
class Table:
    name: str
    is_regression: bool
    categorical: list[str]
    x: pd.DataFrame
    y: np.ndarray
    part: np.ndarray
    """`train`, `val` or `test` for each row."""
    text: list[str] = field(default_factory=list)
    is_declared: bool = True
    """Whether the index lists the categorical columns. If not, hdenet is told nothing."""

    def rows(self, *parts: str) -> tuple[pd.DataFrame, np.ndarray]:
        chosen = np.isin(self.part, parts)
        return self.x[chosen], self.y[chosen]


def read_index(folder: Path) -> dict[str, dict[str, Any]]:
    return json.loads((folder / "index.json").read_text())


def load(folder: Path, name: str, *, development: bool = False) -> Table:
    """For `development` the test rows are dropped, and the validation rows stand in."""
    entry = read_index(folder)[name]
    is_regression, is_declared = entry["task"] == "regression", "categorical" in entry
    categorical, text = entry.get("categorical", []), entry.get("text_columns", [])
    path = (folder / "tables" if is_declared else folder) / f"{name}.csv"
    x = pd.read_csv(path, dtype=dict.fromkeys(categorical, str))
    y = x.pop("target").to_numpy()
    if not is_declared:
        categorical = list(with_calendar(x).select_dtypes("str"))
    if not is_regression:
        y = np.unique(y, return_inverse=True)[1]

    def set_aside(part: np.ndarray, role: str) -> None:
        rows = np.flatnonzero(part == "train")
        strata = None if is_regression else y[rows]
        part[train_test_split(rows, test_size=0.2, random_state=42, stratify=strata)[1]] = role

    if entry.get("official_split"):
        part = x.pop("split").to_numpy(dtype=object, copy=True)
    else:
        part = np.full(len(x), "train", dtype=object)
        if text:  # as in the benchmark of text
            part[len(x) * 4 // 5 :] = "test"
        else:
            set_aside(part, "test")
        set_aside(part, "val")
    if development:
        kept = part != "test"
        x, y, part = x[kept], y[kept], part[kept]
        part[part == "val"] = "test"
        set_aside(part, "val")
    return Table(name, is_regression, categorical, x, y, part, text, is_declared)


def with_calendar(x: pd.DataFrame) -> pd.DataFrame:
    """The peers read no dates, so they get their parts."""
    for name in x.select_dtypes("str"):
        if x[name].str.fullmatch(r"\d{4}-\d\d-\d\d.*").all():
            times = pd.to_datetime(x[name]).dt
            parts = {f"{name} {p}": getattr(times, p) for p in ("month", "weekday", "hour")}
            x = x.assign(**{name: times.as_unit("s").astype("int64")}, **parts)
    return x
