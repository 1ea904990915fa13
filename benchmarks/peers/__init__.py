"""Iris Truths beside mem0 and the LangGraph store: same PostgreSQL, same embedder, HTTP on loopback."""
