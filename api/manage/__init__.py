"""Routes that require a manage key. Their changes are attributed to the person."""
