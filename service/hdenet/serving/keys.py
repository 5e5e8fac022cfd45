"""The API keys, kept in step with their file."""

import hashlib
import hmac
from collections.abc import Iterable
from pathlib import Path

from hdenet.errors import HdenetError
from hdenet.serving.logs import fields, log
from hdenet.serving.settings import Settings


class Keys:
    """Digests are compared, so that not even a key's length shows in the time taken."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.api_key_file
        self.failure: str | None = None
        if self._path:
            self._digests = _read(self._path)
        else:
            key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
            self._digests = frozenset([_digest(key.encode())] if key else [])
        self._last_seen = self._digests

    @property
    def are_required(self) -> bool:
        return bool(self._digests)

    def accept(self, offered: Iterable[bytes]) -> bool:
        digests = [_digest(key.strip()) for key in offered]
        return sum(hmac.compare_digest(a, b) for a in digests for b in self._digests) > 0

    def refresh(self) -> None:
        """A bad file changes nothing. A good one must be seen twice, lest half a key count."""
        if self._path is None:
            return
        try:
            digests = _read(self._path)
        except HdenetError as error:
            if self.failure != str(error):
                log.error("API keys not loaded", extra=fields(reason=str(error)))
            self.failure = str(error)
            return
        if digests == self._last_seen != self._digests:
            self._digests = digests
            log.info("API keys loaded", extra=fields(n_keys=len(digests)))
        self._last_seen, self.failure = digests, None


def _read(path: Path) -> frozenset[bytes]:
    try:
        files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]  # a mounted Secret is one
        lines = [
            line.strip() for file in files for line in file.read_text("utf_8_sig").splitlines()
        ]
    except OSError as error:
        raise HdenetError(f"cannot read the API key from {path}: {error.strerror}") from None
    except UnicodeError:
        lines = ["\0"]
    keys = [line for line in lines if line and not line.startswith("#")]
    if not all(key.isprintable() for key in keys):
        raise HdenetError(f"cannot read the API key from {path}: save it as UTF-8 text")
    if not keys:
        raise HdenetError(f"the API key file {path} is empty, or holds only comments")
    return frozenset(_digest(key.encode()) for key in keys)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
