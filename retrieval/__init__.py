"""Ranking of truths and memories for a message, and the prompt built from the results."""
