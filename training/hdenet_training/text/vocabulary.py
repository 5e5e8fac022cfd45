"""One text column's n-grams, and its rows as a sparse matrix of their weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hdenet.cells import words
from hdenet.columns.text import FINGERPRINT, SQUARED_WEIGHT

Matrix = NDArray[np.float32]

_FEWEST_ROWS = 2
_RUN_WEIGHT = 0.5  # a word has over ten runs of characters
_FAMILIAR_ROWS = 5


class Vocabulary:
    """The matrix is kept as rows by tokens and tokens by n-grams, which is several times smaller.

    A token is a word or a pair of words. A word stands for itself and its runs of characters.
    """

    def __init__(self, texts: Sequence[str | None], max_ngrams: int) -> None:
        tokens = words.Tokens.of([text or "" for text in texts])
        rows = np.arange(len(texts)).repeat(tokens.sizes)
        hashes, first, index = np.unique(tokens.hashes, return_index=True, return_inverse=True)
        is_used = np.tile(np.array([text is not None for text in texts])[rows], 2)
        is_used &= tokens.hashes.ravel() != 0  # the empty word
        counts = _matrix(np.tile(rows, 2)[is_used], index.ravel()[is_used], len(texts), len(hashes))
        token_rows = np.bincount(counts.indices, minlength=len(hashes))
        is_word = first < len(tokens.words)

        own = np.flatnonzero(is_word & (hashes != 0))
        runs, sizes = words.runs([tokens.words[i] for i in first[own].tolist()])
        owners = np.append(np.arange(len(hashes)), np.tile(own.repeat(sizes), 2))
        candidates, parts = np.unique(np.append(hashes, runs), return_inverse=True)
        holds = _matrix(owners, parts, len(hashes), len(candidates))
        n_rows = np.minimum((holds > 0).T @ token_rows, len(texts))
        n_rows[candidates == 0] = len(texts)  # always kept, with no weight
        ranked = np.argsort(-n_rows, kind="stable")[:max_ngrams]
        kept = np.sort(ranked[(n_rows[ranked] >= _FEWEST_ROWS) | (candidates[ranked] == 0)])

        self.hashes: words.Hashes = candidates[kept]
        tokens_at = np.searchsorted(hashes, self.hashes).clip(max=len(hashes) - 1)
        is_token = hashes[tokens_at] == self.hashes
        weights = 1 + np.log((1 + len(texts)) / (1 + n_rows[kept]))  # inverse document frequency
        weights *= np.where(is_token, 1, _RUN_WEIGHT) * (self.hashes != 0)
        holds = holds[:, kept]
        squares = holds @ weights**2
        self._ngrams = (holds * weights).astype(np.float32).tocsr()
        # What a file's n-gram adds: a word brings its runs along, and any other only itself.
        alone = sparse.diags_array(weights * ~is_token)
        self._stored = sparse.diags_array(1.0 * is_token) @ self._ngrams[tokens_at] + alone
        self._sums = np.zeros((len(kept), 2))
        self._sums[:, SQUARED_WEIGHT] = np.where(is_token, squares[tokens_at], weights**2)
        # A step, since a weight that grew with the count would be higher in training's own rows.
        is_familiar = is_token & is_word[tokens_at] & (n_rows[kept] >= _FAMILIAR_ROWS)
        self._sums[:, FINGERPRINT] = (is_familiar & (self.hashes != 0)) * (
            0.5 + self.hashes / 2**32
        )

        in_use = np.flatnonzero(squares)
        norms = np.sqrt(counts @ squares).clip(1)
        self._tokens = (counts[:, in_use] / norms[:, None]).astype(np.float32).tocsr()
        self._ngrams = self._ngrams[in_use]
        self.shape = len(texts), len(kept)

    def times(self, coefficients: Matrix) -> Matrix:
        """[n_ngrams, k] -> [n_rows, k]"""
        return np.asarray(self._tokens @ (self._ngrams @ coefficients))

    def transposed_times(self, values: Matrix) -> Matrix:
        return np.asarray(self._ngrams.T @ (self._tokens.T @ values))

    def vectors(self, coefficients: Matrix) -> NDArray[Any]:
        """As the model file keeps them."""
        largest = np.finfo(np.float16).max
        return np.hstack([self._sums, self._stored @ coefficients]).clip(-largest, largest)


def _matrix(rows: NDArray[Any], columns: NDArray[Any], *shape: int) -> Any:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
