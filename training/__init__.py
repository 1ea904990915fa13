"""Scripts and examples that fit the shipped models. This package is not installed."""
