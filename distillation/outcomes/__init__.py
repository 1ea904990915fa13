"""Applying verdicts. These functions run under the owner's lock, on rows that were read under it."""
