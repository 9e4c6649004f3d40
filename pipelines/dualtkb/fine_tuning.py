"""Teach the shipped model new relations from a few model-written pairs, and see what it learns and what it forgets.

python -m pipelines.dualtkb.fine_tuning [--only TASK]
"""

import csv
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import pandas as pd
import typer

import kbtools
from kbtools import Triple

DIRECTORY = Path(__file__).parent
COLUMNS = ["sentence", "head", "relation", "tail"]


def read_cases() -> pd.DataFrame:
    """A task's `train` pairs, `new` ones like them, and `other` facts on its subject."""
    small_tasks = pd.read_csv(DIRECTORY / "few_pairs.tsv", sep="\t", quoting=csv.QUOTE_NONE)
    large_task = pd.read_csv(DIRECTORY / "new_relations.tsv", sep="\t", quoting=csv.QUOTE_NONE)
    large_task = large_task.assign(task="three", part=["train" if row < 200 else "new" for row in large_task.index])
    other_facts = small_tasks[(small_tasks.task == "Repels") & (small_tasks.part == "other")].assign(task="three")
    return pd.concat([small_tasks, large_task, other_facts])


def main(only: str = "") -> None:
    for task, rows in read_cases().groupby("task"):
        if only not in ("", task):
            continue
        train_rows = rows[rows.part == "train"]
        start_time = time.monotonic()
        with TemporaryDirectory() as directory:
            train_rows[COLUMNS].to_csv(pairs := Path(directory, "pairs.csv"), index=False)
            model = kbtools.train(Path(directory, "model"), pairs=pairs, init="default")
        print(f"{task}: {len(train_rows)} pairs in {time.monotonic() - start_time:.0f} s")
        for part, test_rows in rows[rows.part != "train"].groupby("part"):
            predictions = [[path.triples[0] for path in paths] for paths in model.text_to_paths(test_rows.sentence)]
            references = map(Triple._make, test_rows[COLUMNS[1:]].to_numpy())
            accuracy = fmean(
                any(kbtools.agree(triple, reference) for triple in triples)
                for triples, reference in zip(predictions, references, strict=True)
            )
            new_relations = set(train_rows.relation)
            new_share = fmean(any(triple.relation in new_relations for triple in triples) for triples in predictions)
            print(f"  {part}: {accuracy:.0%} correct; {new_share:.0%} given a new relation")


if __name__ == "__main__":
    typer.run(main)
