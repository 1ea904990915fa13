"""The verified facts in a statement."""

import re
from collections.abc import Sequence
from itertools import islice

from inference.local.caching import cache_for_run
from inference.local.generator import generate_facts
from inference.verification import verify_facts

CHANGE_MARKER = re.compile(r"^Now |(?<=^Is )now |(?<= is )now ")
ENDED_FACT = re.compile(r"\bno longer\b", re.IGNORECASE)


def remove_change_marker(fact: str) -> str:
    """Turn "Now lives in Cork" into "Lives in Cork"."""
    fact = CHANGE_MARKER.sub("", fact)
    return fact[:1].upper() + fact[1:]


def replace_owner_name(text: str, owner_name: str) -> str:
    """Write the owner as "User" where the name is the subject, which is how the models were trained."""
    first_name = re.split(r"[\W_]+", owner_name)[0]
    names = "|".join(re.escape(name) for name in (owner_name, first_name) if name)
    # A lower-case verb in the third person follows, which tells "Will plays chess" from "Will move to Oslo".
    subject = (
        rf"^(?i:{names})(?=['’]s | (?:[a-z]+ly )?(?:[a-z]+(?:s|ed)|had|went|got|did|can|will|took|made)\b)"
    )
    return re.sub(subject, "User", text) if names else text


@cache_for_run
def get_facts(statements: Sequence[str]) -> list[list[str]]:
    candidates = [[remove_change_marker(fact) for fact in facts] for facts in generate_facts(statements)]
    pairs = [
        (fact, statement) for statement, facts in zip(statements, candidates, strict=True) for fact in facts
    ]
    results = iter(verify_facts(pairs))
    return [
        [fact for fact, verified in zip(facts, islice(results, len(facts)), strict=True) if verified]
        for facts in candidates
    ]
