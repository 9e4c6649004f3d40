"""The tables of a run."""

import pyarrow as pa

from kbtools.augment.candidates import CandidateSource
from kbtools.augment.decisions import Verdict
from kbtools.augment.row_record import RowRecord, compute_kb_signature
from kbtools.augment.run import Run
from kbtools.core.arrow import build_table
from kbtools.language.names import format_triples

DECISION_COLUMNS = (
    "line head relation tail verdict reason witness score source sentence "
    "nearest plausibility doubt model offered page id record"
)


def build_decision_table(run: Run) -> pa.Table:
    kb_signature = compute_kb_signature(run.kb)
    sheet_row_count = len(run.decision_records) - run.counts[Verdict.REJECTED]
    added_indices = set(run.added_indices)
    rows = []
    for index, (decision, fact) in enumerate(zip(run.decision_records, run.facts, strict=True)):
        candidate = decision.candidate
        triple = decision.displayed_triple
        reason = decision.reason
        if triple != candidate.triple:
            reason += f"; proposed as {format_triples([candidate.triple])}"
        record = RowRecord(run.run, kb_signature, sheet_row_count, index, decision.verdict, triple, fact)
        row = (
            candidate.line,
            *triple,
            str(decision.verdict),
            reason,
            format_triples(decision.evidence),
            decision.score,
            candidate.source,
            candidate.sentence,
            format_triples([decision.nearest] if decision.nearest else []),
            decision.plausibility and round(decision.plausibility, 3),
            round(decision.doubt, 2),
            candidate.model,
            format_triples([triple] if index in added_indices else []),
            str(candidate.page or ""),
            fact["origin_id"],
            record.encode(),
        )
        rows.append(row)
    return build_table(rows, DECISION_COLUMNS)


def build_silent_table(run: Run) -> pa.Table:
    rows = [(sentence.source, sentence.line, sentence.text, sentence.page or None) for sentence in run.silent]
    return build_table(rows, "source line sentence page")


def build_pair_table(run: Run) -> pa.Table:
    """A duplicate is included: its sentence states it, though the knowledge base already had it."""
    rows = {
        (decision.candidate.sentence, *decision.candidate.triple): None
        for decision in run.decision_records
        if decision.verdict in (Verdict.ACCEPTED, Verdict.DUPLICATE)
        and decision.candidate.sentence
        and decision.candidate.proposer != CandidateSource.COMPLETER
    }
    return build_table(list(rows), "sentence head relation tail")
