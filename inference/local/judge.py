"""The judge that needs no key: small models on this machine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from inference.judge import (
    Abstention,
    Appraisal,
    Claim,
    Comparison,
    Failure,
    JudgeContext,
    Pair,
    Passage,
    PassageAnalysis,
)
from inference.local.appraisal import appraise_statements
from inference.local.comparison import compare_pairs
from inference.local.extraction import analyze_passages
from inference.local.facts import replace_owner_name
from inference.local.language import is_english
from inference.local.runtime import release_free_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

NOT_ENGLISH = Abstention("The local judge reads only English.")


def run_on_english(
    function: Callable[[Sequence[Item]], Sequence[Result]],
    items: Sequence[Item],
    is_readable: Callable[[Item], bool],
    context: JudgeContext,
) -> list[Result | Abstention | Failure]:
    context.usage.calls += 1
    readable = [is_readable(item) for item in items]
    results = iter(function([item for item, flag in zip(items, readable, strict=True) if flag]))
    release_free_memory()
    return [next(results) if flag else NOT_ENGLISH for flag in readable]


def normalize_claim(claim: Claim, context: JudgeContext) -> Claim:
    return replace(claim, text=replace_owner_name(claim.text, context.owner_name))


class LocalJudge:
    name = "local"
    shortlist_size = 4

    def can_read(self, text: str) -> bool:
        return is_english(text)

    def compare(
        self, pairs: Sequence[Pair], context: JudgeContext
    ) -> list[Comparison | Abstention | Failure]:
        pairs = [
            replace(
                pair, existing=normalize_claim(pair.existing, context), new=normalize_claim(pair.new, context)
            )
            for pair in pairs
        ]
        return run_on_english(
            compare_pairs,
            pairs,
            lambda pair: is_english(pair.existing.text) and is_english(pair.new.text),
            context,
        )

    def appraise(
        self, claims: Sequence[Claim], context: JudgeContext
    ) -> list[Appraisal | Abstention | Failure]:
        texts = [normalize_claim(claim, context).text for claim in claims]
        return run_on_english(appraise_statements, texts, is_english, context)

    def extract(
        self, passages: Sequence[Passage], context: JudgeContext
    ) -> list[PassageAnalysis | Abstention | Failure]:
        return run_on_english(analyze_passages, passages, lambda passage: is_english(passage.text), context)
