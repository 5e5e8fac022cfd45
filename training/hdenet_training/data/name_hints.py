"""What a column's name says about its numbers."""

import re

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_IDS = {"id", "uuid", "guid", "identifier"}
_SERIALS = {"number", "no", "nr", "num", "key"}
_CODES = {
    *("code", "zip", "zipcode", "postcode", "postalcode", "postal", "pincode", "plz", "cep"),
    *("fips", "sku", "ean", "upc", "gtin", "isbn", "barcode", "naics", "mcc"),
}
_DATES = {"date", "datetime", "timestamp", "dob", "datum", "fecha"}
_TIMES = {
    *_DATES,
    *("time", "ts", "dt", "epoch", "unix", "unixtime", "utc", "when", "created", "updated"),
    *("modified", "posted", "seen", "login", "signup", "started", "ended", "expires"),
}
_AMOUNTS = {
    *("revenue", "amount", "sales", "price", "cost", "income", "profit", "balance", "budget"),
    *("salary", "spend", "total", "count", "size", "bytes", "views", "elapsed", "duration"),
}
_COUNTS = {"count", "counts", "cnt", "qty", "quantity"}
_COUNT_PREFIXES = {"n", "nb", "num", "number"}
_CLASSES = {*_IDS, *_CODES, "class", "category", "type", "kind", "cluster", "segment", "species"}
_LEVELS = {
    *("status", "state", "mode", "stage", "grade", "level", "group", "tier", "rating", "star"),
    *("outcome", "result", "diagnosis", "severity", "fault", "priority"),
    *("classes", "categories", "types"),
}
_EVENTS = {"claims", "visits", "injuries", "accidents", "incidents", "admissions", "orders"}
_SINGULARS = ("ss", "us", "is", "betes", "labels", "targets", "outputs")
_DURATIONS = {"duration", "elapsed", "length", "runtime", "wait", "delay", "lap", "pace", "spent"}
_PERSONAL = {"surname", "firstname", "lastname", "fullname", "username", "phone", "email", "iban"}
_NAME_PARTS = {"first", "last", "full", "given", "family", "middle"}
_PEOPLE = {
    *("customer", "client", "patient", "owner", "buyer", "guest", "recipient"),
    *("employee", "user", "contact", "person", "student", "passenger", "applicant", "member"),
}
_LINKS = ("by", "per", "of")


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def _subject(name: str) -> list[str]:
    """The words before any `by`, `per` or `of`: `income_by_zip` is an income."""
    found = words(name)
    return found[: next((i for i, word in enumerate(found) if i and word in _LINKS), None)]


def is_id(name: str) -> bool:
    return _subject(name)[-1] in _IDS


def is_serial(name: str) -> bool:
    return words(name)[-1] in _SERIALS


def is_code(name: str) -> bool:
    """As `ZIP Code` and `zip5` are."""
    return _subject(name.rstrip("0123456789"))[-1] in _CODES and not is_count(name)


def is_time(name: str) -> bool:
    return is_date(name) or (not _TIMES.isdisjoint(words(name)) and not is_amount(name))


def is_date(name: str) -> bool:
    found = words(name)
    is_marked = found[-1] in ("at", "on") or not _DATES.isdisjoint(found)
    is_joined = found[-1].endswith("date") and not found[-1].endswith(("update", "idate", "andate"))
    return (is_marked or is_joined) and not is_amount(name)


def is_amount(name: str) -> bool:
    """As `revenue` and `miles_to_date` are, and `sales_date` is not."""
    found = words(name)
    ends_in_time = found[-1] in {*_TIMES, "at", "on"}
    return found[-2:] == ["to", "date"] or not (ends_in_time or _AMOUNTS.isdisjoint(found))


def is_count(name: str) -> bool:
    found = words(name)
    is_prefixed = found[0] in _COUNT_PREFIXES and len(found) > 1 and found[-1] != "stage"
    return found[-1] in _COUNTS or is_prefixed


def is_duration(name: str) -> bool:
    return not _DURATIONS.isdisjoint(words(name))


def is_personal(name: str) -> bool:
    """As `customer_name` and `address` are, and `product_name` is not."""
    *before, last = words(name)
    is_name = last == "name" and not {*_PEOPLE, *_NAME_PARTS}.isdisjoint(before[-1:])
    is_recipient = last == "to" and not {"ship", "bill", "deliver", "sold"}.isdisjoint(before)
    return is_name or is_recipient or last in {*_PERSONAL, *_PEOPLE, "address", "street"}


def is_frequency(name: str) -> bool:
    return is_count(name) or name.lower() in ("n", "freq", "frequency")


def is_class(name: str) -> bool:
    found = _subject(name)
    return found[-1] in _CLASSES or (found[-1] in _SERIALS and found[0] in _CLASSES)


def may_be_class(name: str) -> bool:
    """A name for classes or for a quantity, whose few whole numbers are likelier classes."""
    return not {_subject(name)[-1], _subject(name)[-1].removesuffix("s")}.isdisjoint(_LEVELS)


def is_plural(name: str) -> bool:
    """As `visits` and `units_sold` are, and `has_kids` is not."""
    found = _subject(name)
    plurals = (w for w in found if len(w) > 3 and w.endswith("s") and not w.endswith(_SINGULARS))
    return found[0] not in ("is", "has", "was") and (any(plurals) or "children" in found)


def is_event(name: str) -> bool:
    return is_plural(name) and words(name)[-1] in _EVENTS
