"""The prediction log's files. Every one has the same columns, whatever the models' are."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from hdenet.model.schema import Validation
from hdenet.model.targets import Target

HEADER_KEY = "hdenet.log"
NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.parquet")

_TEXT = pa.dictionary(pa.int32(), pa.string())  # in memory only; readers get plain text
SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us", "UTC"),
        "request_id": _TEXT,
        "row": pa.int32(),
        "model": _TEXT,
        "version": _TEXT,
        "is_shadow": pa.bool_(),
        "kept": pa.map_(_TEXT, pa.string()),
        "input_numbers": pa.map_(_TEXT, pa.float64()),
        "input_texts": pa.map_(_TEXT, _TEXT),
        "label": _TEXT,
        "probabilities": pa.map_(_TEXT, pa.float32()),
        "value": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
        "level": pa.float64(),
    }
)


class LoggedVersion(BaseModel):
    """What it takes to judge a version's rows once its file has gone."""

    target: Target
    validation: Validation


class Header(BaseModel):
    """In a file's metadata."""

    versions: dict[str, LoggedVersion] = {}
    kept: set[str] = set()


def log_files(folder: Path) -> Iterator[Path]:
    """Oldest first. Nothing else in the folder is ever read or removed."""
    return (path for path in sorted(folder.iterdir()) if NAME.fullmatch(path.name))
