"""From ranked candidates to answers with explanations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, islice
from typing import NamedTuple

import numpy as np
import scipy.special

from kbtools.completion.config import PlausibilityConfig
from kbtools.completion.predictor import LinkPredictor, Ranking
from kbtools.completion.query import MASK, Query
from kbtools.completion.retrieval import Source
from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.graph.adjacency import get_csr_graph
from kbtools.graph.search import find_paths_batch
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker
from kbtools.language.names import Triple
from kbtools.language.phrase_keys import Slot

RANKINGS_PER_BATCH = 500  # A call of the linker has a high fixed cost.


class Answer(NamedTuple):
    """A completed or scored triple, with its probability and its explanation."""

    triple: Triple
    score: float | None  # None where there is no answer; `why` then gives the reason.
    why: str


def round_probability(probability: float) -> float:
    return float(f"{probability:.4g}")


def get_known_answers(kb: KnowledgeBase, query: Query, anchor_ids: IntArray) -> list[str]:
    """Return the answers that `kb` has for `query`, with any of `anchor_ids` as its anchor."""
    graph = get_csr_graph(kb)
    (relation_id,) = kb.relations.find([query.relation])
    edges = np.concatenate([graph.get_arcs(anchor_id) for anchor_id in anchor_ids])
    relation_ids, is_inverse = np.divmod(graph.edge_types[edges], 2)
    has_direction = (is_inverse == query.is_inverse) | kb.schema[query.relation].symmetric
    return kb.nodes.names.take(graph.targets[edges[(relation_ids == relation_id) & has_direction]]).to_pylist()


def iter_new_rows(
    kb: KnowledgeBase, queries: Sequence[Query], rankings: Iterable[Ranking]
) -> Iterator[tuple[Ranking, Iterator[int]]]:
    """Yield each ranking with its rows, best first, but for those that name a concept which is already present.

    The linker of `kb` decides whether a candidate is the anchor, a known answer or a better candidate.
    """
    linker = get_linker(kb)
    anchor_ids = linker.link_variants([query.anchor for query in queries])
    for batch in batched(rankings, RANKINGS_PER_BATCH, strict=False):
        groups = defaultdict[Slot, list[tuple[Ranking, list[str]]]](list)
        for ranking in batch:
            query = queries[ranking.query_index]
            excluded_names = [query.anchor, *get_known_answers(kb, query, anchor_ids[ranking.query_index])]
            groups[linker.get_slots(query.relation)[0 if query.is_inverse else 1]].append((ranking, excluded_names))
        for slot, group in groups.items():
            names = list({name for ranking, excluded in group for name in (*ranking.candidates.names, *excluded)})
            key_by_name = dict(zip(names, linker.compute_keys(names, slot).to_pylist(), strict=True))
            for ranking, excluded_names in group:
                yield ranking, _iter_distinct_rows(ranking, excluded_names, key_by_name)


def _iter_distinct_rows(ranking: Ranking, excluded_names: list[str], key_by_name: Mapping[str, str]) -> Iterator[int]:
    seen_keys = {key_by_name[name] for name in excluded_names}
    for row in np.argsort(-ranking.scores, kind="stable").tolist():
        if (key := key_by_name[ranking.candidates.names[row]]) not in seen_keys:
            seen_keys.add(key)
            yield row


def select_answers(
    predictor: LinkPredictor, query: Query, ranking: Ranking, new_rows: Iterable[int], top_k: int, plausible_only: bool
) -> list[Answer]:
    """Return the best answers among `new_rows`, or one record that says why there is none."""
    candidates = ranking.candidates
    probabilities = predictor.reranker.predict_probabilities(ranking.scores)
    rows = np.fromiter(islice(new_rows, max(top_k, predictor.config.cross_encoder.top_k)), int)
    if not len(rows):
        return [Answer(query.to_triple(MASK), None, "no answer: every candidate is known")]
    if plausible_only:
        rows = rows[find_plausible(probabilities[rows], ranking.judge_logits[rows], predictor.config.plausibility)]
    answers = []
    for row in rows[:top_k]:
        name = candidates.names[row]
        explanation = "proposed by DualTKB" if candidates.sources[row] & Source.DUALTKB else ""
        if (analogy_id := candidates.analogy_ids[row]) >= 0:
            head, relation, tail = query._replace(anchor=predictor.index.entities.names[analogy_id]).to_triple(name)
            explanation = f"like: {head} {predictor.index.kb.schema.wording(relation)} {tail}"
        answers.append(Answer(query.to_triple(name), round_probability(probabilities[row]), explanation))
    return answers or [Answer(query.to_triple(MASK), None, "no answer: no candidate is plausible")]


def find_plausible(probabilities: FloatArray, judge_logits: FloatArray, config: PlausibilityConfig) -> BoolArray:
    """Return which answers to one query are plausible. If the judge scored none, only `probabilities` count."""
    merits = probabilities
    is_accepted = np.ones(len(probabilities), bool)
    if not np.isnan(judge_logits).all():
        merits = probabilities * np.exp(judge_logits)
        is_accepted = scipy.special.expit(judge_logits) >= config.min_judge_probability
    is_accepted &= merits >= config.min_relative_merit * merits[is_accepted].max(initial=0)
    return is_accepted | (probabilities >= config.confident_probability)


def add_path_explanations(kb: KnowledgeBase, answers_by_query: list[list[Answer]]) -> list[list[Answer]]:
    """Append to each `why` the best path of up to two hops between the answer's entities."""
    answers = [answer for query_answers in answers_by_query for answer in query_answers]
    paths = find_paths_batch(kb, [answer.triple.entities for answer in answers], max_hops=2, top_k=1)
    path_texts = {index: f"path: {path.text}" for index, path in zip(paths.queries.tolist(), paths, strict=True)}

    def explain(index: int, answer: Answer) -> Answer:
        explanation = ". ".join(filter(None, [answer.why, path_texts.get(index)]))
        return answer if answer.score is None else answer._replace(why=explanation or "by its wording alone")

    explained = map(explain, range(len(answers)), answers, strict=True)
    return [[next(explained) for _ in query_answers] for query_answers in answers_by_query]
