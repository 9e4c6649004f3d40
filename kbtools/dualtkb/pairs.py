"""The files that DualTKB reads: labelled sentences and passages, and paths to put into words."""

from collections.abc import Sequence
from itertools import accumulate
from operator import or_
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from kbtools.core.arrow import to_mask
from kbtools.core.errors import InputError, KBToolsError
from kbtools.core.files import StrPath, get_extension, read_json_lines
from kbtools.dualtkb.sources import Source, split_words
from kbtools.graph.paths import Path as GraphPath
from kbtools.kb.formats.normalize import get_required_column, normalize_rows
from kbtools.kb.io import read_columns, read_rows
from kbtools.kb.rows import ReadOptions
from kbtools.language.names import ROLES, Triple, normalize_node_name


class Pair(NamedTuple):
    """A sentence and the triples that it states."""

    sentence: str
    triples: list[Triple]


class Passage(BaseModel, extra="forbid", frozen=True):
    """Consecutive sentences and the triples that each states."""

    sentences: tuple[str, ...]
    triples: tuple[tuple[Triple, ...], ...]
    context: tuple[str, ...] = ()  # Earlier text, which is not labelled.
    relations: tuple[str, ...] = ()  # Input relations, by wording. One without a triple is a negative example.
    built_in: tuple[str, ...] | None = None  # The built-in relations that are labelled; by default, all.

    @classmethod
    def from_unaligned(cls, sentences: Sequence[str], triples: Sequence[Triple]) -> Passage:
        """Assign each triple to the sentence with most of its words, of those by which all its words have occurred."""
        sentence_words = list(map(_collect_words, sentences))
        seen_words = list(accumulate(sentence_words, or_))
        groups: list[list[Triple]] = [[] for _ in sentences]
        for triple in triples:
            tail_words = _collect_words(triple.tail)
            words = _collect_words(triple.head) | tail_words
            # The tail counts first, because a later sentence often has a pronoun for the head.
            overlaps = [
                (len(words & seen), len(tail_words & current), len(words & current))
                for seen, current in zip(seen_words, sentence_words, strict=True)
            ]
            groups[overlaps.index(max(overlaps))].append(triple)
        return cls(sentences=tuple(sentences), triples=tuple(map(tuple, groups)))

    def count_words(self) -> int:
        return sum(text.count(" ") + 1 for text in (*self.relations, *self.context, *self.sentences))

    def build_source(self) -> Source:
        return Source.from_text(self.sentences, self.context, {wording: wording for wording in self.relations})

    def list_labelled_relations(self, built_in_relations: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*self.relations, *(built_in_relations if self.built_in is None else self.built_in)]))


def _collect_words(text: str) -> set[str]:
    return {word for word in split_words(normalize_node_name(text)) if word[0].isalnum()}


def read_passages(file: StrPath, encoding: str | None = None) -> list[Passage]:
    passages = []
    for line, record in read_json_lines(Path(file), encoding).items():
        try:
            passage = Passage.model_validate(record)
        except ValidationError as error:
            detail = error.errors()[0]
            raise InputError(file, f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}.", line) from error
        if not passage.sentences or len(passage.triples) != len(passage.sentences):
            raise InputError(file, "expected one or more sentences, and a list in triples for each of them.", line)
        if not passage.relations and passage.built_in == ():
            raise InputError(file, "expected relations, since built_in is empty.", line)
        passages.append(passage)
    return passages


def read_sentence_pairs(file: StrPath, encoding: str | None = None) -> list[Pair]:
    """Rows with the same sentence are one pair. A sentence with no triple beside it states no fact."""
    rows = read_columns(Path(file), ReadOptions(encoding))
    if "sentence" not in rows.table.column_names or not len(rows.table):
        raise InputError(file, "expected the header sentence, head, relation, tail, and rows under it.")
    pairs: dict[str, list[Triple]] = {sentence: [] for sentence in get_required_column(rows, "sentence").to_pylist()}
    is_filled = [to_mask(pc.not_equal(rows.table[role].cast("string"), "")) for role in ROLES]
    facts = normalize_rows(rows.filter(is_filled[0] | is_filled[1] | is_filled[2]), ReadOptions())
    for sentence, triple in zip(get_required_column(facts, "sentence").to_pylist(), facts.triples(), strict=True):
        if triple not in pairs[sentence]:
            pairs[sentence].append(triple)
    return [Pair(*pair) for pair in pairs.items()]


def read_statements(file: Path, encoding: str | None = None) -> list[tuple[int, list[Triple]]]:
    """Each row of a triples file, or each path that `extract-paths` wrote as JSON Lines, with its line."""
    records = read_json_lines(file, encoding) if get_extension(file) == ".jsonl" else {}
    if not any("nodes" in record for record in records.values()):
        rows = read_rows(file, ReadOptions(encoding))
        return [(int(line), [triple]) for line, triple in zip(rows.line_numbers, rows.triples(), strict=True)]
    statements = []
    for line, record in records.items():
        try:
            path = GraphPath([*map(str, record["nodes"])], [*map(str, record["relations"])], record["forward"])
        except (KeyError, TypeError, KBToolsError) as error:
            raise InputError(file, "expected a path's nodes, relations and forward.", line) from error
        statements.append((line, path.triples))
    return statements
