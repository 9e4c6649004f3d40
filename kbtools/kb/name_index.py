"""The names and aliases of a knowledge base's nodes, searchable at each level of normalization."""

from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import BoolArray, IntArray, combine_chunks, dictionary_encode, map_matching, to_mask
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.ontology import iris, terms
from kbtools.kb.vocabulary import MAX_SCANS_BEFORE_INDEXING
from kbtools.language.inflection import is_common_word
from kbtools.language.phrase_keys import KeyLevel, PhraseKeys, compute_concept_keys, split_words

MIN_CAPITALIZED_SHARE = 2 / 3
NOT_FOUND = -1
AMBIGUOUS = -2
STYLE_SAMPLE_SIZE = 2000  # Nodes or triples, from which the naming conventions of a KB are estimated.
BINARY_SEARCH_COST = 50  # Of one query, in scanned keys.


class Priority(IntEnum):
    """The kinds of entry, from the highest priority to the lowest."""

    NAME = 0
    ALIAS = 1
    LOCAL_NAME = 2  # Of an IRI whose label names the node.
    LITERAL = 3


class KeyColumn:
    """A column of keys, which is scanned for the first few searches and then sorted."""

    def __init__(self, keys: pa.Array) -> None:
        self.keys = keys
        self._search_count = 0

    @cached_property
    def _sorted(self) -> tuple[IntArray, pa.Array]:
        order = pc.sort_indices(self.keys).to_numpy().astype(np.int32)
        return order, self.keys.take(order)

    def find(self, queries: pa.Array) -> tuple[IntArray, IntArray]:
        """Return the indices of the keys that equal one of the distinct `queries`, and the index of that query."""
        self._search_count += 1
        if self._search_count <= MAX_SCANS_BEFORE_INDEXING or len(queries) * BINARY_SEARCH_COST > len(self.keys):
            query_indices = pc.index_in(self.keys, queries)
            return np.flatnonzero(to_mask(pc.is_valid(query_indices))), query_indices.drop_null().to_numpy()
        order, sorted_keys = self._sorted
        starts, stops = (
            pc.search_sorted(sorted_keys, queries, side=side).to_numpy().astype(np.int64) for side in ("left", "right")
        )
        query_indices = np.repeat(np.arange(len(queries)), stops - starts)
        offsets = np.arange(len(query_indices)) - np.searchsorted(query_indices, query_indices)
        return order[starts[query_indices] + offsets], query_indices


