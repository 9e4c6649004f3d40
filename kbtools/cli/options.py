"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

KB = Annotated[str, Argument(metavar="KB", help='A knowledge-base file, or "sample".')]
Output = Annotated[Path | None, Option("--output", "-o", help="By default, a table on a terminal, or TSV in a pipe.")]
Force = Annotated[bool, Option("--force", help="Write into a directory that is not empty.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Encoding = Annotated[str | None, Option(help="The encoding of input that is not UTF-8 and has no byte-order mark.")]
Columns = Annotated[str | None, Option(help="The KB's columns: tail,-,head,relation or head=From,tail=To.")]
Language = Annotated[str, Option(help="Which of ConceptNet's languages to read: fr, en,fr or all.")]
SchemaFile = Annotated[
    Path | None, Option("--schema", help="A TOML file on your own relations, such as: PairsWith.symmetric = true")
]

Relations = Annotated[
    list[str] | None, Option("--relation", help="Use only these relations. Repeat it, or use commas.")
]
ExcludedRelations = Annotated[list[str] | None, Option("--exclude-relation", help="Exclude these relations.")]
MinWeight = Annotated[float | None, Option(help="Exclude facts of lower weight. The default weight is 1.")]

BaseIri = Annotated[str | None, Option(help="In RDF, your own namespace in place of ConceptNet's.")]
Provenance = Annotated[bool, Option("--provenance", help="In RDF, add each fact's weight and origin.")]

Model = Annotated[Path | None, Option(help="The output directory of train. By default, the bundled model.")]
Completer = Annotated[Path | None, Option(help="The output directory of fit-completer. By default, a quick fit.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="The device that models run on.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Distribute the batches over a Dask cluster.")]


def split_names(values: list[str] | None) -> list[str]:
    """Return the names in the values of a repeatable, comma-separated option."""
    return [name.strip() for value in values or () for name in value.split(",")]
