"""Checks on generated wording, for every judge. A fact that fails them is not stored."""

import re
from collections.abc import Sequence

from anyascii import anyascii

from inference.local.language import is_english
from inference.local.relations import THOUSANDS_SEPARATOR, classify_relations

MIN_ENTAILMENT = 0.5
WORD = re.compile(r"[a-z]+|\d+(?:\.\d+)?", re.IGNORECASE)
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
NUMBERS = {word: str(value) for value, word in enumerate(NUMBER_WORDS)}
NEGATION = re.compile(
    r"\b(?:no|not|never|none|nope|nah|nor|neither|nothing|without|cannot|zero"
    r"|(?:do|does|did|ca|wo|is|are|was|have|has|ai|could|would)n'?t)\b"
)
NEGATED_FACT = re.compile(r"\b(?:no(?! longer)|not|never|cannot)\b|n't\b")
NAME_PREFIX_LENGTH = 5  # "Ghana" supports "Ghanaian"


def split_words(text: str) -> list[str]:
    return WORD.findall(THOUSANDS_SEPARATOR.sub("", anyascii(text)))


def get_numbers(text: str) -> set[str]:
    words = (word.lower() for word in split_words(text))
    return {NUMBERS.get(word, word) for word in words if word in NUMBERS or word[0].isdigit()}


def get_names(text: str) -> set[str]:
    """Return the capitalized words after the first, in lower case."""
    return {word.lower() for word in split_words(text)[1:] if word[0].isupper()} - {"i", "user"}


def has_negation(text: str) -> bool:
    return bool(NEGATION.search(anyascii(text).lower()))


def has_supported_terms(fact: str, evidence: str) -> bool:
    """Whether every name, number and negation in `fact` is in `evidence`."""
    words = {word.lower() for word in split_words(evidence)}
    prefixes = {word[:NAME_PREFIX_LENGTH] for word in words} | {word.removesuffix("s") for word in words}
    return (
        all(name[:NAME_PREFIX_LENGTH] in prefixes for name in get_names(fact))
        and get_numbers(fact) <= get_numbers(evidence)
        and (has_negation(evidence) or not NEGATED_FACT.search(fact.lower()))
    )


def verify_facts(pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """For each `(fact, evidence)`: whether the evidence has the fact's terms and entails it.

    The entailment model and the negation pattern are English, so in other languages only numbers are checked.
    """
    english = [pair for pair in pairs if is_english(pair[1]) and has_supported_terms(*pair)]
    scores = dict(zip(english, classify_relations(english), strict=True))
    return [
        (fact, evidence) in scores and scores[fact, evidence].entailment >= MIN_ENTAILMENT
        if is_english(evidence)
        else get_numbers(fact) <= get_numbers(evidence)
        for fact, evidence in pairs
    ]
