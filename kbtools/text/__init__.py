"""From sentences to concepts, pairs and paths."""
