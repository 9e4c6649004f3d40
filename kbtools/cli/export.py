import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, format_count, print_status, write_results
from kbtools.core.accounting import report_merged, report_omitted
from kbtools.core.errors import require
from kbtools.core.files import get_extension
lazy from kbtools.kb.formats.losses import RDF_EXTENSIONS, report_export_losses
lazy from kbtools.kb.io import OUTPUTS


def export(
    kb: options.KB,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help=".tsv .csv .xlsx .jsonl .parquet .nt .ttl .jsonld .graphml, also .gz .bz2 .xz .zst; .html draws.",
        ),
    ] = None,
    merge: Annotated[list[str] | None, Option(metavar="KB", help="Add the facts of another KB.")] = None,
    minus: Annotated[list[str] | None, Option(metavar="KB", help="Leave out the facts of another KB.")] = None,
    relations: options.Relations = None,
    excluded: options.ExcludedRelations = None,
    min_weight: options.MinWeight = None,
    no_generated: Annotated[bool, Option("--no-generated", help="Leave out what augment-kb added.")] = False,
    around: Annotated[list[str] | None, Option(metavar="CONCEPT", help="Keep the subgraph around these.")] = None,
    hops: Annotated[int, Option(min=0, help="How far --around reaches.")] = 1,
    layout: Annotated[Literal["kbtools", "pykeen", "kgtk"], Option(help="Whose TSV to write.")] = "kbtools",
    base_iri: options.BaseIri = None,
    provenance: options.Provenance = False,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Convert, filter, merge or draw a KB.

    A table gets the header head, relation, tail, and ConceptNet's relations their own spelling: "is a" is IsA.
    """
    check_output(output, kb, schema, *merge or (), *minus or (), also=[*OUTPUTS, ".html"])
    require(output or layout == "kbtools", "--layout needs -o FILE.tsv.")
    facts = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    load_other = partial(kbtools.load, encoding=encoding, language=language, schema=schema)
    for name in merge or ():
        other = load_other(name)
        total_count = len(facts) + len(other)
        facts |= other
        report_merged(name, total_count - len(facts), "fact", "already in the KB")
    for name in minus or ():
        facts = _report_selection(facts, facts - load_other(name), f"also in {name}")
    if relations or excluded:
        selected = facts.filter(
            relations=options.split_names(relations) or None, exclude_relations=options.split_names(excluded)
        )
        facts = _report_selection(facts, selected, "not of the chosen relations")
    facts = _report_selection(facts, facts.filter(min_weight=min_weight), f"weight below {min_weight}")
    if no_generated:
        facts = _report_selection(facts, facts.filter(generated=False), "added by augment-kb")
    if around:
        facts = _report_selection(facts, kbtools.subgraph(facts, around, hops), "outside the subgraph of --around")
    if not output:
        write_results([facts.to_arrow()], None)
        if not sys.stdout.isatty():
            report_export_losses(facts, "standard output", ".tsv")
        return
    if get_extension(output) == ".html":
        kbtools.draw(facts, output)
    else:
        kbtools.save(facts, output, base_iri=base_iri, provenance=provenance, layout=layout)
    print_status(f"Wrote {format_count(len(facts), 'fact')} to {output}.")
    if get_extension(output) in RDF_EXTENSIONS and not (base_iri or facts.nodes.has_terms):
        print_status("Its IRIs are ConceptNet's. For a namespace of your own, give --base-iri.")


def _report_selection(kb: kbtools.KnowledgeBase, selected: kbtools.KnowledgeBase, reason: str) -> kbtools.KnowledgeBase:
    """Report the facts of `kb` that `selected` lacks, and return `selected`."""
    report_omitted(kb.name, len(kb) - len(selected), "fact", reason)
    return selected
