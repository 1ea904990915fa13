"""Files in and out: our own format, and those of other systems."""
