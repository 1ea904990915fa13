"""Proposed changes to a truth that need the person's review or more evidence."""
