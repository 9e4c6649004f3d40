"""Scoring a model on pairs, in both directions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from kbtools.dualtkb.model import DualTKB
from kbtools.dualtkb.pairs import Pair
from kbtools.embeddings.embedder import Embedder
from kbtools.language.names import Triple
from kbtools.metrics.graphs import compute_graph_edit_distance
from kbtools.metrics.ranks import compute_ranking_metrics
from kbtools.metrics.text import compute_bert_score, compute_bleu, compute_rouge_l
from kbtools.metrics.triples import agree, compute_strict_triple_f1, compute_triple_f1

RANKED_TRANSLATIONS = 10


def evaluate_translation(model: DualTKB, pairs: Sequence[Pair], embedder: Embedder | None = None) -> dict[str, float]:
    """The metrics of docs/training.md. `embedder` gives BERTScore its hidden states."""
    predictions = predict_triples(model, pairs)
    references = [pair.triples for pair in pairs]
    metrics = compute_triple_f1(predictions, references)
    metrics["exact_f1"] = compute_triple_f1(predictions, references, threshold=1)["f1"]
    metrics |= {f"strict_{name}": value for name, value in compute_strict_triple_f1(predictions, references).items()}
    metrics["graph_edit_distance"] = fmean(map(compute_graph_edit_distance, predictions, references, strict=True))
    if factual_pairs := [pair for pair in pairs if pair.triples]:
        rankings = predict_triples(model, factual_pairs, RANKED_TRANSLATIONS)
        ranks = [
            _compute_filtered_rank(triple, ranking, pair.triples)
            for pair, ranking in zip(factual_pairs, rankings, strict=True)
            for triple in pair.triples
        ]
        sentences = [pair.sentence for pair in factual_pairs]
        single_references = [[sentence] for sentence in sentences]
        generated = model.paths_to_text([pair.triples for pair in factual_pairs])
        embedder = embedder or Embedder()
        metrics |= compute_ranking_metrics(ranks) | {
            "bleu_2": compute_bleu(generated, single_references, 2),
            "bleu_3": compute_bleu(generated, single_references, 3),
            "bleu_4": compute_multi_reference_bleu(factual_pairs, generated),
            "rouge_l": compute_rouge_l(generated, sentences),
            "bert_score": compute_bert_score(embedder.embed_pieces(generated), embedder.embed_pieces(sentences)),
        }
    return {name: round(value, 2) for name, value in metrics.items()}


def compute_multi_reference_bleu(pairs: Sequence[Pair], generated: Sequence[str]) -> float:
    """BLEU-4 with one hypothesis for each set of triples, whose references are all the sentences that state it."""
    hypotheses: dict[frozenset[Triple], str] = {}
    references = defaultdict(list)
    for pair, hypothesis in zip(pairs, generated, strict=True):
        triple_set = frozenset(pair.triples)
        hypotheses.setdefault(triple_set, hypothesis)
        references[triple_set].append(pair.sentence)
    return compute_bleu(list(hypotheses.values()), list(references.values()), 4)


def predict_triples(model: DualTKB, pairs: Sequence[Pair], n_best: int = 1) -> list[list[Triple]]:
    results = model.text_to_paths([pair.sentence for pair in pairs], n_best=n_best)
    return [[path.triples[0] for path in paths] for paths in results]


def _compute_filtered_rank(reference: Triple, ranking: Sequence[Triple], all_references: Sequence[Triple]) -> float:
    """The sentence's other references do not count against this one."""
    rank = 1
    for triple in ranking:
        if agree(triple, reference, 1):
            return rank
        if not any(agree(triple, other, 1) for other in all_references):
            rank += 1
    return math.inf
