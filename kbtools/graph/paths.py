"""`Path`, and `Paths`, its columnar collection."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from kbtools.core.arrow import BoolArray, FloatArray, IntArray, dictionary_encode, join, to_list_array, to_string_array
from kbtools.core.errors import require
from kbtools.kb.schema import Schema
from kbtools.language.names import Triple
lazy from kbtools.graph.svg import render_paths_svg

PATHS_PER_TABLE = 100_000
PREVIEW_PATH_COUNT = 10


@dataclass(frozen=True)
class Path:
    """Nodes joined by relations. The triple of step i has node i as its head if `forward[i]`, and else as its tail.

    >>> path = Path(["bee", "hive", "honey"], ["AtLocation", "AtLocation"], [True, False])
    >>> print(path)
    bee -AtLocation-> hive <-AtLocation- honey
    >>> path.text
    'bee is found in hive; honey is found in hive'
    """

    nodes: Sequence[str]
    relations: Sequence[str]
    forward: Sequence[bool]
    score: float | None = None
    schema: Schema = field(default_factory=Schema, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("nodes", "relations", "forward"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        require(
            len(self.nodes) - 1 == len(self.relations) == len(self.forward) > 0,
            "A path needs two or more nodes, and one item of relations and of forward for each step; "
            f"got lengths {len(self.nodes)}, {len(self.relations)} and {len(self.forward)}.",
        )

    @property
    def source(self) -> str:
        return self.nodes[0]

    @property
    def target(self) -> str:
        return self.nodes[-1]

    @property
    def triples(self) -> list[Triple]:
        """The triple of each step."""
        steps = zip(self.nodes, self.relations, self.nodes[1:], self.forward, strict=False)
        return [
            Triple(start, relation, end) if is_forward else Triple(end, relation, start)
            for start, relation, end, is_forward in steps
        ]

    @property
    def text(self) -> str:
        """The triples in English, joined by semicolons."""
        return "; ".join(f"{head} {self.schema.wording(relation)} {tail}" for head, relation, tail in self.triples)

    def __str__(self) -> str:
        steps = zip(self.relations, self.forward, self.nodes[1:], strict=True)
        return self.source + "".join(
            f" -{relation}-> {node}" if is_forward else f" <-{relation}- {node}" for relation, is_forward, node in steps
        )

    def _repr_html_(self) -> str:
        return Paths.from_paths([self], self.schema).render_svg()


@dataclass(frozen=True, eq=False, repr=False)
class Paths(Sequence[Path]):
    """Paths in columns, best first within each query. Indexing and iteration give `Path` objects."""

    node_names: pa.Array
    relation_names: pa.Array
    schema: Schema
    steps: IntArray  # [path, 2 * max_hops + 1]: node id, edge type, node id, and so on, padded with -1.
    scores: FloatArray
    queries: IntArray  # The index of each path's query.
    query_columns: dict[str, pa.Array] = field(default_factory=dict)  # One value a query, such as a question's id.
    unknown: Sequence[str] = ()  # The names that a batch skipped, because they link to no node.

    @classmethod
    def from_paths(cls, paths: Iterable[Path], schema: Schema) -> Paths:
        require(isinstance(paths, Iterable), f"paths must be an iterable of Path, got {type(paths).__name__}.")
        paths = list(paths)
        require(all(isinstance(path, Path) for path in paths), "paths must contain only Path objects.")
        nodes = dictionary_encode(to_string_array(node for path in paths for node in path.nodes))
        relations = dictionary_encode(
            to_string_array(schema.canonical(name) for path in paths for name in path.relations)
        )
        directions = np.array([not is_forward for path in paths for is_forward in path.forward], np.int32)
        hop_counts = np.array([len(path.relations) for path in paths], np.int32)[:, None]
        node_indices = np.arange(hop_counts.max(initial=1) + 1)
        steps = np.full((len(paths), 2 * len(node_indices) - 1), -1, np.int32)
        steps[:, ::2][node_indices <= hop_counts] = nodes.indices.to_numpy()
        steps[:, 1::2][node_indices[:-1] < hop_counts] = 2 * relations.indices.to_numpy() + directions
        scores = np.array([path.score for path in paths], float)
        return cls(nodes.dictionary, relations.dictionary, schema, steps, scores, np.arange(len(paths)))

    @classmethod
    def concatenate(cls, blocks: Iterable[Paths]) -> Paths:
        """Concatenate the blocks of one search."""
        blocks = list(blocks)
        require(blocks, "blocks must not be empty.")
        return replace(
            blocks[0],
            steps=np.concatenate([block.steps for block in blocks]),
            scores=np.concatenate([block.scores for block in blocks]),
            queries=np.concatenate([block.queries for block in blocks]),
        )

    @property
    def nodes(self) -> IntArray:
        return self.steps[:, ::2]

    @property
    def edge_types(self) -> IntArray:
        return self.steps[:, 1::2]

    @property
    def hops(self) -> IntArray:
        return (self.edge_types >= 0).sum(axis=1)

    def take(self, rows: IntArray | BoolArray | slice) -> Paths:
        return replace(self, steps=self.steps[rows], scores=self.scores[rows], queries=self.queries[rows])

    def tables(self) -> Iterator[pa.Table]:
        """Yield Arrow tables of bounded size, with one row for each path."""
        for start in range(0, len(self) or 1, PATHS_PER_TABLE):
            yield self.take(slice(start, start + PATHS_PER_TABLE))._build_table()

    def _build_table(self) -> pa.Table:
        hop_counts = self.hops
        is_step = self.edge_types >= 0
        relation_ids, directions = np.divmod(self.edge_types[is_step], 2)
        is_forward = directions == 0
        start_ids = self.nodes[:, :-1][is_step]
        end_ids = self.nodes[:, 1:][is_step]
        heads = self.node_names.take(np.where(is_forward, start_ids, end_ids))
        tails = self.node_names.take(np.where(is_forward, end_ids, start_ids))
        wordings = to_string_array(f" {self.schema.wording(name)} " for name in self.relation_names.to_pylist())
        clauses = join(heads, wordings.take(relation_ids), tails)
        columns = {
            "source": self.node_names.take(self.nodes[:, 0]),
            "target": self.node_names.take(self.nodes[np.arange(len(self)), hop_counts]),
            "nodes": to_list_array(self.node_names.take(self.nodes[self.nodes >= 0]), hop_counts + 1),
            "relations": to_list_array(self.relation_names.take(relation_ids), hop_counts),
            "forward": to_list_array(is_forward, hop_counts),
            "score": pa.array(self.scores, from_pandas=True),
            "text": pc.binary_join(to_list_array(clauses, hop_counts), "; "),
        }
        return pa.table({name: column.take(self.queries) for name, column in self.query_columns.items()} | columns)

    def to_pandas(self) -> pd.DataFrame:
        """Return one row for each path."""
        return pa.concat_tables(self.tables()).to_pandas()

    def render_svg(self) -> str:
        paths = list(self)
        return render_paths_svg([path.nodes for path in paths], [triple for path in paths for triple in path.triples])

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Path]:
        for table in self.tables():
            columns = table.select(["nodes", "relations", "forward", "score"]).to_pydict().values()
            yield from (Path(*fields, schema=self.schema) for fields in zip(*columns, strict=True))

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> Paths: ...
    def __getitem__(self, index: int | slice) -> Path | Paths:
        return self.take(index) if isinstance(index, slice) else next(iter(self.take(np.array([index]))))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        lines = [f"{len(self):,} paths", *map(str, self[:PREVIEW_PATH_COUNT])]
        if len(self) > PREVIEW_PATH_COUNT:
            lines.append("...")
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        preview = self[:PREVIEW_PATH_COUNT]
        return f"<p>The first {len(preview)} of {len(self):,} paths</p>{preview.render_svg()}"
