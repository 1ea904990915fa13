"""Messages and memories, with their statements, accesses, score and search index."""
