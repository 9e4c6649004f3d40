"""The public facade: fitting, loading, completing and scoring."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kbtools.completion import storage
from kbtools.completion.answers import (
    Answer,
    add_path_explanations,
    iter_new_rows,
    round_probability,
    select_answers,
)
from kbtools.completion.classifier import compute_classifier_features
from kbtools.completion.config import CompleterConfig, create_config
from kbtools.completion.context import QueryContext
from kbtools.completion.cross_encoder import rerank_with_cross_encoder
from kbtools.completion.features.extractor import select_feature_names
from kbtools.completion.graph_index import canonicalize_kb, compute_kb_hash
from kbtools.completion.inputs import link_descriptions, link_triples, parse_candidates, parse_triples
from kbtools.completion.predictor import MIN_RELATION_TRIPLE_COUNT, Ranking
from kbtools.completion.query import MASK, Query
from kbtools.completion.training import CompletionModel, train_model
from kbtools.core.arrow import FloatArray
from kbtools.core.cache import load_or_build
from kbtools.core.errors import require
from kbtools.core.files import StrPath, read_bytes
from kbtools.core.output import create_atomic_directory
from kbtools.graph.validation import validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.descriptions import drop_description_triples
from kbtools.language.names import Triple
from kbtools.nn.device import DeviceName, resolve_device

log = logging.getLogger(__name__)

ANSWERS_PER_RETRIEVAL_MULTIPLE = 40  # Retrieval widens once more for each this many answers requested.
MIN_DISCOVERY_QUERY_COUNT = 1000
MAX_DISCOVERY_QUERY_COUNT = 20_000
MIN_RERANKER_WEIGHT = 0.01


def fit_completer(
    kb: KnowledgeBase,
    *,
    valid: Iterable[tuple[str, str, str]] = (),
    candidates: Sequence[str] = (),
    descriptions: Mapping[str, str] | None = None,
    quick: bool = False,
    encoder: str | None = None,
    device: DeviceName = "auto",
) -> Completer:
    """Train a completer on a knowledge base.

    `valid` are true triples for model selection and calibration, and `candidates` are more phrases to rank.
    `descriptions` maps node names or IRIs to text, and overrides `rdfs:comment` and `skos:definition`.
    """
    validate_kb(kb)
    candidates = parse_candidates(candidates)
    descriptions_by_key = link_descriptions(kb, candidates, descriptions or {})
    subset = drop_description_triples(kb)
    model = train_model(
        subset,
        _create_default_config(subset, bool(descriptions_by_key), quick, encoder),
        valid_triples=parse_triples(kb, "valid", valid),
        extra_candidates=candidates,
        descriptions=descriptions_by_key,
        device=device,
    )
    return Completer(kb, model)


def _create_default_config(
    kb: KnowledgeBase, has_descriptions: bool, quick: bool, encoder: str | None = None
) -> CompleterConfig:
    feature_names = select_feature_names(has_descriptions=has_descriptions, has_proposals=not quick)
    return create_config(int(np.count_nonzero(~kb.generated)), feature_names, quick=quick, encoder=encoder)


@dataclass(repr=False)
class Completer:
    """Predicts the facts that a knowledge base lacks. Get one from `fit_completer` or `Completer.load`."""

    kb: KnowledgeBase
    model: CompletionModel
    plausible_only: bool = False  # The default of `complete`.

    @classmethod
    def load(cls, folder: StrPath | None, kb: KnowledgeBase, *, device: DeviceName = "auto") -> Completer:
        """Load the completer in the directory `folder`. With None, a quick one is fitted and cached."""
        validate_kb(kb)
        if folder is not None:
            path = Path(folder, storage.FILE_NAME)
            return cls(kb, storage.deserialize_model(read_bytes(path), kb, device, str(path)))

        def fit_model() -> CompletionModel:
            log.info("Fitting a quick completer. It is cached for next time.")
            return fit_completer(kb, quick=True, device=device).model

        subset = drop_description_triples(kb)
        descriptions = link_descriptions(kb, (), {})
        cache_key = (
            storage.FORMAT_VERSION,
            _create_default_config(subset, bool(descriptions), quick=True).model_dump(),
            compute_kb_hash(canonicalize_kb(subset)),
            sorted(descriptions.items()),
            kb.schema,
            resolve_device(device).type,
        )
        model = load_or_build(
            "completers",
            cache_key,
            fit_model,
            storage.serialize_model,
            lambda data: storage.deserialize_model(data, kb, device, "the cache"),
        )
        return cls(kb, model, plausible_only=True)

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write the directory `folder`, as `fit-completer` does."""
        with create_atomic_directory(Path(folder), force=force) as temp_directory:
            (temp_directory / storage.FILE_NAME).write_bytes(storage.serialize_model(self.model))

    def can_judge(self, relation: str) -> bool:
        """Return whether the KB has enough triples of `relation` to predict or score others."""
        return relation in self.model.predictor.supported_relations

    def rank(
        self, queries: Sequence[Query], retrieval_multiplier: int = 1, *, use_cross_encoder: bool = True
    ) -> Iterator[Ranking]:
        """Yield the scored candidates of each query, in arbitrary order."""
        predictor, classifier, _ = self.model
        rankings = predictor.rank(predictor.add_proposals(queries), retrieval_multiplier)
        if not use_cross_encoder:
            return rankings
        # The judge gets less weight on a KB where it helped the classifier less.
        weight = classifier.judge_weight / max(classifier.mean_score_weight, MIN_RERANKER_WEIGHT)
        weight = float(np.clip(weight, 0, predictor.config.cross_encoder.max_weight))
        return rerank_with_cross_encoder(predictor, queries, rankings, weight)

    def complete(
        self, queries: Iterable[tuple[str, str, str]], *, top_k: int = 10, plausible_only: bool | None = None
    ) -> list[list[Answer]]:
        """For each triple with `?` for its head or tail, return the best answers that are not known facts, each with
        the probability that it is the missing one. A triple with no `?` gets its one `score`.

        `plausible_only` drops implausible answers. By default it is true only for `Completer.load(None, kb)`.
        """
        require(isinstance(top_k, int | np.integer), f"top_k must be an integer, got {top_k!r}.")
        require(top_k >= 1, f"top_k must be at least 1, got {top_k}.")
        triples = self._link_triples("queries", queries)
        results = [[_create_unsupported_answer(triple)] for triple in triples]
        indices = [index for index, triple in enumerate(triples) if self.can_judge(triple.relation)]
        full_indices = [index for index in indices if MASK not in triples[index].entities]
        masked_indices = [index for index in indices if MASK in triples[index].entities]
        for index, score in zip(full_indices, self._classify([triples[i] for i in full_indices]), strict=True):
            results[index] = [Answer(triples[index], score, "")]
        masked_queries = [Query.from_masked_triple(triples[index]) for index in masked_indices]
        if plausible_only is None:
            plausible_only = self.plausible_only
        answers_by_query = self._answer(
            masked_queries, top_k, self.kb, use_cross_encoder=True, plausible_only=plausible_only
        )
        for index, answers in zip(masked_indices, answers_by_query, strict=True):
            results[index] = answers
        return add_path_explanations(self.model.predictor.index.kb, results)

    def _link_triples(self, parameter: str, triples: Iterable[tuple[str, str, str]]) -> list[Triple]:
        return link_triples(self.kb, self.model.predictor.index.entities, parse_triples(self.kb, parameter, triples))

    def _answer(
        self,
        queries: list[Query],
        top_k: int,
        known_kb: KnowledgeBase,
        *,
        use_cross_encoder: bool,
        plausible_only: bool,
    ) -> list[list[Answer]]:
        results: list[list[Answer]] = [[] for _ in queries]
        retrieval_multiplier = 1 + top_k // ANSWERS_PER_RETRIEVAL_MULTIPLE
        rankings = self.rank(queries, retrieval_multiplier, use_cross_encoder=use_cross_encoder)
        for ranking, new_rows in iter_new_rows(known_kb, queries, rankings):
            index = ranking.query_index
            results[index] = select_answers(
                self.model.predictor, queries[index], ranking, new_rows, top_k, plausible_only
            )
        return results

    def score(self, triples: Iterable[tuple[str, str, str]]) -> list[float | None]:
        """Return the probability that each triple is true; None where its relation has too few examples."""
        return self._classify(self._link_triples("triples", triples))

    def _classify(self, triples: list[Triple]) -> list[float | None]:
        unique_triples = list(dict.fromkeys(triple for triple in triples if self.can_judge(triple.relation)))
        features = compute_classifier_features(self.model.predictor, unique_triples)
        probabilities = map(round_probability, self.model.classifier.predict_probabilities(features))
        scores = dict(zip(unique_triples, probabilities, strict=True))
        return [scores.get(triple) for triple in triples]

    def score_nodes(self, queries: Iterable[tuple[str, str, str]]) -> FloatArray:
        """Return a score for every node as the `?` of each query: [query, node], in the order of `kb.nodes`.

        Retrieved nodes have the scores that rank them. All others, known answers included, are below those, in the
        bi-encoder's order. A row is NaN where its relation has too few examples.
        """
        predictor = self.model.predictor
        entities = predictor.index.entities
        triples = self._link_triples("queries", queries)
        for triple in triples:
            require(MASK in triple.entities, f"Each of queries needs ? for its head or tail, got {tuple(triple)}.")
        rows = [row for row, triple in enumerate(triples) if self.can_judge(triple.relation)]
        masked_queries = [Query.from_masked_triple(triples[row]) for row in rows]
        entity_ids = np.array([entities.get_id(name) for name in self.kb.nodes.names.to_pylist()])
        node_scores = np.full((len(triples), len(entity_ids)), np.nan, np.float32)

        def get_bi_encoder_scores(context: QueryContext) -> FloatArray:
            return np.append(context.bi_encoder_scores, np.float32(-1))[entity_ids]

        for query_index, cosines in predictor.map_contexts(get_bi_encoder_scores, masked_queries):
            node_scores[rows[query_index]] = cosines
        for query_index, candidates, scores, _ in self.rank(masked_queries):
            reranked = np.full(len(entities) + 1, np.nan, np.float32)
            reranked[candidates.ids[candidates.ids >= 0]] = scores[candidates.ids >= 0]
            # Cosines are at most 1, so this offset puts them below every reranked score.
            fallback = node_scores[rows[query_index]] + scores.min(initial=0) - 2
            node_scores[rows[query_index]] = np.fmax(reranked[entity_ids], fallback)
        return node_scores

    def missing_facts(self, count: int) -> list[Answer]:
        """Return the likeliest missing facts, by querying the nodes of highest degree for the relations that they have.

        Generated facts don't count as known here, so a second call gives the same facts.
        """
        require(count >= 0, f"count must be at least 0, got {count}.")
        index = self.model.predictor.index
        kb = index.kb
        pairs = np.unique(np.column_stack([kb.head_ids, kb.relation_ids]), axis=0)
        query_count = min(max(MIN_DISCOVERY_QUERY_COUNT, 2 * count), MAX_DISCOVERY_QUERY_COUNT)
        pairs = pairs[np.argsort(-index.degrees[pairs[:, 0]], kind="stable")[:query_count]]
        queries = [Query(kb.nodes[node_id], kb.relations[relation_id], False) for node_id, relation_id in pairs]
        queries = [query for query in queries if self.can_judge(query.relation)]
        # Few of these answers are returned, and the filter of augmentation runs the judge on those.
        results = self._answer(queries, 2 + count // len(pairs), kb, use_cross_encoder=False, plausible_only=False)
        answers = [answer for query_answers in results for answer in query_answers if answer.score]
        answers.sort(key=lambda answer: -(answer.score or 0))
        return add_path_explanations(kb, [answers[:count]])[0]


def _create_unsupported_answer(triple: Triple) -> Answer:
    return Answer(triple, None, f"no answer: the KB has under {MIN_RELATION_TRIPLE_COUNT} {triple.relation} facts")
