"""hdenet's presets and ablations, through its scikit-learn estimators."""

import timeit
import warnings
from functools import partial

import numpy as np

from benchmarks.accuracy.peers import Predict
from benchmarks.accuracy.tables import Table
from hdenet import DataWarning
from hdenet.model.compiled import CompiledModel
from hdenet.model.scores import main_score
from hdenet.tables.frames import select_columns
from hdenet_training import HDENetClassifier, HDENetRegressor

SEARCH_SECONDS = 75
N_TIMED_ROWS = 2000


def hdenet(table: Table, seed: int, n_threads: int, *, marked: bool = True, **settings) -> Predict:
    """`marked` passes the peers' validation rows as `--split` would, else hdenet picks its own."""
    warnings.simplefilter("ignore", DataWarning)
    x, y = table.rows("train", "val")
    numerical = [name for name in x.select_dtypes("number") if name not in table.categorical]
    if table.is_declared:
        settings |= {"categorical": table.categorical, "numerical": numerical}
    model = (HDENetRegressor if table.is_regression else HDENetClassifier)(
        random_state=seed, **settings
    )
    model.fit(x, y, split=table.part[table.part != "test"] if marked else None)
    return model.predict if table.is_regression else model.predict_proba


def graph_figures(model, table: Table) -> dict[str, float]:
    """The graph's time a row on one core, whether it is a student, and its validation loss."""
    compiled = CompiledModel(model.predictor_.data, "cpu", n_threads=1)
    encoder, card = compiled.encoder, compiled.card
    values = encoder.encode(select_columns(table.rows("test")[0], encoder.names)).values
    inputs = compiled.inputs(values[np.arange(N_TIMED_ROWS) % len(values)])
    run = partial(compiled.session.run, inputs, N_TIMED_ROWS)
    return {
        "graph_microseconds": 1e6 * min(timeit.repeat(run, number=1, repeat=9)) / N_TIMED_ROWS,
        "is_student": bool(card.teaching and card.teaching.shipped == "student"),
        "validation_loss": card.validation.scores[main_score(card.table.target)],
    }


_paper = partial(hdenet, preset="paper")
CONTENDERS = {
    "default": partial(hdenet, marked=False),
    "fast": partial(hdenet, marked=False, preset="fast"),
    "fast-split": partial(hdenet, preset="fast"),
    "best": partial(hdenet, marked=False, preset="best", time_limit=SEARCH_SECONDS),
    "paper": _paper,
    "paper-euclidean": partial(_paper, hyperbolic=False),
    "paper-no-router": partial(_paper, router=False),
    **{f"paper-k{k}": partial(_paper, n_linear_nodes=k) for k in (2, 4, 6, 8, 10)},
    # Linear routing is affine, so `only-linear` is a plain MLP.
    **{
        f"only-{kind}": partial(hdenet, preset="fast", routings=[kind])
        for kind in ("linear", "quantile", "tree", "periodic", "plr")
    },
}
