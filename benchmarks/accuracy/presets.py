"""hdenet's presets and ablations, through its scikit-learn estimators."""

import warnings
from functools import partial

from benchmarks.accuracy.peers import Predict
from benchmarks.accuracy.tables import Table
from hdenet import DataWarning
from hdenet_training import HDENetClassifier, HDENetRegressor

SEARCH_SECONDS = 75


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


_paper = partial(hdenet, preset="paper")
CONTENDERS = {
    "default": partial(hdenet, marked=False),
    "default-split": hdenet,
    "best": partial(hdenet, marked=False, preset="best", time_limit=SEARCH_SECONDS),
    "paper": _paper,
    "paper-euclidean": partial(_paper, hyperbolic=False),
    "paper-no-router": partial(_paper, router=False),
    **{f"paper-k{k}": partial(_paper, n_linear_nodes=k) for k in (2, 4, 6, 8, 10)},
    # Linear routing is affine, so `only-linear` is a plain MLP.
    **{
        f"only-{kind}": partial(hdenet, routings=[kind])
        for kind in ("linear", "quantile", "tree", "periodic", "plr")
    },
}
