"""The reranker's input features."""
