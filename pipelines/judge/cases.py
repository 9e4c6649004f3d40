"""The development cases of the filter, and a judge that remembers its logits."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import kb_data
import kbtools
from kbtools import KnowledgeBase, Schema, Triple
from kbtools.augment.candidates import Candidate
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.models import JudgeScorer
from kbtools.augment.filtering.runner import create_context
from kbtools.augment.linking import link_candidates
from kbtools.core.arrow import FloatArray
from kbtools.core.cache import compute_file_hash, get_cache_directory

CASES_DIRECTORY = Path(__file__).parent


class CachingScorer(JudgeScorer):
    """Keeps every logit in the cache directory, under the hash of the judge's weights."""

    def __init__(self) -> None:
        super().__init__(Schema(), "auto")
        weights_hash = compute_file_hash(kb_data.JUDGE / "model.safetensors")
        self._path = get_cache_directory() / "judge_logits" / f"{weights_hash}.json"
        self._logits: dict[str, Any] = json.loads(self._path.read_text()) if self._path.exists() else {}

    def score_truth(self, triples: Sequence[Triple]) -> FloatArray:
        return self._look_up(super().score_truth, triples)

    def score_extractions(self, extractions: Sequence[tuple[str, Triple]]) -> FloatArray:
        return self._look_up(super().score_extractions, extractions)

    def compare(self, pairs: Sequence[tuple[Triple, Triple]]) -> FloatArray:
        return self._look_up(super().compare, pairs)

    def _look_up[T](self, score: Callable[[Sequence[T]], FloatArray], items: Sequence[T]) -> FloatArray:
        if missing_items := [item for item in items if json.dumps(item) not in self._logits]:
            self._logits |= zip(map(json.dumps, missing_items), score(missing_items).tolist(), strict=True)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps(self._logits))
        return np.array([self._logits[json.dumps(item)] for item in items])


class CaseSet(NamedTuple):
    """Candidates for one knowledge base, each with its expected verdict and the known triple that decides it."""

    group: str
    context: FilterContext
    verdicts: list[str]  # "novel" stands for accepted.
    witnesses: Sequence[Triple | None]

    def get_row(self, triple_id: int) -> int:
        return triple_id - self.context.index.candidate_ids.start


def read_cases(name: str) -> pd.DataFrame:
    return pd.read_csv(CASES_DIRECTORY / name, sep="\t", keep_default_na=False, dtype=str)


def get_triples(cases: pd.DataFrame, prefix: str = "") -> list[Triple]:
    return list(map(Triple, *(cases[prefix + role] for role in Triple._fields), strict=True))


def build_context(kb: KnowledgeBase, triples: Sequence[Triple], scorer: CachingScorer) -> FilterContext:
    candidates = [Candidate(triple, line) for line, triple in enumerate(triples, 1)]
    return replace(create_context(kb, candidates, link_candidates(kb, candidates), "auto"), scorer=scorer)


def load_case_sets(data_directory: Path, scorer: CachingScorer) -> Iterator[CaseSet]:
    """Yield the cases for ConceptNet-100K, the pairs that differ in the head, and the siblings of each domain."""
    cases = read_cases("cases.tsv")
    kb_path = data_directory / "cn100k/train.txt"
    rows = [line.split("\t") for line in kb_path.read_text(encoding="utf-8").splitlines()]
    known_triples = [Triple(head, relation, tail) for relation, head, tail, _ in rows]
    witnesses = [known_triples[int(line) - 1] if line else None for line in cases.witness_line]
    context = build_context(kbtools.load(kb_path), get_triples(cases), scorer)
    yield CaseSet("conceptnet", context, cases.verdict.tolist(), witnesses)

    cases = read_cases("heads.tsv")
    known_triples = get_triples(cases)
    context = build_context(
        KnowledgeBase.from_triples(known_triples), get_triples(cases.assign(head=cases.other)), scorer
    )
    yield CaseSet("heads", context, ["duplicate" if same == "1" else "novel" for same in cases.same], known_triples)

    for _, cases in read_cases("siblings.tsv").groupby("domain"):
        known_triples = get_triples(cases, "known_")
        context = build_context(KnowledgeBase.from_triples(known_triples), get_triples(cases), scorer)
        yield CaseSet("siblings", context, cases.verdict.tolist(), known_triples)
