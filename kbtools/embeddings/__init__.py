"""Phrase embeddings, their cache and nearest-neighbor search."""
