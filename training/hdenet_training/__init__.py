"""Train HDE-Net from Python."""

from typing import TYPE_CHECKING

from hdenet_training.extra import missing_extra

if TYPE_CHECKING:
    from hdenet_training.estimators import HDENetClassifier, HDENetRegressor

__all__ = ["HDENetClassifier", "HDENetRegressor"]


def __getattr__(name: str) -> object:
    """Import torch only on use, so that `hdenet train --help` works without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if message := missing_extra():
        raise ImportError(message)
    from hdenet_training import estimators

    return getattr(estimators, name)
