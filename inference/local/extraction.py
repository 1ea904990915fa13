"""Extracting memories from messages. A memory is the person's own words, after any context that they need."""

import re
from collections import defaultdict
from collections.abc import Sequence

from inference.judge import Extraction, Passage, PassageAnalysis
from inference.keywords import extract_keywords
from inference.local.labels import get_memory_type
from inference.local.quotes import get_last_sentence, join_context
from inference.local.tagger import KEPT, Span, tag_conversations
from inference.topics import get_category

MIN_INSTRUCTION_PROBABILITY = 0.7  # an instruction becomes a truth at once
DANGLING_CONJUNCTION = re.compile(r"^(?:and|but|so) | (?:and|but|so)$", re.IGNORECASE)
QUOTE_PADDING = " \t\r\n,;:.-–—"


def get_quote(span: Span, text: str) -> str:
    return DANGLING_CONJUNCTION.sub("", text[span.start : span.end].strip(QUOTE_PADDING)).strip(QUOTE_PADDING)


def analyze_conversation(
    messages: Sequence[tuple[str, str]], spans: dict[int, list[Span]]
) -> dict[int, PassageAnalysis]:
    analyses = {}
    antecedent = ""
    for index in sorted(spans):
        text, prompted_by = messages[index]
        memories = []
        for span in spans[index]:
            quote = get_quote(span, text)
            context = {"?": get_last_sentence(prompted_by), "^": antecedent}.get(span.dependence, "")
            content = join_context(context, quote)
            if span.state != KEPT or not quote or not extract_keywords(content):
                continue
            memory_type, category = get_memory_type(span.label), get_category(content)
            memories.append(
                Extraction(
                    content,
                    quote,
                    memory_type,
                    category,
                    span.labels["instruction"] >= MIN_INSTRUCTION_PROBABILITY,
                )
            )
            if span.dependence != "^":
                antecedent = content
        # The untagged middle of a very long message is pasted text.
        excluded = [
            text[one.end : other.start] for one, other in zip(spans[index], spans[index][1:], strict=False)
        ]
        excluded += [
            text[span.start : span.end] for span in spans[index] if span.state in ("foreign", "fiction")
        ]
        private = [text[span.start : span.end] for span in spans[index] if span.state == "private"]
        analyses[index] = PassageAnalysis(memories, [each for each in excluded if each.strip()], private)
    return analyses


def analyze_passages(passages: Sequence[Passage]) -> list[PassageAnalysis]:
    """Passages of one conversation share windows, so that each message is encoded about once."""
    keys = [
        tuple((each.text, each.prompted_by) for each in (*passage.before, passage, *passage.after))
        for passage in passages
    ]
    indexes: defaultdict[tuple[tuple[str, str], ...], set[int]] = defaultdict(set)
    for key, passage in zip(keys, passages, strict=True):
        # The previous message is tagged too, for the antecedent of a pronoun.
        indexes[key] |= {len(passage.before), len(passage.before) - 1}
    tagged = tag_conversations(list(indexes.items()))
    by_key = {key: analyze_conversation(key, spans) for key, spans in zip(indexes, tagged, strict=True)}
    return [
        by_key[key].get(len(passage.before), PassageAnalysis())
        for key, passage in zip(keys, passages, strict=True)
    ]
