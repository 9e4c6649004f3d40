"""Fit a set model's calibration to its own errors on development data, and print its scores there.

python -m pipelines.dualtkb.calibrate DATA MODEL [--write]
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from kbtools import DualTKB, Triple, agree
from kbtools.dualtkb.calibration import Calibration
from pipelines.dualtkb.dev_cases import DevCase, build_queries, extract_cases

THRESHOLDS = np.arange(0.3, 0.9, 0.05).round(2).tolist()
MIN_PRECISION = 85
MIN_INPUT_PRECISION = 75
INPUT_DATASETS = ("medical", "open relations", "verbs", "domains")
UNFITTED_DATASET = "held-out relations"  # FewRel labels one fact of each sentence, which would bias the fit.


class Scores(NamedTuple):
    precision: float
    recall: float


def fit_calibration(datasets: Mapping[str, Sequence[DevCase]]) -> Calibration:
    cases = [case for name, dataset in datasets.items() if name != UNFITTED_DATASET for case in dataset]
    features = [extraction.features for case in cases for extraction in case.extractions]
    labels = [label for case in cases for label in case.is_correct]
    return Calibration(dict.fromkeys(features[0], 0.0) | {"log_odds": 1.0}).fit(features, labels)


def score_thresholds(cases: Sequence[DevCase], calibration: Calibration) -> dict[float, Scores]:
    """The precision and recall, in percent, at each threshold."""
    predictions = []  # The probability of each distinct triple, and whether it is correct.
    reference_scores = []  # The probability of the best prediction for each reference.
    for references, extractions, is_correct in cases:
        scores: dict[tuple[Triple, bool], float] = {}
        for (triple, features), label in zip(extractions, is_correct, strict=True):
            scores[triple, label] = max(scores.get((triple, label), 0), calibration.predict_probability(features))
        predictions += [(score, label) for (_, label), score in scores.items()]
        reference_scores += [
            max((score for (triple, _), score in scores.items() if agree(triple, reference)), default=0)
            for reference in references
        ]
    probabilities, labels = np.array(predictions).reshape(-1, 2).T
    return {
        threshold: Scores(
            100 * labels[probabilities >= threshold].sum() / max(1, np.count_nonzero(probabilities >= threshold)),
            100 * float(np.mean(np.array(reference_scores) >= threshold)),
        )
        for threshold in THRESHOLDS
    }


def select_threshold(curves: Sequence[Mapping[float, Scores]], min_precision: float) -> float:
    """The lowest threshold that has `min_precision` on all of `curves`."""
    passing = (value for value in THRESHOLDS if all(curve[value].precision >= min_precision for curve in curves))
    return next(passing, THRESHOLDS[-1])


def main(data: Path, model_directory: Path, write: bool = False) -> None:
    model = DualTKB.load(model_directory)
    datasets = {name: extract_cases(model, queries) for name, queries in build_queries(data, model.relations).items()}
    calibration = fit_calibration(datasets)
    curves = {name: score_thresholds(cases, calibration) for name, cases in datasets.items()}
    print("threshold", *(f"{name}: P, R" for name in curves), sep="\t")
    for threshold in THRESHOLDS:
        print(threshold, *("{:.1f}, {:.1f}".format(*curve[threshold]) for curve in curves.values()), sep="\t")
    calibration = replace(
        calibration,
        threshold=select_threshold([curves["everyday"]], MIN_PRECISION),
        input_threshold=select_threshold([curves[name] for name in INPUT_DATASETS], MIN_INPUT_PRECISION),
    )
    print(calibration)
    if write:
        file = model_directory / "model.json"
        metadata = json.loads(file.read_text(encoding="utf-8")) | {"calibration": asdict(calibration)}
        file.write_text(json.dumps(metadata), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
