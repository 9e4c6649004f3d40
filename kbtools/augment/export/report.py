"""One self-contained page in which a run is read and reviewed."""

from itertools import pairwise
from pathlib import Path

import jinja2
import numpy as np
import pyarrow as pa

from kbtools.augment.run import Run
from kbtools.core.output import open_atomic_file
from kbtools.graph.svg import render_graph_svg
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple

COLUMNS = [
    *("verdict", "head", "relation", "tail", "score", "doubt", "reason", "witness", "nearest"),
    *("sentence", "source", "line", "page", "model", "offered", "record"),
]
DRAWN_FACT_COUNT = 9
NEIGHBORS_PER_NODE = 2


def write_report(result: Run, decisions: pa.Table, path: Path) -> None:
    template = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True).get_template("report.html")
    columns = decisions.select(COLUMNS).to_pydict() | {"previous_sentence": _list_previous_sentences(result)}
    page = template.render(
        result=result,
        counts=result.counts,
        decisions={"run": result.run, "columns": columns},
        picture=_render_added_facts(result.kb, len(result.added)),
    )
    with open_atomic_file(path) as stream:
        stream.write(page.encode())


def _list_previous_sentences(result: Run) -> list[str]:
    """Return the sentence before each candidate's in its section, which a pronoun most likely refers to."""
    previous_texts = {
        (sentence.source, sentence.line, sentence.text): previous.text
        for previous, sentence in pairwise(result.sentences)
        if (previous.source, previous.section) == (sentence.source, sentence.section)
    }
    candidates = (decision.candidate for decision in result.decision_records)
    return [previous_texts.get((candidate.source, candidate.line, candidate.sentence), "") for candidate in candidates]


def _render_added_facts(kb: KnowledgeBase, added_count: int) -> str:
    """Draw the new facts of highest degree, which are the last in `kb`, with a few adjacent facts."""
    if not added_count:
        return ""
    old_count = len(kb) - added_count
    degrees = kb.view(np.arange(len(kb)) < old_count).degrees
    min_degrees = np.minimum(degrees[kb.head_ids[old_count:]], degrees[kb.tail_ids[old_count:]])
    new_indices = (old_count + np.argsort(-min_degrees, kind="stable")[:DRAWN_FACT_COUNT]).tolist()
    adjacent_triples: list[Triple] = []
    for node_id in np.unique([kb.head_ids[new_indices], kb.tail_ids[new_indices]]):
        indices = np.flatnonzero((kb.head_ids[:old_count] == node_id) | (kb.tail_ids[:old_count] == node_id))
        top_weighted = indices[np.argsort(-kb.weights[indices], kind="stable")[:NEIGHBORS_PER_NODE]]
        adjacent_triples += [kb[index] for index in top_weighted]
    new_triples = [kb[index] for index in new_indices]
    return render_graph_svg(list(dict.fromkeys(new_triples + adjacent_triples)), new_triples)
