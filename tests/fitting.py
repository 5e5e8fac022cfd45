"""Training's inner steps, for the tests that look inside a network."""

from hdenet.tables.chunk import Chunk
from hdenet.tables.frames import select_columns
from hdenet_training.data.dataset import prepare
from hdenet_training.data.options import TableOptions


def dataset_of(frame, target, **options):
    names = list(frame)
    chunk = Chunk(names, select_columns(frame, names), len(frame))
    return prepare(chunk, TableOptions(target, **options))
