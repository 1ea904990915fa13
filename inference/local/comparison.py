"""Comparing a new statement with an existing claim: the relation, its certainty and the revised fact."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from inference.judge import Category, Comparison, Pair, Relation
from inference.keywords import extract_keywords
from inference.local.appraisal import is_worth_keeping
from inference.local.caching import cache_batch
from inference.local.embeddings import embed_texts
from inference.local.facts import ENDED_FACT, get_facts, remove_change_marker
from inference.local.generator import build_revision_prompt, generate_facts
from inference.local.relatedness import has_shared_name, is_comparable
from inference.local.relations import RelationScores, classify_relations
from inference.local.tagger import KEPT, tag_statements
from inference.topics import get_category, get_main_topic, get_topics
from inference.verification import (
    get_names,
    get_numbers,
    has_negation,
    has_supported_terms,
    split_words,
    verify_facts,
)

UNRELATED = Comparison(Relation.UNRELATED)
MAX_UNRELATED = 0.96  # above this for a whole memory, its facts are not compared one by one
MIN_CHANGE = 0.35  # low, because a needless review costs less than an outdated truth
MIN_CHANGE_WITHOUT_NAMES = 0.12
MIN_SURE_CHANGE = 0.7
MIN_SURE_ALLERGY_CHANGE = 0.97  # to lose an allergy is the most harmful error
MIN_RIVAL_CHANGE = 0.25
MIN_ENTAILMENT = 0.7
MIN_KEYWORD_ENTAILMENT, MIN_PARAPHRASE_ENTAILMENT = 0.55, 0.8
MIN_PARAPHRASE_SIMILARITY = 0.3
INDIVIDUAL_TOPICS = ("name", "partner", "children", "family", "pet")
MAX_MENTION_CHANGE = 0.1
MIN_REFINEMENT = 0.6
MIN_EQUIVALENCE = 0.6


def is_confirmed(fact: str, new: str) -> bool:
    """The classifier's threshold depends on how much the texts share, because it knows few entities."""
    scores = score_relation(fact, new)
    # To mention a relative or a pet by name is to say again that they exist.
    introduces_name = " named " in fact and get_main_topic(fact) in INDIVIDUAL_TOPICS
    if (
        introduces_name
        and get_names(fact) & set(split_words(new.lower()))
        and scores.change < MAX_MENTION_CHANGE
    ):
        return True
    shares_keyword = bool(extract_keywords(fact) & extract_keywords(new))
    if shares_keyword:
        return scores.entailment >= MIN_KEYWORD_ENTAILMENT
    fact_vector, new_vector = embed_texts([fact, new])
    return bool(
        scores.entailment >= MIN_PARAPHRASE_ENTAILMENT
        and fact_vector @ new_vector >= MIN_PARAPHRASE_SIMILARITY
    )


def score_relation(existing: str, new: str) -> RelationScores:
    return classify_relations([(existing, new)])[0]


@cache_batch
def generate_revisions(pairs: Sequence[tuple[str, str]]) -> list[str]:
    outputs = generate_facts([build_revision_prompt(*pair) for pair in pairs])
    return [remove_change_marker(facts[0]) if facts else "" for facts in outputs]


def generate_revision(existing: str, new: str) -> str:
    return generate_revisions([(existing, new)])[0]


def has_mixed_names(fact: str, existing: str, new: str) -> bool:
    """Whether `fact` joins an old and a new name, as "Skoda Panda" joins two cars."""
    old_names = get_names(existing) - set(split_words(new.lower()))
    new_names = get_names(fact) - get_names(existing)
    neighbors = map(set, pairwise(split_words(fact.lower())))
    return any(words & old_names and words & new_names for words in neighbors)


def find_replacement(existing: str, new: str) -> str | None:
    """Return the verified new state, "" if the fact ended with nothing in its place, or None."""
    revision = generate_revision(existing, new)
    candidates = [fact for fact in (revision, *get_facts([new])[0]) if fact]
    for fact in sorted(candidates, key=lambda fact: bool(ENDED_FACT.search(fact))):
        if not has_supported_terms(fact, f"{existing} {new}") or has_mixed_names(fact, existing, new):
            continue
        if ENDED_FACT.search(fact):
            if fact == revision:
                return fact if is_worth_keeping(fact) else ""
        elif (
            score_relation(fact, new).entailment >= 0.5
            and score_relation(existing, fact).entailment < 0.5
            and (fact == revision or score_relation(existing, fact).change >= MIN_CHANGE)
        ):
            return fact
    return None


