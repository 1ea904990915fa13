"""The text that an erasure removes, and how to find it in other rows."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from django.db import connection
from django.db.models import BooleanField, Func, Model, Q, QuerySet, Value
from django.db.models.functions import Upper

from curation.wording import contains_any
from inference.keywords import extract_keywords
from memories.models import Statement
from memories.passages import remove_substrings
from memories.redaction import MIN_DISTINCTIVE_WORDS

# With more substrings, nearly every row has one, and reading all rows is faster than testing for each.
MAX_FILTER_SUBSTRINGS = 100
ASCII_WORD_PATTERN = re.compile("[A-Z0-9]+")

M = TypeVar("M", bound=Model)


class SubsetIndex:
    """Finds the texts whose terms all occur in a given set, without testing every text."""

    def __init__(self, terms_by_text: Iterable[tuple[str, Set[str]]]) -> None:
        self.entries_by_term: dict[str, list[tuple[str, Set[str]]]] = defaultdict(list)
        for text, terms in terms_by_text:
            self.entries_by_term[max(terms, key=len, default="")].append((text, terms))

    def find_texts(self, terms: Set[str]) -> Iterator[str]:
        for term in self.entries_by_term.keys() & {"", *terms}:
            yield from (text for text, required in self.entries_by_term[term] if required <= terms)


@dataclass(frozen=True)
class ErasedText:
    """The contents and quotes of what is being erased, and the conversations that they came from."""

    owner_id: uuid.UUID
    contents: Sequence[str]
    quotes: Sequence[str] = ()
    conversations: frozenset[str] = frozenset()
    memory_ids: frozenset[uuid.UUID] = frozenset()

    @cached_property
    def passages(self) -> list[str]:
        return [*self.contents, *self.quotes]

    @cached_property
    def distinctive_passages(self) -> list[str]:
        """A shorter passage, such as "yes", means something else in another conversation."""
        return [passage for passage in self.passages if len(passage.split()) >= MIN_DISTINCTIVE_WORDS]

    @cached_property
    def passage_index(self) -> SubsetIndex:
        return SubsetIndex((passage, extract_ascii_words(passage)) for passage in self.distinctive_passages)

    @cached_property
    def keywords_by_content(self) -> dict[str, set[str]]:
        return {content: keywords for content in self.contents if (keywords := extract_keywords(content))}

    @cached_property
    def keyword_index(self) -> SubsetIndex:
        return SubsetIndex(self.keywords_by_content.items())

    @cached_property
    def nearby_statements(self) -> list[Statement]:
        """The other memories' statements in the same conversations."""
        statements = Statement.objects.filter(
            memory__owner=self.owner_id, conversation__in=self.conversations
        )
        return list(statements.exclude(memory__in=self.memory_ids).select_related("memory"))

    @cached_property
    def exclusive_keywords(self) -> set[str]:
        """The erased keywords that no other memory of the same conversations states."""
        retained = (remove_substrings(get_stated_words(row), self.passages) for row in self.nearby_statements)
        return extract_keywords(" ".join(self.passages)) - extract_keywords(" ".join(retained))

    @cached_property
    def filter_substrings(self) -> set[str]:
        """A text that has a passage, or all keywords of a content, has one of these."""
        words = (max(re.findall(r"\w+", passage), key=len, default=passage) for passage in self.passages)
        return {*words, *(select_stem(*item) for item in self.keywords_by_content.items())}

    def find_passages(self, text: str) -> list[str]:
        """Return the distinctive passages that occur in `text`."""
        candidates = self.passage_index.find_texts(extract_ascii_words(text))
        return [passage for passage in candidates if contains_any(text, [passage])]

    def is_mentioned(self, text: str, *, is_nearby: bool = False) -> bool:
        """Whether `text` has a passage, all keywords of a content, or with `is_nearby` an exclusive one."""
        keywords = extract_keywords(text)
        return (
            any(self.keyword_index.find_texts(keywords))
            or (is_nearby and not keywords.isdisjoint(self.exclusive_keywords))
            or bool(self.find_passages(text))
        )

    def build_filter(self, field_name: str) -> Q:
        """Match a superset of the rows whose field has an erased passage, or all keywords of a content."""
        condition = ~Q(**{field_name: ""})
        if len(self.filter_substrings) > MAX_FILTER_SUBSTRINGS:
            return condition
        return condition & build_substring_filter(field_name, self.filter_substrings)

    def find_mentioning_ids(self, rows: QuerySet[M], field_name: str) -> list[Any]:
        """Return the ids of the `rows` whose field `is_mentioned` matches, in any conversation."""
        candidates = rows.filter(self.build_filter(field_name)).order_by().values_list("pk", field_name)
        return [pk for pk, text in candidates if self.is_mentioned(text)]

    def find_nearby_ids(self, rows: QuerySet[M], field_name: str) -> list[Any]:
        """Like `find_mentioning_ids`, with `is_nearby`, for the `rows` in the erased text's conversations."""
        candidates = rows.filter(conversation__in=self.conversations).values_list("pk", field_name)
        return [pk for pk, text in candidates if self.is_mentioned(text, is_nearby=True)]


def collect_erased_text(owner_id: uuid.UUID, texts: dict[uuid.UUID, str]) -> ErasedText:
    """`texts` has the content by memory id."""
    sources = list(Statement.objects.filter(memory__in=texts).values_list("conversation", "quote"))
    return ErasedText(
        owner_id,
        sorted(set(texts.values())),
        sorted({quote for _, quote in sources if quote}),
        frozenset(conversation for conversation, _ in sources),
        frozenset(texts),
    )


def get_stated_words(statement: Statement) -> str:
    """Return the memory's content without the context, such as a question, that was added to its quote."""
    content = statement.memory.content
    return statement.quote if statement.quote and statement.quote in content else content


def extract_ascii_words(text: str) -> set[str]:
    """A passage never matches inside such a word, so a text that has the passage has all of its words."""
    return set(ASCII_WORD_PATTERN.findall(text.replace("İ", "I").upper()))


def select_stem(content: str, keywords: Set[str]) -> str:
    """Return the start of the longest keyword, preferring one that is spelled in `content`.

    A stem can end in a letter that its word lacks, and has lost its word's accents and hyphens.
    """
    prefixes = (stem[: max(3, len(stem) - 1)] for stem in sorted(keywords))
    return max(prefixes, key=lambda prefix: (prefix in content.casefold(), len(prefix)))


def build_substring_filter(field_name: str, substrings: Set[str]) -> Q:
    """Equivalent to an `icontains` for each of `substrings`, but converts the field to upper case once."""
    if not substrings:
        return Q(pk__in=[])
    patterns = (Upper(Value(f"%{connection.ops.prep_for_like_query(text)}%")) for text in substrings)
    any_pattern = Func(*patterns, template="ANY(ARRAY[%(expressions)s])")
    return Q(
        Func(Upper(field_name), any_pattern, function="", arg_joiner=" LIKE ", output_field=BooleanField())
    )
