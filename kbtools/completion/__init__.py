"""Link prediction by retrieval and reranking, and triple classification.

A query flows through `context`, `retrieval`, `features`, `reranker` and `cross_encoder`. `predictor` chains these
stages, `training` fits them, and `completer` is the public facade.
"""
