"""The fitted numbers that turn the judge's logits into the filter's decisions.

They are stored beside the judge's weights, and `python -m pipelines.judge.calibrate` refits them.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit

import kb_data
from kbtools.core.arrow import FloatArray

FORMAT_VERSION = 1
CALIBRATION_PATH = kb_data.JUDGE / "calibration.json"

type Features = Mapping[str, float]


class Thresholds(NamedTuple):
    """The confidence above which a violation counts, at `strictness` 0, 0.5 and 1."""

    lenient: float
    default: float
    strict: float

    def interpolate(self, strictness: float) -> float:
        return float(np.interp(strictness, (0, 0.5, 1), self))


@dataclass(frozen=True)
class Classifier:
    """A logistic regression over named features, which gives the probability of a violation."""

    coefficients: dict[str, float]
    intercept: float

    def predict(self, rows: Sequence[Features]) -> FloatArray:
        logits = [sum(weight * row[name] for name, weight in self.coefficients.items()) for row in rows]
        return expit(np.array(logits, float) + self.intercept)


@dataclass(frozen=True)
class RetrievalConfig:
    """How similar a triple must be to a query for the judge to compare the two."""

    min_head_similarity: float  # Cosine. It does not apply to a triple that has the query's tail.
    min_tail_similarity: float
    min_total_similarity: float  # The sum of the two cosines.


@dataclass(frozen=True)
class Calibration:
    classifiers: dict[str, Classifier]
    thresholds: dict[str, dict[str, Thresholds]]  # By check, and then for "everyday" and for "specialist" KBs.
    retrieval: dict[str, RetrievalConfig]  # For "filter" and for "audit".

    @staticmethod
    @cache
    def load() -> Calibration:
        """Return the calibration of the shipped judge."""
        document = json.loads(CALIBRATION_PATH.read_text(encoding="utf-8"))
        return Calibration(
            classifiers={name: Classifier(**fields) for name, fields in document["classifiers"].items()},
            thresholds={
                name: {domain: Thresholds(*values) for domain, values in by_domain.items()}
                for name, by_domain in document["thresholds"].items()
            },
            retrieval={name: RetrievalConfig(**fields) for name, fields in document["retrieval"].items()},
        )

    def compute_threshold(self, name: str, strictness: float, everyday_share: float) -> float:
        """Interpolate in both arguments, so that no small change of either changes many decisions."""
        everyday_threshold = self.thresholds[name]["everyday"].interpolate(strictness)
        specialist_threshold = self.thresholds[name]["specialist"].interpolate(strictness)
        return specialist_threshold + everyday_share * (everyday_threshold - specialist_threshold)

    def save(self, path: Path) -> None:
        document = {"format_version": FORMAT_VERSION, **asdict(self)}
        path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
