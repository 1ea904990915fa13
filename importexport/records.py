"""A record is a JSON object or a table row, with normalized field names."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from owners.errors import InvalidRequestError

Record = dict[str, Any]

# The normalized names that each field may have, in order of precedence.
ALIASES = {
    "content": ("content", "memory", "memories", "text", "fact", "facts", "observation", "note", "notes",
                "message"),
    "stated_at": ("statedat", "createdat", "created", "date", "datetime", "timestamp", "when", "time"),
    "expires_at": ("expiresat", "expirationdate"),
    "owner": ("owner", "userid", "user"),
    "conversation_id": ("conversationid", "conversation"),
    "role": ("role", "sender", "speaker"),
}  # fmt: skip
NULL_WORDS = {"", "-", "–", "—", "null", "none", "nan", "nat", "n/a", "na", "#n/a", "\\n", "unknown"}
FORMULA_PATTERN = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")  # a spreadsheet would evaluate the cell


class UnrecognizedFormatError(InvalidRequestError):
    """The file is in no supported format. In an archive or a directory it is skipped and reported."""


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Map "Stated At", "statedAt" and "stated_at" to "statedat"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def to_record(item: object) -> Record:
    if not isinstance(item, dict):
        raise UnrecognizedFormatError('this is not an object such as {"content": "I keep bees"}.')
    return {normalize_name(name[:100]): value for name, value in item.items()}


def find_key(record: Record, field_name: str) -> str:
    return next((alias for alias in ALIASES[field_name] if alias in record), "")


def get_field(record: Record, field_name: str) -> Any:
    return record[key] if (key := find_key(record, field_name)) else None


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str | float) and str(value).strip().casefold() in NULL_WORDS)


def as_dict(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    try:
        yield
    except InvalidRequestError as error:
        error.args = (f"{location}: {error}" if location else str(error),)
        raise
