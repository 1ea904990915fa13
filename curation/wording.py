"""Comparing a truth's wording with the text of memories, without a judge."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from textwrap import shorten

from inference.keywords import extract_keywords
from memories.models import Memory
from memories.passages import find_spans
from truths.models import MAX_TRUTH_LENGTH

TOKEN_PATTERN = re.compile(r"\w+(?:['’]\w+)*|\S")
MAX_DIFF_TOKENS = 400  # SequenceMatcher is quadratic


def apply_substitutions(text: str, old_source: str, new_source: str) -> str | None:
    """Repeat in `text` the edit from `old_source` to `new_source`.

    Return None unless the edit only replaces words, and `text` and `old_source` have each of them once.
    """
    old_tokens, new_tokens = (list(TOKEN_PATTERN.finditer(source)) for source in (old_source, new_source))
    if max(len(old_tokens), len(new_tokens)) > MAX_DIFF_TOKENS:
        return None
    matcher = SequenceMatcher(a=[token[0] for token in old_tokens], b=[token[0] for token in new_tokens])
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation == "equal":
            continue
        if operation != "replace" or old_end - old_start != new_end - new_start:
            return None
        old_words = old_source[old_tokens[old_start].start() : old_tokens[old_end - 1].end()]
        new_words = new_source[new_tokens[new_start].start() : new_tokens[new_end - 1].end()]
        pattern = re.compile(rf"(?<!\w){re.escape(old_words)}(?!\w)")
        if not extract_keywords(old_words) or any(
            len(pattern.findall(source)) != 1 for source in (text, old_source)
        ):
            return None
        text = new_words.join(pattern.split(text))
    return text if len(text) <= MAX_TRUTH_LENGTH else None


def contains_any(text: str, passages: Iterable[str]) -> bool:
    return bool(find_spans(text, passages))


def has_unsupported_terms(
    text: str, retracted_texts: Iterable[str], evidence: Sequence[Memory], *, names_only: bool
) -> bool:
    """Whether `text` has a keyword that occurs in `retracted_texts` and nowhere in `evidence`.

    `names_only` restricts this to numbers and to capitalized words after the first.
    """
    if names_only:
        words = TOKEN_PATTERN.findall(text)[1:]
        text = " ".join(word for word in words if word[0].isupper() or word[0].isdigit())
    keywords = extract_keywords(text) & extract_keywords(" ".join(retracted_texts))
    return bool(keywords - extract_keywords(" ".join(memory.content for memory in evidence)))


def select_fallback_memory(text: str, evidence: Sequence[Memory]) -> Memory:
    """Return the memory that shares most keywords with `text`; of several, the newest."""
    keywords = extract_keywords(text)
    return max(evidence, key=lambda memory: (len(keywords & extract_keywords(memory.content)), memory.as_of))


def get_verbatim_wording(memory: Memory) -> str:
    content = memory.content
    return (
        content if len(content) <= MAX_TRUTH_LENGTH else shorten(content, MAX_TRUTH_LENGTH, placeholder="…")
    )