def is_separate(fact: str, other: str) -> bool:
    """Whether `fact` is a claim of its own, and not a detail that ends with `other`."""
    # A condition outlasts its treatment, although the two are often given one topic.
    is_distinct = get_main_topic(fact) != get_main_topic(other) or get_category(fact) == Category.HEALTH
    return is_distinct and not extract_keywords(fact) & extract_keywords(other)


def is_addressed(fact: str, existing: str, new: str) -> bool:
    """Whether `new` names what it ends or gives its replacement.

    The classifier takes an ending ("done studying forever") to end almost anything that it is paired with.
    """
    if extract_keywords(f"{fact} {existing}") & extract_keywords(new):
        return True
    return any(
        not ENDED_FACT.search(other)
        and get_main_topic(other) == get_main_topic(fact)
        and score_relation(fact, other).change >= MIN_RIVAL_CHANGE
        for other in get_facts([new])[0]
    )


def build_change(pair: Pair, changed: str, scores: RelationScores, facts: Sequence[str]) -> Comparison:
    """`changed` is the existing claim, or the one of its `facts` that the new statement changes."""
    existing, new = pair.existing.text, pair.new.text
    relation = Relation.SUPERSEDES if scores.supersedes >= scores.contradicts else Relation.CONTRADICTS
    is_allergy = any("allergy" in topics for topics in get_topics([changed, existing]))
    sure = scores.change >= (MIN_SURE_ALLERGY_CHANGE if is_allergy else MIN_SURE_CHANGE)
    sure = sure and is_addressed(changed, existing, new)
    # A memory is superseded, not reworded, so only a truth needs the generator.
    proposal = find_replacement(changed, new) if pair.existing.is_truth else new
    if proposal is None:
        proposal, sure = new, False
    elif not proposal:
        relation = Relation.SUPERSEDES
    if pair.existing.is_truth and len(truth_facts := get_facts([existing])[0]) > 1:
        facts, changed = truth_facts, max(truth_facts, key=lambda fact: score_relation(fact, new).change)
    remaining = [
        fact for fact in facts if is_separate(fact, changed) and score_relation(fact, new).change < MIN_CHANGE
    ]
    if any(not extract_keywords(fact) & extract_keywords(proposal) for fact in remaining):
        sure = sure and not pair.existing.is_truth  # the proposal would drop a claim that still holds
    kept_spans = [span for span in tag_statements([existing])[0] if span.state == KEPT]
    if not sure:
        explanation = "The new statement may mean that this is no longer true."
    elif relation == Relation.SUPERSEDES:
        explanation = "The new statement says that this has changed."
    else:
        explanation = "The new statement and this cannot both be true."
    return Comparison(
        relation,
        sure,
        proposal,
        explanation,
        existing_is_event=bool(kept_spans) and all(span.label == "event" for span in kept_spans),
        partial=bool(remaining),
    )


def find_refinement(existing: str, new: str) -> str | None:
    """Return a wording that both texts support, and that adds a detail of `new` to `existing`."""
    new_keywords = extract_keywords(new) - extract_keywords(existing)
    for fact in (generate_revision(existing, new), *get_facts([new])[0]):
        if (
            extract_keywords(fact) & new_keywords
            and get_numbers(existing) <= get_numbers(fact)
            and score_relation(existing, fact).entailment >= MIN_ENTAILMENT
            and has_supported_terms(fact, f"{existing} {new}")
            and verify_facts([(fact, f"{existing}. {new}")])[0]
        ):
            return fact
    return None


def is_reordered(first: str, second: str) -> bool:
    first_words, second_words = (dict.fromkeys(split_words(text.lower())) for text in (first, second))
    shared = {word for word in first_words.keys() & second_words.keys() if extract_keywords(word)}
    return [word for word in first_words if word in shared] != [
        word for word in second_words if word in shared
    ]


def is_equivalent(existing: str, new: str) -> bool:
    """Whether either text could be discarded: each implies the other, with the same names and numbers."""
    return (
        has_negation(existing) == has_negation(new)
        and get_numbers(existing) == get_numbers(new)
        # The same words in another order ("Bob lent me", "I lent Bob") can say the reverse.
        and not is_reordered(existing, new)
        and all(
            score_relation(first, second).same >= MIN_EQUIVALENCE
            and all(name in second.lower() for name in get_names(first))
            for first, second in ((existing, new), (new, existing))
        )
    )


