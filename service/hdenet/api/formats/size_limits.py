"""The limits on a request's table. Readers ask before they build anything."""

from hdenet.errors import LimitError
from hdenet.serving.settings import Settings


def check_rows(n_rows: int, limit: int) -> None:
    if n_rows > limit:
        raise LimitError(f"the request has more than {limit} rows (--max-rows); send it in parts")


def check_cells(n_cells: int, settings: Settings) -> None:
    if n_cells > (limit := settings.max_cells):
        raise LimitError(f"the request has more than {limit} cells (--max-cells); send it in parts")


def check_unpacked(n_bytes: int, settings: Settings) -> None:
    if n_bytes > (limit := settings.max_body_bytes):
        raise LimitError(
            f"the body unpacks to over {limit} bytes (--max-body-bytes); send it in parts"
        )
