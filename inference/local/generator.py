"""The fact generator: a tuned T5 that words a statement as facts. Its output is unverified."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import prod

import numpy as np

from inference.local.casing import END_TOKEN, decode_text, encode_text
from inference.local.runtime import GENERATOR, Session, compute_softmax, map_batches

MAX_INPUT_TOKENS = 128
MAX_OUTPUT_TOKENS = 64
BATCH_TOKENS = 400
MIN_FACT_PROBABILITY = 0.23  # most facts below it are garbled
LOGIT_SCALE = 512**-0.5  # T5 scales by its hidden size when its embeddings are tied
START_TOKEN = 0
SEPARATOR_TOKEN = 117  # ";"
NO_FACTS = "none"


def build_revision_prompt(existing: str, new: str) -> str:
    return f"revise: {existing} | {new}"


def tokenize_prompt(prompt: str) -> list[int]:
    return [*encode_text(prompt)[:MAX_INPUT_TOKENS], END_TOKEN]


@cache
def load_sessions() -> tuple[Session, Session]:
    decoder = Session("generator_decoder", GENERATOR)  # the larger one first, for a lower peak of memory
    return Session("generator_encoder", GENERATOR), decoder


def decode_greedily(sequences: Sequence[Sequence[int]]) -> list[list[tuple[int, float]]]:
    """Return each output's tokens with their probabilities. One that is cut off lacks `END_TOKEN`."""
    encoder, decoder = load_sessions()
    embeddings, mask = encoder.embed_tokens(sequences)
    [source] = encoder.run(embeddings=embeddings, mask=mask)
    # The key-value cache, with the axes (layer and kind, batch, head, token, dimension).
    past = source[:, :, :, :0]
    outputs = [[(START_TOKEN, 1.0)] for _ in sequences]
    rows = np.arange(len(sequences))
    for _ in range(MAX_OUTPUT_TOKENS):
        embeddings, _ = decoder.embed_tokens([[outputs[row][-1][0]] for row in rows])
        logits, past = decoder.run(embeddings=embeddings, mask=mask, source=source, past=past)
        token_ids = logits.argmax(axis=1)
        probabilities = compute_softmax(logits * LOGIT_SCALE).max(axis=1)
        for row, token_id, probability in zip(rows, token_ids.tolist(), probabilities.tolist(), strict=True):
            outputs[row].append((token_id, probability))
        unfinished = token_ids != END_TOKEN
        if not unfinished.any():
            break
        if not unfinished.all():
            rows, mask, source, past = (
                rows[unfinished],
                mask[unfinished],
                source[:, unfinished],
                past[:, unfinished],
            )
    return [output[1:] for output in outputs]


def split_facts(output: Sequence[tuple[int, float]], prompt: str) -> Iterator[tuple[str, float]]:
    """Yield each complete fact with its probability."""
    start = 0
    for end, (token_id, _) in enumerate(output):
        if token_id in (SEPARATOR_TOKEN, END_TOKEN):
            fact = decode_text([token_id for token_id, _ in output[start:end]], prompt)
            if fact not in ("", NO_FACTS):
                yield fact[0].upper() + fact[1:], prod(value for _, value in output[start : end + 1])
            start = end + 1


def generate_facts(prompts: Sequence[str]) -> list[list[str]]:
    if not prompts:
        return []
    load_sessions()  # once, not in each thread
    outputs = map_batches(decode_greedily, [tokenize_prompt(prompt) for prompt in prompts], BATCH_TOKENS)
    return [
        list(
            dict.fromkeys(
                fact for fact, score in split_facts(output, prompt) if score >= MIN_FACT_PROBABILITY
            )
        )
        for prompt, output in zip(prompts, outputs, strict=True)
    ]
