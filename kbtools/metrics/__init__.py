"""Metrics for rankings, generated text, triples and graphs, and probability calibration."""
