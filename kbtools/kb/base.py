"""The knowledge base: an immutable table of facts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
lazy import networkx as nx
lazy import pandas as pd
lazy import rdflib

from kbtools.core.accounting import format_count, format_examples, report_merged, report_warning
from kbtools.core.arrow import BoolArray, IntArray, combine_chunks, decode_dictionaries
from kbtools.core.errors import KBToolsError, UnknownNameError, require
from kbtools.core.files import StrPath
from kbtools.kb.encoded import EncodedGraph, find_shared_triples
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.kb.schema import Schema
from kbtools.kb.vocabulary import Vocabulary
from kbtools.language.names import Triple
lazy from kbtools.kb import summary
lazy from kbtools.kb.formats import graphs, rdf_reader, rdf_writer, records
lazy from kbtools.kb.formats.normalize import extract_facts, normalize_rows


class KnowledgeBase(EncodedGraph):
    """Facts as integer columns over a node table and a relation table.

    Repeated facts are merged, keeping the highest weight and all other values. `|`, `&`, `-` and `==` treat two
    knowledge bases as sets of facts. `in` takes a triple or a node, and `kb[…]` an index, a slice or a boolean mask.

    >>> kb = KnowledgeBase.from_triples([("Bee", "is_a", "insect"), ("bee", "IsA", "Insect")])
    >>> list(kb), "bee" in kb
    ([Triple(head='Bee', relation='IsA', tail='insect')], True)
    """

    @classmethod
    def from_rows(cls, rows: TripleTable) -> Self:
        """Like the constructor, but report the rows and spellings that were merged, and those that were not."""
        kb = cls(rows)
        report_merged(kb.name, len(rows.table) - len(kb), "row", "repeats of an earlier fact")
        reason = "same as another node's up to initial capitals, spacing, underscores or Unicode form"
        report_merged(kb.name, kb.nodes.merged_spelling_count, "spelling", reason)
        if groups := kb.nodes.find_case_variants():
            examples = format_examples(" and ".join(group) for group in groups)
            count = format_count(len(groups), "name")
            report_warning(kb.name, f"kept {count} as several nodes that differ in a capital inside a word: {examples}")
        return kb

    @classmethod
    def from_triples(
        cls, triples: Iterable[tuple[str, str, str]], *, language: str = "en", schema: Schema | StrPath | None = None
    ) -> Self:
        """From (head, relation, tail) triples; `language` and `schema` are as in `load`."""
        return cls(normalize_rows(records.from_triples(triples), ReadOptions.of(schema, language=language)))

    @classmethod
    def from_pandas(
        cls,
        frame: pd.DataFrame,
        *,
        columns: str | Sequence[str] | None = None,
        language: str = "en",
        schema: Schema | StrPath | None = None,
    ) -> Self:
        """Columns are found as in a file; the other parameters are as in `load`."""
        _require_type("frame", frame, pd.DataFrame)
        options = ReadOptions.of(schema, columns=columns, language=language)
        return cls.from_rows(extract_facts(records.from_frame(frame, options), options))

    @classmethod
    def from_networkx(
        cls,
        graph: nx.Graph,
        *,
        columns: str | Sequence[str] | None = None,
        language: str = "en",
        schema: Schema | StrPath | None = None,
    ) -> Self:
        """An edge's relation is its `relation`, `rel`, `label` or `type` attribute, or else its key."""
        _require_type("graph", graph, nx.Graph)
        options = ReadOptions.of(schema, columns=columns, language=language)
        return cls.from_rows(extract_facts(graphs.from_networkx(graph, "the graph", options), options))

    @classmethod
    def from_rdflib(cls, graph: rdflib.Graph, *, language: str = "en", schema: Schema | StrPath | None = None) -> Self:
        """As from an RDF file; `language` and `schema` are as in `load`."""
        _require_type("graph", graph, rdflib.Graph)
        return cls.from_rows(normalize_rows(rdf_reader.from_rdflib(graph), ReadOptions.of(schema, language=language)))

    def to_pandas(self) -> pd.DataFrame:
        """A row for each fact, with all its columns."""
        return decode_dictionaries(self.to_arrow()).to_pandas()

    def to_networkx(self) -> nx.MultiDiGraph:
        """Each fact is an edge, keyed by its relation, with its other columns as attributes."""
        return graphs.to_networkx(self)

    def to_rdflib(self, *, base_iri: str | None = None, provenance: bool = False) -> rdflib.Graph:
        """The RDF that `save` would write."""
        return rdf_writer.to_rdflib(self, base_iri, provenance)

    def stats(self) -> dict[str, Any]:
        """Counts of facts, nodes and relations, with the facts of each relation and the largest hubs."""
        return summary.compute_statistics(self)

    def node_ids(self, names: Collection[str]) -> IntArray:
        """The ids of concepts. An unknown one is an error, with suggestions."""
        return self._get_ids("concept", self.nodes, _to_name_list("concept", names))

    def relation_mask(self, names: Collection[str]) -> BoolArray:
        """Which entries of the relation table are among `names`."""
        requested_names = list(map(self.schema.canonical, _to_name_list("relation", names)))
        entry_names = self.relations.names.to_pylist()
        other_names = [name for name in requested_names if name not in self.schema and name not in entry_names]
        mask = np.array([name in requested_names for name in entry_names], bool)
        mask[self._get_ids("relation", self.relations, other_names)] = True  # IRIs.
        return mask

    def _get_ids(self, category: str, vocabulary: Vocabulary, names: list[str]) -> IntArray:
        ids = vocabulary.find(names)
        if (ids < 0).any():
            name = names[ids.argmin()]
            if iris := vocabulary.find_iris_by_name(name):
                choices = ", ".join(iris)
                raise KBToolsError(f'Several {category}s in {self.name} are called "{name}". Give one of {choices}.')
            raise UnknownNameError(category, name, self.name, vocabulary.suggest(name))
        return ids

    def select(self, facts: ArrayLike) -> KnowledgeBase:
        """The facts that a boolean mask marks, with the RDF labels of their nodes and relations."""
        # The index of a pandas mask gives each fact's position, even after its frame was sorted.
        mask = np.asarray(facts.sort_index() if hasattr(facts, "sort_index") else facts)
        is_valid = mask.shape == (len(self),) and (mask.dtype == bool or not len(self))
        problem = f"got {type(facts).__name__} of shape {mask.shape} and dtype {mask.dtype}"
        require(is_valid, f"facts must be a mask of {len(self)} booleans, one for each fact; {problem}.")
        return self if mask.all() else self._take(np.flatnonzero(mask))

    def _take(self, indices: IntArray) -> KnowledgeBase:
        table = self.to_arrow().take(indices)
        terms = [combine_chunks(table[name]) for name in TERM_COLUMNS if name in table.column_names]
        is_used = pc.is_in(self.labels["subject"], pa.chunked_array(terms, pa.string()))
        return KnowledgeBase(replace(self.rows(), table=table, labels=self.labels.filter(is_used)))

    def filter(
        self,
        *,
        relations: Collection[str] | None = None,
        exclude_relations: Collection[str] | None = None,
        nodes: Collection[str] | None = None,
        min_weight: float | None = None,
        generated: bool | None = None,
    ) -> KnowledgeBase:
        """The facts that satisfy every given condition. `nodes` keeps those whose head or tail is one of them."""
        mask = np.ones(len(self), bool)
        if relations is not None:
            mask &= self.relation_mask(relations)[self.relation_ids]
        if exclude_relations is not None:
            mask &= ~self.relation_mask(exclude_relations)[self.relation_ids]
        if nodes is not None:
            mask &= np.isin([self.head_ids, self.tail_ids], self.node_ids(nodes)).any(axis=0)
        if min_weight is not None:
            is_number = isinstance(min_weight, int | float | np.number) and not np.isnan(min_weight)
            require(is_number, f"min_weight must be a number, got {min_weight!r}.")
            mask &= self.weights >= min_weight
        if generated is not None:
            require(generated in (True, False), f"generated must be True, False or None, got {generated!r}.")
            mask &= self.generated == generated
        return self.select(mask)

    def __or__(self, other: KnowledgeBase) -> KnowledgeBase:
        if not isinstance(other, KnowledgeBase):
            return NotImplemented
        return KnowledgeBase(self.rows() + other.rows())

    def __and__(self, other: KnowledgeBase) -> KnowledgeBase:
        if not isinstance(other, KnowledgeBase):
            return NotImplemented
        return self.select(find_shared_triples(self, other))

    def __sub__(self, other: KnowledgeBase) -> KnowledgeBase:
        if not isinstance(other, KnowledgeBase):
            return NotImplemented
        return self.select(~find_shared_triples(self, other))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KnowledgeBase) and len(self) == len(other) and all(find_shared_triples(self, other))

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> Triple: ...
    @overload
    def __getitem__(self, key: slice | BoolArray | Sequence[bool] | pd.Series) -> KnowledgeBase: ...
    def __getitem__(self, key: Any) -> Triple | KnowledgeBase:
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            if not -len(self) <= key < len(self):
                raise IndexError(f"Index {key} is out of range for {format_count(len(self), 'fact')}.")
            relation = self.relations[self.relation_ids[key]]
            return Triple(self.nodes[self.head_ids[key]], relation, self.nodes[self.tail_ids[key]])
        if isinstance(key, slice):
            return self._take(np.arange(*key.indices(len(self))))
        hint = "For a node's facts, use filter(nodes=…)."
        require(np.ndim(key), f"The key must be an integer, a slice or a boolean mask, got {key!r}. {hint}")
        return self.select(key)

    def __iter__(self) -> Iterator[Triple]:
        return iter(self.rows().triples())

    def __contains__(self, item: str | tuple[str, str, str]) -> bool:
        if isinstance(item, str):
            return bool(self.nodes.find([item])[0] >= 0 or self.nodes.find_iris_by_name(item))
        is_triple = isinstance(item, tuple | list) and len(item) == 3 and all(isinstance(part, str) for part in item)
        require(is_triple, f"`in` takes a node's name or a (head, relation, tail) of strings, got {item!r}.")
        head, relation, tail = item
        head_id, tail_id = self.nodes.find([head, tail])
        (relation_id,) = self.relations.find([self.schema.canonical(relation)])
        return bool(
            ((self.head_ids == head_id) & (self.relation_ids == relation_id) & (self.tail_ids == tail_id)).any()
        )

    def __repr__(self) -> str:
        return f"<KnowledgeBase {self.name}: {summary.format_size(self)}>"

    def _repr_html_(self) -> str:
        return summary.render_html(self)


def _to_name_list(category: str, names: Collection[str]) -> list[str]:
    name_list = list(names) if isinstance(names, Iterable) and not isinstance(names, str | bytes) else [names]
    for name in name_list:
        if not isinstance(name, str):
            raise KBToolsError(f"A {category} is named by a string, got {name!r}.")
    return list(map(str, name_list))


def _require_type(parameter: str, value: object, expected_type: type) -> None:
    expected_name = f"{expected_type.__module__.partition('.')[0]}.{expected_type.__name__}"
    require(isinstance(value, expected_type), f"{parameter} must be a {expected_name}, got {type(value).__name__}.")
