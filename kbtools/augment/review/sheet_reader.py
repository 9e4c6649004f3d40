"""Reading a reviewed sheet."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kbtools.augment.candidates import Candidate, CandidateSource, build_candidates, get_text_column
from kbtools.augment.decisions import Verdict
from kbtools.augment.export.tables import DECISION_COLUMNS
from kbtools.augment.insertion import compute_candidate_id
from kbtools.augment.review.coercion import is_unedited
from kbtools.augment.row_record import RowRecord, matches_kb_signature
from kbtools.core.accounting import format_count, format_examples, report_omitted, report_warning
from kbtools.core.errors import InputError
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.io import read_rows
from kbtools.kb.rows import ReadOptions, TripleTable
from kbtools.language.names import Triple, format_triples, normalize_node_name


@dataclass(frozen=True)
class SheetRow:
    """A row with no `record` was typed, or written by version 0.1.0, and is identified by its names."""

    sheet_line: int
    candidate_id: str
    candidate: Candidate
    verdict: Verdict
    record: RowRecord | None
    is_edited: bool
    offered: str
    witness: str

    @property
    def is_unchanged(self) -> bool:
        """Whether the row has the triple and the verdict that its run gave it."""
        return self.record is not None and not self.is_edited and self.verdict == self.record.verdict


def read_sheet(kb: KnowledgeBase, path: Path, options: ReadOptions) -> list[SheetRow]:
    """Return the rows in the order of their run, and then those with no record."""
    table = read_rows(path, options)
    if "verdict" not in map(str.lower, table.table.column_names):
        raise InputError(path, "has no verdict column. Give the review.xlsx or decisions.tsv of a run.")
    record_columns = [name.lower() for name in table.table.column_names if re.fullmatch(r"(?i)record(_\d+)?", name)]
    records = _decode_records(table, record_columns)
    for signature in {record.kb_signature for record in records if record}:
        if not matches_kb_signature(kb, signature):
            problem = f"was made for another KB than {kb.name}. Give the KB that the run read, or the one it wrote."
            raise InputError(path, problem)
    candidates = build_candidates(table, [*DECISION_COLUMNS.split(), *record_columns])
    columns = {
        name: get_text_column(table, name) for name in ("verdict", "source", "line", "page", "offered", "witness")
    }
    rows = []
    for index, (candidate, record) in enumerate(zip(candidates, records, strict=True)):
        cells = {name: column[index] for name, column in columns.items()}
        if cells["verdict"].lower() not in Verdict:
            raise table.make_error(index, f'the verdict "{cells["verdict"]}" is none of {", ".join(Verdict)}.')
        rows.append(_build_row(kb, candidate, record, cells))
    _report_unused_input(path, rows)
    return sorted(rows, key=lambda row: (row.record is None, row.record.position if row.record else 0))


def _decode_records(table: TripleTable, column_names: Sequence[str]) -> list[RowRecord | None]:
    columns = [get_text_column(table, name) for name in column_names]
    records = []
    for index in range(len(table.table)):
        text = "".join(column[index] for column in columns)
        try:
            records.append(RowRecord.decode(text) if text else None)
        except ValueError as error:
            problem = "the record is damaged, or from a newer kbtools. Restore that cell, or clear it."
            raise table.make_error(index, problem) from error
    return records


def _build_row(kb: KnowledgeBase, candidate: Candidate, record: RowRecord | None, cells: dict[str, str]) -> SheetRow:
    sheet_line = candidate.line
    if cells["line"].isdecimal():
        page = int(cells["page"]) if cells["page"].isdecimal() else 0
        candidate = candidate._replace(source=cells["source"], line=int(cells["line"]), page=page)
    if candidate.model == CandidateSource.COMPLETER:
        candidate = candidate._replace(proposer=CandidateSource.COMPLETER)
    if record:
        triple = _restore_unedited_cells(kb, candidate.triple, record.displayed_triple)
        is_edited = triple != record.displayed_triple
        candidate = candidate._replace(triple=triple, sentence=record.fact["origin_sentence"] or "")
        candidate_id = record.fact["origin_id"]
    else:
        # With no `line` the row was typed. With one, only `offered` can show an edit.
        text = normalize_node_name(format_triples([candidate.triple]))
        is_edited = normalize_node_name(cells["offered"]) != text if cells["offered"] else not cells["line"]
        candidate_id = compute_candidate_id(cells["source"], cells["line"], cells["offered"] or text)
    if is_edited and (record or cells["offered"]):
        candidate = candidate._replace(model="", score=None)
    verdict = Verdict(cells["verdict"].lower())
    return SheetRow(sheet_line, candidate_id, candidate, verdict, record, is_edited, cells["offered"], cells["witness"])


def _restore_unedited_cells(kb: KnowledgeBase, cells: Triple, original: Triple) -> Triple:
    if cells.relation == kb.schema.canonical(original.relation):
        cells = cells._replace(relation=original.relation)
    return Triple(*(text if is_unedited(cell, text) else cell for cell, text in zip(cells, original, strict=True)))


def _report_unused_input(path: Path, rows: Sequence[SheetRow]) -> None:
    positions_by_sheet = defaultdict(set)
    new_columns = dict[str, None]()
    for row in rows:
        if row.record:
            new_columns |= {name: None for name, value in row.candidate.extras.items() if value not in (None, "")}
            if row.record.verdict != Verdict.REJECTED:
                positions_by_sheet[row.record.run, row.record.row_count].add(row.record.position)
    report_omitted(path, len(new_columns), "column", f"not part of the run's sheet ({format_examples(new_columns)})")
    for (run, row_count), positions in positions_by_sheet.items():
        if deleted_count := row_count - len(positions):
            message = "A deleted row neither adds nor removes a fact: mark it rejected to remove one"
            report_warning(path, f"lacks {format_count(deleted_count, 'row')} of run {run}. {message}")