def build_agreement(pair: Pair, scores: RelationScores) -> Comparison:
    existing, new = pair.existing.text, pair.new.text
    if (
        pair.existing.is_truth
        and scores.refines >= MIN_REFINEMENT
        and (proposal := find_refinement(existing, new))
    ):
        return Comparison(Relation.REFINES, True, proposal, "The new statement says this in more detail.")
    return Comparison(
        Relation.CONFIRMS,
        explanation="The new statement says this again.",
        same=is_equivalent(existing, new),
        partial=pair.new.is_truth and score_relation(new, existing).entailment < 0.5,
    )


def compare_pair(pair: Pair, facts: Sequence[str]) -> Comparison:
    """Compare the new statement with the existing text as a whole, and with each of its `facts`."""
    existing, new = pair.existing.text, pair.new.text
    overall = score_relation(existing, new)
    scores = {fact: score_relation(fact, new) for fact in facts} or {existing: overall}
    changed = max(scores, key=lambda fact: scores[fact].change)
    # Averaging with the whole text keeps one badly worded fact from superseding a memory.
    mean = RelationScores(*((one + other) / 2 for one, other in zip(scores[changed], overall, strict=True)))
    # A "refinement" that has none of the old names may be a replacement, so a lower score opens a review.
    names = get_names(existing)
    drops_names = mean.refines >= MIN_REFINEMENT and names and names.isdisjoint(split_words(new.lower()))
    if mean.change >= (MIN_CHANGE_WITHOUT_NAMES if drops_names else MIN_CHANGE):
        return build_change(pair, changed, mean, facts)
    if is_confirmed(existing, new) or overall.refines >= MIN_REFINEMENT:
        return build_agreement(pair, overall)
    if pair.new.is_truth and score_relation(new, existing).refines >= MIN_REFINEMENT:
        return Comparison(Relation.CONFIRMS, explanation="The new statement says less than this.")
    if any(is_confirmed(fact, new) for fact in facts):
        return replace(build_agreement(pair, overall), same=False)
    return UNRELATED


def check_agreement(pair: Pair) -> Comparison:
    """Like `compare_pair` for a truth, with no wording to generate."""
    scores = score_relation(pair.existing.text, pair.new.text)
    if scores.change < MIN_CHANGE and (
        scores.refines >= MIN_REFINEMENT or is_confirmed(pair.existing.text, pair.new.text)
    ):
        return Comparison(Relation.CONFIRMS, explanation="The new statement says this again.")
    return UNRELATED


def prefetch_results(pairs: Sequence[Pair]) -> dict[Pair, list[str]]:
    """Fill the caches that `compare_pair` reads, in batches. Return the facts to compare for each pair."""
    texts = {pair: (pair.existing.text, pair.new.text) for pair in pairs}
    scores = dict(zip(texts, classify_relations(list(texts.values())), strict=True))
    pairs = [pair for pair in pairs if not pair.agreement_only]
    memory_pairs = [
        pair
        for pair in pairs
        if not pair.existing.is_truth
        and (scores[pair].unrelated < MAX_UNRELATED or has_shared_name(*texts[pair]))
    ]
    revised = [
        texts[pair]
        for pair in pairs
        if pair.existing.is_truth
        and (scores[pair].change >= MIN_CHANGE or scores[pair].refines >= MIN_REFINEMENT)
    ]
    generate_revisions(revised)
    get_facts([*(pair.existing.text for pair in memory_pairs), *(new for _, new in revised)])
    facts = {pair: get_facts([pair.existing.text])[0] for pair in memory_pairs}
    classify_relations(
        [
            *((fact, pair.new.text) for pair in memory_pairs for fact in facts[pair]),
            *(texts[pair][::-1] for pair in pairs if pair.new.is_truth and scores[pair].change < MIN_CHANGE),
        ]
    )
    return facts


def compare_pairs(pairs: Sequence[Pair]) -> list[Comparison]:
    embed_texts([claim.text for pair in pairs for claim in (pair.existing, pair.new)])  # in one batch
    comparable = [pair for pair in pairs if is_comparable(pair)]
    facts = prefetch_results(comparable)
    comparisons = {
        pair: check_agreement(pair) if pair.agreement_only else compare_pair(pair, facts.get(pair, ()))
        for pair in comparable
    }
    return [comparisons.get(pair, UNRELATED) for pair in pairs]
