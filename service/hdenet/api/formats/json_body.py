"""Parsing a JSON body, with the limits on its size and nesting checked before anything is built."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from pydantic_core import from_json

from hdenet.api.formats import json_rows, size_limits
from hdenet.errors import MAX_PROBLEMS, HdenetError, LimitError
from hdenet.model.encoding import Encoder
from hdenet.serving.executors import HUGE_BODY
from hdenet.serving.job import LongParseError
from hdenet.serving.settings import Settings
from hdenet.tables.chunk import FlatRows

_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHER_BYTES = bytes(set(range(256)) - set(b"[{]}"))
_NO_MARKS = bytes(set(range(256)) - set(b'[{]},:"'))
_SLICE = 1 << 20
_HEAD_VALUES = 10  # for each column: a tensor's name, shape and type are no cells
_CONTAINER_CELLS = 3  # an empty list takes the memory of as many numbers


class JsonBody:
    def __init__(
        self, body: bytes, settings: Settings, *, may_block: bool, holds_rows: bool = False
    ) -> None:
        """Unless it `holds_rows`, what lies at a row's depth may be something else."""
        self._body, self._settings = body.removeprefix(codecs.BOM_UTF8), settings
        self._may_block = may_block
        self._n_containers = _count_containers(self._body)
        if self._n_containers > settings.max_rows + MAX_PROBLEMS:
            self._check_structure(settings.max_rows * (1 if holds_rows else 2))

    def usual_rows(
        self, encoder: Encoder, others: tuple[str, ...], check_rows: Callable[[int], None]
    ) -> FlatRows | None:
        body, settings = self._body, self._settings
        if (rows := json_rows.read_rows(body, encoder, others, check_rows)) is None:
            return None
        # Extra keys were dropped unseen, but each one takes a colon and four more bytes.
        most_keys = settings.max_columns * max(1, rows.n_rows)
        if len(body) > 5 * most_keys and body.count(b":") > most_keys:
            return None
        if self._n_containers - rows.n_rows >= settings.max_depth:
            self._check_structure(None)
        return rows

    def parse(self) -> Any:
        check_length(self._body, may_block=self._may_block)
        if self._n_containers >= self._settings.max_depth:
            self._check_structure(None)
        if _CONTAINER_CELLS * len(self._body) > self._settings.max_cells:
            self._check_cells()
        if len(self._body) <= HUGE_BODY:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                return msgspec.json.decode(self._body)
        try:  # this parser is slower, but shares repeated strings and takes Python clients' NaN
            return from_json(self._body)
        except ValueError as error:
            raise HdenetError(f"the body is not valid JSON: {error}{_advice(self._body)}") from None

    def _check_structure(self, max_rows: int | None) -> None:
        check_length(self._body, may_block=self._may_block)
        try:
            _check_brackets(self._body, self._settings.max_depth, max_rows)
        except LimitError:  # the brackets may be inside strings
            _check_brackets(_marks(self._body), self._settings.max_depth, max_rows)

    def _check_cells(self) -> None:
        """Every value and key takes memory, whether or not the model will read it."""
        marks, settings = _marks(self._body), self._settings
        n_nested = max(0, _count_containers(marks) - settings.max_rows)
        n_values = marks.count(b",") + marks.count(b":") + _CONTAINER_CELLS * n_nested
        size_limits.check_cells(n_values - _HEAD_VALUES * settings.max_columns, settings)


def check_length(text: bytes, *, may_block: bool) -> None:
    if len(text) > HUGE_BODY and not may_block:
        raise LongParseError


def _count_containers(body: bytes) -> int:
    """At least as many as the body has arrays and objects."""
    if len(body) < 4096:
        return body.count(b"{") + body.count(b"[")
    # The two brackets differ in one bit, and NumPy counts ten times as fast as `bytes.count`.
    codes = np.frombuffer(body, np.uint8)
    pieces = (codes[start : start + _SLICE] for start in range(0, len(codes), _SLICE))
    return sum(int(np.count_nonzero(piece | 0x20 == ord("{"))) for piece in pieces)


def _marks(body: bytes) -> bytes:
    """The brackets, commas and colons that are outside strings, and each string's last quote."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(unescaped.translate(None, _NO_MARKS), np.uint8)
    return codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()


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
            size_limits.check_rows(n_rows, max_rows)


def _advice(body: bytes) -> str:
    start = body[:1024].lstrip()
    if b"```" in start:
        return "; send it without the code fence"
    if re.search(rb"(^|\s)(//|/\*|# )", start):
        return "; JSON has no comments, so remove any"
    return "" if start[:1] in b"[{" else "; send CSV with `Content-Type: text/csv`"
