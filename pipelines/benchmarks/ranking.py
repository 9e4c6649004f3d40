"""The quality of path ranking."""

from pathlib import Path

import numpy as np

import kbtools
lazy from pipelines.fit_semantic_ranker import RankerTrainer


def evaluate_naturalness(data: Path) -> None:
    """How often each ranker prefers the path that crowd workers preferred. A tie counts half."""
    trainer = RankerTrainer(data)
    scores = np.array(kbtools.score_paths(trainer.kb, trainer.preferences.paths))
    print(f"structure: {trainer.preferences.compute_agreement(scores).mean():.1%}")
    print(f"semantic, cross-validated by path: {trainer.cross_validate():.1%}")


def evaluate_questions(data: Path) -> None:
    """On CommonsenseQA: the share of choices with a path, and the accuracy of the best path. Ties share the credit."""
    kb = kbtools.load(data / "graph/conceptnet_en.tsv")
    questions = kbtools.read_questions(data / "questions/commonsenseqa_dev.jsonl")
    choice_count = sum(len(question.choices) for question in questions)
    for ranker in (kbtools.StructureRanker(), kbtools.SemanticRanker()):
        best_paths = kbtools.question_paths(kb, questions, top_k=1, ranker=ranker).to_pandas()
        predictions = best_paths[best_paths.score == best_paths.groupby("id").score.transform("max")]
        accuracy = predictions.groupby("id").is_answer.mean().sum() / len(questions)
        coverage = len(best_paths) / choice_count
        print(f"{type(ranker).__name__}: {coverage:.1%} of choices have a path; accuracy {accuracy:.1%}")
