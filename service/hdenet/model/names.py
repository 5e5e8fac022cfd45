"""Finding a model's columns among a table's."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from hdenet.cells.unicode import normalize
from hdenet.errors import MAX_PROBLEMS, DataError, Problem, listing, quote

_MAX_NEAR_CANDIDATES = 2000
_MAX_NEAR_LENGTH = 100
# A hyphen or a point before a digit may be part of the number, so it is no separator.
_SEPARATORS = re.compile(r"(?:[\s_()\[\]]|[-.](?!\d))+")
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")


def fold(name: str) -> str:
    return normalize("NFC", name).strip().casefold()


def squash(name: str) -> str:
    """One form for `Sqft Lot`, `sqft_lot` and `sqftLot`. `q1_1` and `q11` stay apart."""
    return _IDLE_SPACE.sub("", _SEPARATORS.sub(" ", fold(name))) or fold(name)


def locate(wanted: Sequence[str], present: Sequence[str]) -> list[int | None]:
    """Each wanted name's position: its exact match, else the only one by `fold`, or by `squash`."""
    exact = {name: i for i, name in enumerate(present)}
    positions = [exact.get(name) for name in wanted]
    for form in (fold, squash):
        if None in positions:
            _match_rest(wanted, exact, positions, form)
    return positions


def _match_rest(
    wanted: Sequence[str],
    present: dict[str, int],
    positions: list[int | None],
    form: Callable[[str], str],
) -> None:
    taken, spare = set(positions), defaultdict(list)
    for name, position in present.items():
        if position not in taken:
            spare[form(name)].append(position)
    absent = {i: form(wanted[i]) for i, position in enumerate(positions) if position is None}
    claims = Counter(absent.values())
    for i, key in absent.items():
        if len(spare[key]) == claims[key] == 1:
            positions[i] = spare[key][0]


def absences(wanted: Sequence[str], present: Sequence[str], limit: int) -> list[tuple[str, str]]:
    """Up to `limit` absent names, each with what to say about it."""
    positions = locate(wanted, present)
    taken = set(positions)
    spare = [name for i, name in enumerate(present[:_MAX_NEAR_CANDIDATES]) if i not in taken]
    absent = [name for name, position in zip(wanted, positions, strict=True) if position is None]
    return [(name, f"is absent{_hint(name, spare)}") for name in absent[:limit]]


def find(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Like `locate`, but an absent or repeated name is an error."""
    refuse_repeats(present)
    positions = [position for position in locate(wanted, present) if position is not None]
    if len(positions) < len(wanted):
        absent = absences(wanted, present, MAX_PROBLEMS)
        raise DataError.of([Problem(None, name, problem) for name, problem in absent])
    return positions


def refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"duplicate column names: {listing(repeated)}; give each column its own")


def _hint(name: str, spare: Sequence[str]) -> str:
    twins = [other for other in spare if squash(other) == squash(name)]
    if len(twins) > 1:
        return f" (it could be any of {listing(twins)})"
    near = nearest(name, spare)
    return f" (the nearest name is {quote(near)})" if near else ""


def nearest(name: str, others: Sequence[str]) -> str | None:
    folded = {fold(other): other for other in others if len(other) <= _MAX_NEAR_LENGTH}
    near = difflib.get_close_matches(fold(name[: 2 * _MAX_NEAR_LENGTH]), folded, n=1)
    return folded[near[0]] if near else None
