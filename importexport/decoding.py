"""Decodes a file to text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import chardet

from importexport.options import OptionError
from importexport.records import UnrecognizedFormatError
from importexport.report import Report
from owners.errors import InvalidRequestError

SAMPLE_BYTES = 1024**2
HEAD_LENGTH = 128 * 1024
MAX_LINE_LENGTH = 1_000_000
MAX_ITEM_LENGTH = 64_000_000  # characters of a JSON item or a pasted chat
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", *(f"cp{page}" for page in range(1250, 1258))),
]
UNSUPPORTED_SIGNATURES = {
    "an RTF document": rb"\s*\{\\rtf",
    "a PDF document": rb"%PDF-",
    "an office document": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a web page": rb"\s*<(?i:!doctype html|html|head|meta|body)\b",
    "an XML document": rb"\s*<\?xml\b",
}
FRONT_MATTER_PATTERN = re.compile(r"(---|\+\+\+)\s*\n[\w-]+ ?[:=].*?\n(?:\1|\.\.\.)[ \t\r]*$", re.S | re.M)


class TextFile:
    """A seekable text stream, with its start cached for format detection."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream
        self.head = stream.read(HEAD_LENGTH)

    def iter_lines(self, max_length: int = MAX_LINE_LENGTH) -> Iterator[str]:
        """Yield the lines from the start. Front matter is blanked, which preserves line numbers."""
        self.stream.seek(0)
        front_matter = FRONT_MATTER_PATTERN.match(re.sub(r"\r\n?", "\n", self.head))
        blank_count = front_matter[0].count("\n") + 1 if front_matter else 0
        for line_number, line in enumerate(iter(lambda: self.stream.readline(max_length), ""), 1):
            if len(line) >= max_length:
                raise InvalidRequestError(
                    f"Line {line_number} exceeds the limit of {max_length:,} characters."
                )
            yield "\n" if line_number <= blank_count else line.lstrip("\ufeff").rstrip("\x1a")


def has_words(line: str) -> bool:
    return any(character.isalnum() for character in line)


@contextmanager
def open_text(stream: IO[bytes], encoding: str, report: Report) -> Iterator[TextFile]:
    stream.seek(0)
    sample = stream.read(SAMPLE_BYTES)
    for description, signature in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, sample.removeprefix(codecs.BOM_UTF8)):
            raise UnrecognizedFormatError(f"This is {description}. Save it as plain text, CSV or XLSX.")
    encoding = encoding or detect_encoding(sample, report)
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding, newline="")
    except (LookupError, ValueError):
        raise OptionError(f"`encoding` is {encoding!r}, which is not a known encoding.") from None
    try:
        yield TextFile(text)
    except UnicodeError:
        raise OptionError(f"The file is not valid {encoding}. Save it as UTF-8, or set `encoding`.") from None
    finally:
        text.detach()  # otherwise it closes `stream`


def detect_encoding(sample: bytes, report: Report) -> str:
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=SAMPLE_BYTES, compat_names=False, include_encodings=ENCODINGS
    )
    # A few accented letters fit several code pages about equally well, and cp1252 is by far the commonest.
    best = max(guesses, key=lambda guess: guess["confidence"] * (2 if guess["encoding"] == "cp1252" else 1))
    if (encoding := best["encoding"]) is None:
        raise UnrecognizedFormatError("This is not text. Import JSON, CSV, XLSX, text, or a ZIP archive.")
    if not encoding.startswith(("ascii", "utf")):
        report.add_note(f"A file is not UTF-8 and was read as {encoding}; `encoding` overrides that.")
    return "utf-8-sig" if encoding in ("ascii", "utf-8") else encoding
