"""Self-contained HTML pages that show paths or a small knowledge base."""

from pathlib import Path as FilePath
from typing import NamedTuple

import numpy as np

from kbtools.core.errors import require
from kbtools.core.files import StrPath
from kbtools.core.output import open_atomic_file
from kbtools.graph.paths import Path, Paths
from kbtools.graph.svg import load_template, render_graph_svg
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.summary import format_size

MAX_TRIPLES_PER_PAGE = 1000
MAX_PATHS_PER_PAGE = 5000
MAX_PATHS_PER_SVG = 25


class Section(NamedTuple):
    title: str
    svg: str
    paths: list[Path]


def draw(subject: Paths | Path | KnowledgeBase, file: StrPath) -> None:
    """Write a self-contained HTML page that shows `subject`: paths, or a small knowledge base."""
    if isinstance(subject, KnowledgeBase):
        require(
            len(subject) <= MAX_TRIPLES_PER_PAGE,
            f"A page shows up to {MAX_TRIPLES_PER_PAGE:,} facts, got {len(subject):,}. "
            "Select some with subgraph (--around).",
        )
        title = format_size(subject)
        sections = [Section("", render_graph_svg(list(subject)), [])]
    else:
        paths = Paths.from_paths([subject], subject.schema) if isinstance(subject, Path) else subject
        require(
            isinstance(paths, Paths), f"subject must be a Path, Paths or KnowledgeBase, got {type(paths).__name__}."
        )
        require(
            len(paths) <= MAX_PATHS_PER_PAGE,
            f"A page shows up to {MAX_PATHS_PER_PAGE:,} paths, got {len(paths):,}. Lower top_k, or write .jsonl.",
        )
        title = f"{len(paths):,} paths"
        sections = [_build_section(paths.take(paths.queries == query)) for query in np.unique(paths.queries)]
    with open_atomic_file(FilePath(file)) as stream:
        stream.write(load_template("page.html").render(title=title, sections=sections).encode())


def _build_section(paths: Paths) -> Section:
    query_fields = [f"{name} {column[paths.queries[0]].as_py()}" for name, column in paths.query_columns.items()]
    title = ", ".join(query_fields) or f"{paths[0].source} to {paths[0].target}"
    return Section(title, paths[:MAX_PATHS_PER_SVG].render_svg(), list(paths))
