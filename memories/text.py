"""Validation and normalization of input text, ids and dates."""

import hashlib
import re
import unicodedata
import uuid
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from memories.secrets import mask_secrets
from owners.errors import InvalidRequestError

MAX_CONTENT_LENGTH = 10_000
MAX_ID_LENGTH = 200
CLOCK_SKEW = timedelta(days=1)
BLANK_CHARACTERS = "\u115f\u1160\u2800\u3164\uffa0"
UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # PostgreSQL rejects NUL and lone surrogates


def strip_unstorable(text: str) -> str:
    return UNSTORABLE.sub("", text)


def is_visible(character: str) -> bool:
    """False for whitespace, control and format characters, combining marks, and blank fillers."""
    category = unicodedata.category(character)
    return category[0] not in "ZM" and category not in ("Cc", "Cf") and character not in BLANK_CHARACTERS


def clean_content(text: str, limit: int = MAX_CONTENT_LENGTH) -> str:
    """Validate the length, remove unstorable characters, and mask secrets."""
    if len(text) > limit:
        raise InvalidRequestError(
            f"The content has {len(text):,} characters, and the limit is {limit:,}. Split it up."
        )
    if not any(map(is_visible, text := strip_unstorable(text).strip())):
        raise InvalidRequestError("The content is empty.")
    return mask_secrets(text)


def clean_id(value: str) -> str:
    """Validate a conversation or message id, which the caller chooses."""
    if len(value) > MAX_ID_LENGTH or UNSTORABLE.search(value):
        raise InvalidRequestError(
            f"A conversation or message id is valid text of at most {MAX_ID_LENGTH} characters."
        )
    return value


def check_date(timestamp: datetime) -> datetime:
    """Return `timestamp`, in UTC if it is naive. It can be up to CLOCK_SKEW in the future."""
    timestamp = timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    if timestamp > timezone.now() + CLOCK_SKEW or timestamp.year < 1900:
        raise InvalidRequestError(
            f"{timestamp.date()} cannot be when it was said. Give a date between 1900 and now."
        )
    return timestamp


def clamp_to_now(timestamp: datetime) -> datetime:
    """A future date would take precedence over every statement until then."""
    return min(timestamp, timezone.now())


def normalize_text(text: str) -> str:
    """Normalize letter case, whitespace and final punctuation."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("’", "'").split()).rstrip(".!。 ")


def compute_digest(text: str) -> uuid.UUID:
    """Return a hash of the normalized text, which is equal for exact repeats."""
    return uuid.UUID(bytes=hashlib.blake2b(normalize_text(text).encode(), digest_size=16).digest())
