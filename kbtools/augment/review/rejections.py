"""The triples that a knowledge base remembers as rejected."""

from collections.abc import Sequence
from pathlib import Path

from kbtools.augment.decisions import Verdict
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.review.sheet_reader import SheetRow
from kbtools.core.accounting import format_count, format_examples, report_omitted, report_warning
from kbtools.core.errors import InputError
from kbtools.kb.linking import get_linker
from kbtools.language.names import Triple, format_triples, normalize_node_name


def update_rejections(index: TripleIndex, rows: Sequence[SheetRow], path: Path) -> tuple[Triple, ...]:
    """Return the rejections after the review. The candidates of `index` are the triples of `rows`."""
    keys = [index.compute_key(index[triple_id]) for triple_id in index.candidate_ids]
    accepted_rows = {key: row for key, row in zip(keys, rows, strict=True) if row.verdict == Verdict.ACCEPTED}
    old_keys = [index.compute_key(index[triple_id]) for triple_id in index.rejected_ids]
    pairs = list(zip(old_keys, index.kb.rejected, strict=True))
    if overruled := [format_triples([triple]) for key, triple in pairs if key in accepted_rows]:
        count = format_count(len(overruled), "earlier rejection")
        report_warning(path, f"overrules {count}: {format_examples(overruled)}")

    new_ids: dict[int, int] = {}  # By key.
    ignored_lines = []
    for triple_id, key, row in zip(index.candidate_ids, keys, rows, strict=True):
        if row.verdict != Verdict.REJECTED:
            continue
        if (accepted_row := accepted_rows.get(key)) is None:
            new_ids.setdefault(key, triple_id)
        elif _format_row(row) == _format_row(accepted_row):
            problem = f"rejects the fact that line {accepted_row.sheet_line} accepts. Choose one."
            raise InputError(path, problem, row.sheet_line)
        else:
            ignored_lines.append(row.sheet_line)
    reason = f"another row accepts that fact in another spelling (line {format_examples(ignored_lines)})"
    report_omitted(path, len(ignored_lines), "rejection", reason)
    for key in old_keys:
        new_ids.pop(key, None)
    remaining = [triple for key, triple in pairs if key not in accepted_rows]
    return (*remaining, *_spell_triples(index, list(new_ids.values())))


def _format_row(row: SheetRow) -> str:
    return normalize_node_name(format_triples([row.candidate.triple]))


def _spell_triples(index: TripleIndex, triple_ids: Sequence[int]) -> list[Triple]:
    """Spell a node by its name, or by its IRI if the name does not identify it."""
    entity_ids = list({entity_id for triple_id in triple_ids for entity_id in index[triple_id][::2]})
    names = {entity_id: index.get_name(entity_id) for entity_id in entity_ids}
    for entity_id, node_id in zip(
        entity_ids, get_linker(index.kb).link(list(names.values()), inflect=False), strict=True
    ):
        term = index.terms[entity_id].as_py() or ""
        if entity_id < len(index.kb.nodes) and node_id != entity_id and term.startswith("<"):
            names[entity_id] = term[1:-1]
    triples = map(index.__getitem__, triple_ids)
    return [Triple(names[head], index.relations.names[relation], names[tail]) for head, relation, tail in triples]
