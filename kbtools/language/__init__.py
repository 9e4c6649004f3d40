"""Name normalization and English morphology."""
