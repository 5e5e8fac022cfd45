"""The model file: an ONNX graph whose metadata ends with a card, a format version and a checksum.

The checksum is the file's last 64 bytes: the SHA-256, in hex, of all the bytes before them.
It is verified before any parser sees the file.
"""

import hashlib
import re
from pathlib import Path

from hdenet.errors import ModelFileError

DEMO = Path(__file__).parent.parent / "penguins.onnx"
FORMAT = 2
PRODUCER = "hdenet"
CARD_KEY, FORMAT_KEY, CHECKSUM_KEY = "hdenet.card", "hdenet.format", "hdenet.sha256"
BLANK_CHECKSUM = "0" * 64

# A metadata entry on the wire: its key, then the value's tag, length and text.
_FORMAT_ENTRY = re.compile(re.escape(FORMAT_KEY.encode()) + rb"\x12[\x01-\x09](\d+)")
_HEAD = 32  # the producer's name follows the IR version
_VERSION_DIGITS = 12


def seal(data: bytes) -> bytes:
    """Fill in the checksum of a serialised model that ends with `BLANK_CHECKSUM`."""
    body = data[: -len(BLANK_CHECKSUM)]
    return body + hashlib.sha256(body).hexdigest().encode()


def version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_VERSION_DIGITS]


def read(path: Path) -> bytes:
    try:
        return verified(path.read_bytes(), path)
    except OSError as error:
        raise ModelFileError(f"cannot read the model {path}: {error.strerror}") from None


def verified(data: bytes, name: Path | str) -> bytes:
    """The bytes, if they are a whole model file that this release can open."""
    entry = _FORMAT_ENTRY.search(data)
    if entry and int(entry[1]) > FORMAT:
        raise ModelFileError(
            f"{name} has the newer model format {int(entry[1])}, and this hdenet reads up to "
            f"format {FORMAT}; upgrade hdenet"
        )
    if not entry and PRODUCER.encode() not in data[:_HEAD]:
        raise ModelFileError(f"{name} is not an hdenet model; make one with `hdenet train`")
    if not entry or seal(data) != data:
        raise ModelFileError(
            f"{name} is damaged or incomplete: its checksum does not match; copy it again"
        )
    return data
