"""Unicode's normal forms, in linear time."""

import re
import unicodedata
from typing import Literal

# Combining marks are no word characters. The other two become marks under NFKC.
_LONG_RUN = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})")
_SHORT = 64


def normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Python sorts a run of marks in quadratic time, so one longer than any script's is cut up."""
    if len(text) <= _SHORT or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN.split(text))
