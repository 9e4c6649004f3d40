"""Measure the share of true answers of `complete sample --top-k 3`, with and without the plausibility filter.

python -m pipelines.completion.answer_precision test
python -m pipelines.completion.answer_precision dev --min-judge-probability 0.95

The answers in `answer_labels.tsv` are model-labelled. Choose thresholds on `dev` only. An answer with no label counts
as false, and is printed so that it can be labelled.
"""

import csv
from pathlib import Path
from typing import Literal

import typer

import kbtools
from kbtools.completion.config import PlausibilityConfig
from kbtools.completion.query import Query
from kbtools.language.names import Triple

LABELS_PATH = Path(__file__).with_name("answer_labels.tsv")
DEFAULTS = PlausibilityConfig()
TOP_K = 3


def main(
    split: Literal["dev", "test"],
    min_judge_probability: float = DEFAULTS.min_judge_probability,
    confident_probability: float = DEFAULTS.confident_probability,
    min_relative_merit: float = DEFAULTS.min_relative_merit,
) -> None:
    with LABELS_PATH.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["split"] == split]
    queries = [Triple(row["head"], row["relation"], row["tail"]) for row in rows]
    labels = {
        Query.from_masked_triple(query).to_triple(answer): column == "true_answers"
        for query, row in zip(queries, rows, strict=True)
        for column in ("true_answers", "false_answers")
        for answer in row[column].split("|")
    }
    completer = kbtools.Completer.load(None, kbtools.load("sample"))
    thresholds = PlausibilityConfig(
        min_judge_probability=min_judge_probability,
        confident_probability=confident_probability,
        min_relative_merit=min_relative_merit,
    )
    predictor = completer.model.predictor
    predictor.config = predictor.config.model_copy(update={"plausibility": thresholds})
    for plausible_only in (False, True):
        results = completer.complete(queries, top_k=TOP_K, plausible_only=plausible_only)
        triples = [answer.triple for answers in results for answer in answers if answer.score is not None]
        for triple in triples:
            if triple not in labels:
                print("No label:", *triple, sep="\t")
        true_count = sum(labels.get(triple, False) for triple in triples)
        answered_count = sum(answers[0].score is not None for answers in results)
        print(
            f"{plausible_only=}: {true_count} of {len(triples)} answers are true ({true_count / len(triples):.0%}); "
            f"{answered_count} of {len(queries)} queries have an answer"
        )


if __name__ == "__main__":
    typer.run(main)
