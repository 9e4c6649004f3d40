from pathlib import Path
from typing import Annotated

from typer import Option

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, write_results
from kbtools.core.errors import require
lazy from kbtools.core.arrow import build_table
lazy from kbtools.kb.io import read_rows
lazy from kbtools.kb.rows import ReadOptions


def complete(
    kb: options.KB,
    head: Annotated[str | None, Option(help="With --relation: ask for tails.")] = None,
    relation: Annotated[str | None, Option(help="Such as IsA or UsedFor.")] = None,
    tail: Annotated[str | None, Option(help="With --relation: ask for heads. With both: is it true?")] = None,
    queries: Annotated[Path | None, Option(help="A table of head, relation, tail, with ? for the unknown.")] = None,
    completer: options.Completer = None,
    top_k: Annotated[int, Option(min=1, help="The most answers for each query.")] = 10,
    plausible_only: Annotated[
        bool | None,
        Option("--plausible-only/--all-answers", help="Drop implausible answers. The default without --completer."),
    ] = None,
    output: options.Output = None,
    device: options.Device = "auto",
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Predict a missing head or tail, or score a triple."""
    has_valid_arguments = not (head or relation or tail) if queries else relation and (head or tail)
    require(has_valid_arguments, "Give --relation with --head or --tail, or else --queries.")
    check_output(output, kb, schema, queries)
    train_kb = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    if queries:
        rows = read_rows(queries, ReadOptions(encoding, schema=train_kb.schema))
        line_numbers = rows.line_numbers.tolist()
        triples = rows.triples()
        for index, triple in enumerate(triples):
            if triple.relation == "?" or triple.head == triple.tail == "?":
                raise rows.make_error(
                    index, "put ? for the head or for the tail, but not for both or for the relation."
                )
    else:
        line_numbers = [1]
        triples = [kbtools.Triple(head or "?", relation or "", tail or "?")]
        train_kb.relation_mask([triples[0].relation])  # Raises an error with suggestions for an unknown relation.
    results = kbtools.Completer.load(completer, train_kb, device=device).complete(
        triples, top_k=top_k, plausible_only=plausible_only
    )
    records = [
        (line_number, rank, *answer.triple, answer.score, answer.why)
        for line_number, answers in zip(line_numbers, results, strict=True)
        for rank, answer in enumerate(answers, 1)
    ]
    table = build_table(records, "line rank head relation tail score why")
    write_results([table], output, ("head", "relation", "tail", "score", "why"))
