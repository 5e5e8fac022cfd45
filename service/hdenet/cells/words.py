"""A text's words and n-grams, as hashes. Model files depend on these, so they must never change."""

import re
import string
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.unicode import normalize

Hashes = NDArray[np.uint32]

# Scripts are told by their code points, since Python's own tables change with its version.
_ALONE = re.compile("([\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0003134f])")
"""Chinese, Japanese and emoji: each character is a word."""
_SEPARATORS = re.compile(
    "[\x80-\xbf\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u200b\u200e-\u206f\u3000-\u3004"
    "\u3008-\u303f\ufe00-\ufe0f\ufeff]"
)
_IN_WORDS = string.ascii_letters + string.digits + "!?+#$%"
_TO_WORDS = bytes(
    ord(chr(code).lower()) if chr(code) in _IN_WORDS else code if code > 127 else ord(" ")
    for code in range(256)
)
_FACTOR, _PAIR_OFFSET = np.uint32(0x9E3779B1), np.uint32(0x7F4A7C15)


class Tokens(NamedTuple):
    """Some texts' words in one list, with an empty word before each text."""

    words: list[bytes]
    sizes: NDArray[np.intp]
    hashes: Hashes
    """[2, n_words]: of each word, and of its pair with the next word, which may be empty."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Tokens":
        words: list[bytes] = []
        sizes = []
        for found in map(split, texts):
            words.append(b"")
            words += found
            sizes.append(1 + len(found))
        hashes = np.empty((2, len(words)), np.uint32)
        hashes[0] = np.fromiter(map(crc32, words), np.uint32, len(words))
        np.multiply(hashes[0], _FACTOR, out=hashes[1])
        hashes[1, :-1] += hashes[0, 1:]
        hashes[1] ^= _PAIR_OFFSET
        return cls(words, np.array(sizes, np.intp), hashes)


def split(text: str) -> list[bytes]:
    """In lower case and UTF-8, without most punctuation."""
    if not text.isascii():
        text = " ".join(_ALONE.split(_SEPARATORS.sub(" ", normalize("NFKC", text).casefold())))
    spaced = text.replace("!", " ! ").replace("?", " ? ")
    return spaced.encode(errors="replace").translate(_TO_WORDS).split()


def runs(words: Sequence[bytes]) -> tuple[Hashes, NDArray[np.intp]]:
    """[2, n]: the hashes of the words' runs of three and four characters; and how many each has.

    Three spaces stand before and after each word, so no run holds parts of two.
    """
    spaced = b"   ".join((b"", *words, b"")).decode().encode("utf_32_le")
    codes = np.frombuffer(spaced, "<u4")
    hashes = np.empty((2, len(codes) - 3), np.uint32)
    hashes[0] = ((codes[:-3] * _FACTOR + codes[1:-2]) * _FACTOR + codes[2:-1]) * _FACTOR
    hashes[1] = (hashes[0] + codes[3:]) * _FACTOR
    return hashes, np.array([len(word.decode()) + 3 for word in words], np.intp)


def digest(text: str) -> int:
    """Of a whole cell, whatever its case and spacing."""
    return crc32(" ".join(text.casefold().split()).encode(errors="replace"))
