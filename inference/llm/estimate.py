"""Estimates the calls and tokens that an import needs with a large-context model. It makes no request."""

from math import ceil

from inference.judge import Usage
from inference.llm import prompts
from inference.llm.batches import MAX_ITEMS

# Assumptions about ordinary English chat. Scripts such as Chinese take more tokens per character.
CHARACTERS_PER_TOKEN = 3.5
MEMORIES_PER_TURN = 0.5
MEMORY_CHARACTERS = 80
MEMORIES_PER_CALL = 50
PASSAGE_CHARACTERS_PER_CALL = 30_000
EXISTING_PER_CALL = 160  # the truths and earlier memories listed beside one call's new memories
APPRAISED_SHARE = 0.1
FRAME_TOKENS = 20  # the number, category and punctuation around an item, in a request or response
CONTEXT_TOKENS = 150  # the assistant's words before a turn
FINDING_TOKENS = 70  # a verdict or an extracted memory
THINKING_TOKENS = 2000  # per call


def estimate_usage(
    *, memories: int = 0, memory_characters: int = 0, turns: int = 0, turn_characters: int = 0
) -> Usage:
    """Calls and tokens to extract from the person's `turns`, then to weigh and promote every memory."""
    usage = Usage()

    def add_calls(calls: int, prompt: str, input_tokens: float, output_tokens: float) -> None:
        usage.calls += calls
        usage.input_tokens += ceil(calls * len(prompt) / CHARACTERS_PER_TOKEN + input_tokens)
        usage.output_tokens += ceil(calls * THINKING_TOKENS + output_tokens)

    extracted = ceil(turns * MEMORIES_PER_TURN)
    add_calls(
        ceil(max(turns / MAX_ITEMS, turn_characters / PASSAGE_CHARACTERS_PER_CALL)),
        prompts.EXTRACT,
        turn_characters / CHARACTERS_PER_TOKEN + turns * (FRAME_TOKENS + CONTEXT_TOKENS),
        turns * FRAME_TOKENS + extracted * FINDING_TOKENS,
    )
    if total := memories + extracted:
        entry_tokens = (
            memory_characters + extracted * MEMORY_CHARACTERS
        ) / total / CHARACTERS_PER_TOKEN + FRAME_TOKENS
        calls = ceil(total / MEMORIES_PER_CALL)
        entry_count = total + calls * min(total, EXISTING_PER_CALL)
        add_calls(
            calls,
            prompts.COMPARE,
            entry_count * entry_tokens + total * FRAME_TOKENS,
            total * (FRAME_TOKENS + FINDING_TOKENS / 2),
        )
        appraised = ceil(total * APPRAISED_SHARE)
        calls = ceil(appraised / MEMORIES_PER_CALL)
        add_calls(calls, prompts.APPRAISE, appraised * entry_tokens, appraised * FINDING_TOKENS)
        # A promoted fact is compared twice: as a draft with the truths, then as a truth with the memories.
        add_calls(
            2 * calls,
            prompts.COMPARE,
            2 * calls * min(total, EXISTING_PER_CALL) * entry_tokens,
            appraised * FINDING_TOKENS,
        )
    return usage
