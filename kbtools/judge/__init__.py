"""The cross-encoder that scores triples."""
