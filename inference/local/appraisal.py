"""Deciding whether a memory holds lasting facts, and wording them as truths."""

import re
from collections.abc import Sequence

from inference.judge import Appraisal, Category, MemoryType
from inference.keywords import extract_keywords
from inference.local.facts import ENDED_FACT, get_facts
from inference.local.labels import LASTING_LABELS, get_memory_type
from inference.local.tagger import KEPT, Span, tag_statements
from inference.topics import get_category, get_main_topic

LIST_SEPARATOR = re.compile(r"[,\n]")
MAX_MEMBER_WORDS = 3
MIN_LASTING_PROBABILITY = 0.5
# Without a verified fact, the person's words become the truth. That needs a surer label and a whole clause.
MIN_VERBATIM_PROBABILITY = 0.7
VERBATIM_WORD_COUNTS = range(4, 25)
# That a job or a subscription ended is history. That a habit in these topics ended still shapes answers.
NOTABLE_ABSENCE_TOPICS = ("diet", "substance")


def is_lasting(span: Span) -> bool:
    return span.lasting_probability >= MIN_LASTING_PROBABILITY


def is_worth_keeping(fact: str) -> bool:
    return not ENDED_FACT.search(fact) or get_main_topic(fact) in NOTABLE_ABSENCE_TOPICS


def classify_statement(text: str, spans: Sequence[Span]) -> tuple[MemoryType, Category]:
    span = max(spans, key=lambda span: span.lasting_probability)
    label = span.label if span.label in LASTING_LABELS else "fact"
    return get_memory_type(label), get_category(text)


def drops_list_member(text: str, facts: Sequence[str]) -> bool:
    _, *members = LIST_SEPARATOR.split(text)
    is_list = len(members) > 1 and all(len(member.split()) <= MAX_MEMBER_WORDS for member in members)
    keywords = extract_keywords(" ".join(facts))
    return is_list and any(extract_keywords(member) - keywords for member in members)


def appraise_statement(text: str, spans: Sequence[Span], facts: Sequence[str]) -> Appraisal:
    if not (kept := [span for span in spans if span.state == KEPT]):
        return Appraisal(False, explanation="It says nothing lasting about the person.")
    tagged_facts = zip(facts, tag_statements(facts), strict=True)
    truths = [
        (fact, fact_spans)
        for fact, fact_spans in tagged_facts
        if is_worth_keeping(fact) and any(map(is_lasting, fact_spans))
    ]
    if drops_list_member(text, facts) and any(map(is_lasting, kept)):
        return Appraisal(True, text, *classify_statement(text, kept), "It lists lasting facts.")
    if truths:
        (truth, truth_spans), *others = truths
        explanation = "It states a lasting fact."
        return Appraisal(
            True,
            truth,
            *classify_statement(truth, truth_spans),
            explanation,
            tuple(fact for fact, _ in others),
        )
    verbatim = len(text.split()) in VERBATIM_WORD_COUNTS and not any(map(ENDED_FACT.search, facts))
    if verbatim and all(span.lasting_probability >= MIN_VERBATIM_PROBABILITY for span in kept):
        return Appraisal(
            True, text, *classify_statement(text, kept), "It states a lasting fact, in these words."
        )
    return Appraisal(False, explanation="It tells of a single event or a passing state.")


def appraise_statements(texts: Sequence[str]) -> list[Appraisal]:
    spans = dict(zip(texts, tag_statements(texts), strict=True))
    kept_texts = [text for text in spans if any(span.state == KEPT for span in spans[text])]
    facts = dict(zip(kept_texts, get_facts(kept_texts), strict=True))
    tag_statements([fact for each in facts.values() for fact in each])  # fills the cache in one batch
    return [appraise_statement(text, spans[text], facts.get(text, ())) for text in texts]
