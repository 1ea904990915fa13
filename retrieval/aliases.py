"""Linking a name to its role ("Dan", "my husband") from the places where the person uses both."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from django.conf import settings

from inference.embedder import Vectors, load_embedder
from inference.keywords import STOP_WORDS

# Each group is one role. Its first word names it.
ROLE_GROUPS = (
    "ex",
    *(
        "husband hubby",
        "wife",
        "partner spouse",
        "boyfriend bf",
        "girlfriend gf",
        "fiance fiancé fiancee fiancée",
    ),
    *(
        "mother mum mom mam",
        "father dad",
        "son",
        "daughter",
        "brother",
        "sister",
        "baby",
        "stepson",
        "stepdaughter",
    ),
    *("grandmother grandma gran granny nan", "grandfather grandad grandpa", "grandson", "granddaughter"),
    *(
        "aunt auntie",
        "uncle",
        "cousin",
        "niece",
        "nephew",
        "friend",
        "neighbor neighbour",
        "roommate flatmate housemate",
    ),
    *(
        "boss manager",
        "colleague coworker",
        "therapist counsellor counselor",
        "doctor gp",
        "landlord landlady",
    ),
    *("dog puppy", "cat kitten", "horse"),
)
ROLES = {word: group.split()[0] for group in ROLE_GROUPS for word in group.split()}
PARTNER_ROLES = {"husband", "wife", "partner", "boyfriend", "girlfriend", "fiance"}
ROLE = rf"(?P<former>(?:ex|former)[- ])?(?P<role>{'|'.join(ROLES)})(?![\w-])"
NAME = r"(?P<name>[^\W\d_]{2,30})\b"
POSSESSIVE = r"\b(?:my|our|user['’]s|has an?|have an?)(?: (?!ex\b|former\b)\w+)?? "
ROLE_PATTERN = re.compile(rf"(?<![\w-]){ROLE}", re.IGNORECASE)
LINK_PATTERNS = [
    re.compile(
        rf"{POSSESSIVE}{ROLE}(?:,| \(|['’]s name is| is)? ?(?:called |named )?\b{NAME}", re.IGNORECASE
    ),
    re.compile(rf"\b{NAME}(?:,| \(| is| was)(?: now)? ?{POSSESSIVE}{ROLE}(?!['’]s)", re.IGNORECASE),
]
EXAMPLE_NAMES = "john maria dan priya tom sofia ahmed kate luis mei olga sam rob jen"
EXAMPLE_WORDS = "said keeps lives moved wants left called never always works really again yesterday anyway"


@dataclass(frozen=True)
class Link:
    name: str
    role: str
    stated_at: datetime


@dataclass
class Aliases:
    names: set[str] = field(default_factory=set)
    roles: set[str] = field(default_factory=set)
    # Other people who have one of `roles`. A text that names one of them is not matched by its role.
    other_names: set[str] = field(default_factory=set)

    def find_mention(self, text: str) -> str | None:
        words = find_words(text)
        mentions = self.names & words or (
            set() if self.other_names & words else self.roles & find_roles(text)
        )
        return min(mentions, default=None)


def find_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))


def get_role(match: re.Match[str]) -> str:
    role = ROLES[match["role"].casefold()]
    return "ex" if match["former"] and role in PARTNER_ROLES else role


def find_roles(text: str) -> set[str]:
    return set(map(get_role, ROLE_PATTERN.finditer(text)))


def get_role_words(roles: Set[str]) -> set[str]:
    return {
        word for word, role in ROLES.items() if role in roles or ("ex" in roles and role in PARTNER_ROLES)
    }


@cache
def load_name_direction(model: str) -> Vectors:
    names, words = (
        load_embedder(model)(text.split()).mean(axis=0) for text in (EXAMPLE_NAMES, EXAMPLE_WORDS)
    )
    direction: Vectors = names - words
    return direction


def is_name(word: str, is_sentence_start: bool) -> bool:
    """People type names in lower case, so the embedder decides where the capital letter cannot."""
    if word.casefold() in STOP_WORDS or word.casefold() in ROLES:
        return False
    if word.istitle() and not is_sentence_start:
        return True
    model = settings.IRIS_EMBEDDING_MODEL
    return bool(load_embedder(model)([word])[0] @ load_name_direction(model) > 0)


def find_links(
    texts: Iterable[tuple[str, datetime]], check_name: Callable[[str, bool], bool]
) -> Iterator[Link]:
    for text, stated_at in texts:
        for match in (match for pattern in LINK_PATTERNS for match in pattern.finditer(text)):
            if check_name(match["name"], match.start("name") == match.start()):
                yield Link(match["name"].casefold(), get_role(match), stated_at)


def resolve_aliases(topic: str, load_texts: Callable[[Set[str]], list[tuple[str, datetime]]]) -> Aliases:
    """`load_texts` returns the owner's dated texts that contain any of the given words."""
    roles, words = find_roles(topic), find_words(topic) - STOP_WORDS - ROLES.keys()
    load_cached_texts, check_name = cache(load_texts), cache(is_name)

    @cache
    def load_links(search_words: frozenset[str]) -> list[Link]:
        return list(find_links(load_cached_texts(search_words), check_name))

    search_words = frozenset(words | get_role_words(roles))
    texts, links = load_cached_texts(search_words), load_links(search_words)
    names = {link.name for link in links if link.name in words}
    if roles and not names:
        names = {link.name for link in links if link.role in roles}
    if "ex" in roles and not names:  # a partner who was named only before the first mention of an ex
        first_mention = min(
            (timestamp for text, timestamp in texts if "ex" in find_roles(text)), default=None
        )
        partners = [link for link in links if link.role in PARTNER_ROLES and first_mention]
        current = {link.name for link in partners if first_mention and link.stated_at > first_mention}
        names = {link.name for link in partners} - current
    if names:
        roles |= {link.role for link in load_links(frozenset(names)) if link.name in names}
        links = load_links(frozenset(get_role_words(roles)))
    return Aliases(names, roles, {link.name for link in links if link.role in roles} - names)
