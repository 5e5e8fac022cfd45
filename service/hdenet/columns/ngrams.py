"""Looking up the n-grams of a model's text columns, and summing their vectors."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells import words

Vectors = NDArray[np.float32]

_SLAB_CHARACTERS = 1 << 17  # read at once, which bounds memory and the hold on the interpreter
_FEW_KEYS = 512


class Ngrams:
    """All columns share one table and one pass. A key is a column's index, and then a hash."""

    def __init__(self, hashes: Sequence[str], vectors: Sequence[str], width: int) -> None:
        """Each column's, packed."""
        keys = [unpack(own, "<u4").astype(np.int64) + (j << 32) for j, own in enumerate(hashes)]
        # A last key, past all others, stands for the n-grams that are not kept.
        self._keys = np.concatenate([*keys, [len(keys) << 32]])
        tables = [unpack(own, "<f2").reshape(-1, width) for own in vectors]
        self._vectors = np.concatenate([*tables, np.zeros((1, width))], dtype=np.float32)
        # Hashes are spread evenly, so a key's first bits mostly say where it is.
        self._shift = 31 - max(map(len, keys)).bit_length()
        prefixes = np.arange(len(keys) << (32 - self._shift)) << self._shift
        self._firsts = self._keys.searchsorted(prefixes).astype(np.int32)

    def sums(self, texts: Sequence[str], columns: NDArray[np.int64], out: NDArray[Any]) -> None:
        """Fill [n_texts, width]. `columns` says whose each text is."""
        start = size = 0
        for end, text in enumerate(texts, 1):
            if (size := size + len(text) + 1) > _SLAB_CHARACTERS or end == len(texts):
                out[start:end] = self._sums(texts[start:end], columns[start:end] << 32)
                start, size = end, 0

    def _sums(self, texts: Sequence[str], offsets: NDArray[np.int64]) -> Vectors:
        tokens = words.Tokens.of(texts)
        offsets = offsets.repeat(tokens.sizes)
        rows = self._find(tokens.hashes + offsets)
        own, pairs = self._vectors.take(rows, 0)
        unknown = (rows[0] == len(self._keys) - 1).nonzero()[0]
        if len(unknown):  # such a word is known by its runs of characters alone
            hashes, sizes = words.runs([tokens.words[i] for i in unknown.tolist()])
            found = self._vectors.take(self._find(hashes + offsets[unknown].repeat(sizes)), 0)
            own[unknown] = _sum_each(found[0] + found[1], sizes)
        return _sum_each(own + pairs, tokens.sizes)

    def _find(self, keys: NDArray[np.int64]) -> NDArray[Any]:
        rows: NDArray[Any]
        if keys.size <= _FEW_KEYS:
            rows = self._keys.searchsorted(keys)
        else:
            rows = self._firsts.take(keys >> self._shift)
            later = np.flatnonzero(self._keys.take(rows) < keys)
            rows.put(later, self._keys.searchsorted(keys.take(later)))
        return np.where(self._keys.take(rows) == keys, rows, len(self._keys) - 1)


def _sum_each(vectors: Vectors, sizes: NDArray[np.intp]) -> Vectors:
    sums: Vectors = np.add.reduceat(vectors, sizes.cumsum() - sizes)
    return sums


def pack(array: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def unpack(text: str, dtype: str) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text), dtype)
