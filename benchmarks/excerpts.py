"""Whether a question's evidence is in the prompt, beside a plain search of the same messages."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

import numpy as np
from django.conf import settings

from inference.embedder import load_embedder
from inference.keywords import extract_keywords
from memories.models import Message, Statement
from memories.prompt_block import quote_text
from owners.models import Owner
from retrieval.prompt import estimate_tokens
from retrieval.recall import recall

PROMPT_TOKENS = 1_000
PLAIN_KEYWORD_WEIGHT = 0.3
MIN_KEYWORD_SHARE = 0.75


def select_by_plain_search(messages: Sequence[Message], scores: Sequence[float]) -> set[str]:
    """Fill the whole budget with dated messages, best first, and return their ids."""
    remaining_tokens, selected = PROMPT_TOKENS, set()
    for index in np.argsort(scores)[::-1]:
        message = messages[index]
        token_count = estimate_tokens(f"- {message.stated_at.date()}: {quote_text(message.text)}")
        if token_count <= remaining_tokens:
            remaining_tokens -= token_count
            selected.add(message.message)
    return selected


def measure_prompts(owner: Owner, questions: Sequence[tuple[str, Set[str]]]) -> Counter[str]:
    """Each question comes with the ids of its evidence turns. One of them in the prompt is a hit."""
    embed, counts = load_embedder(settings.IRIS_EMBEDDING_MODEL), Counter[str]()
    messages = list(Message.objects.filter(owner=owner).defer("embedding"))
    turn_ids = {message.pk: message.message for message in messages}
    keywords = {message.message: extract_keywords(message.text) for message in messages}
    vectors = embed([message.text for message in messages])
    for question, evidence in questions:
        question_keywords = extract_keywords(question)
        overlaps = [len(question_keywords & keywords[message.message]) for message in messages]
        scores = vectors @ embed([question])[0]
        scores += PLAIN_KEYWORD_WEIGHT * np.array(overlaps) / max(1, len(question_keywords))

        result = recall(owner, question, max_tokens=PROMPT_TOKENS, count_access=False)
        shown_keywords: dict[str, set[str]] = defaultdict(set)
        for excerpt in result.messages:
            shown_keywords[turn_ids[excerpt.id]] |= extract_keywords(excerpt.content)
        statements = Statement.objects.filter(memory__in=[memory.id for memory in result.memories])
        for turn_id, content in statements.values_list("message", "memory__content"):
            shown_keywords[turn_id] |= extract_keywords(content)
        mostly_shown = {
            turn_id
            for turn_id in evidence & shown_keywords.keys() & keywords.keys()
            if len(shown_keywords[turn_id] & keywords[turn_id]) >= MIN_KEYWORD_SHARE * len(keywords[turn_id])
        }
        counts.update(
            {
                f"  evidence turn in {PROMPT_TOKENS:,} tokens of plain search": bool(
                    evidence & select_by_plain_search(messages, scores.tolist())
                ),
                "  the same through recall, as an excerpt or a memory": bool(
                    evidence & shown_keywords.keys()
                ),
                f"    with at least {MIN_KEYWORD_SHARE:.0%} of the turn's keywords": bool(mostly_shown),
            }
        )
    return counts


def measure_impersonal_messages(owner: Owner, messages: Sequence[str]) -> Counter[str]:
    results = [recall(owner, message, count_access=False) for message in messages]
    empty_count = sum(
        not result.messages and all(memory.is_instruction for memory in result.memories) for result in results
    )
    return Counter(
        {"greetings and impersonal tasks": len(results), "  with no memory or excerpt": empty_count}
    )
