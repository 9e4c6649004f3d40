"""Errors, file input, atomic output, accounting, the cache, progress and execution."""
