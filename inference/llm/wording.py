"""Applies the shared checks to a model's wording. Where they fail, the person's own words are used."""

from collections.abc import Iterable
from dataclasses import replace

from inference.judge import Appraisal, Claim, Comparison, Pair, Passage, PassageAnalysis, Relation
from inference.keywords import extract_keywords
from inference.verification import verify_facts

# The entailment model truncates its input, so only the text just before a quote is added to it.
MAX_PRECEDING_LENGTH = 200


def is_supported(fact: str, evidence_texts: Iterable[str]) -> bool:
    return any(fact == text or verify_facts([(fact, text)])[0] for text in dict.fromkeys(evidence_texts))


def verify_comparison(pair: Pair, comparison: Comparison) -> Comparison:
    """An unsupported proposal becomes the new text, and unsure, so that the person reviews the change."""
    evidence_texts = [pair.new.text]
    if comparison.relation is Relation.REFINES or comparison.partial:  # it keeps part of the existing text
        evidence_texts.append(f"{pair.existing.text}. {pair.new.text}")
    if not comparison.proposal or is_supported(comparison.proposal, evidence_texts):
        return comparison
    # A memory is superseded without being reworded, so its verdict does not depend on the proposal.
    return replace(comparison, proposal=pair.new.text, sure=comparison.sure and not pair.existing.is_truth)


def verify_appraisal(claim: Claim, appraisal: Appraisal) -> Appraisal:
    if not appraisal.lasting:
        return appraisal
    truths = (truth if is_supported(truth, [claim.text]) else claim.text for truth in appraisal.truths)
    truth, *other_truths = dict.fromkeys(truths)
    return replace(appraisal, truth=truth, other_truths=tuple(other_truths))


def verify_analysis(passage: Passage, analysis: PassageAnalysis) -> PassageAnalysis:
    """An unsupported memory becomes its quote. If they share no keyword, it was invented and is dropped."""
    memories = []
    for memory in analysis.memories:
        if is_supported(memory.content, get_evidence_texts(passage, memory.quote, analysis)):
            memories.append(memory)
        elif extract_keywords(memory.content) & extract_keywords(memory.quote):
            memories.append(replace(memory, content=" ".join(memory.quote.split())))
    return replace(analysis, memories=list(dict.fromkeys(memories)))


def get_evidence_texts(passage: Passage, quote: str, analysis: PassageAnalysis) -> list[str]:
    """Return the quote alone, after the person's preceding words, and after the question that it answers."""
    preceding = passage.text.partition(quote)[0]
    for span in (*analysis.excluded, *analysis.private):
        preceding = preceding.replace(span, "")
    texts = [quote, preceding[-MAX_PRECEDING_LENGTH:] + quote]
    if "?" in (question := passage.prompted_by[-MAX_PRECEDING_LENGTH:]):
        texts.append(f"{question} {quote}")
    return texts
