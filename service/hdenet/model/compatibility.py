"""Whether a model can take another's place without breaking that one's callers."""

from hdenet.cells.units import unit_change
from hdenet.errors import listing, quote
from hdenet.model import names
from hdenet.model.schema import Schema


def breaking_change(old: Schema, new: Schema, *, by_position: bool = False) -> str | None:
    """What would break them, if anything. Those that call `by_position` send no names."""
    positions = names.locate([c.name for c in new.columns], [c.name for c in old.columns])
    pairs = list(zip(new.columns, positions, strict=True))
    added = [column.name for column, i in pairs if i is None]
    changes = {c.name: c.change_from(old.columns[i]) for c, i in pairs if i is not None}
    # Compared as text, since True == 1. The order counts: tensors of probabilities depend on it.
    if repr(old.target.classes) != repr(new.target.classes):
        return f"its classes are {listing(new.target.classes) or 'none'}"
    if names.squash(old.target.name) != names.squash(new.target.name):
        return f"it predicts {quote(new.target.name)}, not {quote(old.target.name)}"
    if old.target.unit and new.target.unit and unit_change(old.target.unit, new.target.unit):
        return f"its values are in {quote(new.target.unit)}, not {quote(old.target.unit)}"
    if added:
        return f"it requires the new columns {listing(added)}"
    if what := next(filter(None, changes.values()), None):
        return f"it changes the {what} of {listing(n for n in changes if changes[n] == what)}"
    if by_position and positions != list(range(len(old.columns))):
        return "it drops or moves columns, and some callers send rows without names"
    return None
