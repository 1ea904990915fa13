"""Locating and removing passages in a message's text."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int]

OMISSION_MARK = " … "
INSIDE_WORD_PATTERN = re.compile(r"(?<=[a-z0-9])[a-z0-9]")
SENTENCE_PATTERN = re.compile(r"\S.*?(?:[.!?][\"'”’)]*+(?=\s)|[。！？]|$)", re.MULTILINE)


def find_spans(text: str, passages: Iterable[str]) -> list[Span]:
    """Return every occurrence of each passage that does not start or end inside an ASCII word.

    Letter case, spacing and final punctuation are ignored, as they are for exact repeats.
    """
    if not (needles := [words for passage in passages if (words := passage.rstrip(".!。 ").split())]):
        return []
    # A pattern for each passage would be simpler, but compiling it takes longer than the rest of a recall.
    folded = fold_case(text)
    haystack = " ".join(folded.split())
    offsets = range(len(text)) if len(haystack) == len(text) else find_collapsed_offsets(text)
    spans: list[Span] = []
    for needle in (fold_case(" ".join(words)) for words in needles):
        start = haystack.find(needle)
        while start >= 0:
            end = start + len(needle)
            if is_match := not (
                INSIDE_WORD_PATTERN.match(haystack, start) or INSIDE_WORD_PATTERN.match(haystack, end)
            ):
                while haystack[end : end + 1] in (".", "!", "。"):
                    end += 1
                spans.append((offsets[start], offsets[end - 1] + 1))
            start = haystack.find(needle, end if is_match else start + 1)
    return spans


def fold_case(text: str) -> str:
    """Return `text` in lower case, with the same length, and one form for each letter."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("ı", "i")


def find_collapsed_offsets(text: str) -> list[int]:
    """Return the offset in `text` of each character of its words when they are joined by single spaces."""
    return [offset for word in re.finditer(r"\S+", text) for offset in range(word.start(), word.end() + 1)]


def is_overlapping(span: Span, others: Iterable[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def measure_coverage(text: str, passage: str, others: Iterable[str]) -> float:
    """Return the share of `passage`, from 0 to 1, that `others` cover in `text`."""
    mask = build_mask(text, find_spans(text, [passage]))
    return float((mask & build_mask(text, find_spans(text, others))).sum() / max(1, mask.sum()))


def find_sentence_spans(text: str) -> list[Span]:
    return [match.span() for match in SENTENCE_PATTERN.finditer(text)]


def build_mask(text: str, spans: Iterable[Span]) -> NDArray[np.bool_]:
    mask = np.zeros(len(text), np.bool_)
    for start, end in spans:
        mask[start:end] = True
    return mask


def find_unmasked_spans(mask: NDArray[np.bool_]) -> list[Span]:
    return [match.span() for match in re.finditer(b"\0+", mask.tobytes())]


def split_unmasked(text: str, spans: Iterable[Span]) -> list[str]:
    """Return the parts of `text` outside `spans`."""
    return [text[start:end] for start, end in find_unmasked_spans(build_mask(text, spans))]


def remove_masked(text: str, mask: NDArray[np.bool_]) -> str:
    """Join the unmasked parts that contain a letter or digit with `OMISSION_MARK`."""
    if not mask.any():
        return text
    parts = (
        text[start:end].strip().lstrip(",;:.… ").rstrip("… ") for start, end in find_unmasked_spans(mask)
    )
    return OMISSION_MARK.join(part for part in parts if any(map(str.isalnum, part)))


def remove_substrings(text: str, substrings: Iterable[str]) -> str:
    spans = find_spans(text, substrings)
    return remove_masked(text, build_mask(text, spans)) if spans else text


def remove_sentences(text: str, passages: Iterable[str], retained: Iterable[str] = ()) -> str:
    """Remove each sentence that overlaps one of `passages`, except for the `retained` quotes in it."""
    if not (spans := find_spans(text, passages)):
        return text
    sentences = [sentence for sentence in find_sentence_spans(text) if is_overlapping(sentence, spans)]
    retained_spans = [span for span in find_spans(text, retained) if not is_overlapping(span, spans)]
    return remove_masked(text, build_mask(text, [*sentences, *spans]) & ~build_mask(text, retained_spans))
