"""Checks that an extracted memory is supported by the text of its message."""

import re

from django.conf import settings

from inference.embedder import load_embedder
from inference.judge import Extraction, Passage
from inference.keywords import extract_keywords
from memories.text import MAX_CONTENT_LENGTH

STEM_LENGTH = 4  # a prefix length, as language-independent stemming
MIN_PARAPHRASE_SIMILARITY = 0.5
QUESTION_MARK_PATTERN = re.compile(r"[?？؟]")
YES_NO_PATTERN = re.compile(
    r"\W*(?:(?:yes|yeah|yep|yup|no|nope|never|correct|exactly|right|indeed|sure do|i (?:do|am|have|did|was)"
    r"|we (?:do|are|have|did)|ja|nein|nee|oui|non|s[iíì]|sim|não|tak|nie|да|нет)\b|はい|いいえ|是|对|不|네)",
    re.IGNORECASE,
)


def extract_stems(text: str) -> set[str]:
    return {word[:STEM_LENGTH] for word in extract_keywords(text)}


def is_grounded(extraction: Extraction, passage: Passage) -> bool:
    """Require the quote in the message, and the keywords in it or in the question that it answers."""
    quote, content = extraction.quote.strip(), extraction.content.strip()
    if not quote or extraction.quote not in passage.text or not 0 < len(content) <= MAX_CONTENT_LENGTH:
        return False
    content_stems, source_stems = extract_stems(content), extract_stems(passage.text)
    if QUESTION_MARK_PATTERN.search(quote[-1]):  # the topic of a question says little about who asks it
        return len(content_stems & source_stems) > len(content_stems) / 2
    if content.endswith(quote):  # the rest can be the earlier statement that the quote refers back to
        source_stems |= extract_stems(" ".join(earlier.text for earlier in passage.before))
    is_answer = bool(QUESTION_MARK_PATTERN.search(passage.prompted_by))
    if is_answer:
        source_stems |= extract_stems(passage.prompted_by)
    is_anchored = content_stems & extract_stems(quote) or (is_answer and YES_NO_PATTERN.match(quote))
    return bool(is_anchored and len(content_stems & source_stems) >= len(content_stems) / 3) or is_paraphrase(
        content, quote
    )


def is_paraphrase(content: str, quote: str) -> bool:
    """False for non-ASCII text, because an English embedder finds all of it similar."""
    if not all(letter.isascii() for letter in content + quote if letter.isalpha()):
        return False
    content_vector, quote_vector = load_embedder(settings.IRIS_EMBEDDING_MODEL)([content, quote])
    return bool(content_vector @ quote_vector >= MIN_PARAPHRASE_SIMILARITY)
