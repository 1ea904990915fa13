"""Lasting facts, with their evidence and history."""
