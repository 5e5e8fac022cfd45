"""Saying how to install what training needs."""

from importlib.util import find_spec

_MODULES = (
    "torch",
    "geoopt",
    "onnx",
    "pandas",
    "sklearn",
    "lightgbm",
    "catboost",
    "optuna",
    "matplotlib",
    "jinja2",
)


def missing_extra() -> str | None:
    missing = [name for name in _MODULES if find_spec(name) is None]
    if not missing:
        return None
    return (
        f"training needs the extra `train` ({', '.join(missing)} not installed); "
        'in a clone of hdenet, run: pip install ".[train]"'
    )
