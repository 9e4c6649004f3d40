"""The columnar representation of a knowledge base, on which the writers and the summary depend."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import BoolArray, FloatArray, IntArray, combine_chunks, to_mask
from kbtools.kb.merging import merge_duplicates
from kbtools.kb.ontology.axioms import infer_schema
from kbtools.kb.rows import TERM_COLUMNS, TripleTable
from kbtools.kb.vocabulary import Vocabulary
from kbtools.language.names import ROLES


class EncodedGraph:
    """Distinct triples as three id columns over a node table and a relation table, with their other columns."""

    def __init__(self, rows: TripleTable) -> None:
        self.name = rows.source
        self.schema = rows.schema
        self.labels = rows.labels
        self.rejected = rows.rejected
        self.reviews = rows.reviews
        self._indexes: dict[Hashable, Any] = {}
        self.nodes, self.relations, id_columns = encode_triples(rows.table)
        extra_names = [name for name in rows.table.column_names if name not in ROLES + TERM_COLUMNS]
        self.extras = {name: combine_chunks(rows.table[name]) for name in extra_names}
        if merged := merge_duplicates(compute_triple_codes(id_columns), self.extras):
            kept_rows, self.extras = merged
            id_columns = id_columns[:, kept_rows]
        id_columns.flags.writeable = False
        self.head_ids, self.relation_ids, self.tail_ids = id_columns
        self.schema = infer_schema(self, rows.schema)

    def __len__(self) -> int:
        return len(self.head_ids)

    def __getstate__(self) -> dict[str, Any]:
        # Indexes are rebuilt on demand, and some cannot be pickled.
        return vars(self) | {"_indexes": {}}

    def to_arrow(self) -> pa.Table:
        """A row for each fact. Names are dictionary-encoded, so nothing is copied."""
        parts = [(self.head_ids, self.nodes), (self.relation_ids, self.relations), (self.tail_ids, self.nodes)]
        names = [pa.DictionaryArray.from_arrays(ids, vocabulary.names) for ids, vocabulary in parts]
        columns = dict(zip(ROLES, names, strict=True)) | self.extras
        if self.nodes.has_terms or self.relations.has_terms:
            terms = [vocabulary.terms.take(ids) for ids, vocabulary in parts]
            columns |= zip(TERM_COLUMNS, terms, strict=True)
        return pa.table(columns)

    def rows(self) -> TripleTable:
        """The facts and the metadata, from which the constructor builds an equal knowledge base."""
        return TripleTable(self.name, self.to_arrow(), None, self.labels, self.schema, self.rejected, self.reviews)

    @cached_property
    def weights(self) -> FloatArray:
        """Each fact's weight; 1 where it has none."""
        return self.extras.get("weight", pa.nulls(len(self), pa.float64())).fill_null(1.0).to_numpy()

    @cached_property
    def degrees(self) -> IntArray:
        """How many facts each node is in."""
        return np.bincount(np.concatenate([self.head_ids, self.tail_ids]), minlength=len(self.nodes))

    @cached_property
    def generated(self) -> BoolArray:
        """Which facts were added by augmentation."""
        return to_mask(pc.is_valid(self.extras.get("origin_run", pa.nulls(len(self)))))

    def get_or_build_index[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Return the structure that is cached under `key`, calling `build` on first use."""
        if key not in self._indexes:
            self._indexes[key] = build()
        return self._indexes[key]

    def view(self, facts: BoolArray) -> Self:
        """Like `select`, but with the same node and relation tables, so that ids keep their meaning."""
        view = object.__new__(type(self))
        for name in ("name", "schema", "labels", "rejected", "reviews", "nodes", "relations"):
            setattr(view, name, getattr(self, name))
        view._indexes = {}
        view.head_ids = self.head_ids[facts]
        view.relation_ids = self.relation_ids[facts]
        view.tail_ids = self.tail_ids[facts]
        view.extras = {name: column.filter(facts) for name, column in self.extras.items()}
        return view


def encode_triples(table: pa.Table) -> tuple[Vocabulary, Vocabulary, IntArray]:
    """Return the node table, the relation table, and the ids of the rows as [head/relation/tail, row]."""
    names = [table[role] for role in ROLES]
    terms = [table[name] for name in TERM_COLUMNS if name in table.column_names]
    nodes, (head_ids, tail_ids) = Vocabulary.encode(names[::2], terms[::2], normalizes_names=True)
    relations, (relation_ids,) = Vocabulary.encode(names[1:2], terms[1:2], normalizes_names=False)
    return nodes, relations, np.stack([head_ids, relation_ids, tail_ids])


def compute_triple_codes(id_columns: IntArray) -> IntArray:
    """Return an integer for each row, equal for equal triples."""
    return np.asarray(np.ravel_multi_index(tuple(id_columns), id_columns.max(axis=1, initial=0) + 1))


def find_shared_triples(graph: EncodedGraph, other: EncodedGraph) -> BoolArray:
    """Return which triples of `graph` are in `other`.

    Two triples are compared by their RDF terms if both have them, and otherwise by name, so that a knowledge base
    equals its copy in a format without IRIs.
    """
    tables = [graph.to_arrow(), other.to_arrow()]

    def encode_both(column_names: tuple[str, ...]) -> list[IntArray]:
        both = pa.concat_tables(table.select(column_names) for table in tables)
        return np.split(compute_triple_codes(encode_triples(both)[2]), [len(graph)])

    name_codes, other_name_codes = encode_both(ROLES)
    is_shared = np.isin(name_codes, other_name_codes)
    if not (graph.nodes.has_terms and other.nodes.has_terms):
        return is_shared
    term_codes, other_term_codes = encode_both(ROLES + TERM_COLUMNS)
    other_has_terms = _have_global_terms(other)
    matches_term = np.isin(term_codes, other_term_codes[other_has_terms])
    matches_name = np.isin(name_codes, other_name_codes[~other_has_terms])
    return np.where(_have_global_terms(graph), matches_term | matches_name, is_shared)


def _have_global_terms(graph: EncodedGraph) -> BoolArray:
    """Return which triples join two IRIs or literals. A blank node's term is local to its file."""
    is_global = to_mask(pc.invert(pc.starts_with(graph.nodes.terms, "_:")))
    return is_global[graph.head_ids] & is_global[graph.tail_ids]
