"""The benchmark's tables and their splits."""

import json
from dataclasses import dataclass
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

    def rows(self, *parts: str) -> tuple[pd.DataFrame, np.ndarray]:
        chosen = np.isin(self.part, parts)
        return self.x[chosen], self.y[chosen]


def read_index(folder: Path) -> dict[str, dict[str, Any]]:
    return json.loads((folder / "index.json").read_text())


def load(folder: Path, name: str, *, development: bool = False) -> Table:
    """For `development` the test rows are dropped, and the validation rows stand in."""
    entry = read_index(folder)[name]
    categorical = entry["categorical"]
    is_regression = entry["task"] == "regression"
    x = pd.read_csv(folder / "tables" / f"{name}.csv", dtype=dict.fromkeys(categorical, str))
    y = x.pop("target").to_numpy()
    if not is_regression:
        y = np.unique(y, return_inverse=True)[1]

    def set_aside(part: np.ndarray, role: str) -> None:
        rows = np.flatnonzero(part == "train")
        strata = None if is_regression else y[rows]
        part[train_test_split(rows, test_size=0.2, random_state=42, stratify=strata)[1]] = role

    if entry["official_split"]:
        part = x.pop("split").to_numpy(dtype=object, copy=True)
    else:
        part = np.full(len(x), "train", dtype=object)
        set_aside(part, "test")
        set_aside(part, "val")
    if development:
        kept = part != "test"
        x, y, part = x[kept], y[kept], part[kept]
        part[part == "val"] = "test"
        set_aside(part, "val")
    return Table(name, is_regression, categorical, x, y, part)