class NameIndex:
    """One entry for each node's name and each alias. The keys of the entries are computed on first use."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._key_columns: dict[KeyLevel, KeyColumn] = {}
        # An IRI identifies its resource whatever the name. One that was minted from a name does not.
        is_minted = to_mask(pc.match_substring_regex(kb.nodes.terms, r"[/#:]c/([^/]+/)?[^/]+>$"))
        self.is_resource = to_mask(pc.match_substring_regex(kb.nodes.terms, "^[<_]")) & ~is_minted
        is_literal = to_mask(pc.starts_with(kb.nodes.terms, '"'))
        is_concept = ~terms.find_metadata_nodes(kb)
        name_ids = np.flatnonzero(is_concept & ~is_literal)
        literal_ids = np.flatnonzero(is_concept & is_literal)
        groups = [
            (Priority.NAME, name_ids, kb.nodes.names.take(name_ids)),
            (Priority.ALIAS, *terms.find_aliases(kb)),
            (Priority.ALIAS, *_find_secondary_labels(kb)),
            (Priority.LOCAL_NAME, *_find_local_names(kb, is_concept & self.is_resource)),
            (Priority.LITERAL, literal_ids, kb.nodes.names.take(literal_ids)),
        ]
        self.names = pa.concat_arrays([names for _, _, names in groups])
        self._inflect_capitalized = _capitalizes_common_nouns(kb.nodes.names.take(name_ids[:STYLE_SAMPLE_SIZE]))
        self._keys = PhraseKeys(self.names, inflect_capitalized=self._inflect_capitalized)
        self.node_ids = np.concatenate([node_ids for _, node_ids, _ in groups])
        self._priorities = np.concatenate(
            [np.full(len(node_ids), priority, np.int8) for priority, node_ids, _ in groups]
        )

    def compute_keys(self, phrases: pa.Array, level: KeyLevel) -> pa.Array:
        return compute_concept_keys(phrases, level, inflect_capitalized=self._inflect_capitalized)

    def get_key_column(self, level: KeyLevel) -> KeyColumn:
        """Return the keys of the entries."""
        if level not in self._key_columns:
            self._key_columns[level] = KeyColumn(self._keys[level])
        return self._key_columns[level]

    def find(
        self,
        phrases: pa.Array,
        level: KeyLevel,
        *,
        min_priority: Priority = Priority.LITERAL,
        prefer_base_form: bool = True,
        require_unique: bool = False,
    ) -> IntArray:
        """Return for each phrase the id of the best node with the same key, `NOT_FOUND` or `AMBIGUOUS`.

        Entries rank by priority, then by whether the name is the key itself, then by degree. A tie in priority
        between two resources or two aliases is ambiguous; with `require_unique`, every such tie is.
        """
        queries = dictionary_encode(self.compute_keys(phrases, level))
        entries, codes = self.get_key_column(level).find(queries.dictionary)
        is_eligible = self._priorities[entries] <= min_priority
        entries = entries[is_eligible]
        codes = codes[is_eligible]
        node_ids = self.node_ids[entries]
        priorities = self._priorities[entries]
        is_inflected = np.zeros(len(entries), bool)
        if prefer_base_form:
            is_inflected = to_mask(
                pc.not_equal(pc.utf8_lower(self.names.take(entries)), queries.dictionary.take(codes))
            )
        order = np.lexsort((-self._kb.degrees[node_ids], is_inflected, priorities, codes))
        matched_codes, first_indices = np.unique(codes[order], return_index=True)
        best = np.zeros(len(queries.dictionary), np.int64)
        best[matched_codes] = order[first_indices]
        results = np.full(len(queries.dictionary), NOT_FOUND, np.int32)
        results[matched_codes] = node_ids[best[matched_codes]]

        is_tie = (priorities == priorities[best[codes]]) & (node_ids != results[codes])
        is_distinct = require_unique | (priorities == Priority.ALIAS)
        is_distinct |= self.is_resource[node_ids] & self.is_resource[results[codes]]
        results[codes[is_tie & is_distinct]] = AMBIGUOUS
        return results[queries.indices.to_numpy()]


def _capitalizes_common_nouns(names: pa.Array) -> bool:
    """Return whether a KB writes "Bee" and "SeaOtter", so that a capital is no evidence of a proper name."""
    last_words = [split_words(name).split()[-1] for name in names.to_pylist() if name.isalpha()]
    if not any(map(str.istitle, last_words)):
        return False
    nouns = [word for word in last_words if is_common_word(word.lower())]
    return sum(map(str.istitle, nouns)) > MIN_CAPITALIZED_SHARE * len(nouns)


def _find_secondary_labels(kb: KnowledgeBase) -> tuple[IntArray, pa.Array]:
    """Return the node id and the text of each English rdfs:label that is not its node's name."""
    labels = kb.labels.filter(pc.match_substring_regex(kb.labels["label"], terms.ENGLISH_LITERAL))
    node_ids = combine_chunks(pc.index_in(labels["subject"], kb.nodes.terms))
    literals = combine_chunks(labels["label"])
    raw_texts = pc.replace_substring_regex(literals, r'^"|"[^"]*$', "")
    is_secondary = to_mask(pc.not_equal(raw_texts, kb.nodes.names.take(node_ids)))
    return node_ids.filter(is_secondary).to_numpy(), map_matching(literals.filter(is_secondary), "", iris.literal_text)


def _find_local_names(kb: KnowledgeBase, mask: BoolArray) -> tuple[IntArray, pa.Array]:
    """Return the id and the local name of each node in `mask` that has another name. OBO's is an id: GO:0005575."""
    node_ids = np.flatnonzero(mask)
    obo_ids = pc.replace_substring_regex(kb.nodes.terms.take(node_ids), r"(/obo/[A-Za-z]+)_(\w+>)$", r"\1:\2")
    local_names = pc.struct_field(pc.extract_regex(obo_ids, r"[/#](?P<local_name>[^/#]+)>$"), "local_name")
    is_distinct = to_mask(pc.not_equal(pc.utf8_lower(local_names), pc.utf8_lower(kb.nodes.names.take(node_ids))))
    return node_ids[is_distinct], local_names.filter(is_distinct)
