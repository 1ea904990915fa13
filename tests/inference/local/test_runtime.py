import numpy as np

from inference.local import caching
from inference.local.relations import MAX_TOKENS, load_session, tokenize_pair
from inference.local.runtime import ENCODER, compute_softmax


def test_quantized_scores_do_not_depend_on_the_rest_of_the_batch():
    sequences = [
        tokenize_pair("Lives in Texas", "I might move to Ohio"),
        tokenize_pair("Has 1000000 XQZ!!!", "my cousin has none of those at all"),
    ]
    alone, in_batch = (
        compute_softmax(load_session().encode(batch)[0]) for batch in (sequences[:1], sequences)
    )
    np.testing.assert_allclose(alone, in_batch, atol=0.02)


def test_a_pair_is_truncated_as_the_tokenizer_does_it():
    tokenizer = ENCODER.load_tokenizer()
    tokenizer.enable_truncation(MAX_TOKENS)
    for new_length, existing_length in [(3, 5), (200, 5), (5, 200), (60, 200)]:
        new, existing = "new " * new_length + "one", "old " * existing_length + "one"
        assert tokenize_pair(existing, new) == tokenizer.encode(new, existing).ids


def test_caches_are_cleared_once_the_process_is_idle(monkeypatch):
    cache = caching.create_cache()
    with caching.clear_caches_when_idle():
        cache["I keep bees"] = 1
    [superseded_timer] = caching.idle_timers
    monkeypatch.setattr(caching, "IDLE_SECONDS", 0)
    with caching.clear_caches_when_idle():
        assert superseded_timer.finished.is_set() and len(cache) == 1
    caching.idle_timers[0].join()
    assert len(cache) == 0
