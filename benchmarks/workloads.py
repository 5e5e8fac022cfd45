"""Made-up tables for the speed benchmarks, and the models trained on them."""

import json
import string
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from hdenet.columns.category import FIRST_CATEGORY_NODE
from hdenet_training.stages import FitOptions
from hdenet_training.training import train
from tests.fitting import dataset_of
from tests.running import ROOT

FOLDER = ROOT / ".tools" / "bench"
N_TRAINING_ROWS = 12_000
SHAPES = {"narrow": (11, 6), "wide": (140, 0), "categorical": (2, 30), "text": (4, 2)}
SERVED = list(SHAPES)
SHAPES["long"] = 22, 8
"""Numerical and categorical columns. `narrow` has the shape of the paper's hotel bookings.
`text` also has `TEXT_WORDS`: columns of so many words."""
TEXT_WORDS = {"title": 4, "description": 40}


def table(shape: str, n_rows: int, seed: int = 0) -> pd.DataFrame:
    n_numbers, n_categories = SHAPES[shape]
    rng, rule = np.random.default_rng(seed), np.random.default_rng(1)
    columns, score = {}, np.zeros(n_rows)
    for j in range(n_numbers):
        x = rng.normal(size=n_rows)
        score += rule.normal() * np.sin(rule.uniform(0.5, 3) * x)
        columns[f"measurement_{j}"] = (
            (x * 20 + 100).round(2) if j % 2 else np.exp(x + 1).astype(int)
        )
    for j in range(n_categories):
        levels = np.array([f"Level {k} of {j}" for k in range(2 + j % 7)])
        codes = rng.integers(len(levels), size=n_rows)
        score += rule.normal(size=len(levels))[codes] / 2
        columns[f"kind_of_thing_{j}"] = levels[codes]
    for name, n_words in TEXT_WORDS.items() if shape == "text" else ():
        letters = list(string.ascii_lowercase)
        words = np.array(
            ["".join(rule.choice(letters, rule.integers(2, 10))) for _ in range(30_000)]
        )
        shares = 1 / np.arange(1, len(words) + 1)  # Zipf's law
        chosen = rng.choice(len(words), (n_rows, n_words), p=shares / shares.sum())
        score += rule.normal(size=len(words))[chosen].sum(axis=1) / n_words**0.5
        columns[name] = list(map(" ".join, words[chosen]))
    is_yes = score - score.mean() + rng.logistic(size=n_rows) / 2 > 0
    return pd.DataFrame(columns).assign(label=np.where(is_yes, "yes", "no"))


class Eager(torch.nn.Module):
    """The network as it is written, with its log-maps precomputed if `frozen`."""

    def __init__(self, network: torch.nn.Module, *, frozen: bool) -> None:
        super().__init__()
        self.network = network
        self.tangents = network.embeddings.tangents() if frozen else None

    def forward(self, numbers: torch.Tensor, categories: torch.Tensor) -> torch.Tensor:
        return (
            self.network(numbers, categories, tangents=self.tangents).mean(dim=0).T.softmax(dim=1)
        )


@dataclass
class Workload:
    shape: str
    preset: str = "default"

    @property
    def folder(self) -> Path:
        return FOLDER / f"{self.shape}-{self.preset}"

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    def rows(self, n_rows: int) -> pd.DataFrame:
        return table(self.shape, n_rows, seed=1).drop(columns="label")

    def prepare(self) -> "Workload":
        """Train once, and write what the peers need: a plain export and the columns' encoding."""
        if self.model.exists():
            return self
        self.folder.mkdir(parents=True, exist_ok=True)
        frame = table(self.shape, N_TRAINING_ROWS)
        frame.to_csv(self.folder / "train.csv", index=False)
        trained = train(dataset_of(frame, "label"), FitOptions(self.preset))
        columns = trained.card.table.graph_columns
        spec = {
            "numbers": {c.name: [c.center, c.scale] for c in columns if c.kind == "number"},
            "categories": {
                c.name: {name: i for i, name in enumerate(c.categories, FIRST_CATEGORY_NODE)}
                for c in columns
                if c.kind == "category"
            },
            "texts": [c.name for c in columns if c.kind == "text"],
            "classes": trained.card.table.target.classes,
        }
        (self.folder / "spec.json").write_text(json.dumps(spec))
        if spec["texts"]:  # no peer could make this network's inputs
            self.model.write_bytes(trained.data)
            return self
        torch.save(trained.networks[0], self.folder / "network.pt")
        example = (
            torch.zeros(3, len(spec["numbers"])),
            torch.zeros(3, len(spec["categories"])).int(),
        )
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                Eager(trained.networks[0], frozen=True).eval(),
                example,
                self.folder / "plain.onnx",
                input_names=["numbers", "categories"],
                dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}, {0: torch.export.Dim.AUTO}],
                external_data=False,
                verbose=False,
            )
        self.model.write_bytes(trained.data)
        return self
