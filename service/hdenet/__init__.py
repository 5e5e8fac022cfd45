"""Predict with a compiled HDE-Net model.

From the top down: `cli`, `api` (FastAPI), `serving` (no HTTP), `predictor`, `tables`, `model`,
`columns`, `cells`.
"""

from hdenet.errors import DataError, DataWarning, HdenetError, ModelFileError, TrainingWarning
from hdenet.predictor import Predictor

__all__ = [
    "DataError",
    "DataWarning",
    "HdenetError",
    "ModelFileError",
    "Predictor",
    "TrainingWarning",
]
__version__ = "0.1.0"
