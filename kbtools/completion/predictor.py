"""The link predictor: retrieval, feature extraction and reranking for batches of queries."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np

from kbtools.completion.bi_encoder import BiEncoder
from kbtools.completion.bi_encoder_index import BiEncoderIndex
from kbtools.completion.config import CompleterConfig
from kbtools.completion.context import QueryContext, iter_contexts
from kbtools.completion.features.extractor import FeatureExtractor
from kbtools.completion.graph_index import GraphIndex
from kbtools.completion.path_rules import PathRules
from kbtools.completion.query import MASK, Query
from kbtools.completion.reranker import Reranker
from kbtools.completion.retrieval import Candidates, retrieve_candidates
from kbtools.core.arrow import FloatArray
from kbtools.nn.device import DeviceName, map_in_threads
lazy from kbtools.dualtkb.model import DualTKB

QUERIES_PER_TASK = 1000
MAX_PROPOSAL_ANCHOR_WORD_COUNT = 29
MIN_RELATION_TRIPLE_COUNT = 3


class Ranking(NamedTuple):
    query_index: int
    candidates: Candidates
    scores: FloatArray  # [candidate]
    judge_logits: FloatArray  # [candidate]; NaN where the judge has not scored the candidate.


class LinkPredictor:
    """Methods that yield give each query's index, since queries are grouped by edge type and lose their order."""

    def __init__(
        self, config: CompleterConfig, index: GraphIndex, bi_encoder: BiEncoder, reranker: Reranker, device: DeviceName
    ) -> None:
        self.config = config
        self.index = index
        self.bi_encoder = BiEncoderIndex(bi_encoder, index)
        self.reranker = reranker
        self.device = device
        self.path_rules = PathRules(index.kb, index.graph, index.canonical_edge_types)
        self._extractor = FeatureExtractor(config.features.names)
        triple_counts = np.bincount(index.kb.relation_ids, minlength=len(index.kb.relations))
        is_supported = triple_counts >= MIN_RELATION_TRIPLE_COUNT
        self.supported_relations = frozenset(index.kb.relations.names.filter(is_supported).to_pylist())

    @cached_property
    def _dualtkb(self) -> DualTKB:
        return DualTKB.load(device=self.device)

    def add_proposals(self, queries: Sequence[Query]) -> list[Query]:
        """Return `queries` with DualTKB's completions, if the configuration asks for them."""
        queries = list(queries)
        top_k = self.config.retrieval.proposal_top_k
        relations = self._dualtkb.relations if top_k and queries else ()
        indices = [
            index
            for index, query in enumerate(queries)
            if query.relation in relations and len(query.anchor.split()) <= MAX_PROPOSAL_ANCHOR_WORD_COUNT
        ]
        if indices:
            completions = self._dualtkb.complete([queries[index].to_triple(MASK) for index in indices], top_k=top_k)
            for index, paths in zip(indices, completions, strict=True):
                position = 0 if queries[index].is_inverse else 1
                proposals = {path.nodes[position]: path.score or 0 for path in paths}
                queries[index] = queries[index]._replace(proposals=proposals)
        return queries

    def map_contexts[R](
        self, function: Callable[[QueryContext], R], queries: Sequence[Query], task_size: int = QUERIES_PER_TASK
    ) -> Iterator[tuple[int, R]]:
        """Yield each query's index and the result of `function` on its context."""
        index = self.index
        indices_by_type = defaultdict(list)
        relation_ids = index.kb.relations.find([query.relation for query in queries])
        for query_index, (query, relation_id) in enumerate(zip(queries, relation_ids, strict=True)):
            indices_by_type[int(index.canonical_edge_types[2 * relation_id + query.is_inverse])].append(query_index)
        get_vectors = index.entities.create_vector_lookup(
            name for query in queries for name in (query.anchor, *query.forced_candidates)
        )

        def run_task(task: tuple[int, Sequence[int]]) -> list[tuple[int, R]]:
            edge_type, query_indices = task
            task_queries = [queries[query_index] for query_index in query_indices]
            confidences = self.path_rules.compute_confidences(edge_type)
            contexts = iter_contexts(
                self.config, index, self.bi_encoder, task_queries, edge_type, confidences, get_vectors
            )
            return list(zip(query_indices, map(function, contexts), strict=True))

        tasks = [
            (edge_type, batch)
            for edge_type, query_indices in indices_by_type.items()
            for batch in batched(query_indices, task_size, strict=False)
        ]
        tasks.sort(key=lambda task: -len(task[1]))  # Longest first, to balance the threads.
        for results in map_in_threads(run_task, tasks, "Retrieving candidates"):
            yield from results

    def extract_features(
        self, queries: Sequence[Query], retrieval_multiplier: int = 1
    ) -> Iterator[tuple[int, tuple[Candidates, FloatArray]]]:
        """Yield each query's index, with its candidates and their features."""

        def extract(context: QueryContext) -> tuple[Candidates, FloatArray]:
            candidates = retrieve_candidates(context, retrieval_multiplier)
            return candidates, self._extractor.extract(context, candidates)

        return self.map_contexts(extract, queries, 1 + QUERIES_PER_TASK // retrieval_multiplier)

    def rank(self, queries: Sequence[Query], retrieval_multiplier: int = 1) -> Iterator[Ranking]:
        for query_index, (candidates, features) in self.extract_features(queries, retrieval_multiplier):
            yield Ranking(query_index, candidates, self.reranker.score(features), np.full(len(features), np.nan))
