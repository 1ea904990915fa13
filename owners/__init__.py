"""Owners, their API keys and receipts, and the per-owner lock."""
