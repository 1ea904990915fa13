"""Validates the model's answers and converts them to the judge's result types."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeVar

from inference.judge import Appraisal, Claim, Comparison, Extraction, Passage, PassageAnalysis, Relation
from inference.llm import prompts
from inference.llm.transport import InvalidResponseError

Item = TypeVar("Item", Claim, Passage)
Answer = TypeVar("Answer", prompts.ComparisonAnswer, prompts.AppraisalAnswer, prompts.ExtractionAnswer)

MAX_TEXT_LENGTH = 2000
MAX_EXPLANATION_LENGTH = 500
MAX_LIST_LENGTH = 100  # memories per passage, and truths per memory
QUOTE_MARKS = "'‘’\"“”"


class InvalidAnswerError(Exception):
    """One item's answer is invalid. The other answers in the response remain valid."""


def match_answers(items: Mapping[int, Item], answers: list[Answer]) -> Iterator[tuple[Item, Answer]]:
    """Return the items that have exactly one answer. A missing answer is never treated as a negative one."""
    answer_counts = Counter(answer.id for answer in answers)
    if not answer_counts.keys() <= items.keys():
        # The ids may be shifted, so any answer may belong to an adjacent item.
        raise InvalidResponseError("The model answered with an id that is not in the request.")
    return ((items[answer.id], answer) for answer in answers if answer_counts[answer.id] == 1)


def parse_comparison(related: prompts.RelatedText | None) -> Comparison:
    if related is None or related.relation is Relation.UNRELATED:
        return Comparison(Relation.UNRELATED)
    relation = related.relation
    confirms = relation is Relation.CONFIRMS
    is_change = relation in (Relation.SUPERSEDES, Relation.CONTRADICTS)
    has_ended = relation is Relation.SUPERSEDES and not related.proposal.strip()
    return Comparison(
        relation,
        sure=related.sure,
        proposal="" if confirms or has_ended else _clean_text(related.proposal),
        explanation=_clean_explanation(related.explanation),
        same=confirms and related.same and not related.partial,
        existing_is_event=is_change and related.existing_is_event,
        partial=(is_change or confirms) and related.partial,
    )


def parse_appraisal(answer: prompts.AppraisalAnswer) -> Appraisal:
    explanation = _clean_explanation(answer.explanation)
    if not answer.lasting:
        return Appraisal(False, "", answer.type, answer.category, explanation)
    if not 0 < len(answer.truths) <= MAX_LIST_LENGTH:
        raise InvalidAnswerError
    truth, *other_truths = dict.fromkeys(map(_clean_text, answer.truths))
    return Appraisal(True, truth, answer.type, answer.category, explanation, tuple(other_truths))


def parse_analysis(answer: prompts.ExtractionAnswer, text: str) -> PassageAnalysis:
    """Drop a memory whose quote is not in `text`, or is only in its excluded or private spans."""
    if len(answer.memories) > MAX_LIST_LENGTH:
        raise InvalidAnswerError
    excluded = [_resolve_span(span, text) for span in answer.excluded]
    private = [_resolve_span(span, text) for span in answer.private]
    memories = []
    for memory in answer.memories:
        for match in _find_matches(memory.quote, text):
            if not any(span.start < match.end() and match.start() < span.stop for span in excluded + private):
                content = _clean_text(memory.content)
                memories.append(
                    Extraction(content, match[0], memory.type, memory.category, memory.is_instruction)
                )
                break
    return PassageAnalysis(
        list(dict.fromkeys(memories)), [text[span] for span in excluded], [text[span] for span in private]
    )


def _resolve_span(span: prompts.Span, text: str) -> slice:
    """Return the widest span that fits. One that is not found is an error: ignoring it would store it."""
    starts = _find_matches(span.first_words, text)
    ends = _find_matches(span.last_words, text)
    if not starts or not ends or ends[-1].end() < starts[0].end():
        raise InvalidAnswerError
    return slice(starts[0].start(), ends[-1].end())


def _find_matches(quote: str, text: str) -> list[re.Match[str]]:
    """Find `quote` in `text`, allowing for the case, whitespace and quote marks that models normalize."""
    words = (re.sub(f"[{QUOTE_MARKS}]", f"[{QUOTE_MARKS}]", re.escape(word)) for word in quote.split())
    pattern = r"\s+".join(words)
    return list(re.finditer(pattern, text, re.IGNORECASE)) if pattern else []


def _clean_text(generated: str) -> str:
    text = " ".join(generated.split())
    if not 0 < len(text) <= MAX_TEXT_LENGTH or "\0" in text:
        raise InvalidAnswerError
    return text


def _clean_explanation(generated: str) -> str:
    """No decision depends on an explanation, so a long one is truncated rather than rejected."""
    return " ".join(generated.replace("\0", "").split())[:MAX_EXPLANATION_LENGTH]
