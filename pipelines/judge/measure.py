"""Measure the whole filter on the development cases.

python -m pipelines.judge.measure DATA [--strictness 0.5] [--show-errors]
"""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import typer

from kbtools.augment.filtering.checks import create_model_checks, create_rule_checks
from kbtools.augment.filtering.domain import measure_everyday_share
from kbtools.augment.filtering.resolver import resolve_decisions
from kbtools.augment.filtering.runner import run_checks
from kbtools.judge.calibration import Calibration
from kbtools.language.names import format_triples
from pipelines.judge.cases import CachingScorer, CaseSet, load_case_sets


def print_measurements(
    case_sets: Iterable[CaseSet], calibration: Calibration, strictness: float = 0.5, *, show_errors: bool = False
) -> None:
    rows = []
    for case_set in case_sets:
        everyday_share = measure_everyday_share(case_set.context.index.kb)
        checks = create_rule_checks()
        checks += create_model_checks(calibration, calibration.retrieval["filter"], strictness, everyday_share)
        decisions = resolve_decisions(run_checks(checks, case_set.context), case_set.context)
        for expected, decision in zip(case_set.verdicts, decisions, strict=True):
            row = {
                "group": case_set.group,
                "expected": expected,
                "actual": str(decision.verdict).replace("accepted", "novel"),
                "candidate": format_triples([decision.candidate.triple]),
                "evidence": format_triples(decision.evidence or filter(None, [decision.nearest])),
                "doubt": round(decision.doubt, 2),
            }
            rows.append(row)
    for group, results in pd.DataFrame(rows).groupby("group"):
        is_accepted = results.actual == "novel"
        is_novel = results.expected == "novel"
        is_correct = results.actual == results.expected
        print(f"\n{group}: precision {is_novel[is_accepted].mean():.1%}, recall {is_accepted[is_novel].mean():.1%},")
        print(f"right verdict {is_correct.mean():.1%}\n{pd.crosstab(results.expected, results.actual)}")
        if show_errors:
            print(results[~is_correct].sort_values(["expected", "actual"]).to_csv(sep="\t", index=False))


def main(data_directory: Path, strictness: float = 0.5, show_errors: bool = False) -> None:
    case_sets = load_case_sets(data_directory, CachingScorer())
    print_measurements(case_sets, Calibration.load(), strictness, show_errors=show_errors)


if __name__ == "__main__":
    typer.run(main)
