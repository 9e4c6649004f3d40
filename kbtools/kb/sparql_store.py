"""The Oxigraph store of a knowledge base. A large one is cached on disk, as building it dominates a query's time."""

import shutil
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyoxigraph
import xxhash

from kbtools.core.cache import VERSION, compute_file_hash, compute_hash, get_cache_directory
from kbtools.core.errors import InputError
from kbtools.core.output import create_atomic_directory
from kbtools.core.progress import show_progress
from kbtools.kb.encoded import EncodedGraph
from kbtools.kb.formats import minting, rdf_writer

MIN_CACHED_TRIPLE_COUNT = 50_000
MAX_CACHED_STORE_COUNT = 4  # A store takes over 100 MB for a million triples.
CHECKSUM_FILE = "checksum"


def open_store(kb: EncodedGraph, base_iri: str | None, provenance: bool) -> pyoxigraph.Store:
    """A cache that is damaged is rebuilt. If it can't be written, or another process is writing it, it is not used."""
    if len(kb) >= MIN_CACHED_TRIPLE_COUNT:
        directory = get_cache_directory() / "sparql" / _compute_key(kb, base_iri, provenance)
        with suppress(OSError, InputError):
            if not _is_intact(directory):
                _write_store(directory, kb, base_iri, provenance)
            store = pyoxigraph.Store.read_only(str(directory))
            with suppress(OSError):
                _evict_old_stores(directory)
            return store
    store = pyoxigraph.Store()
    _fill_store(store, kb, base_iri, provenance)
    return store


def _fill_store(store: pyoxigraph.Store, kb: EncodedGraph, base_iri: str | None, provenance: bool) -> None:
    with show_progress("Indexing"):
        store.bulk_extend(rdf_writer.generate_quads(kb, base_iri, provenance))


def _compute_key(kb: EncodedGraph, base_iri: str | None, provenance: bool) -> str:
    """A hash of all that determines the RDF, which is faster to compute than the RDF."""
    vocabularies = [pa.table({"name": item.names, "term": item.terms}) for item in (kb.nodes, kb.relations)]
    triples = pa.table({"head": kb.head_ids, "relation": kb.relation_ids, "tail": kb.tail_ids})
    tables = [*vocabularies, triples, kb.labels, pa.table(kb.extras if provenance else {})]
    namespaces = minting.resolve_namespaces(kb, base_iri)
    return compute_hash(VERSION, pyoxigraph.__version__, namespaces, kb.schema, *map(_hash_table, tables))


def _hash_table(table: pa.Table) -> str:
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return xxhash.xxh3_128_hexdigest(buffer.getvalue())


def _compute_checksum(directory: Path) -> bytes:
    files = sorted(file for file in directory.iterdir() if file.name != CHECKSUM_FILE)
    return compute_hash([(file.name, compute_file_hash(file)) for file in files]).encode()


def _is_intact(directory: Path) -> bool:
    with suppress(OSError, InputError):
        return (directory / CHECKSUM_FILE).read_bytes() == _compute_checksum(directory)
    return False


def _write_store(directory: Path, kb: EncodedGraph, base_iri: str | None, provenance: bool) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    with create_atomic_directory(directory) as temp_directory:
        store = pyoxigraph.Store(temp_directory)
        _fill_store(store, kb, base_iri, provenance)
        del store  # Closes the database, which has no method for that.
        (temp_directory / CHECKSUM_FILE).write_bytes(_compute_checksum(temp_directory))


def _evict_old_stores(used_directory: Path) -> None:
    """Keep the most recently used."""
    (used_directory / CHECKSUM_FILE).touch()
    files = sorted(used_directory.parent.glob(f"[!.]*/{CHECKSUM_FILE}"), key=lambda file: -file.stat().st_mtime_ns)
    for file in files[MAX_CACHED_STORE_COUNT:]:
        shutil.rmtree(file.parent)
