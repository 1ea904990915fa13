"""The accuracy gate: one model-labelled history, end to end on the real local models."""

from collections import Counter
from pathlib import Path

from benchmarks.history_scoring import score_history

HISTORY_PATH = Path(__file__).parent / "data" / "sales_manager.json"


def test_accuracy_on_a_history_does_not_fall(db):
    counts = Counter(result.measure for result in score_history(HISTORY_PATH) if result.matches)
    # One below today's counts, because another processor can round a borderline score differently.
    assert counts["facts held"] >= 18
    assert counts["vital facts held"] == 3
    assert counts["repeated facts that are truths"] >= 4
    assert counts["questions answered"] >= 13
    assert counts["outdated facts still current"] <= 2
    assert counts["traps taken as facts"] <= 1
