"""The `record` column, which lets a row of a review sheet keep its identity wherever the sheet goes."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import xxhash

from kbtools.augment.decisions import Verdict
from kbtools.augment.insertion import Fact
from kbtools.core.arrow import IntArray, to_mask
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple, normalize_node_names

FORMAT_PREFIX = "v1_"
MAX_RECORD_BYTES = 1 << 26
SIGNATURE_SIZE = 12
MIN_SIGNATURE_OVERLAP = 0.75  # Under 1, so that a sheet survives a few corrections to its knowledge base.


class RowRecord(NamedTuple):
    """A row as the run wrote it."""

    run: str
    kb_signature: tuple[int, ...]
    row_count: int  # Of the run's review sheet.
    position: int
    verdict: Verdict
    displayed_triple: Triple
    fact: Fact

    def encode(self) -> str:
        """Return text that no spreadsheet, quoting rule or encoding alters. zlib adds a checksum."""
        return FORMAT_PREFIX + base64.urlsafe_b64encode(zlib.compress(json.dumps(self).encode())).decode()

    @classmethod
    def decode(cls, text: str) -> RowRecord:
        """Raise ValueError if `text` is not what `encode` returned."""
        if not text.startswith(FORMAT_PREFIX):
            raise ValueError(f"it does not start with {FORMAT_PREFIX}")
        try:
            decompressor = zlib.decompressobj()
            data = decompressor.decompress(base64.urlsafe_b64decode(text.removeprefix(FORMAT_PREFIX)), MAX_RECORD_BYTES)
            run, signature, row_count, position, verdict, triple, fact = json.loads(data)
            return cls(run, tuple(signature), row_count, position, Verdict(verdict), Triple(*triple), dict(fact))
        except (zlib.error, TypeError) as error:
            raise ValueError(str(error)) from error


def compute_kb_signature(kb: KnowledgeBase) -> tuple[int, ...]:
    """Return the hashes of a few evenly spaced original triples. Augmenting and reviewing leave them unchanged."""
    is_blank = to_mask(pc.starts_with(kb.nodes.names, "_:"))
    indices = np.flatnonzero(~(kb.generated | is_blank[kb.head_ids] | is_blank[kb.tail_ids]))
    sample = np.linspace(0, len(indices) - 1, min(SIGNATURE_SIZE, len(indices))).astype(np.int64)
    return tuple(_hash_triples(kb, indices[sample]).tolist())


def matches_kb_signature(kb: KnowledgeBase, signature: Sequence[int]) -> bool:
    overlap = np.count_nonzero(np.isin(signature, _hash_triples(kb, np.arange(len(kb)))))
    return bool(overlap >= MIN_SIGNATURE_OVERLAP * len(signature))


def _hash_triples(kb: KnowledgeBase, indices: IntArray) -> IntArray:
    """Hash by name, so that the result is the same in every file format."""
    hashes = np.zeros(len(indices), np.int64)
    for seed, (vocabulary, ids) in enumerate(
        [(kb.nodes, kb.head_ids), (kb.relations, kb.relation_ids), (kb.nodes, kb.tail_ids)]
    ):
        distinct_ids, rows = np.unique(ids[indices], return_inverse=True)
        names = normalize_node_names(vocabulary.names.take(distinct_ids)).to_pylist()
        hashes ^= np.array([xxhash.xxh32_intdigest(name.encode(), seed) for name in names], np.int64)[rows]
    return hashes
