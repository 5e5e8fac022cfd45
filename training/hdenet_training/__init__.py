"""Train HDE-Net from Python.

`command` (for the `cli`) and `estimators` (through `frames`) prepare a table in `data`, and call
`training`. Its `stages` learn any `text` and `many_levels`, choose among `many_columns`, fit a
`network` by one of the `recipes` or by a `search`, and end with `teaching` a student, telling their
`progress`. It then calibrates the `intervals`, gives its `verdicts`, and has the `compiler` write
the file. `report` draws the page about it.
"""

import os
from typing import TYPE_CHECKING

from hdenet_training.extra import missing_extra

if TYPE_CHECKING:
    from hdenet_training.estimators import HDENetClassifier, HDENetRegressor

__all__ = ["HDENetClassifier", "HDENetRegressor"]

# torch's threads otherwise spin for milliseconds while they wait for each other, which makes a fit
# tens of times slower when another program wants the cores. Read once, when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def __getattr__(name: str) -> object:
    """Import torch only on use, so that `hdenet train --help` works without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if message := missing_extra():
        raise ImportError(message)
    from hdenet_training import estimators

    return getattr(estimators, name)
