"""ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from hdenet.errors import HdenetError, shorten
from hdenet.model.names import refuse_repeats
from hdenet.tables.chunk import CHUNK_CELLS, Chunk, ReadOptions, check_width
from hdenet.tables.records import transpose

ARFF_START = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*@relation\s", re.IGNORECASE)
_KEYWORD = re.compile(r"^\s*(@[a-z]+)\s+", re.IGNORECASE)
_TYPE = re.compile(
    r"""^(@attribute (?:"[^"]*"|'[^']*'|\S+))\s+(?:numeric|real|integer|date)\b.*""",
    re.IGNORECASE | re.DOTALL,
)


def read_arff(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    import arff
    import pyarrow as pa

    n_lines = 0

    def lines() -> Iterator[str]:
        """Numbers and dates are declared as text, so that the encoder reads them as a CSV's."""
        nonlocal n_lines
        for line in iter(text.readline, ""):
            n_lines += 1
            yield _TYPE.sub(r"\1 string", _KEYWORD.sub(r"\1 ", line)) if "@" in line else line

    try:
        table = arff.load(lines(), return_type=arff.DENSE_GEN)
        names = [name for name, _ in table["attributes"]]
        check_width(len(names), options.max_columns)
        refuse_repeats(names)
        nominal = frozenset(name for name, kind in table["attributes"] if isinstance(kind, list))
        n_at_once = max(1, CHUNK_CELLS // max(1, len(names)))
        while True:
            rows = list(islice(table["data"], n_at_once))
            columns = [pa.array(cells, pa.string()) for cells in transpose(rows, len(names))]
            yield Chunk(names, columns, len(rows), options.notation, categorical=nominal)
            if len(rows) < n_at_once:
                return
    except (HdenetError, UnicodeError):
        raise
    except (arff.ArffException, ValueError) as error:
        reason = shorten(re.sub(r",? (at|in) line -?\d+", "", str(error)), 200)
        raise HdenetError(f"line {n_lines} is not valid ARFF: {reason}") from None
