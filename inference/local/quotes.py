"""Joining a quote to the context without which it cannot be understood."""

import re

MAX_CONTEXT_LENGTH = 160
SENTENCE_BREAK = re.compile(r"(?<=[.!?;:])\s+|\n")


def get_last_sentence(text: str) -> str:
    """Return the last question in `text`, or its last sentence if it has no question."""
    sentences = SENTENCE_BREAK.split(text.strip())
    return next((each for each in reversed(sentences) if each.endswith("?")), sentences[-1])


def join_context(context: str, quote: str) -> str:
    return f"{context[-MAX_CONTEXT_LENGTH:]} — {quote}" if context else quote
