"""Reporting the parts of a knowledge base that an output format cannot hold."""

import pyarrow.compute as pc

from kbtools.core.accounting import format_count, format_examples, report_merged, report_omitted, report_warning
from kbtools.kb.encoded import EncodedGraph

RDF_EXTENSIONS = (".nt", ".ttl", ".jsonld")


def report_export_losses(
    kb: EncodedGraph, target: object, extension: str, *, provenance: bool = False, layout: str = "kbtools"
) -> None:
    """Report what reading `target` back would not restore. The parameters are those of `save`."""
    if extension == ".parquet":
        return
    report_omitted(target, len(kb.schema.own), "relation definition", "only Parquet holds the schema")
    report_omitted(target, len(kb.rejected), "rejection", "only Parquet remembers what a review rejected")
    report_omitted(target, len(kb.reviews), "review log", "only Parquet holds what undo needs to revert a review")
    names = [name for name, column in kb.extras.items() if column.null_count < len(column)]
    if extension in RDF_EXTENSIONS:
        if not provenance:
            report_omitted(target, len(names), "column", f"RDF holds {format_examples(names)} only with --provenance")
        return
    if layout == "pykeen":
        report_omitted(target, len(names), "column", f"the PyKEEN layout has no place for {format_examples(names)}")
    if not kb.nodes.has_terms:
        return
    terms = kb.nodes.terms
    if layout == "kgtk":
        terms = terms.filter(pc.invert(pc.starts_with(terms, "<http://www.wikidata.org/entity/")).fill_null(True))
    if term_count := len(terms) - terms.null_count:
        nodes = format_count(term_count, "node")
        report_warning(target, f"is read back by names. Only Parquet and RDF keep the IRIs and labels of {nodes}")
        if extension != ".graphml":
            shared_count = len(kb.nodes) - pc.count_distinct(kb.nodes.identities).as_py()
            report_merged(target, shared_count, "node", "they share a name with another, and will be read back as one")
