"""The node table and the relation table of a knowledge base."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import SupportsIndex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from rapidfuzz import fuzz, process

from kbtools.core.arrow import BoolArray, IntArray, dictionary_encode, number_by_appearance, to_mask, to_string_array
from kbtools.language.names import (
    INNER_CAPITAL_PATTERN,
    compute_node_identities,
    normalize_node_name,
    normalize_node_names,
)

# Indexing a million names takes a second, which a command that looks up one pair should not pay.
MAX_SCANS_BEFORE_INDEXING = 8


@dataclass(eq=False)
class Vocabulary:
    """Names by id, as first spelled. An entry that came from RDF also has its term, in N-Triples syntax."""

    names: pa.Array
    terms: pa.Array
    normalizes_names: bool  # True for nodes. Relations are matched exactly.
    merged_spelling_count: int = 0
    _scan_count: int = field(default=0, init=False, repr=False)
    _full_indexes: dict[bool, dict[str, int]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def encode(
        cls, names: Sequence[pa.ChunkedArray], terms: Sequence[pa.ChunkedArray], *, normalizes_names: bool
    ) -> tuple[Vocabulary, IntArray]:
        """Assign ids to the values of the columns `names`, in order of appearance. The ids are [column, row]."""
        spellings, spelling_codes = _encode_jointly(names)
        entry_codes = spelling_codes
        merged_spelling_count = 0
        if normalizes_names and (identities := compute_node_identities(spellings)) is not spellings:
            representatives = _find_representatives(spellings, identities)
            merged_spelling_count = int(np.count_nonzero(representatives != np.arange(len(spellings))))
            entry_codes = representatives[spelling_codes]
        unique_terms, term_codes = _encode_jointly(terms)
        if len(unique_terms):
            # A term identifies its entry. A name with no term joins the first resource that has that name.
            has_term = term_codes >= 0
            is_resource = has_term & ~to_mask(pc.starts_with(unique_terms, '"'))[term_codes]
            resource_codes, resource_indices = np.unique(entry_codes[is_resource], return_index=True)
            default_term_codes = np.full(len(spellings), -1, np.int32)
            default_term_codes[resource_codes] = term_codes[is_resource][resource_indices]
            term_codes = np.where(has_term, term_codes, default_term_codes[entry_codes])
            entry_codes = np.where(term_codes >= 0, len(spellings) + term_codes, entry_codes)
            merged_spelling_count = 0
        ids, first_indices = number_by_appearance(entry_codes, len(spellings) + len(unique_terms))
        entry_terms = pa.nulls(len(first_indices), pa.string())
        if len(unique_terms):
            entry_terms = unique_terms.take(pa.array(term_codes[first_indices], mask=term_codes[first_indices] < 0))
        entry_names = spellings.take(spelling_codes[first_indices])
        vocabulary = cls(entry_names, entry_terms, normalizes_names, merged_spelling_count)
        return vocabulary, np.ascontiguousarray(ids.reshape(-1, len(names)).T)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, id: SupportsIndex) -> str:
        return self.names[id].as_py()

    def __reduce__(self) -> tuple[object, ...]:
        return Vocabulary, (self.names, self.terms, self.normalizes_names, self.merged_spelling_count)

    @property
    def has_terms(self) -> bool:
        return self.terms.null_count < len(self)

    @cached_property
    def keys(self) -> pa.Array:
        """The normalized, lower-case name of each entry. `US` and `us` are two entries with one key."""
        return self._compute_keys(self.names, ignore_case=True)

    @cached_property
    def identities(self) -> pa.Array:
        """The normalized name of each entry, with inner capitals kept."""
        return self._compute_keys(self.names, ignore_case=False) if self._has_inner_capital.any() else self.keys

    @cached_property
    def _has_inner_capital(self) -> BoolArray:
        # Compiling the Unicode classes takes as long as loading a small file.
        is_ascii = not pc.string_is_ascii(self.names).false_count
        return to_mask(pc.match_substring_regex(self.names, "[A-Za-z0-9][A-Z]" if is_ascii else INNER_CAPITAL_PATTERN))

    def _compute_keys(self, names: pa.Array, *, ignore_case: bool) -> pa.Array:
        if not self.normalizes_names:
            return names
        return normalize_node_names(names) if ignore_case else compute_node_identities(names)

    def find(self, names: Sequence[str]) -> IntArray:
        """Return the id of each name or IRI, or -1. Case is ignored where only one entry fits."""
        ids = self._find_by_key(names, ignore_case=False)
        if self.normalizes_names and len(missing_indices := np.flatnonzero(ids < 0)):
            ids[missing_indices] = self._find_by_key(
                [names[index] for index in missing_indices.tolist()], ignore_case=True
            )
        return ids

    def _find_by_key(self, names: Sequence[str], *, ignore_case: bool) -> IntArray:
        query_keys = self._compute_keys(to_string_array(names), ignore_case=ignore_case)
        entry_keys = self.keys if ignore_case else self.identities
        self._scan_count += 1
        if self._scan_count <= MAX_SCANS_BEFORE_INDEXING and not self.has_terms:
            index = self._build_index(entry_keys, np.flatnonzero(to_mask(pc.is_in(entry_keys, query_keys))))
        else:
            is_lower_case = entry_keys is not self.identities
            if is_lower_case not in self._full_indexes:
                self._full_indexes[is_lower_case] = self._build_index(entry_keys, np.arange(len(self)))
            index = self._full_indexes[is_lower_case]
        pairs = zip(names, query_keys.to_pylist(), strict=True)
        return np.array([index.get(key, index.get(name, -1)) for name, key in pairs], np.int32)

    def _build_index(self, entry_keys: pa.Array, ids: IntArray) -> dict[str, int]:
        """Map keys and IRIs to ids. A key that two entries share maps to -1, and a literal yields to a resource."""
        keys = entry_keys.take(ids).to_pylist()
        index = dict(zip(keys, ids.tolist(), strict=True))
        if self.has_terms or len(index) < len(keys):
            resources: dict[str, int] = {}
            for id, key, term in zip(ids.tolist(), keys, self.terms.take(ids).fill_null("").to_pylist(), strict=True):
                if not term.startswith('"'):
                    resources[key] = -1 if key in resources else id
                if term.startswith("<"):
                    resources[term[1:-1]] = id
            index |= resources
        return index

    def find_iris_by_name(self, name: str) -> list[str]:
        """Return the IRIs of the resources called `name`."""
        is_match = pc.equal(self.keys, self._compute_keys(to_string_array([name]), ignore_case=True)[0])
        return [term.strip("<>") for term in self.terms.filter(is_match).drop_null().to_pylist()]

    def find_case_variants(self) -> list[list[str]]:
        """Return the groups of names that differ only in inner capitals, such as `US` and `us`."""
        if not self._has_inner_capital.any():
            return []
        is_candidate = to_mask(pc.is_in(self.keys, self.keys.filter(self._has_inner_capital)))
        ids = np.flatnonzero(is_candidate & to_mask(pc.is_null(self.terms)))
        codes = dictionary_encode(self.keys.take(ids)).indices.to_numpy()
        is_shared = np.bincount(codes)[codes] > 1
        groups = defaultdict(list)
        for code, name in zip(codes[is_shared].tolist(), self.names.take(ids[is_shared]).to_pylist(), strict=True):
            groups[code].append(name)
        return list(groups.values())

    def suggest(self, name: str, count: int = 3) -> list[str]:
        """Return up to `count` names that are similar to `name`."""
        query = normalize_node_name(re.sub(r"^/c/[^/]+/([^/]+).*", r"\1", name))
        matches = process.extract(
            query, self.keys.to_pylist(), scorer=fuzz.ratio, processor=str.lower, limit=count, score_cutoff=70
        )
        return [self[id] for _, score, id in matches if score >= matches[0][1] - 5]


def _find_representatives(spellings: pa.Array, identities: pa.Array) -> IntArray:
    """Return for each spelling the index of the first spelling with the same identity."""
    # Only an identity that differs from its spelling can be shared, so the others are not hashed.
    changed_identities = identities.filter(pc.not_equal(identities, spellings))
    indices = np.flatnonzero(to_mask(pc.is_in(identities, changed_identities)))
    group_codes = dictionary_encode(identities.take(indices)).indices.to_numpy()
    representatives = np.arange(len(spellings), dtype=np.int32)
    representatives[indices] = indices[np.unique(group_codes, return_index=True)[1]][group_codes]
    return representatives


def _encode_jointly(columns: Sequence[pa.ChunkedArray]) -> tuple[pa.Array, IntArray]:
    """Return the distinct values of `columns`, and their codes in row-major order; -1 is null."""
    if not columns:
        return to_string_array([]), np.empty(0, np.int32)
    encoded = [dictionary_encode(column) for column in columns]
    if not all(other.dictionary.equals(encoded[0].dictionary) for other in encoded[1:]):
        encoded = pa.chunked_array(encoded).unify_dictionaries().chunks
    codes = [(column.indices.fill_null(-1) if column.null_count else column.indices).to_numpy() for column in encoded]
    return encoded[0].dictionary, np.stack(codes, axis=1).ravel()
