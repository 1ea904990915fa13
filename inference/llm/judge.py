"""The judge that prompts a model through a transport, and accepts only the answers that pass validation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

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
from inference.llm import prompts
from inference.llm.answers import (
    InvalidAnswerError,
    match_answers,
    parse_analysis,
    parse_appraisal,
    parse_comparison,
)
from inference.llm.batches import MAX_COMPARISON_ITEMS, MAX_ITEMS, BatchLimits, run_batches
from inference.llm.conversations import (
    get_conversation,
    remove_context,
    serialize_conversations,
    split_passage,
)
from inference.llm.tokens import estimate_tokens
from inference.llm.transport import REFUSAL_MESSAGE, StructuredRequest, Transport
from inference.llm.wording import verify_analysis, verify_appraisal, verify_comparison

MIN_SHORTLIST_SIZE = 8
MAX_SHORTLIST_SIZE = 60
CONTEXT_TOKENS_PER_SHORTLIST_ENTRY = 400
OUTPUT_TOKENS_PER_ITEM = 150
# Extraction copies much of its input into the response, so the output limit bounds a batch too.
MAX_PASSAGE_TOKENS = 12_000


class LLMJudge:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.name = transport.judge_name
        shortlist_size = transport.context_tokens // CONTEXT_TOKENS_PER_SHORTLIST_ENTRY
        self.shortlist_size = min(max(shortlist_size, MIN_SHORTLIST_SIZE), MAX_SHORTLIST_SIZE)

    def can_read(self, text: str) -> bool:
        return True

    def compare(
        self, pairs: Sequence[Pair], context: JudgeContext
    ) -> list[Comparison | Abstention | Failure]:
        limits = self._get_limits(prompts.COMPARE, MAX_COMPARISON_ITEMS)
        return [*run_batches(pairs, partial(self._request_comparisons, context=context), limits)]

    def appraise(
        self, claims: Sequence[Claim], context: JudgeContext
    ) -> list[Appraisal | Abstention | Failure]:
        limits = self._get_limits(prompts.APPRAISE, MAX_ITEMS)
        return [*run_batches(claims, partial(self._request_appraisals, context=context), limits)]

    def extract(
        self, passages: Sequence[Passage], context: JudgeContext
    ) -> list[PassageAnalysis | Abstention | Failure]:
        limits = self._get_limits(prompts.EXTRACT, MAX_ITEMS)
        # At least half of the input is left for the conversation context.
        passage_limits = BatchLimits(limits.max_items, min(limits.max_tokens // 2, MAX_PASSAGE_TOKENS))
        request_analyses = partial(self._request_analyses, max_tokens=limits.max_tokens, context=context)
        analyze = partial(run_batches, request_answers=request_analyses, limits=passage_limits)
        chunk_lists = [split_passage(passage, passage_limits.max_tokens) for passage in passages]
        chunks = [chunk for chunk_list in chunk_lists for chunk in chunk_list]
        results = dict(zip(chunks, analyze(chunks), strict=True))

        # A message that the model refuses would also fail every passage that has it as context.
        refused = [chunk for chunk in chunks if _is_refusal(results[chunk]) and (chunk.before or chunk.after)]
        messages = [message for chunk in refused for message in get_conversation(chunk)]
        message_results = zip(messages, analyze(messages), strict=True)
        if refused_texts := {message.text for message, result in message_results if _is_refusal(result)}:
            retried = [chunk for chunk in refused if chunk.text not in refused_texts]
            retry_results = analyze([remove_context(chunk, refused_texts) for chunk in retried])
            results.update(zip(retried, retry_results, strict=True))
        return [_merge_analyses(results[chunk] for chunk in chunk_list) for chunk_list in chunk_lists]

    def _get_limits(self, system_prompt: str, max_items: int) -> BatchLimits:
        """Divide the context that `system_prompt` leaves equally between input and output."""
        max_tokens = (self.transport.context_tokens - estimate_tokens(system_prompt)) // 2
        return BatchLimits(min(max_items, max_tokens // OUTPUT_TOKENS_PER_ITEM), max_tokens)

    def _request_comparisons(self, pairs: list[Pair], context: JudgeContext) -> dict[Pair, Comparison]:
        # The most shared existing claims come first, so that their ids form one range.
        existing_claims = [claim for claim, _ in Counter(pair.existing for pair in pairs).most_common()]
        claims = dict(enumerate(dict.fromkeys(existing_claims + [pair.new for pair in pairs]), 1))
        claim_ids = {claim: claim_id for claim_id, claim in claims.items()}
        existing_ids: dict[int, list[int]] = {}
        for pair in pairs:
            existing_ids.setdefault(claim_ids[pair.new], []).append(claim_ids[pair.existing])
        items = [{"id": new_id, "existing_ids": _format_ranges(ids)} for new_id, ids in existing_ids.items()]
        payload = {"person": context.owner_name, "texts": _serialize_claims(claims), "items": items}
        request = StructuredRequest(prompts.COMPARE, payload, prompts.ComparisonResponse, [*existing_ids])
        response = self.transport.request_structured(request, context.usage)

        comparisons = {}
        new_claims = {new_id: claims[new_id] for new_id in existing_ids}
        for new_claim, answer in match_answers(new_claims, response.answers):
            related = {entry.existing_id: entry for entry in answer.related}
            if len(related) < len(answer.related) or not related.keys() <= claims.keys():
                continue
            for existing_id in existing_ids[answer.id]:
                with suppress(InvalidAnswerError):
                    pair = Pair(claims[existing_id], new_claim)
                    comparisons[pair] = verify_comparison(pair, parse_comparison(related.get(existing_id)))
        return comparisons

    def _request_appraisals(self, claims: list[Claim], context: JudgeContext) -> dict[Claim, Appraisal]:
        items = dict(enumerate(claims, 1))
        payload = {"person": context.owner_name, "items": _serialize_claims(items)}
        request = StructuredRequest(prompts.APPRAISE, payload, prompts.AppraisalResponse, [*items])
        response = self.transport.request_structured(request, context.usage)

        appraisals = {}
        for claim, answer in match_answers(items, response.answers):
            with suppress(InvalidAnswerError):
                appraisals[claim] = verify_appraisal(claim, parse_appraisal(answer))
        return appraisals

    def _request_analyses(
        self, passages: list[Passage], max_tokens: int, context: JudgeContext
    ) -> dict[Passage, PassageAnalysis]:
        items = dict(enumerate(passages, 1))
        payload = {"person": context.owner_name, "conversations": serialize_conversations(items, max_tokens)}
        request = StructuredRequest(prompts.EXTRACT, payload, prompts.ExtractionResponse, [*items])
        response = self.transport.request_structured(request, context.usage)

        analyses = {}
        for passage, answer in match_answers(items, response.answers):
            with suppress(InvalidAnswerError):
                analyses[passage] = verify_analysis(passage, parse_analysis(answer, passage.text))
        return analyses


def _serialize_claims(claims: Mapping[int, Claim]) -> list[dict[str, object]]:
    return [
        {"id": claim_id, "category": claim.category, "text": claim.text}
        | ({"is_truth": True} if claim.is_truth else {})
        for claim_id, claim in claims.items()
    ]


def _format_ranges(ids: Iterable[int]) -> str:
    """Format [1, 2, 3, 7] as "1-3,7"."""
    groups = groupby(enumerate(sorted(ids)), lambda entry: entry[1] - entry[0])
    runs = [[value for _, value in group] for _, group in groups]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _is_refusal(result: object) -> bool:
    return result == Failure(REFUSAL_MESSAGE)


def _merge_analyses(chunk_results: Iterable[PassageAnalysis | Failure]) -> PassageAnalysis | Failure:
    merged = PassageAnalysis()
    for result in chunk_results:
        if isinstance(result, Failure):
            return result
        merged.memories.extend(result.memories)
        merged.excluded.extend(result.excluded)
        merged.private.extend(result.private)
    return merged
