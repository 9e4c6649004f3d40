"""Candidates from text: the relations to extract, DualTKB, and a language model on a server."""
