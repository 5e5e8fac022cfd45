"""The unit that a number is written with."""

import re
from typing import TypeAlias

from hdenet.cells import durations
from hdenet.cells.unicode import normalize

Unit: TypeAlias = str
"""As training spelt it: a sign, the words after the number, or both. Or a `durations.FORMS`."""

CURRENCIES = "$€£¥₹"

_LETTER = r"(?:[^\W\d_]|[°′″℃℉])"
_WORD = rf"{_LETTER}(?:{_LETTER}|/\d*|[·^.]|[23](?!\d))*"
_QUANTITY = re.compile(
    rf"(?P<number>[^\w]{{0,4}}(?:\d[\d,.'’\s]*?)(?:[eE][+-]?\d+)?(?:\s?[%{CURRENCIES}])?)"
    rf"\s*(?P<suffix>/?\s?{_WORD}(?:\s{_WORD}){{0,2}}|\")"
)
_MONEY = re.compile(
    r"(?P<code>(?i:usd|eur|gbp|inr|chf|cad|aud|jpy|cny|brl|mxn|pln|sek|nok|dkk|zar|rs\.?|kr\.?))"
    r"\s?(?P<number>-?\d[\d,.'’\s]*)"
)
_SIGN = re.compile(f"[%{CURRENCIES}]")
_LONGEST = 60
# Milli or mega, and bit or byte: here the case is the meaning.
_MILLI_OR_MEGA = re.compile(r"[mM](?i:w|wh|hz|pa|j|v|a|Ω|)")
_BITS = re.compile(r"[KMGT]b|(?i:[kmgt])b(?:ps|/s)")
_SYNONYMS = {'"': "in", "inch": "in", "inche": "in", "feet": "ft", "foot": "ft", "mile": "mi"}


def split(text: str) -> tuple[str, str]:
    """What may be a number, and the words after it or the currency code before it."""
    if len(text) > _LONGEST:
        return text, ""
    if found := _MONEY.fullmatch(text.strip()):
        return found["number"], found["code"]
    found = _QUANTITY.fullmatch(text.strip())
    return (found["number"], " ".join(found["suffix"].split())) if found else (text, "")


def unit_of(number: str, suffix: str) -> Unit:
    """Empty for a bare number."""
    sign = _SIGN.search(number)
    return f"{sign[0]} {suffix}".rstrip() if sign else suffix


def key(unit: Unit) -> str:
    """One form for `Months` and `month`, `hrs` and `h`, or `m²` and `m2`."""
    text = normalize("NFKC", unit).replace("^", "").replace(".", "").replace("per ", "/")
    text = "".join(text.split())
    if _MILLI_OR_MEGA.fullmatch(text):
        return text[0] + text[1:].lower()
    if _BITS.fullmatch(text):
        return text.lower().replace("b", "bit").replace("ps", "/s")
    text = text.casefold()
    if text in durations.SECONDS:
        return f"{durations.SECONDS[text]:g} s"
    if len(text) > 2 and not text.endswith(("ps", "/s", "ss")):
        text = text.removesuffix("s")
    return _SYNONYMS.get(text, text)


def unit_change(old: Unit | None, new: Unit | None) -> bool:
    """Whether a cell that was right in the `old` unit is refused or misread in the `new`."""
    if new in durations.FORMS or old in durations.FORMS:
        return old != new
    if old is None or new is None:  # a column without a unit takes a sign, but no words
        return old is not None and not _SIGN.fullmatch(old)
    return key(old) != key(new)
