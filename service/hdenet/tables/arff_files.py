"""ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from hdenet.errors import HdenetError
from hdenet.model.names import refuse_repeats
from hdenet.tables.chunk import CHUNK_CELLS, Chunk, ReadOptions, check_width
from hdenet.tables.records import transpose

ARFF_START = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*@relation\s", re.IGNORECASE)
_DATE_TYPE = re.compile(
    r"""^(\s*@attribute\s+(?:"[^"]*"|'[^']*'|\S+)\s+)date\b.*""", re.IGNORECASE | re.DOTALL
)
_INTEGER_TYPE = re.compile(r"^(\s*@attribute\s.*\s)integer\s*$", re.IGNORECASE)


def read_arff(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    import arff

    # The library has no dates, and would cut the fraction off a value declared as an integer.
    lines = (
        _INTEGER_TYPE.sub(r"\1real", _DATE_TYPE.sub(r"\1string", line)) if "@" in line else line
        for line in iter(text.readline, "")
    )
    try:
        table = arff.load(lines, return_type=arff.DENSE_GEN)
        names = [name for name, _ in table["attributes"]]
        check_width(len(names), options.max_columns)
        refuse_repeats(names)
        nominal = frozenset(name for name, kind in table["attributes"] if isinstance(kind, list))
        n_at_once = max(1, CHUNK_CELLS // max(1, len(names)))
        while True:
            rows = list(islice(table["data"], n_at_once))
            columns = transpose(rows, len(names))
            yield Chunk(names, columns, len(rows), options.notation, categorical=nominal)
            if len(rows) < n_at_once:
                return
    except arff.ArffException as error:
        raise HdenetError(f"the file is not valid ARFF: {error}") from None
