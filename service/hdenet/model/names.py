"""Finding a model's columns among a table's."""

import difflib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from hdenet.errors import MAX_PROBLEMS, DataError, Problem, listing, quote

_MAX_NEAR_CANDIDATES = 2000
_MAX_NEAR_LENGTH = 100


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def locate(wanted: Sequence[str], present: Sequence[str]) -> list[int | None]:
    """Each wanted name's position: its exact match, else the only one up to case and spaces."""
    exact = {name: i for i, name in enumerate(present)}
    positions = [exact.get(name) for name in wanted]
    if None in positions:
        spare = defaultdict(list)
        for name in exact.keys() - set(wanted):
            spare[fold(name)].append(exact[name])
        claims = Counter(fold(name) for name in wanted if name not in exact)
        for i, name in enumerate(wanted):
            if positions[i] is None and len(spare[fold(name)]) == claims[fold(name)] == 1:
                positions[i] = spare[fold(name)][0]
    return positions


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
    twins = [other for other in spare if fold(other) == fold(name)]
    if len(twins) > 1:
        return f" (it could be any of {listing(twins)})"
    folded = {fold(other): other for other in spare if len(other) <= _MAX_NEAR_LENGTH}
    near = difflib.get_close_matches(fold(name), folded, n=1)
    return f" (the nearest name is {quote(folded[near[0]])})" if near else ""
