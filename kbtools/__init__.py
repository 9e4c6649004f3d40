"""Knowledge-base completion: paths, text-path translation and filtered augmentation."""

lazy from kbtools.augment.audit import audit
lazy from kbtools.augment.pipeline import augment_kb
lazy from kbtools.augment.result import Augmentation
lazy from kbtools.augment.undo import undo
lazy from kbtools.completion.answers import Answer
lazy from kbtools.completion.completer import Completer, fit_completer
lazy from kbtools.completion.evaluation import evaluate_classification, evaluate_completion, rank_test_triples
lazy from kbtools.completion.likelihood_ranking import rank_by_likelihood
lazy from kbtools.completion.report import RankingReport
lazy from kbtools.core.errors import KBToolsError
lazy from kbtools.core.executor import cluster
lazy from kbtools.core.version import __version__ as __version__
lazy from kbtools.dualtkb.evaluation import evaluate_translation
lazy from kbtools.dualtkb.model import DualTKB
lazy from kbtools.dualtkb.pairs import Pair, read_sentence_pairs
lazy from kbtools.dualtkb.training.loop import train
lazy from kbtools.dualtkb.training.recipe import Recipe
lazy from kbtools.embeddings.embedder import Embedder
lazy from kbtools.graph.analysis import (
    components,
    degrees,
    neighbours,
    pagerank,
    relation_sequences,
    relation_stats,
    subgraph,
)
lazy from kbtools.graph.costs import PathFilter, StructureRanker
lazy from kbtools.graph.drawing import draw
lazy from kbtools.graph.paths import Path, Paths
lazy from kbtools.graph.ranking import Ranker, score_paths
lazy from kbtools.graph.sampling import sample_paths
lazy from kbtools.graph.search import find_paths, find_paths_batch, stream_paths
lazy from kbtools.judge.model import Judge
lazy from kbtools.kb.base import KnowledgeBase
lazy from kbtools.kb.descriptions import read_descriptions
lazy from kbtools.kb.download import download
lazy from kbtools.kb.io import load, read_labelled, save
lazy from kbtools.kb.linking import EntityLinker
lazy from kbtools.kb.schema import Relation, Schema
lazy from kbtools.kb.sparql import query
lazy from kbtools.language.morphology import lemma_key
lazy from kbtools.language.names import Triple
lazy from kbtools.metrics.triples import agree
lazy from kbtools.text.alignment import align
lazy from kbtools.text.documents import read_sentences
lazy from kbtools.text.grounding import ground
lazy from kbtools.text.question_files import Question, read_questions
lazy from kbtools.text.questions import ground_choices, question_paths, sentence_paths
lazy from kbtools.text.semantic import SemanticRanker
lazy from kbtools.text.subgraph_files import save_subgraphs
lazy from kbtools.text.subgraphs import choice_subgraphs

__all__ = [
    "Answer",
    "Augmentation",
    "Completer",
    "DualTKB",
    "Embedder",
    "EntityLinker",
    "Judge",
    "KBToolsError",
    "KnowledgeBase",
    "Pair",
    "Path",
    "PathFilter",
    "Paths",
    "Question",
    "Ranker",
    "RankingReport",
    "Recipe",
    "Relation",
    "Schema",
    "SemanticRanker",
    "StructureRanker",
    "Triple",
    "agree",
    "align",
    "audit",
    "augment_kb",
    "choice_subgraphs",
    "cluster",
    "components",
    "degrees",
    "download",
    "draw",
    "evaluate_classification",
    "evaluate_completion",
    "evaluate_translation",
    "find_paths",
    "find_paths_batch",
    "fit_completer",
    "ground",
    "ground_choices",
    "lemma_key",
    "load",
    "neighbours",
    "pagerank",
    "query",
    "question_paths",
    "rank_by_likelihood",
    "rank_test_triples",
    "read_descriptions",
    "read_labelled",
    "read_questions",
    "read_sentence_pairs",
    "read_sentences",
    "relation_sequences",
    "relation_stats",
    "sample_paths",
    "save",
    "save_subgraphs",
    "score_paths",
    "sentence_paths",
    "stream_paths",
    "subgraph",
    "train",
    "undo",
]
