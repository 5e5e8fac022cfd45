"""The limits on a request's rows and nesting, checked before anything is built."""

import re

import numpy as np

from hdenet.errors import LimitError

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHER_BYTES = bytes(set(range(256)) - set(b"[{]}"))
_SLICE = 1 << 20


def count_containers(body: bytes) -> int:
    """At least as many as the body has arrays and objects."""
    if len(body) < 4096:
        return body.count(b"{") + body.count(b"[")
    # The two brackets differ in one bit, and NumPy counts ten times as fast as `bytes.count`.
    codes = np.frombuffer(body, np.uint8)
    pieces = (codes[start : start + _SLICE] for start in range(0, len(codes), _SLICE))
    return sum(int(np.count_nonzero(piece | 0x20 == ord("{"))) for piece in pieces)


def check_structure(body: bytes, max_depth: int, max_rows: int | None) -> None:
    """Refuse deep nesting, or too many rows, without building anything."""
    try:
        _check_brackets(body, max_depth, max_rows)
    except LimitError:  # the brackets may be inside strings, which take long to skip
        _check_brackets(_STRING.sub(b"", body), max_depth, max_rows)


def _check_brackets(body: bytes, max_depth: int, max_rows: int | None) -> None:
    marks = np.frombuffer(body.translate(_BRACKETS, _OTHER_BYTES), np.int8)
    depth = n_rows = 0
    for start in range(0, len(marks), _SLICE):
        piece = marks[start : start + _SLICE]
        depths = depth + piece.cumsum(dtype=np.int32)
        if depths.max() > max_depth:
            raise LimitError(f"the JSON is nested over {max_depth} deep (--max-depth)")
        depth = int(depths[-1])
        if max_rows is not None:
            # Rows lie at depth 2 in a bare list, and at depth 3 under a key.
            row_depth = 2 if body[:64].lstrip().startswith(b"[") else 3
            n_rows += int(np.count_nonzero((piece > 0) & (depths == row_depth)))
            check_rows(n_rows, max_rows)


def check_rows(n_rows: int, limit: int) -> None:
    if n_rows > limit:
        raise LimitError(f"the request has more than {limit} rows (--max-rows); send it in parts")
