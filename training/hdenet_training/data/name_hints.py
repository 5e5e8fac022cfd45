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
_COUNTS = {"count", "counts", "cnt", "qty", "quantity", "frequency"}
_COUNT_PREFIXES = {"n", "nb", "num", "number"}
_CLASSES = {*_IDS, *_CODES, "class", "category", "type", "kind", "cluster", "segment", "species"}


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def is_id(name: str) -> bool:
    return words(name)[-1] in _IDS


def is_serial(name: str) -> bool:
    return words(name)[-1] in _SERIALS


def is_code(name: str) -> bool:
    """As `ZIP Code` and `zip5` are, and `lines_of_code` is not."""
    found = words(name.rstrip("0123456789"))
    return found[-1] in _CODES and found[-2:] != ["of", "code"] and not is_count(name)


def is_time(name: str) -> bool:
    found = words(name)
    is_marked = found[-1] in ("at", "on") or not _TIMES.isdisjoint(found)
    return is_marked and not is_amount(name)


def is_date(name: str) -> bool:
    return is_time(name) and (words(name)[-1] in ("at", "on") or not _DATES.isdisjoint(words(name)))


def is_amount(name: str) -> bool:
    """As `revenue_to_date` is, and `sales_date` is not."""
    found = words(name)
    ends_in_time = found[-1] in {*_TIMES, "at", "on"} and found[-2:] != ["to", "date"]
    return not (ends_in_time or _AMOUNTS.isdisjoint(found))


def is_count(name: str) -> bool:
    found = words(name)
    return found[-1] in _COUNTS or (found[0] in _COUNT_PREFIXES and len(found) > 1)


def is_class(name: str) -> bool:
    found = words(name)
    return found[-1] in _CLASSES or (found[-1] in _SERIALS and found[0] in _CLASSES)


def is_plural(name: str) -> bool:
    last = words(name)[-1]
    return len(last) > 3 and last.endswith("s") and not last.endswith(("ss", "us", "is", "betes"))
