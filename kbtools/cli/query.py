from pathlib import Path
from typing import Annotated

from typer import Argument
lazy import pyarrow as pa

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, write_results
from kbtools.core.errors import require
from kbtools.core.files import read_text


def query(
    kb: options.KB,
    sparql: Annotated[str, Argument(metavar="SPARQL", help="A query, or a .rq or .sparql file that holds one.")],
    output: options.Output = None,
    base_iri: options.BaseIri = None,
    provenance: options.Provenance = False,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Run a SPARQL query over a KB.

    The prefixes c: (nodes), r: (relations) and rdfs: are predefined, as in

    \b
        kbtools query sample 'SELECT ?kind { c:bee r:IsA/rdfs:label ?kind }'
    """
    check_output(output, kb, schema)
    query_text = read_text(Path(sparql), encoding) if sparql.endswith((".rq", ".sparql")) else sparql
    knowledge_base = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    results = kbtools.query(knowledge_base, query_text, base_iri=base_iri, provenance=provenance)
    require(len(results.columns), "The query selects no variable.")
    write_results([pa.Table.from_pandas(results, preserve_index=False)], output)
