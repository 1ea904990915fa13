"""Loads the examples in data/ and matches their expected words.

Matching is case-insensitive. A word under `keep` or `facts` must be a prefix of a word in the judge's text;
one under `drop` must not be a word of it. "a/b" matches either word, and "not" matches any negation.
"""

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

NEGATION_PATTERN = r"(?:not|no|never|cannot|without|\w+n['’]t)\b"


class Example(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: str
    drop: list[str] = []


class ComparisonExample(Example):
    label: Literal["change", "refinement", "repeat", "compatible"]
    existing: str = Field(alias="held")
    new: str
    keep: list[str] = []


class AppraisalExample(Example):
    label: Literal["lasting", "passing"]
    text: str
    keep: list[str] = []


class ExtractionExample(Example):
    prompted_by: str = ""
    text: str
    # For each fact in the message, the words that one memory must contain.
    facts: list[list[str]] = []


ExampleT = TypeVar("ExampleT", bound=Example)


def load_examples(name: str, example_class: type[ExampleT]) -> list[ExampleT]:
    lines = files(__package__).joinpath("data", f"{name}.jsonl").read_bytes().splitlines()
    return [example_class.model_validate_json(line) for line in lines]


def contains_all(text: str, words: Iterable[str]) -> bool:
    return all(_contains_word(text, word, suffix_pattern=r"(?!\d)") for word in words)


def contains_none(text: str, words: Iterable[str]) -> bool:
    return not any(_contains_word(text, word, suffix_pattern=r"\b") for word in words)


def _contains_word(text: str, word: str, suffix_pattern: str) -> bool:
    choices = "|".join(
        NEGATION_PATTERN if choice == "not" else re.escape(choice) for choice in word.split("/")
    )
    return re.search(rf"\b(?:{choices}){suffix_pattern}", text, re.IGNORECASE) is not None
