"""The filter's checks, run within one knowledge base."""

import pandas as pd

from kbtools.augment.decisions import Verdict
from kbtools.augment.filtering.checks import create_model_checks, create_rule_checks
from kbtools.augment.filtering.domain import measure_everyday_share
from kbtools.augment.filtering.runner import create_context
from kbtools.augment.filtering.violations import Violation
from kbtools.core.progress import track_progress
from kbtools.judge.calibration import Calibration
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import format_triples
lazy from kbtools.nn.device import DeviceName, resolve_device

STRICTNESS = 0.25  # Under the default: a large knowledge base has many near misses.
COLUMNS = ["head", "relation", "tail", "verdict", "reason", "witness", "score"]
VERDICTS_BY_SEVERITY = [Verdict.CONTRADICTION, Verdict.IMPLAUSIBLE, Verdict.DUPLICATE]


def audit(kb: KnowledgeBase, *, reworded: bool = True, device: DeviceName = "auto") -> pd.DataFrame:
    """A row for each contradiction, cycle, self-loop and duplicate, under the last fact that is part of it.

    `reworded=False` runs only the checks that need no model.
    """
    checks = create_rule_checks()
    if reworded:
        resolve_device(device)
        calibration = Calibration.load()
        checks += create_model_checks(
            calibration, calibration.retrieval["audit"], STRICTNESS, measure_everyday_share(kb)
        )
    context = create_context(kb, [], [], device)
    index = context.index
    triple_ids = [triple_id for triple_id in range(index.known_count) if index.relates_concepts[triple_id]]
    # Several checks, or one check through several restatements, may find one conflict.
    conflicts: dict[tuple[frozenset[int], Verdict], Violation] = {}
    for check in track_progress(checks, "Checking"):
        for violation in check.find_violations(context, triple_ids):
            if violation.exceeds_threshold:
                member_ids = frozenset([violation.triple_id, *violation.evidence_ids])
                conflicts.setdefault((member_ids, violation.reason.verdict), violation)
    rows = []
    for violation in sorted(conflicts.values(), key=_rank_by_severity):
        triple = index.get_triple(violation.triple_id)
        message = violation.format_message(triple.relation)
        evidence = format_triples(map(index.get_triple, violation.evidence_ids))
        rows.append((*triple, str(violation.reason.verdict), message, evidence, round(violation.confidence, 3)))
    return pd.DataFrame(rows, columns=COLUMNS)


def _rank_by_severity(violation: Violation) -> tuple[int, float, int]:
    return VERDICTS_BY_SEVERITY.index(violation.reason.verdict), -violation.confidence, violation.triple_id
