"""Candidate triples, from a table or from a completer."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from kbtools.core.arrow import decode_dictionaries
from kbtools.core.errors import InputError
from kbtools.kb.formats.normalize import normalize_rows
from kbtools.kb.formats.records import from_triples
from kbtools.kb.io import read_rows
from kbtools.kb.rows import LABEL_COLUMN, TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.language.names import ROLES, Triple
from kbtools.tables.records import build_column
from kbtools.text.documents import Sentence
lazy from kbtools.completion.completer import Completer

PROVENANCE_COLUMNS = ("sentence", "model", "score")  # They become the origin of the fact.

type Terms = tuple[str | None, str | None, str | None]  # Of head, relation and tail, in N-Triples syntax.
NO_TERMS: Terms = (None, None, None)


class CandidateSource(StrEnum):
    TABLE = "table"
    TEXT = "text"
    SERVER = "server"
    COMPLETER = "completer"


class Candidate(NamedTuple):
    """A triple as it was proposed, with its provenance."""

    triple: Triple
    line: int
    source: str = ""  # The file.
    sentence: str = ""
    model: str = ""
    score: float | None = None  # The proposer's confidence. For text, a calibrated probability.
    proposer: CandidateSource = CandidateSource.TABLE
    page: int = 0  # As in `Sentence`.
    terms: Terms = NO_TERMS
    extras: Mapping[str, Any] = {}  # The other columns of its row, which the fact will carry.
    antecedent: str = ""  # The earlier sentence that names what `sentence` only refers to.

    @property
    def is_from_document(self) -> bool:
        return self.proposer in (CandidateSource.TEXT, CandidateSource.SERVER)

    def format_location(self) -> str:
        if self.is_from_document or not self.source:
            return Sentence(self.sentence, self.source, self.line, self.page).format_location()
        return f"{self.source}:{self.line}"


def read_candidates(triples: Path | Iterable[tuple[str, str, str]], options: ReadOptions) -> list[Candidate]:
    """Return a candidate for each row of a file in any format, or for each triple. Every column is kept.

    Rows that are labeled false are left out and reported, as they are in a knowledge base.
    """
    if not isinstance(triples, Path):
        return build_candidates(replace(normalize_rows(from_triples(triples), options), source=""))
    rows = read_rows(triples, options)
    if not len(rows.table):
        raise InputError(triples, "holds no triples.")
    return build_candidates(rows.drop_negatives())


def build_candidates(rows: TripleTable, ignored_columns: Iterable[str] = ()) -> list[Candidate]:
    reserved_columns = {*ROLES, *TERM_COLUMNS, *PROVENANCE_COLUMNS, LABEL_COLUMN, *ignored_columns}
    extra_columns = [name for name in rows.table.column_names if name.lower() not in reserved_columns]
    extra_rows = decode_dictionaries(rows.table.select(extra_columns)).to_pylist()
    sentences, models, scores = (get_text_column(rows, name) for name in PROVENANCE_COLUMNS)
    head_terms, relation_terms, tail_terms = (get_text_column(rows, name) for name in TERM_COLUMNS)
    candidates = []
    for index, (triple, line) in enumerate(zip(rows.triples(), rows.line_numbers.tolist(), strict=True)):
        extras = {name: to_json_value(value) for name, value in extra_rows[index].items()} if extra_columns else {}
        score = _parse_score(scores[index])
        if score is None and scores[index]:
            extras["score"] = scores[index]
        candidate = Candidate(
            triple,
            line,
            source=rows.source,
            sentence=sentences[index],
            model=models[index],
            score=score,
            terms=(head_terms[index] or None, relation_terms[index] or None, tail_terms[index] or None),
            extras=extras,
        )
        candidates.append(candidate)
    return candidates


def get_text_column(rows: TripleTable, name: str) -> list[str]:
    """Return the column `name`, in any case, as strings; empty strings if `rows` has no such column."""
    column_name = next((column for column in rows.table.column_names if column.lower() == name), None)
    if column_name is None:
        return [""] * len(rows.table)
    return ["" if value is None else str(value) for value in rows.column(column_name)]


def to_json_value(value: object) -> object:
    """Convert `value` as insertion would, so that a review sheet can store it."""
    return value if isinstance(value, str | int | float | None) else build_column([value])[0].as_py()


def _parse_score(text: str) -> float | None:
    try:
        score = float(text.replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None


def predict_candidates(completer: Completer, count: int) -> list[Candidate]:
    """Return the `count` most likely missing triples."""
    return [
        Candidate(answer.triple, rank, "", answer.why, "completer", answer.score, CandidateSource.COMPLETER)
        for rank, answer in enumerate(completer.missing_facts(count), 1)
    ]
