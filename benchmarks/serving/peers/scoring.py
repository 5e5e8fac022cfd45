"""What a careful user would write around an ONNX file or CatBoost. The peers all share it."""

import json
import os
from operator import itemgetter
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ["BENCH_FOLDER"])
PORT = int(os.environ["BENCH_PORT"])
SPEC = json.loads((FOLDER / "spec.json").read_text())
NUMBERS, CATEGORIES, CLASSES = SPEC["numbers"], SPEC["categories"], SPEC["classes"]
TEXTS = SPEC.get("texts", [])
UNKNOWN = 1


class OnnxModel:
    def __init__(self):
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        graph = FOLDER / os.environ["BENCH_GRAPH"]
        self.session = ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self.center, self.scale = np.array(list(NUMBERS.values())).T
        self.takes_categories = len(self.session.get_inputs()) > 1
        self.numbers_of = itemgetter(*NUMBERS)

    def from_rows(self, rows):
        numbers = np.array([self.numbers_of(row) for row in rows], float)
        return self.run(numbers, {name: [row[name] for row in rows] for name in CATEGORIES})

    def from_columns(self, columns):
        return self.run(np.array([columns[name] for name in NUMBERS], float).T, columns)

    def run(self, numbers, columns):
        inputs = {"numbers": ((numbers - self.center) / self.scale).astype(np.float32, order="C")}
        if self.takes_categories:  # a plain export does even if there are none
            codes = [[known.get(x, UNKNOWN) for x in columns[n]] for n, known in CATEGORIES.items()]
            inputs["categories"] = np.array(codes, np.int32).reshape(-1, len(numbers)).T.copy()
        return self.session.run(None, inputs)[0]


def load_catboost():
    import pandas as pd
    from catboost import CatBoostClassifier

    model, path = CatBoostClassifier(verbose=False, allow_writing_files=False), FOLDER / "model.cbm"
    if not path.exists():
        frame = pd.read_csv(FOLDER / "train.csv")
        model.fit(
            frame.drop(columns="label"),
            frame["label"],
            cat_features=list(CATEGORIES),
            text_features=TEXTS or None,
        )
        model.save_model(path)
    return model.load_model(path)


class CatBoostModel:
    """By `FeaturesData`, which is its fastest input."""

    def __init__(self):
        from catboost import FeaturesData

        self.model, self.features = load_catboost(), FeaturesData
        self.numbers_of = itemgetter(*NUMBERS)
        self.categories_of = itemgetter(*CATEGORIES) if CATEGORIES else None

    def from_rows(self, rows):
        numbers = np.array(list(map(self.numbers_of, rows)), np.float32)
        categories = self.categories_of and np.array(list(map(self.categories_of, rows)), object)
        names = list(NUMBERS), list(CATEGORIES) or None
        return self.model.predict_proba(self.features(numbers, categories, *names), thread_count=1)


def as_rows(probabilities):
    return [
        {"label": CLASSES[k], "probabilities": dict(zip(CLASSES, row, strict=True))}
        for k, row in zip(
            probabilities.argmax(axis=1).tolist(), probabilities.tolist(), strict=True
        )
    ]
